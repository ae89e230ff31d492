"""What the engine, the host agent and the runner share: the files that they exchange, and small helpers.

This package travels to the cluster, so it uses only the standard library of Python 3.9.
"""
