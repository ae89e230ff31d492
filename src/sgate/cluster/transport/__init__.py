"""How sgate reaches a cluster's login node: on this host, or over SSH."""
