"""Drops the errors that a batch script ran past, by how much ordinary output follows them.

Most batch scripts lack `set -e`, so neither an exit code nor a step's end tells which error mattered.

    Lmod has detected the following error: The following module(s) are unknown: "ffmpeg"
    epoch 1 loss 0.9
    epoch 2 loss 0.4        <- the job did not need that module
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby, islice
from operator import attrgetter

from sgate.host.scan.patterns import any_of
from sgate.model import kinds
from sgate.model.verdict import Category
from sgate.triage.catalogue.signature import JOB_LIMIT, RECORD, SAYS_WHY, SignatureRole
from sgate.triage.diagnose.blame.bystanders import is_from_optional_tool
from sgate.triage.diagnose.case import Case
from sgate.triage.diagnose.matches import Match
from sgate.triage.diagnose.rank import rank_matches
from sgate.triage.diagnose.records import known_to_have_failed
from sgate.triage.diagnose.recovery import is_tolerated
from sgate.triage.fingerprints import shape
from sgate.triage.parse.notices import is_in_notice
from sgate.triage.parse.tracebacks import CHAINED
from sgate.triage.parse.wording import SUSPICIOUS, error_score

# How many lines of ordinary output show that the job went on.
_AFTER_SET_UP = 2
_AFTER_A_COMMAND = 8
_AFTER_A_PROGRAM = 25  # what a program has buffered comes out after its error
_MORE_IF_FAILED = 4  # times as many: a script that fails may print a report as it exits
_AFTER_A_BUFFER = 200  # Python holds back up to 8 kB
_LAST_LINES = 50
_FARTHEST = 2000
_JUDGED_AT_EACH_END = 25  # of one signature's matches
_LONGEST_TRACEBACK = 400

_SETS_UP = any_of(
    r"(?i:\b(?:lmod|modulefile|module\(s\)|(?:de)?activate|nvidia-smi|lscpu|#?SBATCH)\b)",
    r"(?i:\b(?:conda|mamba|spack)\b(?!/\S*python))",
    r"\bConda\w*Error|CommandNotFoundError|: ?(?:module|ml|source|export|cd|ulimit|\$'\\r'):",
    r"(?i:rc|profile|env|vars|setup|init|config|module)\w*(?:\.\w*sh)?: (?:No such file|Permission denied)",
    r"bashrc|/etc/profile|^(?:rm|mkdir|ln): ",
)
_TOOL_SETS_UP = re.compile(
    r"find conda environment|EnvironmentLocationNotFound|prefix already exists"
    r"|^fatal: (?:not a git repository|destination path)"
)
_LACKS_ITS_PROGRAM = re.compile(r"python[\d.]*: (?:can't open|command not|No such)|: \./[\w.-]+(?::|$)")
_SHELL_KINDS = (kinds.MODULE, kinds.COMMAND_NOT_FOUND, kinds.PATH, kinds.SCRIPT)
_DOWNLOAD_KINDS = (kinds.CREDENTIALS, kinds.NOT_FOUND, kinds.CERTIFICATE)
_TRANSFERS = re.compile(r"(?:curl|wget|wandb|scp|rsync): ")
_NOT_WORK = any_of(
    # The rest of a message of Lmod, Environment Modules or conda
    r"\s*(?:\"\S+\" ?)+$|Please check the spelling|It is also possible|Also make sure|#%Module|Try: \"module",
    r"While processing the following|Executing this command|\s*Module fullname|\s+\S+ +/\S+\.lua$",
    r"The following (?:have|modules|dependent)|Inactive Modules|Activating Modules|Due to MODULEPATH",
    r"Currently Loaded|Resetting modules|Lmod is |(?:Unl|L)oading [\w.+-]+/\S+$|\s*Loading requirement",
    r"\s*\(Use \"module|\s*\$ |\s*Or load any one|\s+- \w+$|To initialize your shell|Currently supported",
    r"See 'conda|IMPORTANT: You may|You can list all|\s*HINT: |\s+\d+\) ",
    # What a script says whatever has happened
    r"(?i:\W*(?:\w+ ){0,3}(?:done|(?:finish|complet|end|start)\w*|elapsed|duration|exit code)\b.{0,60}$)",
    r"(?:real|user|sys)\s+\d|\w{3},? +\w+ +\w+ .*\d\d:\d\d|\W*$",
    # Reports on the job: of `time -v`, nvidia-smi, `scontrol show job`, `env`, rsync and `cp -v`
    r"\t[A-Z][\w ()/:-]+: [\d:.%]+$|\tCommand being timed|\|.*(?:Default|Disabled|N/A|MiB|Off| M\.) +\|$",
    r"\| +(?:NVIDIA-SMI|GPU |Fan |ID |Processes:|No running)|\s*[A-Z][\w/:]+=\S*(?: [A-Z][\w/:]+=\S*)*$",
    r"sending incremental|sent [\d,.]+\w? bytes|total size is|'.*' -> '.*'$",
    # A stack, or a list of options
    r"\s+(?:File \"|at |from |#\d)|frame #|#\d|Traceback |\s*\[?--?[A-Za-z]|\[\S+:\d+\] ",
)
_TRACEBACK = re.compile(r"Traceback \(most recent call last\)")
_EXCEPTION = re.compile(r"[\w.]+(?:Error|Exception)(?::|$)")
_OUTERMOST_FRAME = re.compile(  # of a program, a thread or a worker
    r"(?!.*-packages/).*, in <module>$|.*, in (?:_run_module_as_main|_bootstrap\w*|_wrap|worker)$"
)
_OF_A_LIBRARY = re.compile(r"-packages/|/lib/python")
_NOT_FOUND_STATUS = re.compile(r"\b12[67]\b")


def without_outlived(case: Case) -> Case:
    """The case without the errors that the job ran past, or that only result from its being stopped."""
    by_signature: dict[str, list[Match]] = {}
    for _, on_a_line in groupby(case.matches, attrgetter("index")):
        first = next(on_a_line)  # it has the highest precedence, and so gives the line its meaning
        by_signature.setdefault(first.signature.id, []).append(first)
    dropped: set[int] = set()
    for matches in by_signature.values():
        drops = False
        for position, match in enumerate(reversed(matches)):
            # Those in the middle of a flood share the fate of the next.
            if not _JUDGED_AT_EACH_END <= position < len(matches) - _JUDGED_AT_EACH_END:
                drops = _follows_the_stop(case, match) or _was_outlived(case, match)
            if drops:
                dropped.add(match.index)
    rest = _without(case, dropped)
    own = {found.index for found in case.matches if found.index in dropped and _is_the_programs_own(found)}
    if own and _blames_the_cluster(rest):
        # Whether they rule out the excuse is for the stricter checks of `blame` to say.
        return _without(case, dropped - own)
    return rest


def _without(case: Case, lines: set[int]) -> Case:
    if not lines:
        return case
    kept = [found for found in case.matches if found.index not in lines]
    return replace(case, ignored=case.ignored | lines, matches=kept)


def _blames_the_cluster(case: Case) -> bool:
    """Whether the likeliest cause is the cluster's, by less than a record of the machine or the scheduler."""
    if not any(found.category.blames_cluster for found in case.matches):
        return False
    return any(best.category.blames_cluster and best.precedence < RECORD for best in rank_matches(case)[:1])


