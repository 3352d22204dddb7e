"""Lungs, airways and diaphragm, found without trained weights."""
