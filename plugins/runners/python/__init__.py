"""These files are copied onto the `PYTHONPATH` of a project's own Python, which may be as old as 3.7."""
