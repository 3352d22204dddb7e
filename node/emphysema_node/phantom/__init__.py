"""A generated chest CT of known geometry, for the demo, for warming up, and for tests."""
