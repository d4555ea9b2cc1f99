"""Files as git trees: Longrein's own object store, and the git command."""
