"""Whether an attempt passed and, if not, whose fault that is. Also the verdicts that need no log."""

from __future__ import annotations

import re
import signal
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Literal

from sgate.cluster.scheduler import AllocationStatus, SubmissionRefused
from sgate.engine.policy.ending import BROKE_OFF, MEMORY_IN_DOUBT, has_broken_off
from sgate.model import kinds
from sgate.model.run import Attempt, State
from sgate.model.scheduler import SchedulerState
from sgate.model.verdict import Category, Confidence, Verdict
from sgate.protocol.durations import format_duration
from sgate.protocol.full_disk import FullDisk
from sgate.protocol.result import Cause, Failure
from sgate.protocol.testing.merge import MergedResults, why_none_passed
from sgate.protocol.testing.records import TestStatus
from sgate.triage.fingerprints import fingerprint

# Kinds of verdict that other decisions depend on.
QUEUE_TIMEOUT = "queue-timeout"
RUN_TIMEOUT = "run-timeout"
KILLED = "killed"
NOT_STARTED = "not-started"
UNREACHABLE = "unreachable"
WORKDIR = "workdir"

BASE_FIX = "Run it again. If the base is broken, run sgate on the base itself; then a fix can pass."

# The runner knows these causes better than any log does.
_CERTAIN = {
    Cause.INTERNAL: Category.UNKNOWN,
    Cause.PREFLIGHT: Category.NODE,
    Cause.CONFIG: Category.CONFIG,
    Cause.WORKDIR: Category.INFRA,
    Cause.SLOWER: Category.CODE,
    Cause.METRICS: Category.CODE,
    Cause.UNDECIDED: Category.UNKNOWN,
}
_NO_PYTHON = ("not found", "No such file or directory", "SyntaxError", "ImportError")
_MEMORY_KILL = re.compile(r"oom[-_]kill|exceeded (\w+ )?memory limit", re.IGNORECASE)
_KILL_CODES = (128 + signal.SIGKILL, 128 + signal.SIGTERM, 128 + signal.SIGHUP)


@dataclass(frozen=True)
class AttemptEvidence:
    """What is known about the end of an attempt, besides the runner's result, which the attempt holds."""

    cluster: str
    now: float
    record: AllocationStatus | None = None  # from accounting
    queued: AllocationStatus | None = None  # from the queue
    runner_saw_memory_kill: bool = False
    shared: bool = False  # its allocation ran others too, or was asked for another
    cut_short: str | None = None  # why its end says nothing about it
    earlier: tuple[Attempt, ...] = ()  # the tries of its shard before it
    retries: int = 0  # its job's
    own_kill: str | None = None  # the command of its own that seems to have killed its runner
    # Each of these costs calls to the cluster, and is None until `decide` has asked for it.
    memory_kill: str | None = None  # the scheduler's name for that state if its output shows one, else ""
    log: Verdict | None = None  # what triage makes of the log
    scheduler_output: str | None = None  # the end of what the batch script printed
    full_disk: FullDisk | Literal[False] | None = None  # False if the work directory has room
    failed_nodes: tuple[str, ...] | None = None  # the attempt's nodes that are out of service
    why_waiting: str | None = None  # the scheduler's sentences on its queue


class Missing(Enum):
    """The field of AttemptEvidence that must be filled in before `decide` can go on."""

    MEMORY_KILL = auto()
    LOG = auto()
    SCHEDULER_OUTPUT = auto()
    FULL_DISK = auto()
    FAILED_NODES = auto()
    WHY_WAITING = auto()


@dataclass(frozen=True)
class Decision:
    """An attempt with its final state and verdict, and what the loop must do about it."""

    attempt: Attempt
    free_workspace: bool = False  # the disk is full, and the verdict says that the workspace was removed


