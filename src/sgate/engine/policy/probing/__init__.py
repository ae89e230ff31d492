"""Decides which job and tests a bisection follows, and reads its probes for the search. It does no I/O."""
