"""Schedules in the server: reads them from the default branch, starts their runs, and reports on them."""
