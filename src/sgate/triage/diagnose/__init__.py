"""Decides from a parsed log what failed, and whose fault it is."""
