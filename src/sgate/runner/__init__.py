"""The runner: the program that runs one attempt of a job inside its allocation, shipped as runner.pyz.

It uses only the standard library of Python 3.9, and talks to the engine only through the attempt's folder. To
follow an attempt, read `main`, `attempt`, `steps.job_runner`, `session` and `commands.launcher`.

`session` divides the package. What lies above it decides what to run: `steps`, `preflight`, `services`,
`testing`, `experiments` and `debug`. The rest lies below it, and never imports it. Every job waits for the
runner to start, so a module that few jobs need is imported where it is used.
"""
