"""Reads logs on the cluster where they lie."""
