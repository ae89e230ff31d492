"""Decides whether a match counts where it was found: in that region, test, host and time."""

from __future__ import annotations

from sgate.host.scan.patterns import compiled
from sgate.host.scan.timestamps import time_of
from sgate.model.verdict import Category
from sgate.protocol.log_format import TESTS_TAG
from sgate.triage.catalogue.signature import RECORD, Scope
from sgate.triage.diagnose.blame.hosts import is_outside_the_job, is_the_jobs_own
from sgate.triage.diagnose.blame.staged import is_staged
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match
from sgate.triage.parse.steps import LogRegion

_TRANSPORT_REACH = 6
_TRANSPORT = compiled(
    r"(?i)\b(?:curl|wget|ssh|scp|sftp|rsync|git|pip3?|uv|conda|mamba|npm|yarn|apt(?:-get)?|dnf|yum|cargo|gem|spack"
    r"|enroot|pyxis|registry|mirror|artifactory|huggingface\w*|s3|urlopen|download\w*|upload\w*|fetch\w*|pull(?:ing)?"
    r"|clon(?:e|ing)|repositor(?:y|ies)|HTTPSConnectionPool|API rate limit)\b|https://"
)
_KERNEL = compiled(r"NVRM:|\bkernel: |amdgpu|\bEDAC |\bmce: |mlx5_core|^\[ *\d+\.\d+\] |^\[\w{3} \w{3} ")
_STALE_S = 26 * 3600  # more than time zones can differ


def is_kernel_message(case: Case, match: Match) -> bool:
    return bool(_KERNEL.search(case.log.lines[match.index].raw))


def counts_here(case: Case, match: Match) -> bool:
    """Whether a match counts, given its region of the log and its signature's scope."""
    region = case.steps.regions[match.index]
    if region is LogRegion.PASSED_STEP:
        return False
    if region is LogRegion.CLEAN_UP and not _may_follow_clean_up(match):
        return False
    if match.category is Category.NODE and (_is_stale(case, match) or is_outside_the_job(case, match)):
        return False
    if is_the_jobs_own(case, match) or is_staged(case, match):
        return False
    if not match.from_tooling:
        return True
    if _is_in_test(case, match) and match.precedence < RECORD:
        return False
    return match.signature.scope is Scope.TOOLING or _is_transport(case, match)


def _is_in_test(case: Case, match: Match) -> bool:
    if case.tests.outcomes[match.index]:
        return True
    return case.log.lines[match.index].tag == TESTS_TAG and bool(case.facts.failed_tests)


def _may_follow_clean_up(match: Match) -> bool:
    """Whether a match counts even in the clean-up.

    The kernel's log is often printed last, and a CI service gives its own reason at the very end.
    """
    return match.precedence >= RECORD or match.category is Category.TIMEOUT


def _is_transport(case: Case, match: Match) -> bool:
    return bool(case.log.holding(_TRANSPORT, range(match.index - _TRANSPORT_REACH, match.index + 3)))


def _is_stale(case: Case, match: Match) -> bool:
    """Whether a kernel message dates from before the job."""
    written = time_of(case.log.lines[match.index].raw)
    started = next(filter(None, (time_of(line.raw) for line in case.log.lines[: match.index][:50])), None)
    return bool(written and started and written.dated and started.dated and started.since(written) > _STALE_S)
