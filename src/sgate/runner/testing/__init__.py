"""Runs a job's `tests` with their own framework, and reads the files that its `junit` key names.

Start at `run.run_tests`. An `Executor` takes batches of tests from a `BatchProvider`, usually a `Shard` of
the job's queue, and has a `Framework` run them in one `FrameworkProcess` after another. In a process
with workers, such as pytest-xdist's, a `Dealer` shares the tests out among them.

A "plain run" is what the user would get from the framework alone: every test, in its order, in one process.
"""
