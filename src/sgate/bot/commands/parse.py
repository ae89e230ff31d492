"""Parses the lines of a comment into bot commands. The flags of `/bot run` are in `pipeline/run_flags.py`."""

from __future__ import annotations

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from sgate.bot.commands.extract import command_lines
from sgate.bot.text.markdown import code
from sgate.model.bot import BotCommand, Verb
from sgate.model.errors import InputError
from sgate.model.suggestions import closest
from sgate.pipeline.run_flags import ANY_RUN, RUN_FLAGS, check_contradictions, read_flags, split_names

_CURLY = str.maketrans(
    dict.fromkeys("\u201c\u201d\u201e\u201f\u00ab\u00bb\uff02", '"') | dict.fromkeys("\u2018\u2019", "'")
)
_DASHES = "-\u2010\u2011\u2012\u2013\u2014\u2212"  # editors turn two hyphens into one of these
_WORD = re.compile(
    rf"""(?P<flag>[{_DASHES}]{{1,2}}[a-z][a-z0-9_-]*)(?:=|(?=[\s"']|$))
    | "(?P<double>[^"]*)"
    | '(?P<single>.*?)'(?=[\s,]|$)
    | (?P<bare>[^\s"]\S*)
    | (?P<unclosed>")""",
    re.VERBOSE | re.IGNORECASE,
)
# A quotation in the marks Q. Within it, that mark may be escaped, stand in a word, or quote again.
_QUOTED_PROSE = r"\s*Q((?:\\Q|(?<=\w)Q(?=\w)|(?<=[\s(\[=Q])Q[^Q\s][^Q]*Q|[^Q]){1,1000})Q(?=\s|$)"
_MOST_COMMANDS = 5  # in one comment
_LONGEST_LINE = 8000  # anybody can comment, and unclosed quotes take quadratic time
_SHA = re.compile("[0-9a-f]{7,64}")
_VERBS = {verb.value: verb for verb in Verb if verb is not Verb.APPROVE}
_HELP = ("--h", "--help")
_SHA_FLAGS = ("--sha", "--commit")
_PARAM = "--param"
_PARAM_FIX = 'Write `--param NAME=VALUE`, or `--param NAME="TWO WORDS"`, once for each parameter.'
_LONGEST_VALUE = 400
# NAME=VALUE, with quotation marks around the whole, around the value, or not at all.
_ASSIGNMENT = re.compile(
    r"""\s*(?:(?P<mark>["'])(?P<whole>\w+=.*?)(?P=mark)
    | (?P<name>\w+=)(?:(?P<inner>["'])(?P<quoted>.*?)(?P=inner) | (?!["'])(?P<bare>\S*)))(?=\s|$)""",
    re.VERBOSE,
)
_SKIP_FIX = 'Write `/bot skip --comment "REASON"`.'


class CommandError(Exception):
    """A command that cannot be executed. Its text is Markdown for the reply: the error and its fix."""


@dataclass
class Flag:
    """A flag as it was typed, with the words that follow it."""

    name: str  # with two hyphens; empty for the words before any flag
    values: list[str] = field(default_factory=list)


def _flags_of(text: str) -> list[Flag]:
    """Split a command into flags; the first item holds the words before any flag.

    `--comment` takes prose, in which only the flags for a SHA count as flags.
    """
    flags, text, at = [Flag("")], text.translate(_CURLY), 0
    while word := _WORD.search(text, at):
        in_prose, at = flags[-1].name == "--comment", word.end()
        name = word["flag"] and "--" + word["flag"].lstrip(_DASHES).lower().replace("_", "-")
        if name and (not in_prose or name in _SHA_FLAGS):
            values, at = _quoted_prose(text, at) if name == "--comment" else ([], at)
            values, at = _assignment(text, at) if name == _PARAM else (values, at)
            flags.append(Flag(name, values))
        elif word["unclosed"] and not in_prose:
            raise CommandError('A quotation mark is not closed. Write lists as `"A, B"`.')
        elif value := (word[word.lastgroup or 0] if not name else word[0]).strip():
            flags[-1].values.append(value)
    return flags


def _quoted_prose(text: str, at: int) -> tuple[list[str], int]:
    """The quotation that starts at `at`, if one does, and the position after it."""
    for mark in "\"'":
        found = re.compile(_QUOTED_PROSE.replace("Q", mark)).match(text, at)
        if found and found[1].strip():
            return [found[1].strip().replace(f"\\{mark}", mark)], found.end()
    return [], at


def _assignment(text: str, at: int) -> tuple[list[str], int]:
    """The NAME=VALUE that starts at `at`, without its quotation marks, and the position after it."""
    if not (found := _ASSIGNMENT.match(text, at)):
        raise CommandError(f"`{_PARAM}` lacks a name and a value, or a quotation mark. {_PARAM_FIX}")
    return [found["whole"] or found["name"] + (found["quoted"] or found["bare"] or "")], found.end()


