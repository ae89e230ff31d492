"""An ended attempt's state and verdict, from the scheduler's record, the runner's and the log."""

from __future__ import annotations

import contextlib
import posixpath
import re
from dataclasses import replace
from pathlib import Path
from typing import Literal

from sgate.cluster.scheduler import ENDED_STATES, AllocationStatus, SubmissionRefused
from sgate.engine.clusters import UNAVAILABLE
from sgate.engine.loop.context import RunContext
from sgate.engine.policy.verdict import CANCELLED, NOT_STARTED, RUN_TIMEOUT, WORKDIR, known
from sgate.host import cleanup, log_stream
from sgate.model.errors import SgateError
from sgate.model.facts import Facts
from sgate.model.job_id import JobId
from sgate.model.run import Attempt, State
from sgate.model.verdict import Category, Confidence, Verdict
from sgate.protocol.blobs import Blobs
from sgate.protocol.layout import AttemptDir
from sgate.protocol.result import Cause, Failure
from sgate.protocol.work import Work
from sgate.source.trees import Tree

_LARGEST_SCRIPT = 1 << 16
_MOST_SCRIPTS = 10
_STOPS: dict[Cause, Literal["silence", "step-timeout", "time-limit"]] = {
    Cause.SILENCE: "silence",
    Cause.STEP_TIMEOUT: "step-timeout",
    Cause.TIME_LIMIT: "time-limit",
}
# The runner knows these better than any log does.
_CERTAIN = {
    Cause.INTERNAL: Category.UNKNOWN,
    Cause.PREFLIGHT: Category.NODE,
    Cause.CONFIG: Category.CONFIG,
    Cause.WORKDIR: Category.INFRA,
}
_NO_PYTHON = ("not found", "No such file or directory", "SyntaxError", "ImportError")
_SLURM_DECIDES = ENDED_STATES - {"COMPLETED", "FAILED", "CANCELLED"}


def script_of(work: Work, step_name: str | None, blobs: Blobs, source: str) -> str:
    """The step's command, the source's scripts that it leads to, and the job's variables that these use."""
    step = next((each for each in work.steps if each.name == step_name), None)
    if not step or not step.run:
        return ""
    texts = [step.run]
    with contextlib.suppress(SgateError, OSError, ValueError):
        tree = Tree(blobs, source)
        seen: set[str] = set()
        for text in texts:  # grows meanwhile
            for word in re.findall(r"[\w./-]+", re.sub(r"\bmake\b", "Makefile", text)):
                for path in tree.ending_in(posixpath.basename(word)):
                    if path not in seen and len(seen) < _MOST_SCRIPTS and _is_script(tree, path):
                        seen.add(path)
                        texts.append(tree.text(path))
    script = re.sub(r"(?m)^\s*#.*", "", "\n".join(texts))
    words = set(re.findall(r"\w+", script))
    variables = {**work.env, **step.env}
    return "\n".join([script, *(f"{name}={value}" for name, value in variables.items() if name in words)])


def _is_script(tree: Tree, path: str) -> bool:
    is_program = path.endswith((".sh", ".bash", ".py", "Makefile")) or tree.entries[path].mode & 0o100
    return bool(is_program) and tree.size(path) <= _LARGEST_SCRIPT


def judge(context: RunContext, attempt: Attempt, record: AllocationStatus | None) -> Attempt:
    ending = attempt.scheduler_state if attempt.scheduler_state in ENDED_STATES else None
    attempt = replace(
        attempt, ended=_end_of(attempt, context.clock()), scheduler_state=ending, reason="", step=None
    )
    if attempt.job_id:  # an earlier submission, taken for lost, ran after all
        attempt = replace(attempt, obstacle=None)
    failure = attempt.failure
    if attempt.result and not failure and ending in (None, "COMPLETED"):
        return replace(attempt, state=State.PASSED, exit_code=0, verdict=None)
    # Withdrawing an attempt takes away its private file, which a runner that is just starting misses.
    failed_by_itself = failure is not None and failure.cause not in (Cause.TERMINATED, Cause.WORKDIR)
    if attempt.stopping and not failed_by_itself:
        verdict = attempt.verdict and _with_queue(context, attempt, attempt.verdict)
        return replace(attempt, state=State.FAILED if verdict else State.CANCELLED, verdict=verdict)
    if ending == "CANCELLED" and not failed_by_itself:
        summary = "Someone cancelled the job, but not through sgate."
        verdict = known(Category.UNKNOWN, CANCELLED, summary, "Run it again.")
        return replace(attempt, state=State.CANCELLED, verdict=verdict)
    # A runner that is told to stop exits with 1. This is the end of a second one, which found the claim.
    if ending == "COMPLETED" and failure and failure.cause is Cause.TERMINATED:
        verdict = known(Category.CAPACITY, "requeued", "Slurm stopped the job and requeued it.")
        return replace(attempt, state=State.FAILED, verdict=verdict)
    recorded_code = (record and record.exit_code) or None  # a timeout or a lost node is recorded as 0:0
    attempt = replace(attempt, exit_code=failure.exit_code if failure else recorded_code)
    return replace(attempt, state=State.FAILED, verdict=_verdict(context, attempt, record))


