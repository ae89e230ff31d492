import signal
import sys

import pytest

from sgate.protocol.result import Cause
from sgate.protocol.work import Service, Step
from tests.support.attempts import unique_sleep, work
from tests.support.processes import processes_with

pytestmark = pytest.mark.slow

AFTERWARDS = Step("afterwards", "echo still ran", always=True)


def test_a_step_timeout_stops_even_a_chatty_step_that_ignores_sigterm(attempts):
    stubborn = Step("stubborn", "trap '' TERM; while true; do echo busy; sleep 0.1; done", timeout_s=0.5)
    attempt = attempts.run(work(stubborn, AFTERWARDS))
    assert (attempt.failure.cause, attempt.failure.limit_s) == (Cause.STEP_TIMEOUT, 0.5)
    assert attempt.printed("afterwards") == ["still ran"]


def test_a_step_that_exits_with_0_when_it_is_stopped_has_not_passed(attempts):
    polite = Step("polite", "trap 'exit 0' TERM; sleep 300 & wait", timeout_s=0.3)
    assert attempts.run(work(polite)).failure.cause is Cause.STEP_TIMEOUT


def test_silence_is_noticed_beside_a_chatty_service_and_background_process(attempts):
    chatter = "while true; do echo chat; sleep 0.1; done"
    job = work(
        f"{chatter} &",
        "printf 'last words'; sleep 300",
        services=(Service("chat", chatter),),
        silence_timeout_s=2,
    )
    attempt = attempts.run(job)
    assert (attempt.failure.cause, attempt.failure.step) == (Cause.SILENCE, "s2")
    assert attempt.log.index("[s2] last words") < attempt.log.index("[diagnostics]")


def test_any_byte_from_python_counts_as_output(attempts):
    dots = "import time\nfor _ in range(40): print('.', end=''); time.sleep(0.1)"
    attempt = attempts.run(work(f'{sys.executable} -S -c "{dots}"', silence_timeout_s=3))
    assert (attempt.failure, attempt.printed("s1")) == (None, ["." * 40])


def test_the_margin_leaves_time_for_always_steps_and_artifacts(attempts):
    job = work("touch partial; sleep 300", AFTERWARDS, artifacts=("partial",))
    attempt = attempts.run(job, limit_s=60, margin_s=58)
    assert (attempt.failure.cause, attempt.failure.limit_s) == (Cause.TIME_LIMIT, 60)
    assert attempt.printed("afterwards") == ["still ran"]
    assert attempts.blobs.read_tree(attempt.result.artifacts)


def test_sigterm_ends_the_attempt_with_a_result(attempts):
    sleep = unique_sleep()
    attempt = attempts.make(work(f"trap '' TERM; setsid {sleep} & echo up; wait", AFTERWARDS)).start()
    attempt.wait_for_line("[s1] up").process.send_signal(signal.SIGTERM)

    assert (attempt.finish().failure.cause, attempt.failure.step) == (Cause.TERMINATED, "s1")
    assert not attempt.printed("afterwards")
    assert not processes_with(sleep)
