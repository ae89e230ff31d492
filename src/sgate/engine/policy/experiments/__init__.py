"""Decides which trials to run on a failure, and what they show."""
