"""A verdict on another CI's log, fit to be shown to all who can read the pull request."""

from __future__ import annotations

import tempfile
from dataclasses import replace
from pathlib import Path

from sgate.forge.api import MissingError
from sgate.forge.external_ci import BuildLog
from sgate.model.facts import Facts
from sgate.model.site import Site
from sgate.model.verdict import Verdict
from sgate.protocol.private import make_folder
from sgate.store.home import Home
from sgate.tools.llm.material import Secrets
from sgate.triage.api import load_catalogue, triage_stream, unreadable


def judge_log(site: Site, home: Home, log: BuildLog) -> Verdict:
    """Only the site's signatures count: the repository's would let a change choose its own verdict."""
    make_folder(home.cache)
    with tempfile.TemporaryFile(dir=home.cache) as file:
        if not log.save(file):
            # Its start may hold a harmless hiccup, which would excuse the change.
            return unreadable("The log is too long, or too slow to fetch, for its end to be read.")
        if not file.tell():
            raise MissingError("the log is empty")
        file.seek(0)
        catalogue = load_catalogue([*map(Path, site.signatures)])
        verdict = triage_stream(log.key, file, catalogue, Facts(failed=True, step=log.step))
    hide = Secrets(site).cut_line
    return replace(
        verdict,
        summary=hide(verdict.summary),
        evidence=tuple(replace(each, text=hide(each.text)) for each in verdict.evidence),
        failed_tests=tuple(map(hide, verdict.failed_tests)),
        step=verdict.step and hide(verdict.step),
        file=verdict.file and hide(verdict.file),
        fix=verdict.fix and hide(verdict.fix),
        places=(),
    )
