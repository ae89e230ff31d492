"""Finds errors of the environment that only their nearness ties to a failure of the code."""

from __future__ import annotations

import re
from collections.abc import Iterable

from sgate.host.scan.patterns import any_of
from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.triage.catalogue.signature import RECORD, Scope
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.line_scores import UNEASY, alarm
from sgate.triage.diagnose.matches import Match
from sgate.triage.parse.test_runs import LoggedResult
from sgate.triage.parse.tracebacks import CHAINED

_GPU = r"cuda|cublas|cudnn|[nr]ccl|nvml|nvidia|gpu|\bdevices?\b|driver|\bhip|\bhsa|\bnrt|neuron"
_FILES = (
    r"(?<!make)file|director|\b(?:open|read|writ|sav)|load|errno|I/O|\b(?:OS|IO|EOF|Import)Error"
    r"|bus error|SIGBUS"
)
PEERS = re.compile(
    r"(?i)[nr]ccl|gloo|mpi_|libmpi|\buc[xcpt]|ibv_|mlx5|peer|remote|connect|socket|collective|time[d ]*out"
)
_HOST = re.compile(r"(?i)(?<![\w-])[a-z-]{0,20}gpu[a-z-]{0,20}\d[\d-]+|gpu\d(?=: task|:\d)")  # such as gpu07
DRIVER_FRAME = re.compile(r"\blib(?:cuda|nvidia-[\w-]+|hsa-runtime64|amdhip64)\.so")
_MISSES_A_GPU = re.compile(
    r"(?i)\bassert (?:\w+\.)?cuda\.is_available\(|\bexpected \d+ GPUs?\b.{0,30}\b(?:found|got) \d"
)
_BY_CATEGORY = {
    Category.NODE: re.compile(rf"(?i){_GPU}|ibv_|mlx5|disk|space|errno|preflight|\b(?:OS|IO)Error"),
    Category.INFRA: re.compile(rf"(?i){_FILES}|http|connect|fetch|server"),
}
_BY_KIND = {
    kinds.DISK: re.compile(rf"(?i){_FILES}|disk"),
    kinds.HOST_MEMORY_FAULT: re.compile(r"(?i)bus error|SIGBUS|signal 7\b|\bkilled\b"),
    kinds.IB_LINK: PEERS,
    kinds.IB_ADAPTER: PEERS,
}
_REPORT_LINES = 30
_AROUND_LINES = 6
_CAN_BE_SURVIVED = any_of(
    r"(?:/\S+/)?(?:rm|rmdir|ls|cat|du|df|find|stat|tail|head|tee|touch|chmod|chown|grep): ",
    r"Failed to initialize NVML|NVIDIA-SMI has failed",  # CUDA can work where its monitoring does not
    r"Unable to determine the device handle|Unable to retrieve N[Vv][Ll]ink",  # nor need a job use that GPU
    r"\s*(?:Remapping Failure Occurred|Pending Page Blacklist) +:|\| |.*\bDCGM_FR_|.*\.service: Failed",
    r".*\b[1-9]\d* (?:\w+ )?(?:uncorrect\w+|double.bit) ECC error",  # a counter
)
_COPIES = re.compile(r"(?:cp|mv|tar|rsync): ")  # what it failed to copy may be missed later
_IGNORED_EXCEPTION = re.compile(r"Exception ignored (?:in|on|while)|Error in atexit")
_MONITORS = re.compile(r"(?i)nvml")
_STRAY_ACCESS = re.compile(r"(?i)segmentation|segfault|SIGSEGV|signal 11|free\b|malloc|corrupt|smashing")
_REPORTS_A_COMMAND = re.compile(
    r"(?i)command|process|exit (?:code|status)|return ?code|CMake Error|configure: "
)
_CAPTURED = re.compile(r"-+ Captured ")


def speaks_of(excuse: Match, text: str) -> bool:
    subject = _BY_KIND.get(excuse.kind) or _BY_CATEGORY.get(excuse.category)
    return bool(subject and subject.search(_HOST.sub("", text)))


def misses_the_gpu(case: Case, excuse: Match, faults: Iterable[Match]) -> bool:
    """Whether one of the faults is the program's own check for the GPU that was lost before it."""
    return excuse.kind in (kinds.DRIVER, kinds.GPU_LOST) and any(
        case.log.holding(_MISSES_A_GPU, range(fault.index - 1, fault.index + 1))
        for fault in faults
        if fault.index > excuse.index and "AssertionError" in fault.match.string
    )


