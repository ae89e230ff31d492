"""Reads a benchmark's output: `read.py` is the entry, `output.py` what all formats share, then a file each."""
