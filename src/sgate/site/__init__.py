"""Reads the site file, in which the operator describes clusters, secrets, the server and repositories.

`load` finds the file, `shapes` lists its keys, and `settings` turns them into the types of `model/site.py`.
"""
