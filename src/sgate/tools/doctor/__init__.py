"""The checks of `sgate doctor`, which show whether a cluster can run jobs.

`examine` is the way in. `login` checks what the login node can tell. `probes` defines a few small jobs,
`probe_run` has the engine run them, and `outcome` says what came of them.
"""