def decide(attempt: Attempt, evidence: AttemptEvidence) -> Decision | Missing:
    """Decide how an attempt ended, or name the evidence that is missing for that.

    An attempt passes only if the runner left a result without a failure, and the scheduler says that its step
    or job succeeded, or has no record of the end. Evidence is asked for piece by piece: a pass needs little.
    """
    if evidence.memory_kill is None and _may_hide_memory_kill(attempt, evidence):
        return Missing.MEMORY_KILL
    attempt = as_ended(attempt, evidence)
    failure, ending = attempt.failure, attempt.allocation_state
    if evidence.own_kill and not (attempt.was_killed or evidence.runner_saw_memory_kill):
        return Decision(replace(attempt, state=State.FAILED, verdict=_killed_by(evidence.own_kill)))
    if reason := _why_cut_short(attempt, evidence):
        if attempt.stopping:
            return _stopped(attempt, evidence)
        return Decision(replace(attempt, state=State.CANCELLED, verdict=None, cut_short=reason))
    if attempt.result and not failure and ending in (None, SchedulerState.SUCCEEDED):
        return Decision(replace(attempt, state=State.PASSED, exit_code=0, verdict=None))
    # Withdrawing an attempt takes away its private file, which a runner that is just starting misses.
    failed_by_itself = failure is not None and failure.cause not in (Cause.TERMINATED, Cause.WORKDIR)
    if attempt.stopping and not failed_by_itself:
        return _stopped(attempt, evidence)
    if ending is SchedulerState.CANCELLED and not failed_by_itself:
        summary = "Someone cancelled the job, but not through sgate."
        verdict = known(Category.UNKNOWN, "cancelled", summary, "Run it again.")
        return Decision(replace(attempt, state=State.CANCELLED, verdict=verdict))
    # A runner that is told to stop exits with 1. So the success is a second runner's, which found the claim.
    if ending is SchedulerState.SUCCEEDED and failure and failure.cause is Cause.TERMINATED:
        verdict = known(Category.CAPACITY, "requeued", "Slurm stopped the job and requeued it.")
        return Decision(replace(attempt, state=State.FAILED, verdict=verdict))
    return _failed(replace(attempt, state=State.FAILED, exit_code=exit_code(attempt, evidence)), evidence)


def as_ended(attempt: Attempt, evidence: AttemptEvidence) -> Attempt:
    """The attempt with the time of its end, and with the scheduler's state only if that is a final one."""
    name, state = attempt.scheduler_state, attempt.allocation_state
    if evidence.memory_kill:
        name, state = evidence.memory_kill, SchedulerState.OUT_OF_MEMORY
    elif not (state and state.ended):
        name, state = None, None
    attempt = replace(attempt, scheduler_state=name, allocation_state=state, reason="", step=None)
    # With a job id, an earlier submission that was taken for lost has run after all.
    error = None if attempt.job_id else attempt.submit_error
    return replace(attempt, ended=_end_of(attempt, evidence.now), submit_error=error)


def exit_code(attempt: Attempt, evidence: AttemptEvidence) -> int | None:
    """The exit code of a failed attempt: the runner's, else the scheduler's."""
    if attempt.failure:
        return attempt.failure.exit_code
    status = evidence.record or evidence.queued
    return (status and status.exit_code) or None  # a timeout or a lost node is recorded with code 0


def _why_cut_short(attempt: Attempt, evidence: AttemptEvidence) -> str | None:
    """A phrase, if the attempt's end may be due to sharing an allocation."""
    was_starved = attempt.allocation_state is SchedulerState.OUT_OF_MEMORY or evidence.runner_saw_memory_kill
    is_unexplained = (attempt.claim and not attempt.claim.limited) or (
        attempt.result and attempt.result.far_below_limit
    )
    return MEMORY_IN_DOUBT if was_starved and evidence.shared and is_unexplained else evidence.cut_short


def _may_hide_memory_kill(attempt: Attempt, evidence: AttemptEvidence) -> bool:
    """Whether the job seems to have ended normally, by the queue alone. That misses a step's memory kill."""
    is_abnormal = attempt.was_killed or attempt.allocation_state is SchedulerState.CANCELLED
    return bool(attempt.result) and not is_abnormal and not (evidence.record and evidence.record.ended)


def _end_of(attempt: Attempt, now: float) -> float:
    """When the attempt ended, which may be long before that is noticed, as by `resume`.

    The node's clock is trusted only for durations.
    """
    steps = attempt.result.steps if attempt.result else ()
    if not steps or not attempt.started:
        return now
    took_s = max(step.ended for step in steps) - steps[0].started
    return min(now, attempt.started + max(0, took_s))


