"""Draft verdicts from what Slurm or the runner recorded (`Facts`), whatever the log says."""

from __future__ import annotations

import signal
from dataclasses import replace

from sgate.model import kinds
from sgate.model.failure_facts import Facts
from sgate.model.verdict import Category, Confidence
from sgate.protocol.durations import format_duration
from sgate.triage.diagnose.draft import DraftVerdict

_USE_OTHER_NODES = "Run it on other nodes."
_BY_STATE = {
    "NODE_FAIL": (Category.NODE, kinds.NODE_FAILURE, "Slurm recorded a node failure", _USE_OTHER_NODES),
    "BOOT_FAIL": (Category.NODE, "boot-failure", "Slurm could not boot a node", _USE_OTHER_NODES),
    "PREEMPTED": (Category.CAPACITY, kinds.PREEMPTED, "Slurm preempted the job", "Run it again."),
    "DEADLINE": (Category.CAPACITY, "deadline", "The job could not finish by its deadline", "Run it again."),
    "OUT_OF_MEMORY": (
        Category.MEMORY,
        kinds.HOST_MEMORY,
        "The job ran out of host memory",
        "Ask for more memory, or use less.",
    ),
}
_CRASH_SIGNALS = (signal.SIGSEGV, signal.SIGABRT, signal.SIGILL, signal.SIGFPE, signal.SIGBUS)
_SIGNAL_BASE = 128
_SIGNAL_CODES = range(_SIGNAL_BASE + 1, _SIGNAL_BASE + signal.NSIG)


def proven_by_slurm(facts: Facts) -> DraftVerdict | None:
    """The draft for a Slurm state that names the cause, such as NODE_FAIL, or None."""
    if _state(facts) not in _BY_STATE:
        return None
    category, kind, summary, fix = _BY_STATE[_state(facts)]
    if category is Category.NODE and facts.nodes:
        summary += f" {'on' if len(facts.nodes) == 1 else 'among'} {', '.join(facts.nodes[:8])}"
    return DraftVerdict(category, kind, Confidence.PROVEN, f"{summary}.", fix)


def stopped_by_limit(facts: Facts) -> DraftVerdict | None:
    """The draft for a job that a time limit or a silence limit stopped, or None."""
    if not facts.stopped_for and _state(facts) != "TIMEOUT":
        return None
    limit = f" of {format_duration(facts.limit_s)}" if facts.limit_s else ""
    if facts.stopped_for == "silence":
        summary = f"No output within the limit{limit}."
        return DraftVerdict(Category.TIMEOUT, kinds.HANG, Confidence.HIGH, summary)
    return DraftVerdict(Category.TIMEOUT, "unclear", Confidence.HIGH, f"It reached its time limit{limit}.")


def crashed_by_signal(facts: Facts) -> DraftVerdict | None:
    """The draft for an exit code that shows a crash, such as 139, or None."""
    for crash in _CRASH_SIGNALS:
        if facts.exit_code == _SIGNAL_BASE + crash:
            summary, fix = f"It crashed with {crash.name}.", "Run it under a debugger or a sanitizer."
            return DraftVerdict(Category.CODE, kinds.CRASH, Confidence.MEDIUM, summary, fix)
    return None


def with_memory_used(facts: Facts, memory: DraftVerdict) -> DraftVerdict:
    """Add the job's memory use and limit to the summary, as far as they are known."""
    if facts.memory_used_mb:
        limit = f" of its {facts.memory_limit_mb} MB" if facts.memory_limit_mb else ""
        return replace(memory, summary=f"{memory.summary} It used {facts.memory_used_mb} MB{limit}.")
    if facts.memory_limit_mb:
        return replace(memory, summary=f"{memory.summary} Its limit is {facts.memory_limit_mb} MB.")
    return memory


def known_to_have_failed(facts: Facts) -> bool:
    ended_badly = _state(facts) in (*_BY_STATE, "FAILED", "TIMEOUT", "CANCELLED")
    return bool(facts.failed or facts.exit_code or facts.stopped_for or facts.failed_tests or ended_badly)


def ended_by_itself(facts: Facts) -> bool:
    """Whether the job may have chosen to exit, rather than been killed or lost."""
    if facts.exit_code is None:
        return not known_to_have_failed(facts)
    return facts.exit_code not in _SIGNAL_CODES and _state(facts) != "CANCELLED"


def _state(facts: Facts) -> str:
    return (facts.slurm_state or "").partition(" ")[0]  # "CANCELLED by 0"
