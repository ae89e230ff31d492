"""Reads a benchmark's output. `read.py` is the entry, and each format has a file."""
