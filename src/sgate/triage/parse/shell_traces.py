"""Reads how a script ended from the trace of `set -x`, which shows commands but not their status."""

from __future__ import annotations

import operator
import shlex

from sgate.host.scan.patterns import any_of, compiled
from sgate.triage.parse.log import Log

_ENDING_LINES = 200
_TRAP_LINES = 20
_COMMAND = compiled(r"\++ (?:(?:/usr)?/bin/)?(\S.*)")
_SETS_TRAP = compiled(r"\++ trap (?:-- )?['\"]?([\w./-]+).* (?:EXIT|ERR|0)\b")
_HANDLER = compiled(r"\++ \w*(?:clean|tear|fail|err|exit(?! 0)|die)(?!\w*=)")
_SUCCEEDS = compiled(r"\++ (?:exit 0|(?:local )?(?:rc|ret|status|exit_code)=0)$")
_EXITS = compiled(r"\++ exit [1-9]")
_FAILS = compiled(r"\++ (?:(?:/usr)?(?:/bin/)?false$|return [1-9])")
_TIDIES = compiled(r"\++ (?:rm|rmdir|kill|scancel|umount|popd|docker (?:rm|stop|kill)) ")
_TEST = compiled(r"(?:test|'\['|\[\[?) (.*?)(?: '\]'| \]\]?)?$")
_SILENT_CHECK = any_of(
    r"(?:[efz]?grep|pgrep|which|command -v) ",  # no output may mean that nothing was found
    r"(?:cmp|mountpoint|git diff\S*)(?: .*)? (?:-s|-q|--quiet|--silent)\b",
)
_COMPARES_FILES = compiled(r"\++ (?:diff|cmp|git diff.* --exit-code)\b")
_DIFFERENCE_STARTS = compiled(r"\d+(?:,\d+)?[acd]\d|--- |diff -|Only in |.* differ\b|cmp: EOF")
_DIFFERENCE = compiled(rf"{_DIFFERENCE_STARTS.pattern}|[-<>@ \\]|\+(?!\+* \S)|\+\+\+ |index |$")
_GUARDS_A_STATUS = compiled(r"0 (?:-ne|-gt|!=|>) \\?0$")  # as in `if [ $rc -ne 0 ]`
_ON_NUMBERS = {f"-{name}": getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
_ON_TEXT = {"=": operator.eq, "==": operator.eq, "!=": operator.ne}
_NUMBER = compiled(r"-?[0-9]{1,18}")


def final_exit(log: Log, last: list[int]) -> int | None:
    """The index, among the last lines, of the `exit 1` or `false` that ended the script. Or None.

    A `false` may also be a condition, so nothing but a trap or tidying up may follow it.
    """
    for index in last:
        commands = [log.texts[later] for later in last if later > index and _COMMAND.match(log.texts[later])]
        at_end = all(map(_TIDIES.match, commands)) or _HANDLER.match(commands[0])
        if _EXITS.match(log.texts[index]) or (at_end and _FAILS.match(log.texts[index])):
            return index
    return None


def final_check(log: Log) -> int | None:
    """The index of the check, such as `test -f x`, at which the script ended and which may have failed.

    Only a trap may follow it. A check that the log shows to have held does not count.
    """
    ending = [index for index in range(len(log))[-_ENDING_LINES:] if log.texts[index]]
    if not ending:
        return None
    trap = _start_of_trap(log, ending[-_TRAP_LINES:])
    if any(_SUCCEEDS.match(log.texts[index]) for index in ending if index >= trap):
        return None
    script = [index for index in ending if index < trap]
    if script and _may_have_failed(log.texts[script[-1]]):
        return script[-1]
    return _final_difference(log, script)


def _start_of_trap(log: Log, last: list[int]) -> int:
    """The index at which a trap's handler starts among the last lines, or the log's length if none does."""
    handlers = {found[1] for _, found in log.starting(_SETS_TRAP)}
    start = len(log)
    for index in reversed(last):
        text = log.texts[index]
        command = _COMMAND.match(text)
        if _HANDLER.match(text) or (command and command[1].split()[0] in handlers):
            start = index
        elif start < len(log):
            break
    return start


def _may_have_failed(text: str) -> bool:
    if not (command := _COMMAND.match(text)):
        return False
    if test := _TEST.match(command[1]):
        return not (_GUARDS_A_STATUS.match(test[1]) or _plainly_holds(test[1]))
    return bool(_SILENT_CHECK.match(command[1]))


def _plainly_holds(condition: str) -> bool:
    """Whether a `test` condition is true by the values in the trace. One about a file cannot be told."""
    try:
        words = shlex.split(condition)
    except ValueError:
        return False
    match words:
        case ["-n" | "-z" as flag, value]:
            return bool(value) == (flag == "-n")
        case [left, sign, right] if sign in _ON_NUMBERS and all(map(_NUMBER.fullmatch, (left, right))):
            return bool(_ON_NUMBERS[sign](int(left), int(right)))
        case [left, sign, right] if sign in _ON_TEXT and not set(right) & set("*?["):
            return bool(_ON_TEXT[sign](left, right))
    return False


def _final_difference(log: Log, script: list[int]) -> int | None:
    """A comparison of files, after which the log holds only their differences."""
    command = next((index for index in reversed(script) if not _DIFFERENCE.match(log.texts[index])), None)
    if command is None or command == script[-1] or not _COMPARES_FILES.match(log.texts[command]):
        return None
    return command if _DIFFERENCE_STARTS.match(log.texts[command + 1]) else None
