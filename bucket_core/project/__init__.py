"""Opening a project: its config, presets and plugins."""
