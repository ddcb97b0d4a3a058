"""These files run inside a project's own Python, which may be as old as 3.8."""
