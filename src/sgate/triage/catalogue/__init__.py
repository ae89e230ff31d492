"""The signatures: known log lines, and what each means."""