def commands_in(body: str) -> list[BotCommand | CommandError]:
    """The commands in a comment, in order, with an error in place of each that cannot be parsed."""
    found: list[BotCommand | CommandError] = []
    for line in list(dict.fromkeys(command_lines(body)))[:_MOST_COMMANDS]:
        try:
            found.append(_command(line))
        except (CommandError, InputError) as error:
            found.append(CommandError(str(error)))
    return found


def _command(line: str) -> BotCommand:
    if len(line) > _LONGEST_LINE:
        fix = "Shorten it, with globs for lists."
        raise CommandError(f"A command has at most {_LONGEST_LINE:,} characters. {fix}")
    start = re.match(r"/(bot|build|ok[\s-]+to[\s-]+test)[.!]?", line, re.IGNORECASE)
    assert start
    flags = _flags_of(line[start.end() :])
    if any(flag.name in _HELP for flag in flags):
        return BotCommand(Verb.HELP)
    verb = {"build": Verb.RUN, "bot": None}.get(start[1].lower(), Verb.APPROVE) or _verb(flags)
    if verb is Verb.HELP:
        return BotCommand(verb)
    return _run(flags) if verb is Verb.RUN else _other(verb, flags)


def _verb(flags: list[Flag]) -> Verb:
    if not flags[0].values:
        if len(flags) > 1:
            fix = "Write it before the flags, as in `/bot run --skip-test`."
            raise CommandError(f"The command is missing. {fix}")
        return Verb.HELP
    word = flags[0].values.pop(0)
    if verb := _VERBS.get(word.lower().rstrip(".!")):
        return verb
    raise CommandError(f"There is no command {code(word)}. {_fix(word, _VERBS)}")


def _run(flags: list[Flag]) -> BotCommand:
    commit, given = _sha(flags[0].values, "/bot run"), dict[str, Any]()
    for flag in (each for each in flags[1:] if each.name != _PARAM):
        if not (known := RUN_FLAGS.get(flag.name)):
            fix = _fix(flag.name, [*RUN_FLAGS, _PARAM])
            raise CommandError(f"`/bot run` has no flag {code(flag.name)}. {fix}")
        if known.takes == "names":
            given[flag.name] = given.get(flag.name, ()) + split_names(flag.name, flag.values, code)
        elif known.takes == "run":
            given[flag.name] = _run_id(flag) if flag.values else ANY_RUN
        elif flag.values:
            fix = f"Leave out {code(flag.values[0])}, or put it on another line."
            raise CommandError(f"`{flag.name}` takes no value. {fix}")
        else:
            given[flag.name] = True
    check_contradictions(given, code)
    return BotCommand(Verb.RUN, commit, params=_params(flags), **read_flags(given))


def _params(flags: list[Flag]) -> dict[str, str]:
    params: dict[str, str] = {}
    for assignment, *rest in (flag.values for flag in flags if flag.name == _PARAM):
        name, _, value = assignment.partition("=")
        if rest:
            raise CommandError(f"{code(rest[0])} after {code(assignment)} is no flag. {_PARAM_FIX}")
        if len(value) > _LONGEST_VALUE or not value.isprintable():
            limit = f"at most {_LONGEST_VALUE} characters, and no tab or other invisible one"
            raise CommandError(f"The value of {code(name)} may have {limit}.")
        if params.setdefault(name, value) != value:
            raise CommandError(f"{code(name)} is given two values. Keep one.")
    return params


def _other(verb: Verb, flags: list[Flag]) -> BotCommand:
    """Parse any command but `run` and `help`."""
    typed = "/ok to test" if verb is Verb.APPROVE else f"/bot {verb.value}"
    words, reason = flags[0].values, []
    for flag in flags[1:]:
        if flag.name in _SHA_FLAGS:
            words += flag.values
        elif flag.name == "--comment" and verb in (Verb.SKIP, Verb.REUSE):
            reason += flag.values
        else:
            fix = _SKIP_FIX if verb is Verb.SKIP else "Leave it out."
            raise CommandError(f"`{typed}` has no flag {code(flag.name)}. {fix}")
    if verb is Verb.SKIP and not reason:
        raise CommandError(f"`/bot skip` needs a reason. {_SKIP_FIX}")
    return BotCommand(verb, _sha(words, typed), " ".join(reason))


def _sha(words: list[str], typed: str) -> str | None:
    if not words:
        return None
    sha = words[0].strip("`.").lower()
    if not _SHA.fullmatch(sha):
        raise CommandError(
            f"{code(words[0])} after `{typed}` is neither a flag nor a commit's SHA of at least 7 digits. "
            "Put other text on another line; `/bot -h` lists the flags."
        )
    if words[1:]:
        raise CommandError(f"Leave out {code(words[1])} after the SHA, or put it on another line.")
    return sha


def _run_id(flag: Flag) -> int:
    if not re.fullmatch("#?[0-9]{1,15}", text := " ".join(flag.values)):
        raise CommandError(f"`{flag.name}` takes the number of a run, not {code(text)}.")
    return int(text.lstrip("#"))


def _fix(word: str, known: Iterable[str]) -> str:
    near = closest(word[:50], known)
    return f"Did you mean `{near[0]}`?" if near else "`/bot -h` lists all commands and flags."
