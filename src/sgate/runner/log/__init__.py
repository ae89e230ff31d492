"""Writes the attempt's log: whole lines, each with its time and tag, and with secrets masked."""
