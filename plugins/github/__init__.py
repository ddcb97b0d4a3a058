"""GitHub, through `gh`: its issues as a source, and its pull requests as a forge."""
