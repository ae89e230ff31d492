"""Runs the probes of a bisection, as jobs that are added to its run."""