def _was_outlived(case: Case, match: Match) -> bool:
    if case.tests.outcomes[match.index]:
        return False
    if match.precedence < RECORD and _ends_no_program(case, match) and _next_failure(case, match) is None:
        # Nothing else failed that it could explain.
        if case.stop is not None and _holds_work(case, range(match.index + 1, case.stop), _AFTER_SET_UP):
            return True
        has_failed = case.exits or known_to_have_failed(case.facts)
        if not has_failed and is_followed_by_work(case, match.index, _AFTER_A_COMMAND):
            return True
    if (needed := _lines_needed(case, match)) is None:
        return False
    exits = [index for index in case.exits if index > match.index]
    if _is_from_the_shell(match):
        said = (case.log.texts[index] for index in exits)
        if case.facts.exit_code in (126, 127) or any(map(_NOT_FOUND_STATUS.search, said)):
            return False
        if _a_program_ran_after(case, match):
            return True
    if (exits or known_to_have_failed(case.facts)) and _next_failure(case, match) is None:
        if _is_the_programs_own(match) and _is_the_last_error(case, match):
            return False
        needed *= _MORE_IF_FAILED
    return is_followed_by_work(case, match.index, needed)


def _is_the_last_error(case: Case, match: Match) -> bool:
    """Whether no line of the failed step, near its end, offers another cause."""
    later = filter(case.in_failed_step, range(case.summary_start - 1, match.index, -1))
    return not any(
        error_score(case.log.texts[index]) >= SUSPICIOUS and case.log.texts[index] != match.text
        for index in islice(later, _LAST_LINES)
        if index not in case.ignored and index not in case.exits
    )


def is_followed_by_work(case: Case, index: int, lines: int = _AFTER_A_PROGRAM) -> bool:
    """Whether that many lines of ordinary output follow, before the job's end."""
    return _holds_work(case, range(index + 1, case.summary_start), lines)


def _holds_work(case: Case, span: range, lines: int) -> bool:
    different = set()
    for index in _work(case, span[:_FARTHEST]):
        different.add(case.log.texts[index])
        if len(different) >= lines:
            return True
    return False


def _follows_the_stop(case: Case, match: Match) -> bool:
    """Whether the error only results from Slurm's ending the job."""
    if case.stop is None or match.index <= case.stop or match.precedence >= RECORD:
        return False
    if match.category in (Category.TIMEOUT, Category.CAPACITY) or match.kind == kinds.CANCELLED:
        return False
    if match.kind in (kinds.TEST, kinds.ASSERTION):  # a report that was still in a buffer
        return False
    # A later run may have been appended to the same file.
    between = _work(case, range(case.stop, match.index)[:_FARTHEST])
    return len({shape(case.log.texts[index]) for index in between}) < _AFTER_A_PROGRAM