def cannot_account_for(case: Case, excuse: Match, fault: Match) -> bool:
    if excuse.category not in (Category.NODE, Category.INFRA):
        return False
    text = fault.match.string
    if _is_beside_the_test(case, excuse, fault):
        return not (_REPORTS_A_COMMAND.search(text) or _shares_a_subject(case, excuse, fault))
    if not is_bystander(case, excuse, fault):
        if _comes_too_late(case, excuse, fault):
            return not (_REPORTS_A_COMMAND.search(text) or _shares_a_subject(case, excuse, fault))
        return crashes_on_a_service(excuse, fault)
    if fault.kind in (kinds.GPU_FAULT, kinds.SANITIZER):
        return True
    if fault.kind == kinds.TEST and case.tests.outcomes[excuse.index] is LoggedResult.FAILED:
        return False
    if fault.index > excuse.index and _REPORTS_A_COMMAND.search(text):
        return False
    return not _shares_a_subject(case, excuse, fault)


def crashes_on_a_service(excuse: Match, fault: Match) -> bool:
    """A service's failure comes as an error code. A program that crashes on one has a fault of its own."""
    crashed = fault.kind == kinds.CRASH and bool(_STRAY_ACCESS.search(fault.match.string))
    return excuse.category is Category.INFRA and crashed


def is_ignored_exception(case: Case, finding: Match) -> bool:
    """Python reports those of destructors and exit handlers, and goes on."""
    return bool(_IGNORED_EXCEPTION.match(_heading(case, finding)))


def is_bystander(case: Case, excuse: Match, fault: Match) -> bool:
    """Whether something other than the program that failed met the trouble."""
    text = excuse.match.string
    if (excuse.index > fault.index and _COPIES.match(text)) or (
        fault.kind == kinds.CRASH and monitors(excuse)
    ):
        return True
    return is_onlooker(case, excuse)


def is_onlooker(case: Case, excuse: Match) -> bool:
    """Whether the line is from a tool or a handler that a job can do without."""
    return bool(_CAN_BE_SURVIVED.match(excuse.match.string)) or is_ignored_exception(case, excuse)


def monitors(excuse: Match) -> bool:
    return bool(_MONITORS.search(excuse.match.string))


def _is_beside_the_test(case: Case, excuse: Match, fault: Match) -> bool:
    """Whether a failed test only printed the trouble, and then failed in words of its own."""
    if case.tests.outcomes[excuse.index] is not LoggedResult.FAILED or fault.kind not in (
        kinds.ASSERTION,
        kinds.EXCEPTION,
    ):
        return False
    if fault.index < excuse.index:
        between = range(fault.index, min(excuse.index, fault.index + _REPORT_LINES))
        return bool(case.log.starting(_CAPTURED, between))
    return excuse.category is Category.INFRA and fault.kind == kinds.ASSERTION


def _heading(case: Case, finding: Match) -> str:
    """The line above an exception's traceback."""
    above = reversed(case.log.texts[max(0, finding.index - _REPORT_LINES) : finding.index])
    return next((text for text in above if not text.startswith((" ", "Traceback"))), "")


def _comes_too_late(case: Case, excuse: Match, fault: Match) -> bool:
    """Whether the fault's report was complete. A device's error often follows an exception that wraps it."""
    if (
        excuse.index < fault.index
        or excuse.precedence > RECORD
        or excuse.signature.scope is not Scope.ANYWHERE
    ):
        return False
    if case.tests.outcomes[excuse.index] or case.log.starting(CHAINED, range(fault.index, excuse.index)):
        return False
    final = excuse.category is Category.INFRA or fault.index in case.tests.failures
    return fault.kind == kinds.ASSERTION or (fault.kind == kinds.EXCEPTION and final)


def _shares_a_subject(case: Case, excuse: Match, fault: Match) -> bool:
    own_words = [fault.match.string]
    if "AssertionError" in fault.match.string and fault.index - 1 in case.inert:
        own_words.append(case.log.texts[fault.index - 1])  # what was asserted
    if fault.kind == kinds.CRASH:
        stack = case.log.holding(DRIVER_FRAME, range(fault.index, fault.index + _REPORT_LINES))
        own_words += [frame[0] for _, frame in stack]
    if fault.kind != kinds.EXCEPTION:
        own_words += [
            text
            for text in case.log.texts[max(0, fault.index - _AROUND_LINES) : fault.index + _AROUND_LINES]
            if alarm(text) >= UNEASY and text != excuse.match.string and not _CAN_BE_SURVIVED.match(text)
        ]
    return any(speaks_of(excuse, text) for text in own_words)
