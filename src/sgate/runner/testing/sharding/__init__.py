"""Splits a job's tests among its shards, without hiding a failure that a plain run shows."""
