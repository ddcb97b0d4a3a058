"""The shipped presets, one directory each."""
