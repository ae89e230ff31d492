"""Converts a job matrix to a pipeline file.

`pipeline.import_matrix` is the way in. `stages` cuts each branch into stages, whose keys come from `steps`,
`resources`, `stage_keys` and `variables`. `matrix` merges the stages of similar branches, and `output` writes
the YAML. Whatever is not carried over becomes one of the `notes`, and if a job could pass without it, also a
step that fails.
"""
