"""Tasks: reading them from the source, and the pure decisions about them."""
