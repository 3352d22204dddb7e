"""Numbers taken from the masks."""
