"""The rules on a pipeline: one file for each subject."""
