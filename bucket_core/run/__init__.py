"""A run: the engine that owns the tasks' state, and the loop's schedule."""
