"""Makes a failure's text fit to keep and to compare between nodes, workspaces and commits."""

from __future__ import annotations

import re
from dataclasses import replace

from sgate.protocol.testing.records import TestResult, TestStatus
from sgate.runner.session import Session

MESSAGE_CHARS = 4000
SIGNATURE_CHARS = 600
_VOLATILE = re.compile(
    "|".join(
        (
            r"0x[0-9a-f]{6,}",  # an address
            r"[0-9a-f]{8}-[0-9a-f-]{27}",  # a UUID
            r"/tmp/[^\s'\"]+",
            r"(?<=\w:)\d+(?=:)",  # a line number
            r"\(\d+ ms\)|(?<= in )[\d.]+s\b",  # how long gtest, pytest or unittest took
        )
    ),
    re.IGNORECASE,
)
_TELLING = re.compile(
    r"\b(?:fail(?:ed|ure)?|\w*error|assert\w*|expected|actual|which is"
    r"|fatal|panic\w*|abort\w*|segmentation|\w*exception|timed out)\b",
    re.IGNORECASE,
)
# What a build tool or launcher adds to any failure of its command.
_TRAILER = re.compile(r"g?make(\[\d+\])?: |ninja: |npm (ERR!|error)|srun: |error: Recipe |\s*-*\s*$")


def gist(printed: str) -> str:
    """The lines that speak of a failure, and the last, which alone is often a count, whatever went wrong."""
    lines = printed.split("\n")
    last = max((at for at, line in enumerate(lines) if not _TRAILER.match(line)), default=0)
    return " ".join([*filter(_TELLING.search, lines[:last]), *lines[last:]])


class FailureText:
    def __init__(self, session: Session) -> None:
        self._session = session
        roots = {session.inside(session.workspace), *(each.built_in for each in session.spec.inputs)} - {""}
        roots.update(session.paths.aliases.links)
        self._roots = re.compile("|".join(re.escape(f"{root}/") for root in sorted(roots, reverse=True)))
        self._nodes = re.compile(rf"\b(?:{'|'.join(map(re.escape, session.nodes))})\b")

    def finish(self, outcome: TestResult, process: int = 0) -> TestResult:
        """Say where the outcome is from, and take secrets and this attempt's own paths out of it."""
        origin = replace(
            outcome, attempt=self._session.spec.attempt, process=process, nodes=self._session.nodes
        )
        if outcome.status is TestStatus.PASSED:
            return replace(origin, message="")
        message = self._clean(outcome.message)
        if len(message) > MESSAGE_CHARS:
            message = f"{message[: MESSAGE_CHARS // 4]}\n[...]\n{message[-MESSAGE_CHARS * 3 // 4 :]}"
        return replace(
            origin,
            message=message,
            signature=self.signature(outcome.signature),
            statement=self._clean(outcome.statement)[:SIGNATURE_CHARS],
            location=outcome.location and self._clean(outcome.location),
        )

    def signature(self, text: str) -> str:
        """One line, without what differs from run to run. A long one keeps both ends."""
        line = self._nodes.sub("_", _VOLATILE.sub("_", " ".join(self._clean(text).split())))
        half = SIGNATURE_CHARS // 2
        return line if len(line) <= SIGNATURE_CHARS else f"{line[:half]} ... {line[-half:]}"

    def _clean(self, text: str) -> str:
        return self._roots.sub("", self._session.mask(text)).strip()
