"""Converts a job matrix to a pipeline file."""
