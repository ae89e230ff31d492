"""Normalises the text of failures, so that it can be stored and compared across nodes and commits."""

from __future__ import annotations

import re
from collections import deque
from dataclasses import replace

from sgate.protocol.colours import without_colours
from sgate.protocol.result import Failure
from sgate.protocol.testing.queue import Queue
from sgate.protocol.testing.records import TestResult, TestStatus
from sgate.protocol.testing.similarity import FAILURE_WORDS
from sgate.protocol.testing.sizes import OUTPUT_BYTES, both_ends
from sgate.protocol.testing.tally import with_tally
from sgate.runner.session import Session

MESSAGE_CHARS = 4000
ALL_MESSAGES_CHARS = 32 << 20  # of one attempt; later messages are cut to the next
LATE_MESSAGE_CHARS = 300
SIGNATURE_CHARS = 600
STEP_WORDS_BYTES = 8192  # of the end of a step's output, which its symptom quotes
_VOLATILE = re.compile(
    r"0x[0-9a-f]{6,}"  # an address
    r"|[0-9a-f]{8}-[0-9a-f-]{27}"  # a UUID
    r"|/tmp/[^\s'\"]+"
    r"|(?<=\w:)\d+(?=:)"  # a line number
    r"|\(\d+ ms\)|(?<= in )[\d.]+s\b",  # how long gtest, pytest or unittest took
    re.IGNORECASE,
)
# What a build tool or launcher adds to any failure of its command.
_TRAILER = re.compile(r"g?make(\[\d+\])?: |ninja: |npm (ERR!|error)|srun: |error: Recipe |\s*-*\s*$")


def gist(printed: str) -> str:
    """The telling part of a command's output: the lines that speak of a failure, and the last line.

    The last alone would not do: it is often a count, whatever went wrong.
    """
    lines = printed.split("\n")
    last = max((at for at, line in enumerate(lines) if not _TRAILER.match(line)), default=0)
    return "\n".join([*filter(FAILURE_WORDS.search, lines[:last]), *lines[last:]])


class Printed:
    """The last lines that a test has printed, up to `OUTPUT_BYTES`."""

    def __init__(self) -> None:
        self._lines: deque[str] = deque()
        self._chars = 0

    def append(self, line: str) -> None:
        self._lines.append(line)
        self._chars += len(line) + 1
        while self._chars > OUTPUT_BYTES:
            self._chars -= len(self._lines.popleft()) + 1

    def take(self) -> str:
        """The text so far, which is then forgotten."""
        text, self._chars = "\n".join(self._lines), 0
        self._lines.clear()
        return text


class FailureText:
    """Removes secrets, and this attempt's paths and node names, from the text of failures."""

    def __init__(self, session: Session) -> None:
        self._session = session
        roots = {session.inside(session.workspace), *(given.built_in for given in session.spec.inputs)} - {""}
        roots.update(session.paths.aliases.links)
        self._roots = re.compile("|".join(re.escape(f"{root}/") for root in sorted(roots, reverse=True)))
        self._nodes = re.compile(rf"\b(?:{'|'.join(map(re.escape, session.nodes))})\b")
        self._room_chars = ALL_MESSAGES_CHARS

    def finish(self, result: TestResult, process: int = 0) -> TestResult:
        """A result as it is stored: with its attempt, process and nodes, and its texts cleaned and cut."""
        return self.located(self.cleaned(result), process)

    def located(self, result: TestResult, process: int = 0) -> TestResult:
        return replace(result, attempt=self._session.spec.attempt, process=process, nodes=self._session.nodes)

    def cleaned(self, result: TestResult) -> TestResult:
        """The result with its texts cleaned and cut. Once many have had messages, those are cut shorter."""
        if result.status is TestStatus.PASSED:
            return replace(result, message="") if result.message else result
        chars = MESSAGE_CHARS if self._room_chars > 0 else LATE_MESSAGE_CHARS
        message = both_ends(self._clean(result.message), chars // 4, chars * 3 // 4)
        self._room_chars -= len(message)
        return replace(
            result,
            message=message,
            signature=self.signature(result.signature),
            statement=self._clean(result.statement)[:SIGNATURE_CHARS],
            location=result.location and self._clean(result.location)[-SIGNATURE_CHARS:],
        )

    def signature(self, text: str, earlier: str = "") -> str:
        """The text as one line, without what differs from run to run.

        A long one keeps both ends. A tally stands for the rest, and for the output that came `earlier`.
        """
        line = self._nodes.sub("_", _VOLATILE.sub("_", " ".join(self._clean(text).split())))
        if len(line) > SIGNATURE_CHARS:
            half = SIGNATURE_CHARS // 2
            line, earlier = f"{line[:half]} ... {line[-half:]}", f"{earlier}\n{text}"
        if not earlier:
            return line
        telling = filter(FAILURE_WORDS.search, without_colours(earlier).split("\n"))
        return with_tally(line, (self._nodes.sub("_", each) for each in telling))

    def _clean(self, text: str) -> str:
        # A secret that this cut halves lies far from the ends that are stored.
        return self._roots.sub("", self._session.mask(both_ends(text))).strip()


def job_symptom(session: Session, failure: Failure, output: bytes) -> str:
    """How a job without `tests` failed, so that two of its failures can be compared.

    It has a line for each test that the JUnit files call failed; without any, one from the step's output.
    """
    if failed := [result for result in junit_results(session) if result.status is TestStatus.FAILED]:
        return "\n".join(sorted(f"{result.test}: {result.symptom}" for result in failed))
    cut = output.find(b"\n", -STEP_WORDS_BYTES) + 1 if len(output) >= STEP_WORDS_BYTES else 0
    earlier, end = (part.decode(errors="replace") for part in (output[:cut], output[cut:]))
    return FailureText(session).signature(f"{failure.message} {gist(session.mask(end).strip())}", earlier)


def junit_results(session: Session) -> list[TestResult]:
    """The results that were read from this attempt's JUnit files."""
    journal = Queue(session.folder.job).journal(session.spec.attempt)
    return journal.read() if session.spec.work.junit else []