def _end_of(attempt: Attempt, now: float) -> float:
    """The end may be noticed much later, as by `resume`. The node's clock is trusted only for durations."""
    steps = attempt.result.steps if attempt.result else ()
    if not steps or not attempt.started:
        return now
    return min(now, attempt.started + max(step.ended for step in steps) - steps[0].started)


def _verdict(context: RunContext, attempt: Attempt, record: AllocationStatus | None) -> Verdict:
    verdict = _from_log(context, attempt, record)
    if attempt.result and attempt.result.workspace:
        prefix = f"{attempt.result.workspace}/"
        file = verdict.file and verdict.file.removeprefix(prefix)
        verdict = replace(verdict, file=file, summary=verdict.summary.replace(prefix, ""))
    slurm_decides = _deciding_state(attempt) is not None
    if attempt.failure and not slurm_decides:
        verdict = _with_failure(verdict, attempt.failure, attempt)
    elif not slurm_decides:
        verdict = _without_record(context, attempt, verdict)
    if verdict.kind in ("disk-full", "lost", WORKDIR):
        verdict = _if_workdir_is_full(context, attempt, verdict)
    if verdict.category is Category.NODE:
        return replace(verdict, nodes=_nodes_to_blame(context, attempt, verdict))
    return verdict


def _deciding_state(attempt: Attempt) -> str | None:
    """A memory kill that the runner saw counts as one that Slurm recorded."""
    from sgate.runner.limits.memory import KILL_TAG

    if attempt.result and any(step.name == KILL_TAG and not step.passed for step in attempt.result.steps):
        return "OUT_OF_MEMORY"
    return attempt.scheduler_state if attempt.scheduler_state in _SLURM_DECIDES else None


def _from_log(context: RunContext, attempt: Attempt, record: AllocationStatus | None) -> Verdict:
    from sgate.engine.logs.triage import triage_log  # a run without failures never needs these

    result, failure, job = attempt.result, attempt.failure, context.state.jobs[attempt.job].definition
    blobs, source = Blobs(context.store.home.work.blobs), context.state.run.snapshot.tree
    facts = Facts(
        failed=True,
        slurm_state=_deciding_state(attempt),
        exit_code=attempt.exit_code,
        nodes=attempt.nodes,
        step=failure.step if failure else None,
        stopped_for=_STOPS.get(failure.cause) if failure else None,
        limit_s=failure.limit_s if failure else None,
        memory_used_mb=_peak_mb(attempt, record, job.resources.memory_mb),
        memory_limit_mb=job.resources.memory_mb or None,
        failed_tests=result.tests.failed if result and result.tests else (),
        has_services=bool(job.work.services),
        script=script_of(job.work, failure.step if failure else None, blobs, source),
    )
    cluster, log = context.cluster_of(attempt.job), AttemptDir(Path(attempt.folder)).log
    if cluster.call(log_stream.is_replaced, log):
        return known(Category.UNKNOWN, "log-replaced", "The job put a link in the place of its log.")
    return triage_log(cluster, log, context.catalogue, facts, of_attempt=True)


def _peak_mb(attempt: Attempt, record: AllocationStatus | None, limit_mb: int | None) -> int | None:
    """Slurm samples seldom and the runner sees one node, so both can miss the peak that killed a job."""
    peak_mb = max((each and each.memory_used_mb) or 0 for each in (record, attempt.result))
    missed = peak_mb < limit_mb / 2 if limit_mb else not attempt.result or len(attempt.nodes) > 1
    return None if missed and _deciding_state(attempt) == "OUT_OF_MEMORY" else peak_mb or None


