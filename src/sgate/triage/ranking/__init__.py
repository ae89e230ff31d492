"""Ranks a failed log's lines by how likely each is to explain the failure, with a small trained model.

The ranking orders evidence. It has no say in a verdict's category.
"""
