"""Carries out experiments on a failed job, and finds and builds the base for them."""
