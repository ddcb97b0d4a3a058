"""Work sources."""
