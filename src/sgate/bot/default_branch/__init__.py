"""Keeps watch on the default branch: its open failures, with an issue, notices and a bisection for each.

`head` requests a run for each new head. When such a run or a scheduled one has ended, `record` reads it
(`results`) and stores what the pure `history` makes of it. Two tasks then bring the world in line with the
records: `failures` for an issue and its notices, and `bisections` for the search of a culprit. `pulls` links
pull requests to those issues, and answers `/bot bisect`. `drifts` words the notices of benchmarks' drift.
"""