def _with_failure(verdict: Verdict, failure: Failure, attempt: Attempt) -> Verdict:
    """The log's verdict, corrected by what the runner knows."""
    if category := _CERTAIN.get(failure.cause):
        certain = known(category, failure.cause.value, failure.message, failure.fix)
        return replace(certain, confidence=Confidence.HIGH, evidence=verdict.evidence, step=failure.step)
    tests = attempt.result.tests if attempt.result else None
    if tests and tests.hung and len(tests.hung) == len(tests.failed) and not verdict.category.blames_cluster:
        return replace(verdict, category=Category.TIMEOUT, kind="hang", summary=failure.message)
    if verdict.category is Category.UNKNOWN and tests and tests.failed:
        return replace(verdict, category=Category.CODE, kind="test", summary=failure.message)
    # An exit code says nothing that the log's verdict lacks; the other causes do.
    if verdict.category is Category.UNKNOWN and failure.cause is not Cause.EXIT:
        return replace(
            verdict, kind=failure.cause.value, summary=failure.message, fix=failure.fix or verdict.fix
        )
    return verdict


def _without_record(context: RunContext, attempt: Attempt, verdict: Verdict) -> Verdict:
    """The runner left no result, or one that the scheduler contradicts."""
    cluster, folder = context.cluster_of(attempt.job), AttemptDir(Path(attempt.folder))
    numbers = [attempt.job_id] if attempt.job_id else [JobId.parse(each).number for each in attempt.job_ids]
    output = "".join(cluster.call(log_stream.read_end, folder.scheduler_output(number)) for number in numbers)
    last_words = " ".join(output.strip().splitlines()[-2:])
    if not attempt.job_id:
        fix = f"Nodes need Python 3.9 and the work directory. Run `sgate doctor --cluster {cluster.name}`."
        if any(words in last_words for words in _NO_PYTHON):
            return known(Category.CONFIG, "python", f"The runner cannot start: {last_words}", fix)
        summary = f"The job ended before the runner started. {last_words}".strip()
        return known(Category.INFRA, NOT_STARTED, summary, fix)
    if "oom-kill" in output or "oom_kill" in output:
        return known(Category.MEMORY, "host-memory", last_words, "Raise the stage's `memory`.")
    if verdict.category is not Category.UNKNOWN and not verdict.category.blames_cluster:
        return verdict
    ending = attempt.scheduler_state or "gone, with no record"
    said = "passed" if attempt.result else "left no result"
    summary = f"The runner {said}, and the job is {ending}. {last_words}".strip()
    return replace(
        verdict, category=Category.UNKNOWN, kind="lost", summary=summary, confidence=Confidence.LOW
    )


def _if_workdir_is_full(context: RunContext, attempt: Attempt, verdict: Verdict) -> Verdict:
    """All nodes share it, so none is to blame."""
    try:
        full = context.cluster_of(attempt.job).call(cleanup.relieve_if_full, AttemptDir(Path(attempt.folder)))
    except OSError:
        full = None
    if not full:
        return verdict
    sizes = f"{full.workspace_bytes / 1e9:.3g} of its {full.total_bytes / 1e9:.3g} GB"
    summary = f"The work directory is full. This attempt's workspace took {sizes}, and was removed."
    if full.workspace_bytes > full.total_bytes / 2:
        found = known(Category.CONFIG, "disk-full", summary, "Write less, or set a larger `workdir`.")
    else:
        found = known(Category.INFRA, "disk-full", summary, "Free disk with `sgate gc`.")
    return replace(found, confidence=Confidence.HIGH, evidence=verdict.evidence, step=verdict.step)


def _with_queue(context: RunContext, attempt: Attempt, verdict: Verdict) -> Verdict:
    if verdict.category is Category.CAPACITY and verdict.kind != RUN_TIMEOUT:
        with contextlib.suppress(SubmissionRefused, *UNAVAILABLE):
            more = context.cluster_of(attempt.job).scheduler.explain_wait(
                context.state.jobs[attempt.job].definition
            )
            return replace(verdict, summary=f"{verdict.summary} {more}")
    return verdict


def _nodes_to_blame(context: RunContext, attempt: Attempt, verdict: Verdict) -> tuple[str, ...]:
    failure = attempt.failure
    suspects = failure.nodes if failure and failure.cause is Cause.PREFLIGHT else verdict.nodes
    if len(attempt.nodes) > 1 and attempt.scheduler_state in ("NODE_FAIL", "BOOT_FAIL"):
        suspects = context.cluster_of(attempt.job).scheduler.failed_nodes(attempt.nodes)
    return tuple(node for node in suspects if node in attempt.nodes) or attempt.nodes
