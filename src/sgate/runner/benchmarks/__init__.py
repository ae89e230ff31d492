"""Runs a job that has a benchmark: the change and its base take turns on the same nodes."""
