"""Reads, follows and triages logs on the cluster that holds them."""
