"""Reads a pipeline file (sgate.yml) into jobs, and selects the jobs that a run takes.

`load` is the way in. It checks the file against `shapes`, where a new key goes first. It expands each stage's
`matrix`, fills in the `expressions`, and makes jobs of it in `stage`, with `work` and `sbatch`. Then `needs`
links and orders the jobs.
"""
