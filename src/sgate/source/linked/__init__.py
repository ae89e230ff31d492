"""Linked content: the submodules and Git LFS files that a commit names but does not hold."""
