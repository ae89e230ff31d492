"""Where was the error? Tells which host it is about: the failing node, another node, or the outside world.

An error on a node outside the job, or from a call to the job's own service, excuses nothing:

    curl: (7) Failed to connect to localhost port 8000: Connection refused     <- the job's own server
"""

from __future__ import annotations

import ipaddress
from collections.abc import Collection
from enum import Enum, auto

from sgate.host.scan.patterns import any_of, compiled
from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.protocol.log_format import CONTAINER_TAG, SERVICE_TAG_PREFIX
from sgate.triage.catalogue.signature import Scope
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match

_REPORT_LINES = 60
_NAME = r"[A-Za-z][\w-]*"
_HOST = rf"({_NAME})(?:\.[\w.-]+)?"
_WORD = compiled(rf"(?<![\w/=-]){_NAME}")
_DEVICE = compiled(r"(?i)gpu\d$")
_DIGITS = compiled(r"\d+")
_FAILED_ON = any_of(
    rf"^srun: error: {_HOST}: tasks? ",
    rf"^\[{_HOST}: ?\d+",  # Open MPI, UCX
    rf"^{_HOST} kernel: .*(?:segfault at|traps:)",
    rf"\bon node {_HOST} exited on signal",
)
_NEAR_LINES, _FAR_LINES = 6, 2000
_FACILITIES = (kinds.FILESYSTEM, kinds.DISK_FULL, kinds.CLOCK, kinds.FABRIC)
_DAEMONS = (kinds.CONTROLLER, kinds.ACCOUNTING, kinds.MUNGE, kinds.AGENT, kinds.KUBERNETES)
# These are the cluster's wherever they listen, also on the job's own node.
_NOT_CALLED = _FACILITIES + _DAEMONS
_SLURM_SPEAKS = compiled(r"(?:srun|slurmstepd)[\w-]*: ")
_HERE = any_of(
    r"(?i:(?<![\w.-])(?:[\w-]+\.)*(?:ip6-)?localhost(?![\w-]))|(?<![\w.])(?:127(?:\.\d+){3}|0\.0\.0\.0)(?!\.?\d)",
    r"\[::1?\]|(?<![\w:])::1(?!\w)|://(?:127\.\d+|0)[:/]|\bhost\.(?:docker|containers)\.internal",
    r"--(?:abstract-)?unix-socket|\b(?:http\+)?unix:/|\bdial unix |UnixHTTP",
    r"\$\{?(?:SGATE_(?:ADDR_|PORT|NODE)|HOSTNAME|SLURMD_NODENAME|MASTER_ADDR)|(?:\$\(|`)hostname\b",
)
# The name server that was asked, the caller's own end of a connection, and the hosts that a proxy spares.
_NOT_THE_CALLED = compiled(r" on \S+:53\b(?:: read udp \S+)?|\S+->|(?i:no_proxy)=\S*")
_HOSTS = compiled(
    r"://(?:[^\s/@]*@)?([\w.-]+)|\bhost[=:] ?['\"]?([\w.-]+)|\bdial tcp:? (?:lookup )?([\w.-]+)"
    r"|(?:[Cc]onnect(?:ing|ion)? to(?: host)?|Resolving|\bE[A-Z_]{6,}) ([\w.-]+)"
)
_SHOWS_THE_CALL = compiled(r"\++ |\$ |--\d{4}-|Resolving |Connecting to ")
_SERVING_WORDS = compiled("listening|serving|running|started|ready")
_SERVES = compiled(rf"(?i)\b(?:{_SERVING_WORDS.pattern})\b.{{0,20}}\b(?:on|at)\b")
_SENDS_A_TOOL = compiled(
    r"(?i)\b(?:git|pip3?|uv|conda|mamba|npm|yarn|cargo|docker|podman|skopeo|ssh|scp|rsync|aws)\b|index|endpoint"
)
_ACCESS_LOG = compiled(r"\"(?:GET|POST|PUT|DELETE|HEAD) /\S* HTTP/[\d.]+\" 5\d\d")


def is_outside_the_job(case: Case, error: Match) -> bool:
    """Whether a node's error names a host that is not among the job's nodes."""
    return _is_on_none_of(error, {node.partition(".")[0] for node in case.facts.nodes})


