"""A job's steps in order, from the checkout to the artifacts, and the record of how each ended."""
