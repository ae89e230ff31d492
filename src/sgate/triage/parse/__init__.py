"""Parses a log into lines, CI steps, tests, tracebacks and quotations."""