def is_on_another_host(case: Case, error: Match, failed_at: int) -> bool:
    """Whether the launcher or the crash names the hosts that failed, and the error is on none of them."""
    reports = case.log.holding(_FAILED_ON, range(failed_at - _REPORT_LINES, failed_at + _REPORT_LINES))
    return _is_on_none_of(error, {found[found.lastindex or 0] for _, found in reports})


def _is_on_none_of(error: Match, hosts: Collection[str]) -> bool:
    """Whether a node's error names a host, and none of these.

    A word before the message is taken for a host if it differs from a known one only in its numbers.
    """
    if error.category is not Category.NODE or error.kind == kinds.NODE_FAILURE:
        return False  # a service is shared, and Slurm reports a lost node from another
    families = {_DIGITS.sub("0", host) for host in hosts}
    words = _WORD.findall(error.text[: error.regex_match.start()])
    named = [word for word in words if _DIGITS.sub("0", word) in families and not _DEVICE.match(word)]
    return bool(named) and not any(word in hosts for word in named)


class _Called(Enum):
    """Where a failed call went: to the job's own machines, or outside."""

    OWN = auto()
    OUTSIDE = auto()


def is_the_jobs_own(case: Case, match: Match) -> bool:
    """Whether an error that seems the cluster's comes from the job's own service, or from a call to it."""
    line, scope = case.log.lines[match.index], match.signature.scope
    if case.log.from_sgate and line.tag == CONTAINER_TAG:
        return False  # sgate fetches images before anything of the job has run
    if line.tag.startswith(SERVICE_TAG_PREFIX) and match.category.blames_cluster:
        return not _SLURM_SPEAKS.match(line.text)
    is_call = match.category is Category.INFRA or scope is Scope.TRANSPORT
    if not is_call or match.kind in _NOT_CALLED:
        return False
    if called := _called_in(line.text, case.facts.nodes):
        return called is _Called.OWN
    return _may_call_itself(case, match)


def _may_call_itself(case: Case, match: Match) -> bool:
    """Whether a failed call that names no host may have gone to the job's own service.

    The nearest address before it stands in for the host, if the job has no server.
    """
    log, nodes = case.log, case.facts.nodes
    tag = log.lines[match.index].tag
    earlier = range(match.index - 1, max(-1, match.index - _FAR_LINES), -1)
    before = [log.texts[index] for index in earlier if log.lines[index].tag == tag]
    addressed = ((text, called) for text in before[:_NEAR_LINES] if (called := _called_in(text, nodes)))
    text, called = next(addressed, ("", None))
    if called is _Called.OWN:
        return True
    command = next((line for line in before if line.startswith(("+", "$ "))), text)
    if called and _SHOWS_THE_CALL.match(text) and before.index(text) <= before.index(command):
        return False
    if match.kind == kinds.DNS:
        return False
    commands = (command, *case.facts.script.split("\n"))
    own_calls = (line for line in commands if _called_in(line, nodes) is _Called.OWN)
    # A package manager's or git's own words tell of a download, unless it was pointed here.
    if match.signature.scope is not Scope.TRANSPORT:
        return not called and any(map(_SENDS_A_TOOL.search, own_calls))
    return (
        case.facts.has_services
        or any(log.lines[index].tag.startswith(SERVICE_TAG_PREFIX) for index in earlier)
        or any(own_calls)
        or (not called and any(_shows_a_server(line, nodes) for line in before))
    )


def _shows_a_server(text: str, nodes: Collection[str]) -> bool:
    if _ACCESS_LOG.search(text):
        return True
    may_serve = _SERVING_WORDS.search(text.lower())  # far quicker than the whole pattern
    return bool(may_serve and _SERVES.search(text) and _called_in(text, nodes) is _Called.OWN)


def _called_in(text: str, nodes: Collection[str]) -> _Called | None:
    text = _NOT_THE_CALLED.sub("", text)
    hosts = {name.rstrip(".") for found in _HOSTS.finditer(text) for name in found.groups() if name}
    own = {node.partition(".")[0] for node in nodes}
    if _HERE.search(text) or any(host in nodes or host.partition(".")[0] in own for host in hosts):
        return _Called.OWN
    return _Called.OUTSIDE if any(map(_is_outside, hosts)) else None


def _is_outside(host: str) -> bool:
    """Whether a host is surely outside the job. A bare name or a private address may be one of its nodes."""
    try:
        return ipaddress.ip_address(host).is_global
    except ValueError:
        return "." in host
