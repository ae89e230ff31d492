"""Ranks, branches and parallel tests print into one log at once."""


def test_a_rank_that_passes_does_not_speak_for_one_that_crashed(check):
    check(
        "code",
        """
        0: [ RUN      ] A.b
        1: [ RUN      ] A.b
        1: Caught signal 11 (Segmentation fault: address not mapped) <<
        0: [       OK ] A.b (1 ms)
        0: [  PASSED  ] 1 test.
        """,
    )


def test_a_traceback_is_read_across_the_lines_of_other_ranks(check):
    check(
        "code",
        """
        1: Traceback (most recent call last):
        1:   File "a.py", line 3, in f
        0: reading
        1:     check("No space left on device")
        0: reading
        1: shards.Short: shard 3 <<
        """,
    )


def test_a_parallel_ctest_that_passes_does_not_hide_one_that_failed(check):
    verdict = check(
        "code",
        """
            Start 1: ring
            Start 2: tree
        1/2 Test #1: ring ....***Failed    0.10 sec
        ring: ring.c:3: main: Assertion `n > 0' failed. <<
        2/2 Test #2: tree ....   Passed    0.10 sec
        50% tests passed, 1 tests failed out of 2
        """,
    )
    assert verdict.failed_tests == ("ring",)


def test_the_step_is_the_branch_that_holds_the_cause(triage):
    log = """
        [build] a.c:1:1: error: unknown type name 'x'
        [docs] Sending interrupt signal to process
        Failed in branch docs
        Failed in branch build
    """
    assert triage(log).step == "build"


def test_the_step_is_the_one_of_several_that_holds_the_cause(triage):
    log = """
        ##[group]Run upload
        ##[error]Process completed with exit code 6.
        ##[group]Run make
        a.c:1:1: error: unknown type name 'x'
        ##[error]Process completed with exit code 2.
    """
    assert triage(log).step == "make"
