"""Git: the base branch and the worktrees."""