def _stopped(attempt: Attempt, evidence: AttemptEvidence) -> Decision | Missing:
    """End an attempt that sgate stopped: failed if it was stopped with a verdict, else cancelled."""
    verdict = attempt.verdict
    if verdict and verdict.category is Category.CAPACITY and verdict.kind != RUN_TIMEOUT:
        if evidence.why_waiting is None:
            return Missing.WHY_WAITING
        verdict = replace(verdict, summary=f"{verdict.summary} {evidence.why_waiting}".rstrip())
    return Decision(replace(attempt, state=State.FAILED if verdict else State.CANCELLED, verdict=verdict))


def _failed(attempt: Attempt, evidence: AttemptEvidence) -> Decision | Missing:
    """Give a failed attempt the log's verdict, corrected by what the runner and the cluster know."""
    if not (verdict := evidence.log):
        return Missing.LOG
    if attempt.result and attempt.result.workspace:
        prefix = f"{attempt.result.workspace}/"
        file = verdict.file and verdict.file.removeprefix(prefix)
        verdict = replace(verdict, file=file, summary=verdict.summary.replace(prefix, ""))
    # Triage was told of a kill, and nothing corrects its verdict then.
    if not (attempt.was_killed or evidence.runner_saw_memory_kill):
        if attempt.failure and not has_broken_off(attempt):
            verdict = _with_failure(verdict, attempt.failure, attempt)
        elif evidence.scheduler_output is None:
            return Missing.SCHEDULER_OUTPUT
        else:
            verdict = _unexplained(verdict, attempt, evidence, evidence.scheduler_output)
    if verdict.kind in (kinds.DISK_FULL, "lost", KILLED, NOT_STARTED, WORKDIR):
        if attempt.result and attempt.result.full_scratch:
            return Decision(replace(attempt, verdict=_scratch_full(verdict, attempt.result.full_scratch)))
        if evidence.full_disk is None:
            return Missing.FULL_DISK
        if evidence.full_disk:
            verdict = _workdir_full(verdict, evidence.full_disk)
            return Decision(replace(attempt, verdict=verdict), free_workspace=True)
    if verdict.category is Category.NODE:
        if (suspects := _suspected_nodes(verdict, attempt, evidence)) is None:
            return Missing.FAILED_NODES
        own = tuple(node for node in suspects if node in attempt.nodes)
        verdict = replace(verdict, nodes=own or attempt.nodes)
    return Decision(replace(attempt, verdict=verdict))


def _unexplained(log: Verdict, attempt: Attempt, evidence: AttemptEvidence, output: str) -> Verdict:
    """The verdict when the runner names no failure of the job's. `output` is the batch script's."""
    was_starved = _MEMORY_KILL.search(output) or (log.category is Category.MEMORY and log.evidence)
    if _was_signalled(attempt, evidence) and not was_starved:
        return replace(_killed(attempt, evidence), step=log.step)
    if attempt.failure and not was_starved:
        return _with_failure(log, attempt.failure, attempt)
    return _without_failure(log, attempt, output, evidence.cluster)


def _was_signalled(attempt: Attempt, evidence: AttemptEvidence) -> bool:
    """Whether a signal ended the runner or its worker, while the scheduler let the job be.

    A failure before that is the job's own.
    """
    if not attempt.job_id or attempt.has_failed or attempt.allocation_state is not SchedulerState.FAILED:
        return False
    if attempt.failure:
        return attempt.failure.cause is Cause.TERMINATED
    if attempt.end:
        return attempt.end.exit_code in _KILL_CODES
    if attempt.exit_code:  # the worker left no word
        return attempt.exit_code in _KILL_CODES
    return bool(evidence.queued and evidence.queued.was_signalled)


def _killed(attempt: Attempt, evidence: AttemptEvidence) -> Verdict:
    """The verdict on a runner that was killed: not the author's fault, unless no try is spared that."""
    earlier = evidence.earlier
    is_last = sum(not each.cut_short for each in earlier) >= evidence.retries
    kills = sum(
        each.cut_short == BROKE_OFF or bool(each.verdict and each.verdict.kind == KILLED) for each in earlier
    )
    where = f" on {attempt.nodes[0]}" if attempt.nodes else ""
    if is_last and kills:
        summary = f"sgate's runner was killed in {kills + 1} attempts, so the job itself may be the cause."
        fix = "Look for `kill` or `pkill` in the steps, for use of too much memory, and for idle GPUs."
        return replace(known(Category.UNKNOWN, KILLED, summary, fix), confidence=Confidence.LOW)
    summary = f"sgate's runner{where} was killed, as by an administrator, a reaper or the node's OOM killer."
    fix = "Run it again. If it recurs, ask the site what ends jobs there."
    return replace(known(Category.INFRA, KILLED, summary, fix), confidence=Confidence.MEDIUM)


