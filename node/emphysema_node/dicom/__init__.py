"""DICOM series to volumes, and findings to DICOM objects."""
