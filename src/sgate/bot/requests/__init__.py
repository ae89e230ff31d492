"""Run requests: from a command or a push to runs, and from those to statuses and the gate."""
