"""Splits a job's tests among its shards, without hiding a failure that an unsplit run would show."""
