"""Change between scans, and models fitted on tables of scores."""
