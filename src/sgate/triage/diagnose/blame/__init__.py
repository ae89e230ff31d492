"""Decides whether an error of the environment caused the failure, or only appears in the same log.

Saying "not your fault" wrongly is the worst outcome, so such an error must pass every test here. In these
modules `error` is the match that blames the environment, and `failure` one that blames the code. Each module
asks a different question:

- `hosts`: where? Is the error about this job's nodes, and not about the job's own service?
- `staged`: was it real? Did no mock or test make the error up?
- `bystanders`: who? Did the program that failed meet the error, and not `rm` or `nvidia-smi`?
- `separation`: how far apart? Did no new work, parallel branch or other host lie between the two?
- `event_order`: in which order? Did nothing else fail first, and no other error come after?
- `explains_failure`: what? Can this kind of error bring about each failure of the code in the log?
"""
