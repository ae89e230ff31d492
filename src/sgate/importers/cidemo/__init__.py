"""Reads, lints and converts the job matrices of Mellanox/ci-demo, a Jenkins library.

A job matrix is a YAML file with steps, the images or agents to run them on, and axes. `branches` expands it
as ci-demo does, into branches that Jenkins runs in parallel; they have nothing to do with git's. `steps`
works out what each step of a branch does with Slurm, and `allocations` which steps use which allocation.
`lint` and `convert/` both build on that.
"""
