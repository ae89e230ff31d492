"""Which stored attempts count as evidence of how long a step takes."""

import pytest

from sgate.model.run import JobRun, Purpose
from sgate.model.trigger import Trigger, TriggerKind
from sgate.pipeline.load import load_pipeline
from sgate.protocol.result import Cause, Failure, Result, StepRecord
from sgate.store.store import Store
from sgate.tools.lint import lint_file
from tests.support.history import add_run, attempt, verdict


def stopped(kind):
    failure = Failure(Cause.STEP_TIMEOUT, "soak", "Stopped.", limit_s=600)
    result = Result("token", failure, (StepRecord("soak", 0, 600, False),))
    return {"result": result, "verdict": verdict("timeout", kind=kind)}


def passed(seconds, **fields):
    return {"result": Result("token", steps=(StepRecord("soak", 0, seconds, True),)), **fields}


@pytest.mark.parametrize(
    ("last", "trigger", "proposal"),
    [
        (passed(560), Trigger(), "14m"),
        (stopped("slow"), Trigger(), "15m"),
        (stopped("hang"), Trigger(), None),
        (passed(560, purpose=Purpose.EXPERIMENT), Trigger(), None),
        (passed(560), Trigger(TriggerKind.MERGE, "acme/a", "request", "fork:main", outsider=True), None),
    ],
)
def test_only_honest_work_makes_a_timeout_tight(tmp_path, without_shellcheck, last, trigger, proposal):
    (tmp_path / "sgate.yml").write_text("name: transport\nstages: {a: {steps: [{run: soak, timeout: 10m}]}}")
    jobs, store = [JobRun(job, "local") for job in load_pipeline(tmp_path).jobs], Store()
    for _ in range(3):
        add_run(store, jobs, [attempt("a", **passed(200))])
    add_run(store, jobs, [attempt("a", **last)], trigger=trigger)
    fixes = [finding.fix.partition(".")[0] for finding in lint_file(tmp_path, None, store)]
    assert fixes == ([f"Set `timeout: {proposal}`"] if proposal else [])
