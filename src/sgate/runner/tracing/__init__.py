"""Finds which code and files a job's processes used, so that an experiment's two sides stay apart."""
