"""Decides which trials to run on a failure, and whose fault they show it to be. It does no I/O.

The engine calls `decide.decide` with all that is known, runs the experiments that it asks for, and calls it
again until it returns a conclusion. Each call starts afresh:

- `collate` sorts the trials so far into one `record.TrialRecord` for each failed test.
- `diagnose` gives each record a diagnosis, or the trials that it still needs. It hands a test that always
  fails to `steady`, and one that fails now and then to `intermittent`.
- `decide` packs the needed trials into allocations. If none is needed, `conclusion` makes the job's verdict.

For example, a test fails on n4. It fails three more times there alone, so it is steady. It also fails on a
peer, another node of the same hardware, but the base passes it on n4: the verdict is `code`. Had it passed on
the peer while the base failed on n4 in the same words, further trials could have made that `node`.

To excuse a failure is to call it `flaky` or `node`, which lets the job pass. That always takes evidence from
outside the change; in doubt, the job stays red.
"""
