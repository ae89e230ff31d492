"""Helpers for building the shell scripts that start the frameworks."""

from __future__ import annotations

import re
import shlex
from pathlib import Path

from sgate.runner.session import Session

_QUOTED_OR_COMMENT = re.compile(r"""('[^']*'|"(?:\\.|[^"\\])*"|\\.)|(?<!\S)#[^\n]*""", re.DOTALL)


def words(text: str | None) -> str:
    """Shell words from the pipeline file on one line and without comments, so that more can follow them."""
    bare = _QUOTED_OR_COMMENT.sub(lambda match: match[1] or "", text or "")
    return re.sub(r"\\?\n", " ", bare).strip()


def last_command(*parts: str | None) -> str:
    """Join the parts into a script's last command, with `exec` if that is possible.

    Without it, bash would report the command's crash as one of this script's.
    """
    command = " ".join(filter(None, map(words, parts)))
    return command if re.match(r"\w+=|time\s", command) or re.search("[;&|]", command) else f"exec {command}"


def quoted(session: Session, path: Path) -> str:
    """A path in the workspace or the exchange folder, quoted and as the job's container sees it."""
    return shlex.quote(session.inside(path))


def in_folder(args: str) -> str:
    """Lines that enter the folder which the first of the words names, and leave the others in `"$@"`."""
    return f'set -- {words(args)}\ncd "$1"\nshift'
