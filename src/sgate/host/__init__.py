"""The functions that run on a cluster's login node, where `Transport.call` calls them.

Over SSH they travel as a zip file, so they use only the standard library of Python 3.9 and `protocol`.
"""
