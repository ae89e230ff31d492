"""Tells trouble on one host from a failure on another."""

from __future__ import annotations

import re
from collections.abc import Collection

from sgate.host.scan.patterns import any_of
from sgate.model.verdict import Category
from sgate.triage.reasoning.case import Case
from sgate.triage.reasoning.findings import Finding

_REPORT_LINES = 60
_NAME = r"[A-Za-z][\w-]*"
_HOST = rf"({_NAME})(?:\.[\w.-]+)?"
_WORD = re.compile(rf"(?<![\w/=-]){_NAME}")
_DEVICE = re.compile(r"(?i)gpu\d$")
_DIGITS = re.compile(r"\d+")
_FAILED_ON = any_of(
    rf"^srun: error: {_HOST}: tasks? ",
    rf"^\[{_HOST}: ?\d+",  # Open MPI, UCX
    rf"^{_HOST} kernel: .*(?:segfault at|traps:)",
    rf"\bon node {_HOST} exited on signal",
)


def is_outside_the_job(case: Case, excuse: Finding) -> bool:
    return _is_on_none_of(excuse, {node.partition(".")[0] for node in case.facts.nodes})


def is_on_another_host(case: Case, excuse: Finding, failure: int) -> bool:
    """Whether the launcher or the crash names the hosts that failed, and the excuse is of none of them."""
    reports = case.log.holding(_FAILED_ON, range(failure - _REPORT_LINES, failure + _REPORT_LINES))
    return _is_on_none_of(excuse, {found[found.lastindex or 0] for _, found in reports})


def _is_on_none_of(excuse: Finding, hosts: Collection[str]) -> bool:
    """A word before the message is taken for a host if it differs from a known one only in its numbers."""
    if excuse.category is not Category.NODE or excuse.kind == "node-failure":
        return False  # a service is shared, and Slurm reports a lost node from another
    families = {_DIGITS.sub("0", host) for host in hosts}
    words = _WORD.findall(excuse.match.string[: excuse.match.start()])
    named = [word for word in words if _DIGITS.sub("0", word) in families and not _DEVICE.match(word)]
    return bool(named) and not any(word in hosts for word in named)
