"""Decides which trials to run on a failure, and whose fault they show it to be. It does no I/O.

The engine calls `decide.decide` with all that is known, starts and drops experiments as it says, and calls it
again whenever an attempt of the job ends, until it returns a conclusion. Each call starts afresh:

- `admissible` leaves out the trials that must not count.
- `collate` sorts the others into one `record.TrialRecord` for each failed test.
- `diagnose` gives each record a diagnosis, or the trials that it still needs. It hands a test that always
  fails to `steady`, and one that fails now and then to `intermittent`.
- `decide` packs the needed trials into experiments, and `rounds` picks those that start now. If none is
  needed, `conclusion` makes the job's verdict.

For example, a test fails on n4. It fails three more times there alone, so it is steady. The base passes it on
n4, and the change fails three further trials: the verdict is `code`. Had the base failed on n4 in the same
words, a peer, another node of the same hardware, would have told `node` from `preexisting`.

Experiments that follow one another on the failed nodes share the allocation that failed. A peer costs a wait
in the queue, and so does any return to the failed nodes after a pause.

To excuse a failure is to call it `flaky` or `node`, which lets the job pass. That always takes evidence from
outside the change; in doubt, the job stays red.
"""
