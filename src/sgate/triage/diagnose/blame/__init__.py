"""Decides whether an error in the environment caused the failure, or only came with it."""
