"""Turns a pipeline file and options into a new run, and says what its jobs may use and inherit.

`plan.make_plan` chooses the jobs, and `create.create_run` stores them as a run.
"""
