"""Runs written straight into the store, for what would take too long to run."""

from dataclasses import replace

from sgate.model.job import Job, Resources
from sgate.model.revision import Snapshot
from sgate.model.run import Attempt, JobRun, Phase, Run, State
from sgate.model.site import BUILT_IN_CLUSTERS
from sgate.model.verdict import Category, Confidence, Evidence, Verdict
from sgate.protocol.work import Step, Work


def verdict(category, summary="It broke.", evidence=(), **fields):
    cited = tuple(Evidence(*each) for each in evidence)
    found = Verdict(Category(category), "test", Confidence.HIGH, summary, cited, fingerprint=f"f-{category}")
    return replace(found, **fields)


def job(name, state="passed", gpus=0, **fields):
    work = Work(steps=(Step("make", "make -j8"), Step("check", "make check")))
    return JobRun(Job(name, name, work, resources=Resources(gpus=gpus)), "local", State(state), **fields)


def attempt(job, number=1, at=1000.0, wait_s=60, work_s=3600, **fields):
    ended = Attempt(
        job,
        number,
        at,
        state=State.FAILED if fields.get("verdict") else State.PASSED,
        phase=Phase.SENT,
        sent_at=at,
        job_ids=("57",),
        job_id="57",
        partition="gpu",
        nodes=("n1",),
        started=at + wait_s,
        ended=at + wait_s + work_s,
    )
    return replace(ended, **fields)


def add_run(store, jobs, attempts=(), state="passed", at=1000.0, branch="main", logs=None, **fields):
    """As a driver does: first pending, then as it ended. `logs` are texts by job, for its attempts."""
    snapshot = Snapshot("tree", "content", "/src", commit="4f1c9e07ab" * 4, branch=branch)
    run = Run(
        "transport", "sgate.yml", snapshot, at, clusters={"local": BUILT_IN_CLUSTERS["local"]}, **fields
    )
    run = store.runs.add(run, [JobRun(each.definition, each.cluster) for each in jobs])
    folders = [store.home.work.attempt(run.key, each.job, each.number) for each in attempts]
    attempts = [
        replace(each, folder=str(folder.root)) for each, folder in zip(attempts, folders, strict=True)
    ]
    for each, folder in zip(attempts, folders, strict=True):
        if each.job in (logs or {}):
            folder.root.mkdir(parents=True)
            folder.log.write_text(logs[each.job])
    ended = None if state == "running" else max([at, *(each.ended or at for each in attempts)])
    run = replace(run, state=State(state), ended=ended)
    store.runs.save(run, jobs, attempts)
    return run
