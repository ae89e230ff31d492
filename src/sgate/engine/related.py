"""Adds to a verdict the earlier runs that had the same failure, for the engine and `sgate triage`."""

from __future__ import annotations

import contextlib
import itertools
import time
from dataclasses import replace

from sgate.model.errors import SgateError
from sgate.model.run import Run
from sgate.model.verdict import Verdict
from sgate.store.store import Store
from sgate.triage.fingerprints import is_generic

_MOST_RELATED = 5


def with_related(verdict: Verdict, store: Store, this_run: int | None = None) -> Verdict:
    """The verdict with the earlier runs that had the same failure. That never changes its category."""
    if is_generic(verdict.fingerprint):
        return verdict
    with contextlib.suppress(SgateError, OSError):  # a verdict does not depend on the store
        seen = store.runs.seen_with(verdict.fingerprint, this_run, _MOST_RELATED)
        return replace(verdict, related=(*verdict.related, *itertools.starmap(_describe_run, seen)))
    return verdict


def _describe_run(run: Run, job: str) -> str:
    where = ", ".join(filter(None, [run.snapshot.branch, run.revision.head[:10]]))
    day = time.strftime("%Y-%m-%d", time.localtime(run.created))
    return f"run {run.id} of {run.pipeline}, job {job}, {day}{where and f' ({where})'}"
