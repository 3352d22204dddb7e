"""A DICOM node that measures emphysema on chest CT."""

__version__ = "0.1.0"

NAME = "emphysema-node"
DISCLAIMER = "For research use. Not a cleared medical device. No score is a diagnosis."
