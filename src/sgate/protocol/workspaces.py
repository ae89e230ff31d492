"""How the path of a workspace looks where a build has baked it in."""

from __future__ import annotations

import os
import re

ALIAS = "~"  # starts the name of a folder, beside the jobs', that holds a link to a workspace
_NAME = rb"[^/\0\n]+"
_BELOW_RUNS = rb"/%s/(?:%s\w+|%s/\d+(?:/turn-\d+)?)/workspace(?![\w.-])" % (_NAME, ALIAS.encode(), _NAME)


def any_workspace(runs: str) -> re.Pattern[bytes]:
    """Matches the top of every workspace in a work directory's `runs`. Make and Ninja escape spaces."""
    return re.compile(rb"[\\$]? ".join(map(re.escape, os.fsencode(runs).split(b" "))) + _BELOW_RUNS)


def runs_of(path: str) -> str | None:
    """The `runs` folder above a path in a workspace."""
    found = re.match(rb"(.*/runs)" + _BELOW_RUNS, os.fsencode(path))
    return found and os.fsdecode(found[1])
