"""Finds the paths that a message, a shell script or a native program names."""

from __future__ import annotations

import contextlib
import glob
import mmap
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path

MOST_SCRIPTS = 50
MOST_NAMES = 100
SCRIPT_BYTES = 1 << 18
PROGRAM_BYTES = 1 << 28
_ABSOLUTE = re.compile(r"""(?<![\w.~/-])/[^\s'"`:;,()<>\[\]{}|&]+""")
_VARIABLE = re.compile(r"\$(\w+)|\$\{(\w+)(?::?-([^}]*))?\}")
_ASSIGNED = re.compile(r"(?<![\w-])(\w+)=([^\s;&|()]+)")
_ONLY_WRITTEN = re.compile(r">>?\s*[^\s;&|]+|\btee\b[^\n;&|]*|(?<!\S)#.*")
_WORD = re.compile(r"[^\s;&|()<>=`]+")


def paths_in(text: str) -> list[str]:
    """The absolute paths in a text."""
    quoted = re.findall(r"""(?<=['"])/[^'"\n]+(?=['"])""", text)
    return list(dict.fromkeys([*quoted, *(path.rstrip(".") for path in _ABSOLUTE.findall(text))]))


def has_word(text: str, word: str) -> bool:
    return len(word) > 3 and re.search(rf"(?<![\w.-]){re.escape(word)}(?![\w-])", text) is not None


def in_script(script: str, cwd: str, env: Mapping[str, str], workspace: Path) -> tuple[list[str], set[str]]:
    """Reads a shell script, and the workspace's scripts that it calls, without running them.

    Returns their texts, and the programs and the paths outside the workspace that they name.
    """
    texts, named, seen = [script], set(), set()
    for text in texts:
        for word in words(text, {**env, "PWD": cwd}):
            if word in seen or "\0" in word:
                continue
            seen.add(word)
            path = os.path.normpath(os.path.join(cwd, word))
            if "/" not in word and (program := shutil.which(word, path=env.get("PATH", ""))):
                named.add(program)
            if not Path(path).is_relative_to(workspace):
                is_listed = path not in ("/tmp", "/var/tmp") and re.search(r"\b(ls|find)\b", text)
                pattern = f"{glob.escape(path)}/*" if is_listed and "*" not in path else path
                named.update([path, *(glob.glob(pattern) if pattern.count("*") == 1 else ())])
            elif len(texts) < MOST_SCRIPTS and (called := _shell_script(path)):
                texts.append(called)
    return texts, named


def first_in_programs(programs: Sequence[str], names: Sequence[str]) -> str | None:
    """The first name that one of the programs holds as a string, or as the end of a path."""
    for program in programs if names else ():
        with contextlib.suppress(OSError, ValueError), open(program, "rb") as file:
            if os.fstat(file.fileno()).st_size > PROGRAM_BYTES:
                continue
            with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
                for name in names[:MOST_NAMES]:
                    # A bare word may be any symbol's name, unless it looks like a variable's or a file's.
                    starts = (b"/", b"\0") if re.search(r"^[A-Z_]{4,}$|\w[.-]\w", name) else (b"/",)
                    if any(data.find(start + os.fsencode(name) + b"\0") >= 0 for start in starts):
                        return name
    return None


def words(text: str, env: Mapping[str, str]) -> list[str]:
    """A script's words, roughly as bash would expand them. Spaces in a value do not split it."""
    values = dict(env)

    def expand(word: str) -> str:
        word = re.sub(r"^~(?=/)", "$HOME", word)
        return _VARIABLE.sub(lambda match: values.get(match[1] or match[2]) or match[3] or "\0", word)

    text = _ONLY_WRITTEN.sub(" ", re.sub("[\"']", "", text))
    for name, value in _ASSIGNED.findall(text):
        values[name] = expand(value)
    return [expand(word) for word in _WORD.findall(text)]


def _shell_script(path: str) -> str | None:
    path = f"{path}/CTestTestfile.cmake" if os.path.isdir(path) else path
    if not os.path.isfile(path):
        return None
    try:
        with open(path, "rb") as file:
            text = os.fsdecode(file.read(SCRIPT_BYTES))
    except OSError:
        return None
    has_shebang = re.match(r"#!.*\b(ba|da|z)?sh\b", text)
    is_shell = has_shebang or path.endswith((".sh", ".bash", "CTestTestfile.cmake"))
    return text if is_shell else None
