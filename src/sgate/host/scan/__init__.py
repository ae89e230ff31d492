"""Cuts a log of any size down to a bounded excerpt, on the host that holds it."""
