"""The entry points of triage: each takes a log, in a file, a stream or on another host, and gives a verdict.

A log that cannot be read raises InputError, unless the facts say that the job failed: then the verdict rests
on them alone, or is `unknown` of kind `unreadable`.
"""

from __future__ import annotations

import dataclasses
import itertools
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import IO, Any

from sgate.host.scan.decoding import UnreadableLogError
from sgate.host.scan.excerpt import Excerpt, read_excerpts, read_file_excerpts
from sgate.model import kinds
from sgate.model.errors import InputError
from sgate.model.failure_facts import Facts
from sgate.model.verdict import Category, Confidence, Verdict
from sgate.triage.catalogue.load import Catalogue, load_catalogue
from sgate.triage.diagnose.case import read_case
from sgate.triage.diagnose.records import known_to_have_failed
from sgate.triage.fast_finder import best_finder
from sgate.triage.fingerprints import fingerprint, is_generic
from sgate.triage.parse.log import Log
from sgate.triage.verdict import verdict_of

__all__ = [
    "Catalogue",
    "Log",
    "fingerprint",
    "is_generic",
    "load_catalogue",
    "read_baseline",
    "triage_file",
    "triage_remote",
    "triage_stream",
    "unreadable",
]

_NO_FACTS = Facts()


def triage_file(
    path: Path,
    catalogue: Catalogue,
    facts: Facts = _NO_FACTS,
    baseline: Log | None = None,
    *,
    of_attempt: bool = False,
) -> Verdict:
    """Triage a log on this host. With `of_attempt` no link is followed, since a job could have made it."""
    read = partial(read_file_excerpts, str(path), of_attempt, catalogue.probes, best_finder)
    return _triage(str(path), read, catalogue, facts, baseline)


def triage_stream(
    name: str, stream: IO[bytes], catalogue: Catalogue, facts: Facts = _NO_FACTS, baseline: Log | None = None
) -> Verdict:
    """Triage a log that is read once from a stream. `name` stands for it in errors."""
    read = partial(read_excerpts, stream, catalogue.probes, best_finder)
    return _triage(name, read, catalogue, facts, baseline)


def triage_remote(
    call: Callable[..., Any],
    path: str | Path,
    catalogue: Catalogue,
    facts: Facts = _NO_FACTS,
    baseline: Log | None = None,
    *,
    of_attempt: bool = False,
) -> Verdict:
    """Triage a log on another host. It is scanned there, and only its excerpt comes back.

    `call` is that host's `Transport.call`; what it raises passes through.
    """
    from sgate.host.scan.child import scan_log

    scan = partial(call, scan_log, str(path), of_attempt, catalogue.probes)
    return _triage(str(path), lambda: scan().unpack(), catalogue, facts, baseline)


def read_baseline(path: Path, catalogue: Catalogue) -> Log:
    """Read a passing log. Lines that it holds too are then ignored in the log that is triaged."""
    try:
        excerpts = read_file_excerpts(str(path), False, catalogue.probes, best_finder)
        return Log(Excerpt([passage for excerpt in excerpts for passage in excerpt.passages]))
    except UnreadableLogError as error:
        raise InputError(f"{path}: the baseline {error}") from None


def unreadable(summary: str) -> Verdict:
    """The `unknown` verdict for a log that cannot be read."""
    name = fingerprint(kinds.UNREADABLE, generic=True)
    return Verdict(Category.UNKNOWN, kinds.UNREADABLE, Confidence.LOW, summary, fingerprint=name)


def _triage(
    name: str, read: Callable[[], Iterator[Excerpt]], catalogue: Catalogue, facts: Facts, baseline: Log | None
) -> Verdict:
    judge = partial(_verdict_on, catalogue=catalogue, baseline=baseline)
    try:
        excerpts = read()
        first = next(excerpts)
        if first.member:
            from sgate.triage.zips import archive_verdict

            return archive_verdict(itertools.chain([first], excerpts), judge, facts)
    except UnreadableLogError as error:
        # A report of failed tests does not make up for a mistyped path.
        if not known_to_have_failed(dataclasses.replace(facts, failed_tests=())):
            raise InputError(f"{name}: the log {error}") from None
        verdict = verdict_of(read_case(Log(Excerpt([])), catalogue, facts))
        ended = f"It failed with exit code {facts.exit_code}. " if facts.exit_code else ""
        return unreadable(f"{ended}The log {error}.") if verdict.category is Category.UNKNOWN else verdict
    return judge(first, facts)


def _verdict_on(excerpt: Excerpt, facts: Facts, catalogue: Catalogue, baseline: Log | None) -> Verdict:
    if excerpt.error:
        return unreadable(f"The log {excerpt.error.rstrip('.')}.")
    verdict = verdict_of(read_case(Log(excerpt), catalogue, facts, baseline))
    if excerpt.cut_short and verdict.category is Category.NONE:
        return unreadable("The log's end is damaged or missing; what can be read shows no failure.")
    return verdict
