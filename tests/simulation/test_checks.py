"""The checks can fail: each way of breaking the engine breaks the promise that it should."""

import math
from dataclasses import replace

import pytest

from sgate.cluster.slurm import records
from sgate.cluster.slurm.scheduler import Slurm
from sgate.engine.policy import allocation as policy
from sgate.engine.policy import sharing
from sgate.model.job import Job
from sgate.model.run import State
from sgate.protocol.allocation import take
from tests.simulation import ledger, pipelines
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
    "any run passes": ("engine.policy.run._GREEN", tuple(State), "node-failure", ledger.EARNED),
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
    "allocations do not claim": (
        "runner.worker.dispatch.take",
        lambda link, claim: take(link, claim) or not link.with_name("private.json").touch(),
        "busy",
        ledger.ONCE,
    ),
    "room is not counted": ("runner.worker.dispatch.has_room", always, "busy", ledger.CONFINED),
    "any attempt may join": ("engine.policy.sharing.may_join", always, "busy", ledger.CONFINED),
    "a guest gets the whole allocation": (
        "engine.policy.sharing.guest_offer",
        lambda candidate, allocation, _: sharing.own_offer(
            candidate, replace(allocation, private=False), True
        ),
        "busy",
        ledger.CONFINED,
    ),
    "an allocation waits for a dead engine": ("engine.loop.offers.IDLE_S", 600, "crash", ledger.FRUGAL),
    "a step that cannot start is a verdict": (
        "engine.policy.verdict._why_cut_short",
        lambda *_: None,
        "no-srun",
        ledger.KEPT,
    ),
    "locks are dropped": (
        "cluster.slurm.script._job_name",
        lambda _, launch: launch.folder.token,
        "busy",
        ledger.ONCE,
    ),
    "needs are not awaited": ("engine.loop.jobs.is_ready", always, "busy", ledger.IN_ORDER),
    "a cancel is taken for an end": (
        "engine.policy.allocation._is_gone",
        lambda allocation, seen: allocation.closing or _real_is_gone(allocation, seen),
        "cancel",
        ledger.TIDY,
    ),
    "all the user's jobs are cancelled": (
        "cluster.slurm.scheduler.Slurm.cancel",
        lambda slurm, _: _real_cancel(slurm, slurm.queue([])),
        "cancel",
        ledger.STRANGERS,
    ),
    "doubt never ends": ("engine.policy.allocation.DOUBT_S", math.inf, "submit-timeout", ledger.ENDS),
    "no outage is sat out": ("engine.policy.submission.OUTAGE_TIMEOUT_S", 0, "lost-answer", ledger.KEPT),
    "Slurm's word is ignored": (
        "model.scheduler.SchedulerState.killed",
        False,
        "node-failure",
        ledger.FAIR,
    ),
    "max_jobs is ignored": ("engine.slots.JobSlots.grant", lambda *_: 99, "busy", ledger.BOUNDED),
    "secrets are left": ("host.folders.remove_secrets", lambda _: None, "cancel", ledger.SECRETS),
}


# What every job must have for a break to show in the first few histories.
NEEDED = {"locks are dropped": {"lock": "fabric"}, "no outage is sat out": {"retries": 0}}


@pytest.mark.parametrize("name", BREAKS)
def test_broken_engine_is_caught(name, monkeypatch):
    target, replacement, weather, promise = BREAKS[name]
    monkeypatch.setattr(f"sgate.{target}", replacement)
    monkeypatch.setattr(pipelines, "Job", lambda *args, **keys: Job(*args, **keys | NEEDED.get(name, {})))
    for seed in range(200):
        try:
            History(seed, weather.split()).play()
        except ledger.Broken as broken:
            if broken.promise == promise:
                return
    pytest.fail(f"no history broke {promise!r}")
