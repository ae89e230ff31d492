"""Cuts a log of any size down to a bounded excerpt for triage, on the host that holds it.

`excerpt` is the way in, and `child` the way in from another host. Of a large log, `excerpt` keeps both
ends, the CI steps' marks and the long silences, and `windows` the lines around the signatures' matches.
"""