def _killed_by(command: str) -> Verdict:
    """The verdict on a runner that a command of the job has killed. A retry could hide why that ran."""
    summary = f"sgate's runner was killed during a step whose `{command}` matches it."
    fix = "End processes by their id, or by a narrower pattern. sgate ends what a job leaves behind."
    return replace(known(Category.CONFIG, KILLED, summary, fix), confidence=Confidence.MEDIUM)


def _with_failure(verdict: Verdict, failure: Failure, attempt: Attempt) -> Verdict:
    """The log's verdict, corrected by what the runner knows."""
    if category := _CERTAIN.get(failure.cause):
        certain = known(category, failure.cause.value, failure.message, failure.fix)
        confidence = Confidence.PROVEN if failure.cause is Cause.SLOWER else Confidence.HIGH
        return replace(certain.citing(verdict), confidence=confidence, step=failure.step)
    if failure.cause is Cause.BASE and not verdict.category.blames_cluster:
        found = known(Category.UNKNOWN, kinds.BASE, failure.message, failure.fix or BASE_FIX)
        return replace(found.citing(verdict), confidence=Confidence.HIGH, step=failure.step)
    if failure.cause is Cause.SETUP and verdict.category in (
        Category.UNKNOWN,
        Category.CONFIG,
        Category.CODE,
    ):
        fix = (verdict.category is Category.CONFIG and verdict.fix) or failure.fix
        found = known(Category.CONFIG, failure.cause.value, failure.message, fix)
        return replace(found.citing(verdict), confidence=Confidence.HIGH, step=failure.step)
    tests = attempt.result.tests if attempt.result else None
    if tests and tests.hung and len(tests.hung) == len(tests.failed) and not verdict.category.blames_cluster:
        return replace(verdict, category=Category.TIMEOUT, kind=kinds.HANG, summary=failure.message)
    if verdict.category is Category.UNKNOWN and tests and tests.failed:
        return replace(verdict, category=Category.CODE, kind=kinds.TEST, summary=failure.message)
    # An exit code says nothing that the log's verdict lacks; the other causes do.
    if verdict.category is Category.UNKNOWN and failure.cause is not Cause.EXIT:
        fix = failure.fix or verdict.fix
        return replace(verdict, kind=failure.cause.value, summary=failure.message, fix=fix)
    return verdict


def _without_failure(verdict: Verdict, attempt: Attempt, output: str, cluster: str) -> Verdict:
    """The verdict when the runner left no result, or a pass that the scheduler contradicts."""
    last_words = " ".join(output.strip().splitlines()[-2:])
    if not attempt.job_id:
        fix = f"Nodes need Python 3.9 and the work directory. Run `sgate doctor --cluster {cluster}`."
        if any(words in last_words for words in _NO_PYTHON):
            return known(Category.CONFIG, "python", f"The runner cannot start: {last_words}", fix)
        summary = f"The job ended before the runner started. {last_words}".strip()
        return known(Category.INFRA, NOT_STARTED, summary, fix)
    if _MEMORY_KILL.search(output):
        return known(Category.MEMORY, kinds.HOST_MEMORY, last_words, "Raise the stage's `memory`.")
    if verdict.category is not Category.UNKNOWN and not verdict.category.blames_cluster:
        return verdict
    ending = attempt.scheduler_state or "gone, with no record"
    said = "passed" if attempt.result else "left no result"
    summary = f"The runner {said}, and the job is {ending}. {last_words}".strip()
    return replace(
        verdict, category=Category.UNKNOWN, kind="lost", summary=summary, confidence=Confidence.LOW
    )


def _workdir_full(verdict: Verdict, disk: FullDisk) -> Verdict:
    """The verdict when the work directory is full. All nodes share it, so none is to blame."""
    summary = f"The work directory is full. This attempt's workspace took {_share(disk)}, and was removed."
    if disk.is_its_own_doing:
        found = known(Category.CONFIG, kinds.DISK_FULL, summary, "Write less, or set a larger `workdir`.")
    else:
        found = known(Category.INFRA, kinds.DISK_FULL, summary, "Free disk with `sgate gc`.")
    confidence = Confidence.HIGH if disk.total else Confidence.MEDIUM
    return replace(found.citing(verdict), confidence=confidence, step=verdict.step)


