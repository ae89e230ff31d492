"""Which stored attempts count as evidence of how long a step takes."""

import pytest

from sgate.model.run import JobRun, Origin, Purpose
from sgate.pipeline.load import load_pipeline
from sgate.protocol.result import Cause, Failure, Result, StepRecord
from sgate.store.store import Store
from sgate.tools.lint.linter import lint_file
from tests.support.history import add_run, attempt, verdict


def stopped(kind):
    failure = Failure(Cause.STEP_TIMEOUT, "soak", "Stopped.", limit_s=600)
    result = Result("token", failure, (StepRecord("soak", 0, 600, False),))
    return {"result": result, "verdict": verdict("timeout", kind=kind)}


def passed(seconds, **fields):
    return {"result": Result("token", steps=(StepRecord("soak", 0, seconds, True),)), **fields}


@pytest.mark.parametrize(
    ("last", "origin", "proposal"),
    [
        (passed(560), None, "14m"),
        (stopped("slow"), None, "15m"),
        (stopped("hang"), None, None),
        (passed(560, purpose=Purpose.EXPERIMENT), None, None),
        (passed(560), Origin("acme/a", "request", "fork:main", outsider=True), None),
    ],
)
def test_only_honest_work_makes_a_timeout_tight(tmp_path, without_shellcheck, last, origin, proposal):
    (tmp_path / "sgate.yml").write_text("name: transport\nstages: {a: {steps: [{run: soak, timeout: 10m}]}}")
    jobs, store = [JobRun(job, "local") for job in load_pipeline(tmp_path).jobs], Store()
    for _ in range(3):
        add_run(store, jobs, [attempt("a", **passed(200))])
    add_run(store, jobs, [attempt("a", **last)], origin=origin)
    fixes = [finding.fix.partition(".")[0] for finding in lint_file(tmp_path, None, store)]
    assert fixes == ([f"Set `timeout: {proposal}`"] if proposal else [])
