"""Plans runs and drives them to their end.

`plan` turns a command into a run, `policy` decides what happens next, and `loop` carries that out on the
clusters. `server` drives many runs at once, and `logs` reads their output.
"""
