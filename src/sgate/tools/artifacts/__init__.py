"""Lists and fetches the artifacts of jobs, for `sgate artifacts` and the pages."""
