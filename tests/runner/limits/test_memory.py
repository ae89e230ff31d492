"""Memory kills, on files laid out as the kernel's: only root may make real control groups."""

from types import SimpleNamespace

import pytest

from sgate.protocol.layout import AttemptDir
from sgate.protocol.result import Progress
from sgate.runner.limits import memory
from sgate.runner.limits.memory import JobKills, own_group
from sgate.runner.log.file import LogWriter
from sgate.runner.log.masking import Masker
from sgate.runner.steps.memory_watch import MemoryWatch
from sgate.runner.steps.recorder import StepRecorder
from tests.source.repos import write

JOB_1 = "sys/fs/cgroup/memory/slurm/uid_5/job_7"
JOB_2 = "sys/fs/cgroup/system.slice/slurmstepd.scope/job_7"
BATCH_2 = {
    "proc/self/cgroup": "0::/system.slice/slurmstepd.scope/job_7/step_batch/user/task_0\n",
    f"{JOB_2}/step_batch/user/task_0/memory.events": "oom 0\noom_kill 0\n",
}


def test_version_1_remembers_a_kill_in_a_step_that_is_gone(tmp_path):
    files = {
        "proc/self/cgroup": "4:memory:/slurm/uid_5/job_7/step_batch\n0::/\n",
        f"{JOB_1}/step_batch/memory.oom_control": "oom_kill_disable 0\noom_kill 0\n",
        f"{JOB_1}0/step_0/memory.oom_control": "oom_kill 1\n",
    }
    kills = JobKills(own_group(write(tmp_path, files)).of_slurm_job())
    assert not kills.seen()
    write(tmp_path, {f"{JOB_1}/step_0/memory.oom_control": "oom_kill_disable 0\noom_kill 1\n"})
    assert kills.seen()
    (tmp_path / JOB_1 / "step_0/memory.oom_control").unlink()
    assert kills.seen()


@pytest.mark.parametrize("name", ["job_7", "sEKNKTV3WPV500"], ids=["by its id", "by its SLUID, as in 26.05"])
def test_the_peak_is_the_jobs_however_its_group_is_named(tmp_path, name):
    job = f"system.slice/slurmstepd.scope/{name}"
    files = {
        "proc/self/cgroup": f"0::/{job}/step_batch/user/task_0\n",
        f"sys/fs/cgroup/{job}/step_batch/user/task_0/memory.events": "oom_kill 0\n",
        f"sys/fs/cgroup/{job}/step_batch/memory.peak": "100\n",
        f"sys/fs/cgroup/{job}/memory.peak": "300\n",
    }
    assert own_group(write(tmp_path, files)).of_slurm_job().peak_bytes() == 300


@pytest.fixture
def failure_after(tmp_path, monkeypatch):
    def failure_after(before, after, on_slurm, is_step=False, has_neighbours=False):
        monkeypatch.setattr(memory, "own_group", lambda: own_group(tmp_path))
        write(tmp_path, before)
        allocation = SimpleNamespace(
            has_job_cgroup=on_slurm, nodes=["n1"], is_step=is_step, has_neighbours=has_neighbours
        )
        watch = MemoryWatch(SimpleNamespace(allocation=allocation, nodes=("n1",)))
        write(tmp_path, after)
        log = LogWriter(tmp_path / "log", Masker([]))
        recorder = StepRecorder(AttemptDir(tmp_path), Progress("7", 0), log)
        watch.report(recorder)
        log.close()
        return recorder.failure and recorder.failure.message

    return failure_after


def test_a_kill_in_any_step_of_a_slurm_job_fails_it(failure_after):
    assert not failure_after(BATCH_2, {f"{JOB_2}/memory.events": "oom 1\noom_kill 0\n"}, on_slurm=True)
    message = failure_after(BATCH_2, {f"{JOB_2}/memory.events": "oom 1\noom_kill 1\n"}, on_slurm=True)
    assert message == "The kernel killed a process of this job for lack of memory, on n1."


def test_a_kill_of_an_earlier_attempt_or_of_a_neighbour_does_not_count(failure_after):
    own, job = f"{JOB_2}/step_4/memory.events", f"{JOB_2}/memory.events"
    before = {"proc/self/cgroup": f"0::/{JOB_2.removeprefix('sys/fs/cgroup/')}/step_4\n"}
    before |= {own: "oom_kill 0\n", job: "oom_kill 1\n"}
    assert not failure_after(before, {}, on_slurm=True, is_step=True)
    assert failure_after(before, {job: "oom_kill 2\n"}, on_slurm=True, is_step=True)
    beside = {"on_slurm": True, "is_step": True, "has_neighbours": True}
    assert not failure_after(before, {job: "oom_kill 2\n"}, **beside)
    assert failure_after(before, {job: "oom_kill 2\n", own: "oom_kill 1\n"}, **beside)


@pytest.mark.parametrize(("kills", "largest", "fails"), [(4, 900, True), (4, 100, False), (3, 900, False)])
def test_in_a_shared_group_only_a_new_kill_of_a_large_process_counts(
    failure_after, monkeypatch, kills, largest, fails
):
    monkeypatch.setattr(memory, "largest_child_bytes", lambda: largest)
    before = {
        "proc/self/cgroup": "0::/user.slice/session.scope\n",
        "sys/fs/cgroup/user.slice/memory.max": "1000\n",
        "sys/fs/cgroup/user.slice/session.scope/memory.max": "max\n",
        (events := "sys/fs/cgroup/user.slice/session.scope/memory.events"): "oom_kill 3\n",
    }
    assert bool(failure_after(before, {events: f"oom_kill {kills}\n"}, on_slurm=False)) is fails
