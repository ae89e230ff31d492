"""Decides which commits of a range to probe, and what the probes show. It does no I/O.

The engine calls `search.next_probes` with the probes so far, runs the round that it returns, and calls it
again, until it returns a result. Each call starts afresh, so a bisection resumes from its stored probes.

- `search` keeps the budget, and decides when a peer is asked, to tell a node's fault from the others.
- `on_node` is the search on one node: both ends, then the commits between, then the suspect and its parent.
- `mended` looks for a commit that mended an earlier break, and moves the good end up to it.
- `proven` is the shorter search for a failure that is already proven steady.
- `probed` sums up one node's probes, and `odds` turns them into each commit's chance of being the culprit.
- `slowdown` is the search for a benchmark's loss, whose probes are comparisons and not trials.
- `choice` picks the probe that tells most for its cost, and `results` puts the end into words.

A trial is never taken as proof. The tests are assumed to fail at one rate before the culprit and at a clearly
higher one from it on, or at one rate everywhere. So a single failure sends the search nowhere for good, and a
commit that raises the rate from 5% to 50% is found like one that breaks the tests outright.
"""
