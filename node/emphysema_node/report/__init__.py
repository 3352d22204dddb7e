"""Pictures of the findings."""
