import pytest


@pytest.mark.parametrize(
    ("state", "category"), [("NODE_FAIL", "node"), ("PREEMPTED", "capacity"), ("OUT_OF_MEMORY", "memory")]
)
@pytest.mark.parametrize("log", ["", "ConnectionResetError: [Errno 104] Connection reset by peer"])
def test_slurms_state_is_proof(triage, log, state, category):
    verdict = triage(log, slurm_state=state)
    assert (verdict.category.value, verdict.confidence.value) == (category, "proven")


def test_out_of_memory_says_how_much_was_used(triage):
    verdict = triage("working", slurm_state="OUT_OF_MEMORY", memory_used_mb=2050, memory_limit_mb=2048)
    assert verdict.summary.endswith("It used 2050 MB of its 2048 MB.")


def test_a_timeout_without_timestamps_is_unclear_and_cites_the_last_line(triage):
    verdict = triage("one\ntwo", slurm_state="TIMEOUT")
    assert (verdict.category.value, verdict.kind, verdict.evidence[0].line) == ("timeout", "unclear", 2)


def test_a_signal_alone_shows_a_crash(triage):
    assert triage("working", exit_code=139).summary == "It crashed with SIGSEGV."


def test_a_known_failure_is_never_none_and_unread_differs_from_unmatched(triage):
    verdicts = [triage(log, failed=True) for log in ("all 3 tests passed", "")]
    assert [(each.category.value, each.kind) for each in verdicts] == [
        ("unknown", "no-match"),
        ("unknown", "unreadable"),
    ]
