"""Drives many runs at once, for `sgate serve`."""
