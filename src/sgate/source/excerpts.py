"""Reads the parts of a checkout that may be shown to an LLM: tracked, plain files that hold no keys."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sgate.source.base import merge_base, require_repository
from sgate.source.git import records

_MOST_BYTES = 1 << 20
_HOLDS_KEYS = re.compile(
    r"(?:^|/)(?:\.env(?:\.[^/]*)?|\.?netrc|\.(?:npm|pypi)rc|\.git-credentials|\.?credentials(?:\.json)?"
    r"|secrets?\.(?:ya?ml|json|toml)|id_(?:rsa|dsa|ecdsa|ed25519))$|\.(?:pem|key|p12|pfx|keytab|env)$"
)
_DIFF = (
    *("-c", f"core.bigFileThreshold={_MOST_BYTES}", "-c", "diff.suppressBlankEmpty=false"),
    *("diff", "--no-ext-diff", "--no-textconv", "--no-color", "--find-renames", "--submodule=short"),
)


class DiffLine(NamedTuple):
    """One line of a file's diff."""

    sign: str  # "+", "-", " ", or "@" where a hunk starts
    number: int  # in the new file
    text: str


class Excerpts:
    """The files, diffs and commits of a checkout and of its change since `base`, as an LLM may see them."""

    def __init__(self, folder: Path, base: str | None) -> None:
        self._repository = require_repository(folder)
        self._base = merge_base(folder, base) if base else None
        self._tracked = set(records(self._repository.git("ls-files", "-z")))
        self.head = self._repository.commit_of("HEAD")
        self.changed = dict(self._changes())  # each path to its earlier one

    def find(self, name: str) -> str | None:
        """The one file with this path, or with a path that ends so."""
        name = name.removeprefix("./").removeprefix(f"{self._repository.top}/")
        if name in self._tracked or name in self.changed:
            return name
        found = [path for path in self._tracked if path.endswith(f"/{name}")]
        found = [path for path in found if path in self.changed] or found
        return found[0] if len(found) == 1 else None

    def lines(self, path: str) -> list[str]:
        """A file's lines; none if it is untracked, behind a link, binary or huge, or holds keys."""
        file = self._repository.top / path
        if path not in self._tracked or _HOLDS_KEYS.search(path) or os.path.realpath(file) != str(file):
            return []
        try:
            data = file.read_bytes() if file.is_file() and file.stat().st_size <= _MOST_BYTES else b""
        except OSError:
            return []
        return data.decode(errors="replace").removesuffix("\n").split("\n") if data and 0 not in data else []

    def commit(self, name: str) -> str | None:
        """The full name of a commit in this history."""
        found = re.fullmatch("[0-9a-f]{7,64}", name) and self._repository.commit_of(name)
        return found if found and self._repository.is_ancestor(found, "HEAD") else None

    def commits(self, most: int) -> list[str]:
        """The change's newest commits, each as its short name and subject."""
        if not self._base:
            return []
        options = (f"-{most}", "--no-merges", "--no-show-signature", "-z", "--format=%h %s")
        return records(self._repository.git("log", *options, f"{self._base}..HEAD", "--"))

    def diff(self, path: str) -> list[DiffLine] | None:
        """A changed file's diff; None if the file is binary or huge, or holds keys."""
        names = (path, self.changed[path])
        if not self._base or any(map(_HOLDS_KEYS.search, names)):
            return None
        pathspec = (f":(literal){name}" for name in names)
        patch = self._repository.git(*_DIFF, "-U3", self._base, "--", *pathspec)
        lines, number = [], None
        for line in os.fsencode(patch).decode(errors="replace").split("\n"):
            if hunk := re.match(r"@@ -\S+ \+(\d+)\S* @@ ?(.*)", line):
                number = int(hunk[1])
                lines.append(DiffLine("@", number, hunk[2]))
            elif line.startswith("Binary files "):
                return None
            elif line.startswith("diff "):
                number = None
            elif number is not None and line.startswith(("+", "-", " ")):
                lines.append(DiffLine(line[0], number, line[1:]))
                number += line[0] != "-"
        return lines

    def _changes(self) -> Iterator[tuple[str, str]]:
        listing = self._repository.git(*_DIFF, "-z", "--name-status", self._base, "--") if self._base else ""
        words = iter(records(listing))
        for status in words:
            earlier = next(words)
            yield next(words) if status[0] in "RC" else earlier, earlier
