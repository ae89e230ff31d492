"""Ranks a failed log's lines by how likely each is to explain the failure, with a small trained model.

The ranking orders evidence. Whether the cluster is to blame is for the rules alone to say.
"""
