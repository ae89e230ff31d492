"""Links to a workspace whose paths have a given length, to stand for another path in a compiled file."""

from __future__ import annotations

import os
from pathlib import Path

from sgate.protocol.layout import ALIAS

_LETTERS = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
_END = "/workspace"  # a linker may have merged another string, such as a symbol, with the old path's end
_TRIES = 200
_LONGEST_NAME = 255


class Aliases:
    def __init__(self, run_folder: Path) -> None:
        self.links: list[str] = []
        self._run_folder = run_folder
        self._made: dict[tuple[Path, int, str], str | None] = {}

    def of(self, target: Path, length: int, tail: str) -> str | None:
        """A path of `length` bytes that, with `tail` after it, leads to `target`. None if it is too short."""
        key = (target, length, tail)
        if key not in self._made:
            self._made[key] = self._make(*key)
        return self._made[key]

    def _make(self, target: Path, length: int, tail: str) -> str | None:
        room = length - len(os.fsencode(f"{self._run_folder}/{ALIAS}{_END}"))
        for _ in range(_TRIES if 0 < room < _LONGEST_NAME else 0):
            name = "".join(_LETTERS[byte % len(_LETTERS)] for byte in os.urandom(room))
            try:
                (folder := self._run_folder / f"{ALIAS}{name}").mkdir(0o700)
            except FileExistsError:
                continue
            link = Path(f"{folder}{_END}{tail}")
            link.parent.mkdir(0o700, parents=True, exist_ok=True)
            link.symlink_to(target)
            self.links.append(str(link))
            return f"{folder}{_END}"
        return None
