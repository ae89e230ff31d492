from datetime import datetime, timedelta
from textwrap import dedent

import pytest

from sgate.model.failure_facts import Facts
from sgate.triage.api import load_catalogue
from tests.triage.text import triage_text


@pytest.fixture(scope="session")
def catalogue(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.getbasetemp() / "cache"))
        return load_catalogue()


@pytest.fixture
def triage(catalogue):
    """The verdict on an indented block of text; keywords are facts."""
    return lambda log, **facts: triage_text(dedent(log).lstrip("\n"), catalogue, Facts(**facts))


@pytest.fixture
def check(triage):
    """Asserts a log's category, and that the line marked with `<<` is cited first."""

    def check(category, log, **facts):
        lines = dedent(log).lstrip("\n").split("\n")
        marked = [number for number, line in enumerate(lines, 1) if line.endswith(" <<")]
        verdict = triage("\n".join(line.removesuffix(" <<") for line in lines), **facts)
        assert verdict.category.value == category, verdict
        assert not marked or verdict.evidence[0].line in marked, verdict
        return verdict

    return check


@pytest.fixture
def stamped():
    """A log from pairs of seconds and text, stamped as sgate stamps its own."""
    start = datetime(2026, 1, 31, 23, 50)
    return lambda *rows: "".join(
        f"{(start + timedelta(seconds=seconds)).isoformat(timespec='milliseconds')}Z {text}\n"
        for seconds, text in rows
    )
