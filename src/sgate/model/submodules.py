"""A submodule that a work tree lacks, and the command that fetches it."""

from __future__ import annotations

import re
from typing import NamedTuple

# A script that fetches submodules itself.
FETCHES_SUBMODULES = re.compile(r"\bgit\b.*\bsubmodule\b.*\bupdate\b")


class MissingSubmodule(NamedTuple):
    """A submodule whose folder is empty, as after a clone without `--recursive`."""

    path: str  # from the top of the work tree
    left_out: bool = False  # on purpose, by `update = none`
    is_changed: bool = False  # the change moves it, or edits its entry in `.gitmodules`

    @property
    def command(self) -> str:
        return f"git submodule update --init --recursive{' --checkout' if self.left_out else ''}"
