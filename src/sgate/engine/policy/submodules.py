"""Puts a failure down to a submodule that is not checked out, if the log misses a file of it."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Sequence
from dataclasses import replace

from sgate.model.submodules import MissingSubmodule
from sgate.model.verdict import Category, Confidence, Verdict
from sgate.triage.fingerprints import fingerprint

_KIND = "submodule"
_OPEN_TO_IT = (Category.CODE, Category.CONFIG, Category.UNKNOWN)
_LACKS_A_FILE = re.compile(
    r"no such file|not found|not exist|can(?:no|')t (?:find|open|stat|access|read|cd)|cannot import name|"
    r"could not (?:find|open|read)|no rule to make|no module named|not an existing|no makefile found|"
    r"not (?:appear to )?contain|is not installable|submodule",
    re.IGNORECASE,
)
_TAG = re.compile(r"^\[.*?\](?: |$)")
_PATH = re.compile(r"[\w.+@/-]+")
_FOLDER = re.compile(r"(?:cd: |cd to |given source \"|[Dd]irectory [`'\"])([\w.+@/-]+)")
_MODULE = re.compile(r"(?:module named|import name '\w+' from) '([\w.]+)")
_MAKES_FOLDER = re.compile(r"make\S*: (?:Entering|Leaving) directory ")


def with_missing_submodule(log: Verdict, missing: Sequence[MissingSubmodule]) -> Verdict:
    """The log's verdict, as `config` if it misses something in one of these submodules.

    It stays as it is, but for a hint, if it misses something else or the change has touched the submodule.
    """
    if not missing or log.category not in _OPEN_TO_IT or not _LACKS_A_FILE.search(message := _message(log)):
        return log
    paths = _paths_in(message)
    by_path = [each for each in missing if any(_is_below(path, each.path) for path in paths)]
    by_name = [each for each in missing if any(_starts_with_name(path, each.path) for path in paths)]
    named = next(iter(by_path or by_name), None)
    if named and not named.is_changed:
        return replace(
            log,
            category=Category.CONFIG,
            kind=_KIND,
            confidence=Confidence.HIGH if by_path else Confidence.MEDIUM,
            summary=f"The submodule {named.path} is not checked out, so the job found its folder empty.",
            fix=f"Run `{named.command}`{' in a step' if named.left_out else ', and then sgate again'}.",
            fingerprint=fingerprint(_KIND, named.path),
            file=None,
            places=(),
            related=(),
        )
    if not (suspect := named or next((each for each in missing if not each.left_out), None)):
        return log
    changed = ", which the change alters," if suspect.is_changed else ""
    hint = f"The submodule {suspect.path}{changed} is not checked out; `{suspect.command}` fetches it."
    return replace(log, fix=f"{log.fix or ''} {hint}".lstrip())


def _message(log: Verdict) -> str:
    """The best line of the evidence, with the lines that go on with it. An error beside it does not count."""
    if not log.evidence:
        return ""
    texts, first = {each.line: _TAG.sub("", each.text) for each in log.shown}, log.evidence[0].line
    end = first + 1
    while end in texts and (not texts[end][:1].strip() or _MAKES_FOLDER.match(texts[end])):
        end += 1
    return " ".join(" ".join(texts[line] for line in range(first, end)).split())


def _paths_in(message: str) -> list[str]:
    modules = (name.replace(".", "/") for name in _MODULE.findall(message))
    return [*(word for word in _PATH.findall(message) if "/" in word), *_FOLDER.findall(message), *modules]


def _is_below(path: str, folder: str) -> bool:
    """Whether a path, from the workspace or from a build folder in it, is the folder or lies in it."""
    relative = re.sub(r"^(?:\.\.?/)+", "", posixpath.normpath(path).rpartition("/workspace/")[2])
    return f"{relative}/".startswith(f"{folder}/")


def _starts_with_name(path: str, folder: str) -> bool:
    """Whether a path starts with a folder's own name, as `fmt/core.h` does for `extern/fmt`."""
    return _is_below(path, posixpath.basename(folder))
