"""The `sitecustomize` that sgate puts into a job's Python programs, to redirect and record imports."""
