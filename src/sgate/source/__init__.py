"""Reads the user's source with git: snapshots, merge bases, diffs, and what a change has edited."""
