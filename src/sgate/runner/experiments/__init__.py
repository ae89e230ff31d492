"""Experiments: trials of the change and of the base, in turns within one allocation."""
