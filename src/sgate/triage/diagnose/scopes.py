"""Whether a signature counts where it was found."""

from __future__ import annotations

import re

from sgate.host.scan.clock import time_of
from sgate.model.verdict import Category
from sgate.protocol.log_format import TESTS_TAG
from sgate.triage.catalogue.signature import RECORD, Scope
from sgate.triage.diagnose.blame.hosts import is_outside_the_job, is_the_jobs_own
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match
from sgate.triage.parse.steps import LogRegion

_TRANSPORT_REACH = 6
_TRANSPORT = re.compile(
    r"(?i)\b(?:curl|wget|ssh|scp|sftp|rsync|git|pip3?|uv|conda|mamba|npm|yarn|apt(?:-get)?|dnf|yum|cargo|gem|spack"
    r"|enroot|pyxis|registry|mirror|artifactory|huggingface\w*|s3|urlopen|download\w*|upload\w*|fetch\w*|pull(?:ing)?"
    r"|clon(?:e|ing)|repositor(?:y|ies)|HTTPSConnectionPool)\b|https://"
)
_KERNEL = re.compile(r"NVRM:|\bkernel: |amdgpu|\bEDAC |\bmce: |mlx5_core|^\[ *\d+\.\d+\] |^\[\w{3} \w{3} ")
_STALE_S = 26 * 3600  # more than time zones can differ


def is_kernel_message(case: Case, finding: Match) -> bool:
    return bool(_KERNEL.search(case.log.lines[finding.index].raw))


def counts_here(case: Case, finding: Match) -> bool:
    place = case.steps.places[finding.index]
    if place is LogRegion.PASSED_STEP:
        return False
    if place is LogRegion.CLEAN_UP and not _may_follow_clean_up(finding):
        return False
    if finding.category is Category.NODE and (_is_stale(case, finding) or is_outside_the_job(case, finding)):
        return False
    if is_the_jobs_own(case, finding):
        return False
    scope = finding.signature.scope
    if scope is Scope.ANYWHERE:
        return True
    if _is_in_test(case, finding) and finding.precedence < RECORD:
        return False
    return scope is Scope.TOOLING or _is_transport(case, finding)


def _is_in_test(case: Case, finding: Match) -> bool:
    if case.tests.outcomes[finding.index]:
        return True
    return case.log.lines[finding.index].tag == TESTS_TAG and bool(case.facts.failed_tests)


def _may_follow_clean_up(finding: Match) -> bool:
    """The kernel's log is often printed last, and a CI service gives its own reason at the very end."""
    return finding.precedence >= RECORD or finding.category is Category.TIMEOUT


def _is_transport(case: Case, finding: Match) -> bool:
    start = max(0, finding.index - _TRANSPORT_REACH)
    return any(map(_TRANSPORT.search, case.log.texts[start : finding.index + 3]))


def _is_stale(case: Case, finding: Match) -> bool:
    """Whether a kernel message dates from before the job."""
    written = time_of(case.log.lines[finding.index].raw)
    started = next(filter(None, (time_of(line.raw) for line in case.log.lines[: finding.index][:50])), None)
    return bool(written and started and written.dated and started.dated and started.since(written) > _STALE_S)
