"""A failure keeps its verdict amid what real logs put around it."""

import pytest

pytestmark = pytest.mark.slow

CHATTER = "copying the next block of the data set to the scratch folder, as planned\n" * 20_000


@pytest.mark.parametrize(
    ("banner", "starts", "fails"),
    [
        ("##[group]Runner Image", "##[group]Run {}", "##[error]Process completed with exit code 1."),
        ("##[section]Starting: Job", "##[section]Starting: {}", "##[error]Bash exited with code '1'."),
    ],
)
def test_a_step_that_starts_in_the_middle_of_a_large_log_is_found(triage, banner, starts, fails):
    probe = f"{banner}\n{starts.format('probe')}\nprobe.c:1:1: error: unknown type name 'x'\n{CHATTER}"
    verdict = triage(f"{probe}{starts.format('train')}\n{CHATTER}KeyError: 'owl'\n{fails}")
    assert (verdict.step, verdict.evidence[0].text) == ("train", "KeyError: 'owl'")


def test_a_test_whose_end_is_left_out_is_not_taken_to_have_failed(triage):
    provoked = "[ RUN      ] A.full\nRuntimeError: CUDA error: uncorrectable ECC error encountered\n"
    passed = f"{provoked}{CHATTER}[       OK ] A.full (9 ms)\n"
    failed = "[ RUN      ] A.sum\na.cc:4: Failure\nValue of: sum\n[  FAILED  ] A.sum (0 ms)\n"
    assert triage(CHATTER + passed + CHATTER + failed).category.value == "code"


def test_two_spaces_after_each_timestamp_are_no_indentation(triage):
    log = "10:00:01  [ RUN      ] A.sum\n10:00:02  [  FAILED  ] A.sum (0 ms)\n"
    assert triage(log).failed_tests == ("A.sum",)


def test_work_after_the_time_limit_does_not_undo_it(check):
    check(
        "timeout",
        """
        slurmstepd: error: *** JOB 6 ON n1 CANCELLED AT 2026-01-05T06:47:34 DUE TO TIME LIMIT *** <<
        step 901 loss 0.31
        step 902 loss 0.30
        """,
    )


def test_the_file_is_never_taken_from_the_next_tests_report(triage):
    log = """
        ____ test_a ____
        E       assert 0.5 == 3
        tests/test_m.py:4: AssertionError
        ____ test_b ____
        src/m.py:2: ZeroDivisionError
    """
    assert triage(log).places == ("tests/test_m.py:4",)
