"""What the histories once found, each as one fault at one moment of a run with one job."""

import os
from types import SimpleNamespace

import pytest

from sgate.cluster.scheduler import SubmissionRefused
from sgate.cluster.slurm.scheduler import Slurm
from sgate.cluster.transport.interface import NoAnswer
from sgate.host import commands, folders
from sgate.model.job import Job
from sgate.model.verdict import Category
from sgate.protocol.layout import AllocationDir
from sgate.protocol.work import Step, Work
from tests.simulation import history as module
from tests.simulation.history import History
from tests.simulation.link import Killed, Link
from tests.simulation.pipelines import Truth
from tests.simulation.slurm import Job as SlurmJob


@pytest.fixture
def play(monkeypatch):
    """`play(called, act)` does `act(history)` after the first call of a function or of a Slurm command."""

    def play(called, act, fault=None, names="p"):
        jobs = [
            Job(name, name, Work((Step("step", "work"),)), share=False, retries=0, reuse=False)
            for name in names
        ]
        truths = [Truth(20 + 200 * index, fault) for index in range(len(jobs))]
        monkeypatch.setattr(module, "random_jobs", lambda *_: list(zip(jobs, truths, strict=True)))
        history, real_call, acts = History(0, kinds=[], more_runs=0), Link.call, [act]

        def call(link, function, *args, **kwargs):
            answer = real_call(link, function, *args, **kwargs)
            if acts and called == (args[0][0] if function is commands.run else function):
                acts.pop()(history)
            return answer

        monkeypatch.setattr(Link, "call", call)
        [view] = history.play().views
        assert not acts
        return view.jobs[0]

    return play


def lose_answer(_):
    raise NoAnswer("the link was lost")


def test_link_that_drops_during_sacct_hides_no_memory_kill(play):
    job = play("sacct", lose_answer, fault="memory")
    assert (job.state.value, job.verdict.category.value) == ("failed", "memory")


def test_lost_answer_from_a_cluster_that_has_answered_costs_no_retry(play):
    job = play(folders.prepare_attempts, lose_answer)
    assert job.state.value == "passed"


def test_crash_and_cancel_before_sbatch_leave_no_file_of_secrets(play):
    def crash(history):
        history.weather.kinds["cancel"] = 0  # tells the ledger, and never strikes
        history.cancel_at[1] = 0
        raise Killed

    job = play(folders.prepare_attempts, crash)  # the ledger looks for the file
    assert job.state.value == "cancelled"


def test_requeued_job_is_not_blamed(play):
    def requeue(history):
        history.weather.kinds["requeue"] = 0
        history.clock.after(10, history.slurm.stop, history.slurm.all_jobs[-1], "REQUEUED")

    job = play("sbatch", requeue)
    assert (job.state.value, job.verdict.category.value, job.verdict.kind) == (
        "error",
        "capacity",
        "requeued",
    )


def test_job_that_lands_after_its_attempt_has_ended_is_cancelled(play):
    late = []

    def land_late(history):
        late.append(SlurmJob(history.slurm.all_jobs[-1].folder, usable=(), late=True))
        history.clock.after(100, history.slurm.submit, late[0])

    play("sbatch", land_late, names="pq")
    assert late[0].state == "CANCELLED"


def test_attempt_that_is_refused_after_a_lost_answer_leaves_no_file_of_secrets(play, monkeypatch):
    def refuse(*_):
        raise SubmissionRefused(Category.NODE, "no-other-node", "No other node can run this job.")

    def lose_the_nodes(history):
        history.weather.kinds["bad-node"] = 0
        monkeypatch.setattr(Slurm, "place", refuse)
        lose_answer(history)

    job = play(folders.prepare_attempts, lose_the_nodes)
    assert job.state.value == "error"


@pytest.mark.parametrize(("free", "kind", "is_kept"), [(0, "disk-full", False), (50, "killed", True)])
def test_workspace_of_a_lost_attempt_is_removed_only_from_a_full_disk(play, monkeypatch, free, kind, is_kept):
    disk = SimpleNamespace(f_blocks=100, f_bavail=free, f_frsize=1, f_files=0)
    monkeypatch.setattr(os, "statvfs", lambda _: disk)
    kept = []

    def fill_and_kill(history):
        job = history.slurm.all_jobs[-1]
        workspace = AllocationDir(job.folder).attempt("p", 1).workspace
        workspace.mkdir()
        (workspace / "large").write_bytes(bytes(60))
        (of_benchmark := workspace.with_name("turn-0") / "workspace").mkdir(parents=True)
        history.clock.after(10, lambda: job.worker.crash())
        history.ledger.run_ended = lambda _: kept.extend([workspace.exists(), of_benchmark.exists()])

    assert (play("sbatch", fill_and_kill).verdict.kind, kept) == (kind, [is_kept] * 2)
