"""Fails a job if the kernel killed any of its processes for lack of memory."""

from __future__ import annotations

from sgate.protocol.log_format import MEMORY_KILL_TAG
from sgate.protocol.result import Cause, Failure
from sgate.runner.failure import Failed
from sgate.runner.limits import memory
from sgate.runner.limits.memory import POLL_S, JobKills
from sgate.runner.session import Session
from sgate.runner.steps.recorder import StepRecorder

_START_S = 30


class MemoryWatch:
    """Watches every node for out-of-memory kills while the steps run.

    It sees those that no exit code shows: of a background process, or of a task whose srun is ignored.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._nodes: set[str] = set()
        self._watching: set[int] = set()
        allocation = session.allocation
        own_group = memory.step_group if allocation.has_neighbours else memory.job_group
        job = own_group() if allocation.has_job_cgroup else None
        self._job_kills = job and JobKills(job, since_now=allocation.is_step)
        self._shared = None if job else memory.own_group()
        self._kills_before = self._shared.kills() if self._shared else 0
        if job and job.version == 1:
            self._poll()
        if job and (others := session.allocation.nodes[1:]):
            # Slurm keeps the job's group on a node only while a step runs there.
            watchers = session.launcher.start_node_task(
                MEMORY_KILL_TAG, "watch_memory", None, others, on_output=self._on_output
            )

            def have_begun() -> bool:
                return len({*self._watching, *watchers.exit_codes}) == len(others)

            session.supervisor.loop.until(lambda: have_begun() or session.limits.termination.signal, _START_S)

    def report(self, recorder: StepRecorder) -> None:
        """Records a failed step if there was a kill. Call it once the commands are stopped."""
        if (self._job_kills and self._job_kills.seen_in_the_end()) or self._was_killed_in_shared_group():
            self._nodes.add(self._session.nodes[0])
        if self._job_kills:  # an experiment has a watch for each of its many set-ups
            self._job_kills.close()
            self._job_kills = None
        if self._nodes:
            recorder.step(MEMORY_KILL_TAG, self._fail)

    def _poll(self) -> None:
        if self._job_kills and not self._job_kills.seen():
            self._session.supervisor.loop.later(POLL_S, self._poll)

    def _on_output(self, rank: int, data: bytes) -> None:
        self._watching.add(rank)
        if MEMORY_KILL_TAG.encode() in data:
            self._nodes.add(self._session.nodes[rank + 1])

    def _was_killed_in_shared_group(self) -> bool:
        """Whether a new kill, in a group that is shared with other programs, hit this job.

        The kernel kills the largest process, and one that took half of the memory must have been that.
        """
        group = self._shared
        if not group or group.kills() <= self._kills_before:
            return False
        return memory.largest_child_bytes() > group.limit_bytes() / 2

    def _fail(self) -> None:
        nodes = tuple(sorted(self._nodes))
        message = f"The kernel killed a process of this job for lack of memory, on {', '.join(nodes)}."
        raise Failed(Failure(Cause.EXIT, MEMORY_KILL_TAG, message, nodes=nodes))
