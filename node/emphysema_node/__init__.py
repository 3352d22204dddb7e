"""A DICOM node that measures emphysema on chest CT."""

__version__ = "0.1.0"
