"""Reads a labelled log as triage would, with all signatures or with some hidden."""

from __future__ import annotations

import dataclasses
from collections import Counter
from functools import cache

from benchmarks.labelled_logs import LabelledLog
from sgate.model.failure_facts import Facts
from sgate.triage.api import Catalogue, Log, load_catalogue, read_baseline
from sgate.triage.catalogue.signature import SignatureRole
from sgate.triage.diagnose.case import Case, read_case
from sgate.triage.diagnose.matches import match_catalogue

Pattern = tuple[str, str]  # a signature's id, and one of its patterns

READINGS = ("all signatures", "rare patterns hidden", "all errors' patterns hidden")
_FEW_PROJECTS = 3
_ERRORS = (SignatureRole.CAUSE, SignatureRole.CONSEQUENCE)
catalogue = cache(load_catalogue)


def read_log(labelled: LabelledLog) -> Log:
    return read_baseline(labelled.path, catalogue())


def matching_patterns(labelled: LabelledLog) -> set[Pattern]:
    matches = match_catalogue(read_log(labelled), catalogue())
    return {(found.signature.id, found.regex_match.re.pattern) for found in matches}


def readings_of(logs: list[LabelledLog], matching: list[set[Pattern]]) -> list[list[set[Pattern]]]:
    """The patterns that each log is read with, for each of READINGS.

    A pattern that matches in only a few projects may have been written from their logs.
    """
    uses = {(pattern, log.project) for log, found in zip(logs, matching, strict=True) for pattern in found}
    projects = Counter(pattern for pattern, _ in uses)
    common = {pattern for pattern, count in projects.items() if count > _FEW_PROJECTS}
    no_errors = {pattern for pattern in common if catalogue().by_id[pattern[0]].role not in _ERRORS}
    return [[found, found & common, found & no_errors] for found in matching]


def case_with(log: Log, patterns: set[Pattern]) -> Case:
    """The log's case, with a catalogue that is cut down to these patterns."""
    signatures = []
    for id_ in sorted({id_ for id_, _ in patterns}):
        signature = catalogue().by_id[id_]
        pairs = zip(signature.patterns, signature.keywords, strict=True)
        kept = {pattern: keywords for pattern, keywords in pairs if (id_, pattern) in patterns}
        signatures.append(dataclasses.replace(signature, patterns=tuple(kept), keywords=tuple(kept.values())))
    return read_case(log, Catalogue(signatures), Facts())
