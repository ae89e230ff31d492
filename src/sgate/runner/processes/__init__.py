"""Processes on one node: the event loop, starting a program, and ending all that it started."""
