"""Experiments: reruns of a failure, with the change and with the base, within one allocation.

One rerun is a trial, and the change and the base are the two sides. `schedule` chooses the next trial,
`experiment_runner` sets up its side, `trials` runs it, and `contamination` checks that the sides stayed
apart.
"""
