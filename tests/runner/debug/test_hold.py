import subprocess
import time

import pytest

from sgate.protocol.result import Cause
from sgate.protocol.spec import Private
from sgate.protocol.work import Step
from tests.support.attempts import work
from tests.support.tools import wait_for

pytestmark = pytest.mark.slow


def shell(attempt, *command):
    argv = [*attempt.runner, "shell", attempt.folder.root, *command]
    return subprocess.run(argv, stdin=subprocess.DEVNULL, capture_output=True, text=True)


def test_a_failed_attempt_is_kept_until_sigterm(attempts):
    job = work(Step("bad", "echo clue > file; false", env={"MODE": "fast"}))
    attempt = attempts.make(job, private=Private(secrets={"KEY": "hush-hush"}), debug_hold_s=300).start()
    wait_for(attempt.folder.result.exists)
    assert attempt.result.held_until > time.time()
    assert shell(attempt, "bash", "-c", "cat file; echo $MODE $KEY").stdout == "clue\nfast hush-hush\n"

    attempt.process.terminate()
    assert attempt.finish().failure.cause is Cause.EXIT
    assert attempt.result.log_bytes == attempt.folder.log.stat().st_size
    assert "no longer" in shell(attempt).stderr


def test_the_hold_ends_by_itself_and_a_pass_has_none(attempts):
    assert attempts.run(work("false"), debug_hold_s=0.3).result.held_until
    assert attempts.run(work("true"), debug_hold_s=300).result.held_until is None
