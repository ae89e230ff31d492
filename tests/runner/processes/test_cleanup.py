import os
import signal

import pytest

from sgate.protocol.work import Step
from tests.support.attempts import unique_sleep, work
from tests.support.processes import processes_with
from tests.support.tools import wait_for

pytestmark = pytest.mark.slow


def escapes(sleep):
    """A child in each way of getting away: a new session, a double fork, an empty environment."""
    return f"setsid {sleep} &\n(trap '' TERM HUP; env -i setsid {sleep} >/dev/null 2>&1 &)\n"


def test_a_background_process_neither_blocks_a_step_nor_outlives_the_attempt(attempts):
    sleep = unique_sleep()
    attempt = attempts.run(work(f"{sleep} & echo $! > pid", 'kill -0 "$(cat pid)"'))
    assert attempt.failure is None
    assert not processes_with(sleep)


def test_killing_the_runners_group_ends_its_processes_and_no_others(attempts):
    ours, theirs = unique_sleep(), unique_sleep()
    victim = attempts.make(work(escapes(ours), f"{escapes(ours)} echo up; wait")).start()
    bystander = attempts.make(work(f"echo up; {theirs}")).start()
    wait_for(lambda: len(processes_with(ours)) == 4 and processes_with(theirs))

    os.killpg(victim.process.pid, signal.SIGKILL)

    wait_for(lambda: not processes_with(ours))
    assert processes_with(theirs) and bystander.process.poll() is None


def test_a_step_that_kills_its_watchdog_fails_and_leaves_nothing(attempts):
    sleep = unique_sleep()
    attempt = attempts.run(work(f"{escapes(sleep)} kill -9 $PPID; wait"))
    assert attempt.failure.exit_code == 137
    assert not processes_with(sleep)


def test_a_step_that_signals_its_own_group_hits_only_itself(attempts):
    attempt = attempts.run(work("trap '' TERM; kill 0", "echo next"))
    assert (attempt.failure, attempt.printed("s2")) == (None, ["next"])


def test_a_timeout_ends_that_steps_processes_only(attempts):
    early, late = unique_sleep(), unique_sleep()
    look = Step("look", f"pgrep -cxf '{early}'; pgrep -cxf '{late}' || true", always=True)
    attempt = attempts.run(work(f"{early} &", Step("slow", f"setsid {late}", timeout_s=1), look))
    assert attempt.printed("look") == ["1", "0"]


def test_a_step_starts_with_default_signals_and_only_its_three_streams(attempts):
    attempt = attempts.run(work("yes | head -1 || echo $?", "ls /proc/self/fd"))
    assert (attempt.printed("s1"), attempt.printed("s2")) == (["y", "141"], ["0", "1", "2", "3"])
