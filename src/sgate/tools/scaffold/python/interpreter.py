"""Finds a Python on this host's PATH that a project supports."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from packaging.specifiers import SpecifierSet
from packaging.version import Version

_NAMES = ("python3", *(f"python3.{minor}" for minor in range(20, 6, -1)))
_OLDEST = Version("3.7")  # for sgate's pytest plugin
_ANSWER_S = 10
# Debian's Python lacks ensurepip, and so cannot make a venv, until python3-venv is installed.
_PROBE = "import ensurepip, sys; print('%d.%d.%d' % sys.version_info[:3])"


class Interpreter(NamedTuple):
    """A Python that can make a venv."""

    command: str
    version: Version


def find_interpreter(supported: SpecifierSet, folder: Path) -> Interpreter | None:
    """`python3` if it fits, or else the newest that does. `folder` matters to pyenv and its like."""
    for command in _commands(folder):
        version = _version(command, folder)
        if version and version >= _OLDEST and version in supported:
            return Interpreter(command, version)
    return None


def _commands(folder: Path) -> Iterator[str]:
    """Each Python by its name; then by its path, those that another of that name hides."""
    inside = os.path.join(os.path.realpath(folder), "")
    places = [each for each in os.get_exec_path() if os.path.isabs(each)]
    places = [each for each in places if not os.path.join(os.path.realpath(each), "").startswith(inside)]
    found = [(name, path) for name in _NAMES for each in places if (path := shutil.which(name, path=each))]
    yield from (name for name, path in found if shutil.which(name) == path)
    yield from (path for name, path in found if shutil.which(name) != path)


def _version(command: str, folder: Path) -> Version | None:
    argv = [command, "-I", "-S", "-c", _PROBE]  # isolated, so that it imports nothing from the folder
    try:
        done = subprocess.run(
            argv, cwd=folder, stdin=subprocess.DEVNULL, capture_output=True, timeout=_ANSWER_S
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    match = re.fullmatch(rb"(\d+\.\d+\.\d+)\s*", done.stdout)
    return Version(match[1].decode()) if match else None
