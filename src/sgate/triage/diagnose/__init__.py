"""Decides from a parsed log what failed, and whose fault it is.

In order: `case` gathers the `matches`; `rank` drops those that do not count (by `scopes`, `recovery` and
`blame`) and sorts the rest; `success` may find no failure; `decide` writes a `draft`; `evidence` and
`identity` add the lines to show and the fingerprint.
"""
