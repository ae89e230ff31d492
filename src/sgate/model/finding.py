"""What `sgate lint` reports: findings, and the names of its rules."""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum


class Severity(str, Enum):
    """How serious a finding is, from the most to the least."""

    ERROR = "error"
    WARNING = "warning"
    NOTE = "note"


@dataclass(frozen=True)
class Finding:
    """One problem that a lint rule found in a file, with what the user should do about it."""

    rule: str  # a key of RULES
    severity: Severity
    line: int
    message: str
    fix: str = ""
    file: str = ""
    key: str = ""  # of the findings with the same rule, line and key, only the most severe is reported


# Every rule's name and summary, in the order of the manual. The rules themselves are in `sgate.lint.rules`.
RULES = {
    "invalid": "The file does not load",
    "time-budget": "Time limits that do not fit inside each other",
    "impossible-request": "A request that no node can meet",
    "unknown-partition": "A partition that the cluster does not have",
    "unknown-account": "An account that the cluster does not have",
    "account-partition": "An account that may not use its partition",
    "parallel-jobs": "More parallel jobs than CPUs",
    "device-index": "A fixed device index",
    "no-gpus": "A job on a GPU partition that asks for no GPU",
    "neuron-cores": "Several Neuron processes without a core limit",
    "undefined-variable": "A variable that nothing defines",
    "lost-activation": "A module or environment that one step activates, and later ones lose",
    "early-setup": "A setup that activates what a step has yet to make",
    "benchmark-output": "A benchmark whose results are not where sgate reads them",
    "weak-benchmark": "A benchmark on shared nodes, or with a threshold that no rate can reach",
    "host-change": "A step that changes the host",
    "plain-secret": "A secret in plain text",
    "stale-description": "A description that names a partition or GPU type no longer used",
    "missing-submodule": "A submodule that is not checked out",
    "shellcheck": "A finding of shellcheck",
    "unread-script": "A script too long or too deeply nested to be checked",
    "tight-timeout": "A time limit that earlier runs came close to",
    "wasteful-timeout": "A time limit far above what earlier runs took",
}
