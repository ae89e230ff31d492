"""The lint rules, one file for each topic. A rule runs only if it is registered: see `sgate.lint`."""
