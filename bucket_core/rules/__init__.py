"""Pure decisions. Nothing here reads a file, starts a process or calls a plugin."""
