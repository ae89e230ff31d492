"""Gathers what lint's rules need to know, for `sgate lint`."""
