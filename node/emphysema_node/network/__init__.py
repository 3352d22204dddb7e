"""DICOM associations: receiving images and sending results."""
