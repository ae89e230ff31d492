"""Two failures that no single line shows: a GPU that was full before the job, and a crash after the tests."""

from __future__ import annotations

import dataclasses
import re

from sgate.host.scan.patterns import any_of, compiled
from sgate.model import kinds
from sgate.model.advice import with_experiment
from sgate.model.verdict import Category, Confidence
from sgate.protocol.log_format import SERVICE_TAG_PREFIX
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.draft import DraftVerdict
from sgate.triage.parse.gpu_memory import used_shares

_MIB_PER = {"bytes": 2**-20, "KiB": 2**-10, "MiB": 1, "GiB": 2**10}
_SIZE = r"\b(\d{1,18}(?:\.\d+)?) (bytes|[KMG]iB)"
_TOTAL = compiled(rf"total capac\w+ of {_SIZE}|{_SIZE} total capacity")
_FREE = compiled(rf"{_SIZE} (?:is )?free")
_OWN = compiled(rf"this process has {_SIZE}|{_SIZE} (?:is |already )?(?:allocated|reserved)")
_OTHER_PROCESS = compiled(r"Process \d+ has ")
_AT_WORK = compiled(
    r"(?i)\b(?:step|iter(?:ation)?|batch|epoch)[ =:]+[1-9]\d*\b|\bloss[ =:]+\d|\bPASSED\b|\[ +OK \]"
)
_SHARES_GPUS = any_of(
    r"xdist|\[gw\d|nproc.per.node[ =](?!1\b)|-np? ?[2-9]|&$|[Ss]erver",
    r"\b(?:[2-9]|\d\d+) (?:ranks|workers|processes)",
)
_GPUS_PER_NODE = 8
_MOST = 0.75
_HARDLY_ANY = 0.05
_FIX = with_experiment(
    "Run it on another node, and have the leftover processes on this one killed.",
    "Run `nvidia-smi` as the job's first command; if the GPU is empty then, the job's own processes fill it.",
)
_ALL_PASSED = any_of(
    r"\[ +PASSED +\] \d+ tests?|=* ?\d+ passed(?!.*(?:\d failed|error))|100% tests passed",
    r"OK(?: \(.*\))?$|test result: ok|(?i:all (?:\d+ )?tests passed)",
)
_NEW_RUN = compiled(r"\[ RUN |=+ test session starts|\$ |\++ ")
_REACH = 40


def blame_dirty_gpu(case: Case, memory: DraftVerdict) -> DraftVerdict:
    """Blame the node for a lack of GPU memory if other processes held most of it at start-up.

    The job's own processes may have filled the device, so in doubt `memory` is returned as it is.
    """
    index = memory.lines[0]
    before = range(index)
    has_services = any(line.tag.startswith(SERVICE_TAG_PREFIX) for line in case.log.lines)
    if has_services or case.log.holding(_AT_WORK, before):
        return memory
    usage = used_shares(case.log, before)
    share = 0.0 if _may_be_own(case, index) else _share_held_by_others(case.log.texts[index])
    if usage:
        shares = [used for _, used in usage]
        # Seen before the program started, which settles it, if it is known which device the program took.
        share = max(min(shares), min(max(shares), _share_held_by_others(case.log.texts[index])))
    # With no reading from before, only a program that has hardly begun can blame others.
    if share <= _MOST or _own_share(case.log.texts[index]) > (1 - _MOST if usage else _HARDLY_ANY):
        return memory
    lines = (index, *[line for line, used in usage if used > _MOST][:1])
    summary = f"The GPU ran out of memory at start-up, with {share:.0%} of it held by other processes."
    return DraftVerdict(Category.NODE, "dirty-gpu", Confidence.MEDIUM, summary, _FIX, lines, memory.match)


def _may_be_own(case: Case, index: int) -> bool:
    """Whether the other processes on the GPU may be the job's, as when several ranks all take device 0."""
    line = case.log.lines[index]
    others = len(_OTHER_PROCESS.findall(line.text))
    if others > 2 or (line.rank and f"GPU {int(line.rank) % _GPUS_PER_NODE}" not in line.text):
        return True
    return others != 1 and bool(line.rank or case.log.holding(_SHARES_GPUS, range(index)))


def _share_held_by_others(message: str) -> float:
    total, free, own = (_sizes_mib(pattern, message) for pattern in (_TOTAL, _FREE, _OWN))
    if not (total and total[0] and free and own):
        return 0
    return 1 - (free[0] + max(own)) / total[0]


def _own_share(message: str) -> float:
    total, own = (_sizes_mib(pattern, message) for pattern in (_TOTAL, _OWN))
    return max(own) / total[0] if total and total[0] and own else 0


def _sizes_mib(pattern: re.Pattern[str], message: str) -> list[float]:
    sizes = (filter(None, found.groups()) for found in pattern.finditer(message))
    return [float(number) * _MIB_PER[unit] for number, unit in sizes]


def notice_teardown(case: Case, crash: DraftVerdict) -> DraftVerdict:
    """Make a crash's kind `teardown` if it came right after all tests had passed."""
    index = crash.lines[0]
    totals = case.log.starting(_ALL_PASSED, range(index - _REACH, index))
    if not totals or case.tests.failures or case.facts.failed_tests:
        return crash
    total, lines = totals[-1][0], case.log.lines
    if case.log.starting(_NEW_RUN, range(total, index)) or lines[total].tag != lines[index].tag:
        return crash
    return dataclasses.replace(
        crash,
        kind=kinds.TEARDOWN,
        summary=f"The tests passed, and then the process crashed in teardown. {crash.summary}",
        fix="Look at what runs at exit: static destructors, atexit handlers and threads still running.",
        lines=(*crash.lines, total),
    )
