"""Keeps the copies of a workspace in the scratch folders of a job's nodes alike, between commands."""
