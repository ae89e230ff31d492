"""Answers GitHub's own merge queue, which asks for a result on each of its merge groups."""
