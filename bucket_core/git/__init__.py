"""Git: the base branch, task branches and worktrees."""
