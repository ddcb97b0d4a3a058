"""Files, processes and text, with no knowledge of tasks."""
