"""Plain data: tasks, settings, a task's state, results, events and reports."""
