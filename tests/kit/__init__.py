"""What tests are built from: chests, ways to store them, readers for our results, and real servers."""
