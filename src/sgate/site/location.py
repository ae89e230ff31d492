"""Finds the site file. This is apart from loading it, whose imports are slow."""

from __future__ import annotations

import os
from pathlib import Path

from sgate.model.errors import InputError


def find_site_file() -> Path | None:
    """The file that $SGATE_CONFIG names, else the one in the user's config folder if there is one."""
    if named := os.environ.get("SGATE_CONFIG"):
        path = Path(os.path.expanduser(named))
        if not path.exists():
            raise InputError(f"{path}: no such file. Correct or unset SGATE_CONFIG, which names it.")
        return path
    path = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "sgate/config.yml")
    return path if os.path.lexists(path) else None
