"""Who met the error? Rules out an environment error that the failing program did not meet itself.

It still counts if the failure's own words are about the same subject, such as files or GPUs:

    rm: cannot remove 'a': Stale file handle
    RuntimeError: the sum is 3                <- the code's fault; "the mesh file is empty" would not be
"""

from __future__ import annotations

from collections.abc import Iterable

from sgate.host.scan.patterns import any_of, compiled
from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.triage.catalogue.signature import RECORD
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match
from sgate.triage.parse.tracebacks import CHAINED
from sgate.triage.parse.wording import SUSPICIOUS, error_score

_GPU = r"cuda|cublas|cudnn|[nr]ccl|nvml|nvidia|gpu|\bdevices?\b|driver|\bhip|\bhsa|\bnrt|neuron"
_FILES = (
    r"(?<!make)file|director|\b(?:open|read|writ|sav)|load|errno|I/O|\b(?:OS|IO|EOF|Import)Error"
    r"|bus error|SIGBUS"
)
PEERS = compiled(
    r"(?i)[nr]ccl|gloo|mpi_|libmpi|\buc[xcpt]|ibv_|mlx5|peer|remote|connect|socket|collective|time[d ]*out"
)
_HOST = compiled(r"(?i)(?<![\w-])[a-z-]{0,20}gpu[a-z-]{0,20}\d[\d-]+|gpu\d(?=: task|:\d)")  # such as gpu07
DRIVER_FRAME = compiled(r"\blib(?:cuda|nvidia-[\w-]+|hsa-runtime64|amdhip64)\.so")
_MISSES_A_GPU = compiled(
    r"(?i)\bassert (?:\w+\.)?cuda\.is_available\(|\bexpected \d+ GPUs?\b.{0,30}\b(?:found|got) \d"
)
_BY_CATEGORY = {
    Category.NODE: compiled(rf"(?i){_GPU}|ibv_|mlx5|disk|space|errno|preflight|\b(?:OS|IO)Error"),
    Category.INFRA: compiled(rf"(?i){_FILES}|http|connect|fetch|server"),
}
_BY_KIND = {
    kinds.DISK: compiled(rf"(?i){_FILES}|disk"),
    kinds.HOST_MEMORY_FAULT: compiled(r"(?i)bus error|SIGBUS|signal 7\b|\bkilled\b"),
    kinds.IB_LINK: PEERS,
    kinds.IB_ADAPTER: PEERS,
}
_REPORT_LINES = 30
_AROUND_LINES = 6
_OPTIONAL_TOOL = any_of(
    r"(?:/\S+/)?(?:rm|rmdir|ls|cat|du|df|find|stat|tail|head|tee|touch|chmod|chown|grep): ",
    r"Failed to initialize NVML|NVIDIA-SMI has failed",  # CUDA can work where its monitoring does not
    r"Unable to determine the device handle|Unable to retrieve N[Vv][Ll]ink",  # nor need a job use that GPU
    r"\s*(?:Remapping Failure Occurred|Pending Page Blacklist) +:|\| |.*\bDCGM_FR_|.*\.service: Failed",
    r".*\b[1-9]\d* (?:\w+ )?(?:uncorrect\w+|double.bit) ECC error",  # a counter
)
_COPIES = compiled(r"(?:cp|mv|tar|rsync): ")  # what it failed to copy may be missed later
_IGNORED_EXCEPTION = compiled(r"Exception ignored (?:in|on|while)|Error in (?:atexit|\w+customize)")
_NVML = compiled(r"(?i)nvml")
_STRAY_ACCESS = compiled(r"(?i)segmentation|segfault|SIGSEGV|signal 11|free\b|malloc|corrupt|smashing")
_REPORTS_A_COMMAND = compiled(
    r"(?i)command|process|exit (?:code|status)|return ?code|CMake Error|configure: "
)
_CAPTURED = compiled(r"-+ Captured ")


def mentions_subject(error: Match, text: str) -> bool:
    """Whether the text is about what the environment error broke: a GPU, files, or the network."""
    subject = _BY_KIND.get(error.kind) or _BY_CATEGORY.get(error.category)
    return bool(subject and subject.search(_HOST.sub("", text)))


def misses_the_gpu(case: Case, error: Match, code_failures: Iterable[Match]) -> bool:
    """Whether one of the failures is the program's own check for the GPU that was lost before it."""
    return error.kind in (kinds.DRIVER, kinds.GPU_LOST) and any(
        case.log.holding(_MISSES_A_GPU, range(failure.index - 1, failure.index + 1))
        for failure in code_failures
        if failure.index > error.index and "AssertionError" in failure.text
    )


