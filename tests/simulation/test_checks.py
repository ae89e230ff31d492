"""The checks can fail: each way of breaking the engine breaks the promise that it should."""

import math

import pytest

from sgate.cluster.slurm import records
from sgate.cluster.slurm.scheduler import Slurm
from sgate.engine.policy import attempt as policy
from tests.simulation import ledger
from tests.simulation.history import History

pytestmark = pytest.mark.slow

_real_cancel, _real_is_gone, _real_parse_queue = Slurm.cancel, policy._is_gone, records.parse_queue


def always(*_):
    return True


# What is replaced, by what, the weather that shows it, and the promise.
BREAKS = {
    "a step's memory kill is overlooked": (
        "engine.loop.observer._is_of",
        lambda *_: False,
        "busy",
        ledger.EARNED,
    ),
    "failed tests are overlooked": (
        "protocol.testing.merge.MergedResults.passed",
        True,
        "busy",
        ledger.EARNED,
    ),
    "any run passes": ("engine.policy.run._GREEN", tuple(policy.State), "node-failure", ledger.EARNED),
    "a job's id is trusted": (
        "engine.loop.observer._is_of",
        always,
        "reused-ids accounting-lag",
        ledger.FAIR,
    ),
    "a running job is taken for lost": (
        "cluster.slurm.records.parse_queue",
        lambda text: _real_parse_queue(text.replace("RUNNING", "NODE_FAIL")),
        "no-accounting",
        ledger.ONCE,
    ),
    "competing submissions do not claim": (
        "runner.attempt.claim",
        lambda folder: not folder.claim.mkdir(exist_ok=True),
        "submit-timeout",
        ledger.KEPT,
    ),
    "locks are dropped": (
        "cluster.slurm.script._job_name",
        lambda _, launch: launch.token,
        "busy",
        ledger.ONCE,
    ),
    "needs are not awaited": ("engine.loop.jobs.is_ready", always, "busy", ledger.IN_ORDER),
    "a cancel is taken for an end": (
        "engine.policy.attempt._is_gone",
        lambda attempt, seen: attempt.stopping or _real_is_gone(attempt, seen),
        "cancel",
        ledger.TIDY,
    ),
    "all the user's jobs are cancelled": (
        "cluster.slurm.scheduler.Slurm.cancel",
        lambda slurm, _: _real_cancel(slurm, slurm.queue([])),
        "cancel",
        ledger.STRANGERS,
    ),
    "doubt never ends": ("engine.policy.attempt.DOUBT_S", math.inf, "submit-timeout", ledger.ENDS),
    "no outage is sat out": ("engine.policy.submission.OUTAGE_TIMEOUT_S", 0, "lost-answer", ledger.KEPT),
    "Slurm's word is ignored": (
        "model.scheduler.SchedulerState.killed",
        False,
        "node-failure",
        ledger.FAIR,
    ),
    "max_jobs is ignored": ("engine.slots.JobSlots.grant", lambda *_: 99, "busy", ledger.BOUNDED),
    "nothing is withdrawn": ("host.workdir.withdraw_attempt", lambda _: None, "cancel", ledger.SECRETS),
}


@pytest.mark.parametrize("name", BREAKS)
def test_broken_engine_is_caught(name, monkeypatch):
    target, replacement, weather, promise = BREAKS[name]
    monkeypatch.setattr(f"sgate.{target}", replacement)
    for seed in range(200):
        try:
            History(seed, weather.split()).play()
        except ledger.Broken as broken:
            if broken.promise == promise:
                return
    pytest.fail(f"no history broke {promise!r}")
