"""Turns a pipeline file and options into a new run."""
