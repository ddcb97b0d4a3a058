"""Pull requests. Nothing here merges one."""