def _scratch_full(verdict: Verdict, disk: FullDisk) -> Verdict:
    """The verdict when a node's scratch disk is full: by the job itself, or by others."""
    summary = f"The scratch disk of {disk.node} is full. When the attempt began, it had {_share(disk)} free."
    if disk.is_its_own_doing:
        found = known(Category.CONFIG, kinds.DISK_FULL, summary, "Write less, or set a larger `scratch`.")
    else:
        found = known(Category.NODE, kinds.DISK_FULL, summary, "Have the node's disk cleared.")
        found = replace(found, nodes=(disk.node,), confidence=Confidence.MEDIUM)
    return replace(found.citing(verdict), step=verdict.step)


def _share(disk: FullDisk) -> str:
    if disk.of_files:
        return f"{disk.taken:,} of its {disk.total:,} inodes"
    return f"{disk.taken / 1e9:.3g} " + (
        f"of its {disk.total / 1e9:.3g} GB" if disk.total else "GB of the quota"
    )


def _suspected_nodes(verdict: Verdict, attempt: Attempt, evidence: AttemptEvidence) -> tuple[str, ...] | None:
    """The nodes that the scheduler, the runner's check or the log singles out. None if not known yet."""
    if len(attempt.nodes) > 1 and attempt.allocation_state is SchedulerState.NODE_LOST:
        return evidence.failed_nodes
    failure = attempt.failure
    return failure.nodes if failure and failure.cause is Cause.PREFLIGHT else verdict.nodes


def known(category: Category, kind: str, summary: str, fix: str | None = None) -> Verdict:
    """A proven verdict that rests on the scheduler's word or the engine's own."""
    name = fingerprint(category.value, kind, generic=True)
    return Verdict(category, kind, Confidence.PROVEN, summary, fix=fix, fingerprint=name)


def refused(refusal: SubmissionRefused) -> Verdict:
    """The verdict for a submission that the scheduler did not take."""
    return known(refusal.category, refusal.kind, str(refusal), refusal.fix)


def queue_timeout(limit_s: float, reason: str) -> Verdict:
    """The verdict for an attempt that got no nodes within its `queue_timeout`."""
    reason = reason.rstrip(".") or "none given"
    summary = f"No nodes within {format_duration(limit_s)}; the pending reason was '{reason}'."
    return known(Category.CAPACITY, QUEUE_TIMEOUT, summary, "List more partitions, or raise `queue_timeout`.")


def never_starts(reason: str) -> Verdict:
    """The verdict for a job that pends for a reason that will never pass."""
    summary = f"Slurm accepted the job but will never start it: {reason}."
    return known(Category.CONFIG, "never-starts", summary, "Correct the stage's resources, account or QOS.")


def run_timeout(limit_s: float, had_started: bool) -> Verdict:
    """The verdict for an attempt that the pipeline's `timeout` stopped."""
    limit, fix = format_duration(limit_s), "Raise the pipeline's `timeout`."
    summary = f"Still {'running' if had_started else 'waiting'} when the run's timeout of {limit} ended."
    category, kind = (Category.TIMEOUT, "unclear") if had_started else (Category.CAPACITY, RUN_TIMEOUT)
    return known(category, kind, summary, fix)


def incomplete_verdict(merged: MergedResults | None) -> Verdict:
    """The verdict for a job with tests that has no failed shard, and yet has not earned a pass."""
    if merged and merged.complete and not merged.having(TestStatus.FAILED):
        fix = "Give the job what its tests need, or mend what makes them skip. To leave it out, pause it."
        return known(Category.CONFIG, "tests", why_none_passed(merged.outcomes), fix)
    summary = "The tests' results are incomplete."
    if merged and (failed := merged.having(TestStatus.FAILED)):
        summary = f"{failed[0].test} failed in an attempt that broke off afterwards."
    if merged and (unrun := merged.having(TestStatus.UNRUN)):
        summary = f"{len(unrun)} tests have no result, such as {unrun[0].test}."
    return known(Category.UNKNOWN, "tests", summary)
