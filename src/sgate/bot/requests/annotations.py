"""The annotations of a run's check: its failures, at their lines in the head."""

from __future__ import annotations

import re
from functools import lru_cache
from pathlib import Path

from sgate.bot.text.run import failed_alike
from sgate.model.errors import SgateError
from sgate.model.forge import Annotation
from sgate.model.revision import Revision
from sgate.model.run import RunView, State
from sgate.protocol.blobs import Blobs
from sgate.source.ancestry import history_of
from sgate.source.merge import line_in
from sgate.store.home import Home

_LOCATION = re.compile(r"(?!/|\.\./)(?P<path>.+?):(?P<line>[1-9][0-9]{0,8})(:[0-9]+)?")


def annotations_of(view: RunView, home: Home) -> tuple[Annotation, ...]:
    """The annotations of a run that has ended. A line that only the base has gets none. This calls git."""
    found = []
    for jobs in failed_alike(view):
        verdict = jobs[0].verdict
        assert verdict
        location = not verdict.category.blames_cluster and _LOCATION.fullmatch(verdict.file or "")
        if not location:
            continue
        if line := _in_head(home.work.blobs, view.run.revision, location["path"], int(location["line"])):
            level = "failure" if jobs[0].state is State.FAILED and jobs[0].is_required else "warning"
            title = f"{jobs[0].name}: {verdict.category.value}"
            found.append(Annotation(location["path"], line, verdict.summary, title, level))
    return tuple(found)


@lru_cache(maxsize=256)
def _in_head(blobs: Path, revision: Revision, path: str, line: int) -> int | None:
    """The head's number for a line of the tested commit, by the snapshot, which outlasts the checkout."""
    if revision.head == revision.tested or not revision.snapshot:
        return line
    try:
        with history_of(Blobs(blobs), revision.snapshot.tree) as repository:
            return line_in(repository, revision.head, revision.tested, path, line)
    except (SgateError, OSError):
        return None