def is_ruled_out_as_bystander(case: Case, error: Match, failure: Match) -> bool:
    """Whether only nearness ties the error to the failure: another program met it, or it came too late."""
    if error.category not in (Category.NODE, Category.INFRA):
        return False
    text = failure.text
    if _is_beside_the_test(case, error, failure):
        return not (_REPORTS_A_COMMAND.search(text) or _shares_a_subject(case, error, failure))
    if not is_bystander(case, error, failure):
        if _comes_too_late(case, error, failure):
            return not (_REPORTS_A_COMMAND.search(text) or _shares_a_subject(case, error, failure))
        return crashes_on_a_service(error, failure)
    if failure.kind in (kinds.GPU_FAULT, kinds.SANITIZER):
        return True
    if failure.kind == kinds.TEST and case.in_failed_test(error.index):
        return False
    if failure.index > error.index and _REPORTS_A_COMMAND.search(text):
        return False
    return not _shares_a_subject(case, error, failure)


def crashes_on_a_service(error: Match, failure: Match) -> bool:
    """Whether it crashed on a service's error. That is only an error code, so the crash is a bug."""
    crashed = failure.kind == kinds.CRASH and bool(_STRAY_ACCESS.search(failure.text))
    return error.category is Category.INFRA and crashed


def is_ignored_exception(case: Case, index: int) -> bool:
    """Whether the line's exception is one that Python reports and ignores, such as a destructor's."""
    return bool(_IGNORED_EXCEPTION.match(_heading(case, index)))


def is_bystander(case: Case, error: Match, failure: Match) -> bool:
    """Whether something other than the program that failed met the environment error."""
    if error.index > failure.index and _COPIES.match(error.text):
        return True
    return (failure.kind == kinds.CRASH and is_from_nvml(error)) or is_from_optional_tool(case, error)


def is_from_optional_tool(case: Case, error: Match) -> bool:
    """Whether the line is from a tool or a handler that a job can do without."""
    return bool(_OPTIONAL_TOOL.match(error.text)) or is_ignored_exception(case, error.index)


def is_from_nvml(error: Match) -> bool:
    return bool(_NVML.search(error.text))


def _is_beside_the_test(case: Case, error: Match, failure: Match) -> bool:
    """Whether a failed test only printed the environment error, and then failed in words of its own."""
    if not case.in_failed_test(error.index) or failure.kind not in (kinds.ASSERTION, kinds.EXCEPTION):
        return False
    if failure.index < error.index:
        between = range(failure.index, min(error.index, failure.index + _REPORT_LINES))
        return bool(case.log.starting(_CAPTURED, between))
    may_be_staged = error.category is Category.INFRA or error.kind == kinds.DISK_FULL
    return may_be_staged and failure.kind == kinds.ASSERTION


def _heading(case: Case, index: int) -> str:
    """The line above an exception's traceback."""
    above = reversed(case.log.texts[max(0, index - _REPORT_LINES) : index])
    return next((text for text in above if not text.startswith((" ", "Traceback"))), "")


def _comes_too_late(case: Case, error: Match, failure: Match) -> bool:
    """Whether the failure's report was complete before the environment error.

    It may not be for a device's error, which often follows an exception that wraps it.
    """
    if error.index < failure.index or error.precedence > RECORD or error.from_tooling:
        return False
    if case.tests.outcomes[error.index] or case.log.starting(CHAINED, range(failure.index, error.index)):
        return False
    final = error.category is Category.INFRA or failure.index in case.tests.failures
    return failure.kind == kinds.ASSERTION or (failure.kind == kinds.EXCEPTION and final)


def _shares_a_subject(case: Case, error: Match, failure: Match) -> bool:
    own_words = [failure.text]
    if "AssertionError" in failure.text and failure.index - 1 in case.ignored:
        own_words.append(case.log.texts[failure.index - 1])  # what was asserted
    if failure.kind == kinds.CRASH:
        stack = case.log.holding(DRIVER_FRAME, range(failure.index, failure.index + _REPORT_LINES))
        own_words += [frame[0] for _, frame in stack]
    if failure.kind != kinds.EXCEPTION:
        own_words += [
            text
            for text in case.log.texts[max(0, failure.index - _AROUND_LINES) : failure.index + _AROUND_LINES]
            if error_score(text) >= SUSPICIOUS and text != error.text and not _OPTIONAL_TOOL.match(text)
        ]
    return any(mentions_subject(error, text) for text in own_words)
