import pytest

LIMIT = "##[error]The job running on agent a1 ran longer than the maximum time of 60 minutes."


def test_a_long_silence_is_a_hang_even_across_midnight(triage, stamped):
    verdict = triage(stamped((0, "loading"), (30, "serving"), (60, "Engine destroyed"), (3600, LIMIT)))
    assert (verdict.category.value, verdict.kind) == ("timeout", "hang")
    assert verdict.summary == "No output for 59m after 'Engine destroyed'."
    assert [each.line for each in verdict.evidence[:2]] == [3, 4]


def test_steady_progress_is_slow_and_says_how_long_it_needs(triage, stamped):
    rows = [(900 * done, f"case {done}/8 done") for done in range(5)]
    verdict = triage(stamped(*rows, (3610, LIMIT)))
    assert verdict.kind == "slow"
    assert "needs about 2h" in verdict.summary


def test_an_early_silence_that_ended_is_no_hang(triage, stamped):
    rows = [(3000 + 20 * count, f"checked {count} files") for count in range(30)]
    assert triage(stamped((0, "compiling"), *rows, (3600, LIMIT))).kind == "slow"


def test_a_heartbeat_is_no_progress(triage, stamped):
    rows = [(60 * minute, "still waiting for rank 3") for minute in range(1, 60)]
    assert triage(stamped((0, "start"), (5, "joining"), *rows, (3600, LIMIT))).kind == "hang"


def test_a_wait_that_repeats_is_a_hang_from_its_first_line(triage, stamped):
    rows = [(60 * minute, f"Waiting for rank 3 ({minute} min)") for minute in range(1, 60)]
    verdict = triage(stamped((0, "start"), *rows, (3600, LIMIT)))
    assert (verdict.kind, verdict.evidence[0].line) == ("hang", 2)


def test_without_timestamps_it_is_unclear(triage):
    assert triage(f"loading\nserving\n{LIMIT}").kind == "unclear"


def test_slurms_own_time_of_cancellation_ends_the_silence(triage):
    verdict = triage("""
        2026-01-31 10:00:00 step 1
        2026-01-31 10:00:10 step 2
        slurmstepd: error: *** JOB 5 ON n1 CANCELLED AT 2026-01-31T11:00:10 DUE TO TIME LIMIT ***
    """)
    assert verdict.summary == "No output for 1h after 'step 2'."


def test_a_limit_reached_in_the_queue_is_capacity(triage, stamped):
    verdict = triage(stamped((0, "srun: job 7 queued and waiting for resources"), (3600, LIMIT)))
    assert verdict.category.value == "capacity"


@pytest.fixture
def stopped(stamped, triage):
    """The verdict on a step that sgate's runner stopped at `at_s`."""

    def stopped(rows, at_s, **facts):
        log = stamped(
            (0, "[work] sgate: started"),
            *((seconds, f"[work] {text}") for seconds, text in rows),
            (at_s, "[work] sgate: too long; looking at the processes before they are stopped"),
            (at_s + 1, "[diagnostics] #0  0x00007f in pthread_cond_wait () from libc.so.6"),
            (at_s + 2, "[work] shutting down"),
            (at_s + 2, "[work] sgate: Step 'work' was stopped."),
        )
        return triage(log, failed=True, step="work", **facts)

    return stopped


def test_silence_cites_the_last_line_and_the_saved_stack(stopped):
    verdict = stopped([(0, "one"), (1, "two")], 4, stopped_for="silence", limit_s=3)
    assert (verdict.kind, verdict.summary) == ("hang", "No output for 3s after 'two'.")
    assert verdict.evidence[0].line == 3
    assert any("pthread_cond_wait" in each.text for each in verdict.evidence)


@pytest.mark.parametrize(
    "rows", [[], [(0, "setting up")], [(second, f"part {second}") for second in range(5)]]
)
def test_short_work_under_a_shorter_limit_is_no_hang(stopped, rows):
    assert stopped(rows, 5, stopped_for="step-timeout", limit_s=5).kind == "slow"


def test_a_step_that_fell_silent_long_before_its_timeout_hung(stopped):
    assert stopped([(1, "one"), (2, "two")], 600, stopped_for="step-timeout", limit_s=600).kind == "hang"


def test_a_test_that_the_runner_stopped_is_cited_by_its_note(check, stamped):
    log = stamped(
        (0, "[tests] sgate: The test t.py::test_wait timed out after 1s. <<"),
        (1, "[tests] 1 passed in 0.01s"),
    )
    assert check("timeout", log, step="tests", failed_tests=("t.py::test_wait",)).kind == "hang"


def test_a_hang_on_a_gpu_that_fell_off_the_bus_is_the_nodes(triage, stamped):
    log = stamped(
        (0, "[work] step 1"),
        (60, "[diagnostics] [ 88.104411] NVRM: Xid (PCI:0000:1b:00): 79, GPU has fallen off the bus."),
    )
    assert triage(log, failed=True, step="work", stopped_for="silence").category.value == "node"


SLURM_LIMIT = "slurmstepd: error: *** JOB 5 ON n1 CANCELLED AT 2026-02-01T12:00:00 DUE TO TIME LIMIT ***"


def test_one_date_above_much_output_shows_no_hang(check):
    steps = "".join(f"step {number}\n" for number in range(50))
    assert check("timeout", f"2026-02-01 10:00:00 start\n{steps}{SLURM_LIMIT} <<").kind == "unclear"


def test_a_program_that_times_only_some_lines_may_hold_others_in_a_buffer(check):
    log = f"loading\n2026-02-01 10:00:00 found a GPU\n2026-02-01 10:00:01 opened it\n{SLURM_LIMIT} <<"
    verdict = check("timeout", log)
    assert (verdict.kind, verdict.confidence.value) == ("hang", "medium")
