name: ucx
description: Fails a change that slows ucx_perftest (Debian's ucx-utils) between two nodes, over TCP.

# What is under test here is `env`: the base runs with its own. A project that builds UCX adds `needs: build`.
# A ucx_perftest that was built with MPI wants mpirun, unless its input is a terminal such as /dev/ptmx.
stages:
  perftest:
    nodes: 2
    lock: ucx-fabric          # two measurements at once would disturb each other
    time: 15m
    silence_timeout: 2m
    env:
      UCX_TLS: tcp
      UCX_RNDV_THRESH: 256k   # try 0: small messages get slower
    services:
      server:                 # it serves one client and exits; each measurement gets a new one
        node: 0
        run: exec ucx_perftest -p "$SGATE_PORT" -b sizes </dev/ptmx
        ready: {log: Waiting for connection, timeout: 1m}
    benchmark:
      node: 1
      run: ucx_perftest "$SGATE_ADDR_0" -p "$SGATE_PORT" -b sizes </dev/ptmx
      format: ucx-perftest
      threshold: 25%          # TCP on a shared machine varies as much; a quiet fabric allows 5%
