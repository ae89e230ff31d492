"""Which commands and endings show that a job has killed its own runner."""

from dataclasses import replace

import pytest

from sgate.engine.policy import own_kill
from sgate.protocol.allocation import End
from sgate.protocol.result import Cause
from tests.engine.test_verdict_policy import PASS, attempt, failure, outcome

FOLDER = "/work/runs/7/vllm-h100/1"


@pytest.mark.parametrize(
    "script",
    [
        "pytest || pkill -9 -f python",
        "trap 'pkill -f vllm' EXIT",
        'pkill -f "ray|python3" 2>/dev/null',
        "ps aux | grep '[p]ython' | awk '{print $2}' | xargs kill -9",
        "kill $(pgrep -f python)",
        'subprocess.run(["pkill", "-f", "python"])',
        "os.system('pkill -f python')",
        "pkill -u $USER",
        "killall srun",
        "kill -9 -1",
    ],
)
def test_commands_that_kill_the_runner(script):
    assert own_kill.find(f"make\n{script}\n", FOLDER)


@pytest.mark.parametrize(
    "script",
    [
        "pkill -9 python",
        "killall python3",
        "pkill -f 'python server.py'",
        "pkill -u $USER -f redis",
        "pkill -P $$ -f python",
        "kill -1 $server",
        "pgrep -f python",
        "ps aux | grep redis | grep -v python | xargs kill",
    ],
)
def test_commands_that_spare_it(script):
    assert own_kill.find(script, FOLDER) is None


def test_only_an_end_that_nothing_else_explains_is_the_jobs_doing():
    killed = attempt("FAILED", failure(Cause.TERMINATED))
    assert own_kill.is_possible(killed)
    explained = [attempt(state) for state in ("PREEMPTED", "NODE_FAIL", "CANCELLED", "OUT_OF_MEMORY")]
    explained += [attempt("FAILED", PASS), attempt("FAILED", failure(Cause.EXIT))]
    explained += [replace(killed, end=End(1, preempted=True)), replace(killed, stopping=True)]
    assert not any(map(own_kill.is_possible, explained))


def test_sharing_an_allocation_earns_no_second_try():
    verdict = outcome(attempt(None), own_kill="pkill -f python", shared=True, cut_short="it broke off")
    assert verdict == "failed config killed"