def _lines_needed(case: Case, match: Match) -> int | None:
    """How much output shows that this error was outlived, or None if no amount does."""
    if _is_from_the_shell(match):
        if _is_of_set_up(match):
            return _AFTER_SET_UP
        return _AFTER_A_BUFFER if _LACKS_ITS_PROGRAM.search(match.text) else _AFTER_A_COMMAND
    if _EXCEPTION.match(match.text):
        may_go_on = match.category in (Category.CODE, Category.CONFIG, Category.INFRA)
        frame = _first_frame(case, match)
        if not may_go_on or frame is None or _OUTERMOST_FRAME.match(frame):
            return None
        # A program that catches its own exception often does so to print it and exit.
        return _AFTER_A_PROGRAM if _OF_A_LIBRARY.search(frame) else _AFTER_A_BUFFER
    if match.kind in _DOWNLOAD_KINDS or _TRANSFERS.match(match.text):
        return _AFTER_A_COMMAND
    if match.from_tooling and (match.category is Category.INFRA or match.kind == kinds.DEPENDENCY):
        return _AFTER_A_PROGRAM
    is_slight = match.precedence < JOB_LIMIT or match.kind in (kinds.CONNECTION, kinds.UNCLEAR)
    is_vague = match.role is SignatureRole.CONSEQUENCE and is_slight
    if is_vague and match.category is not Category.CODE and match.kind != kinds.CANCELLED:
        return _AFTER_A_PROGRAM * (2 if match.kind == kinds.ARGUMENTS else 1)
    return None


def _ends_no_program(case: Case, match: Match) -> bool:
    """Whether the error is a warning, a retry, or that of a tool which runs beside the program."""
    is_played_down = is_tolerated(match) and match.blames_environment and not _EXCEPTION.match(match.text)
    is_soft = is_played_down or is_in_notice(case.log, match.index)
    installs = match.kind == kinds.DEPENDENCY and match.from_tooling and case.stop is not None
    return is_soft or installs or is_from_optional_tool(case, match)


def _is_from_the_shell(match: Match) -> bool:
    if match.category is not Category.CONFIG:
        return False
    if _TOOL_SETS_UP.search(match.text):
        return True
    if match.role is not SignatureRole.CAUSE:
        return False
    of_a_program = match.kind == kinds.PATH and match.precedence >= SAYS_WHY
    ends_the_script = match.kind == kinds.SCRIPT and not _is_of_set_up(match)
    return match.kind in _SHELL_KINDS and not (of_a_program or ends_the_script)


def _is_the_programs_own(match: Match) -> bool:
    return match.category in (Category.CODE, Category.CONFIG) and not _is_of_set_up(match)


def _is_of_set_up(match: Match) -> bool:
    if _TOOL_SETS_UP.search(match.text):
        return True
    return match.kind == kinds.MODULE or bool(match.kind in _SHELL_KINDS and _SETS_UP.search(match.text))


def _a_program_ran_after(case: Case, error: Match) -> bool:
    """Whether the job was still running when Slurm stopped it, or a program failed in a way of its own."""
    if case.stop is not None and case.stop > error.index:
        return True
    failure = _next_failure(case, error)
    if failure is None or failure.category is Category.CONFIG:
        return False
    if failure.kind in (kinds.COMPILE, kinds.LINK):  # for want of the module's compiler or library
        return False
    return _is_of_set_up(error) or _holds_work(case, range(error.index + 1, failure.index), _AFTER_A_COMMAND)


def _next_failure(case: Case, error: Match) -> Match | None:
    """The first specific cause of another kind after the error."""
    start = bisect_right(case.matches, error.index, key=attrgetter("index"))
    for found in case.matches[start : start + _FARTHEST]:
        is_cause = found.role is SignatureRole.CAUSE and found.precedence > JOB_LIMIT
        if is_cause and found.text != error.text and found.kind != error.kind and not _is_of_set_up(found):
            return found if case.in_failed_step(found.index) else None
    return None


def is_uncaught(case: Case, match: Match) -> bool:
    """Whether the error is a Python exception that ended its program, thread or worker."""
    return bool(_EXCEPTION.match(match.text) and _OUTERMOST_FRAME.match(_first_frame(case, match) or ""))


def _first_frame(case: Case, match: Match) -> str | None:
    """Where the exception's traceback starts, and so where it was caught. None if it led to another."""
    headings = case.log.starting(_TRACEBACK, range(match.index - _LONGEST_TRACEBACK, match.index))
    if not headings or case.log.starting(CHAINED, range(match.index + 1, match.index + 4)):
        return None
    frames = case.log.texts[headings[-1][0] + 1 : match.index]
    return frames[0] if frames and all(text.startswith(" ") for text in frames) else None


def _work(case: Case, span: range) -> Iterator[int]:
    for index in span:
        text = case.log.texts[index]
        if index in case.ignored or not case.in_failed_step(index) or _NOT_WORK.match(text):
            continue
        if error_score(text) < SUSPICIOUS or is_in_notice(case.log, index):
            yield index
