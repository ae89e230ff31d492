"""The cause among its consequences."""


def test_the_rank_that_raised_is_the_cause_and_not_its_peers(check):
    verdict = check(
        "code",
        """
        [rank1]: RuntimeError: NCCL error: remote process exited or there was a network error
        [rank3]: Traceback (most recent call last):
        [rank3]:   File "/work/fit/loop.py", line 12, in run
        [rank0]: waiting at the barrier
        [rank3]:     label = names[key]
        [rank3]: KeyError: 'owl' <<
        srun: error: n2: task 3: Exited with exit code 1
    """,
    )
    assert verdict.file == "/work/fit/loop.py:12"


def test_a_fatal_xid_printed_afterwards_explains_a_cuda_error(check):
    check(
        "node",
        """
        RuntimeError: CUDA error: unspecified launch failure
        srun: error: n1: task 0: Exited with exit code 1
        + dmesg
        [ 8812.104411] NVRM: Xid (PCI:0000:1b:00): 79, pid=12, GPU has fallen off the bus. <<
    """,
    )


def test_the_oom_killer_explains_the_broken_connections_before_its_record(check):
    check(
        "memory",
        """
        RuntimeError: DataLoader worker (pid 41) exited unexpectedly
        slurmstepd: error: Detected 1 oom-kill event(s) in StepId=7.0. <<
    """,
    )


def test_a_failed_download_explains_the_exception_that_reports_it(check):
    check(
        "infra",
        """
        + python fetch.py
        curl: (6) Could not resolve host: data.example.org <<
        Traceback (most recent call last):
          File "fetch.py", line 3, in <module>
            raise RuntimeError("download failed")
        RuntimeError: download failed
    """,
    )


def test_a_bad_gpu_explains_the_test_that_met_it(check):
    check(
        "node",
        """
        [ RUN      ] Copy.Large
        copy_test.cu:40: Failure
        CUDA error: uncorrectable ECC error encountered <<
        [  FAILED  ] Copy.Large (3 ms)
    """,
    )


def test_an_unknown_error_is_cited_before_the_kill_that_followed(triage):
    verdict = triage("""
        mesher: reading cells
        mesher: ERROR cell 12 has a negative volume
        srun: error: n1: task 0: Aborted (core dumped)
    """)
    assert verdict.evidence[0].line == 2


def test_with_no_signature_the_most_telling_line_is_still_shown(check):
    verdict = check(
        "code",
        """
        lexicon: warning: the word list is old
        lexicon: ✗ 'aardvark' is listed twice <<
        lexicon: wrote the report
        make: *** [Makefile:4: lexicon] Error 1
    """,
    )
    assert (verdict.kind, verdict.confidence.value) == ("no-match", "low")


def test_an_exception_counts_whatever_its_name(check):
    check(
        "code", 'Traceback (most recent call last):\n  File "a.py", line 1, in f\n    g()\npkg.BadShard: 3 <<'
    )


def test_a_watchdog_that_waited_for_a_dead_worker_is_not_the_cause(check):
    check(
        "code",
        """
        (Worker pid=411) RuntimeError: shape '[4, 128]' is invalid for input of size 640 <<
        ERROR 06-01 10:05:01 Engine iteration timed out. This should never happen!
    """,
    )


def test_a_crash_after_the_tests_passed_is_in_teardown(check):
    verdict = check(
        "code",
        """
        [       OK ] Ring.Sum (1 ms)
        [  PASSED  ] 12 tests.
        run.sh: line 3:   812 Segmentation fault      (core dumped) ./ring_tests <<
    """,
    )
    assert verdict.kind == "teardown"


def test_a_crash_within_a_test_names_that_test(check):
    verdict = check(
        "code",
        """
        [ RUN      ] Ring.Sum
        [n1:812:0:812] Caught signal 11 (Segmentation fault: address not mapped to object at address 0x8) <<
    """,
    )
    assert (verdict.kind, verdict.failed_tests) == ("crash", ("Ring.Sum",))


def test_an_exception_that_the_program_handled_yields_to_the_one_that_ended_it(check):
    check(
        "code",
        """
        KeyError: 'mesh'

        During handling of the above exception, another exception occurred:

        ValueError: the mesh has two origins <<
        """,
    )
