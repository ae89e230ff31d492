"""Takes the source of a run, from a work tree or a commit, as a tree of blobs."""
