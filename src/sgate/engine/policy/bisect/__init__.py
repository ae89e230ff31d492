"""Decides which commits of a range to probe, and what the probes show. It does no I/O."""
