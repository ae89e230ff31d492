"""Triage of a log that a test holds as a string."""

import io

from sgate.model.failure_facts import Facts
from sgate.triage.api import triage_stream


def triage_text(text, catalogue, facts=None):
    return triage_stream("text", io.BytesIO(text.encode(errors="replace")), catalogue, facts or Facts())
