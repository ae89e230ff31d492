"""Streams the suites and cases of JUnit files, in memory and time that no file can raise."""

from __future__ import annotations

from collections.abc import Iterator
from typing import BinaryIO
from xml.etree.ElementTree import Element
from xml.parsers import expat

from sgate.protocol.testing.sizes import TooLarge, both_ends, check_tests

MOST_BYTES = 1 << 30
MOST_ELEMENTS = 5_000_000
MOST_DEPTH = 100
MOST_TAG_BYTES = 16 << 20
_MOST_KINDS = 10_000  # of tags and attributes, each of which the parser remembers
_CHUNK_BYTES = 1 << 20
_WHOLE = ("testsuites", "testsuite", "testcase")
_DETAILS = ("failure", "error", "skipped", "flakyFailure", "system-out")
_LEAVE_OUTPUT_OUT = "Have the test runner leave the tests' output and properties out of it."
_OTHER_FILE = "Check that it is a test runner's report."


class InvalidXml(ValueError):
    """A report is not well-formed XML, or has an unknown encoding. The message is the parser's."""


class NotJunit(ValueError):
    """A report is XML of another kind. The message is the tag of its root."""


class JunitStream:
    """Reads JUnit files one after another. The limits hold for all of them together."""

    def __init__(self) -> None:
        self._bytes = self._elements = self._tests = self._name_chars = 0
        self._open: list[Element | None] = []  # None for an element that is not kept
        self._ended: list[Element] = []

    @property
    def is_unused(self) -> bool:
        return not self._bytes

    def elements(self, file: BinaryIO, size: int = 0) -> Iterator[Element]:
        """Yield each suite and case as it ends, with the first of each kind of detail, such as `<failure>`.

        Tags lose their namespace, and long texts their middle. A known `size` gets a file refused unread.
        Raises `InvalidXml`, `NotJunit` or `TooLarge`.
        """
        self._check_bytes(self._bytes + size)
        self._open, self._ended, fed = [], [], 0
        parser = expat.ParserCreate(namespace_separator="}")
        parser.buffer_text, parser.buffer_size = True, _CHUNK_BYTES // 8
        parser.StartElementHandler, parser.EndElementHandler = self._start, self._end
        parser.CharacterDataHandler, parser.StartDoctypeDeclHandler = self._text, _refuse_declarations
        while True:
            chunk = file.read(_CHUNK_BYTES)
            fed, self._bytes = fed + len(chunk), self._bytes + len(chunk)
            self._check_bytes(self._bytes)
            try:
                parser.Parse(chunk, not chunk)
            except (TooLarge, NotJunit):
                raise
            except (expat.ExpatError, ValueError, LookupError) as error:
                raise InvalidXml(error) from error
            # A newer expat lets an unfinished tag double before it looks at it again.
            if chunk and fed - parser.CurrentByteIndex > 2 * MOST_TAG_BYTES + _CHUNK_BYTES:
                problem = (
                    f"has a tag of more than {MOST_TAG_BYTES >> 20} MiB on line {parser.CurrentLineNumber}"
                )
                raise TooLarge(problem, "Shorten that test's name or message.")
            if len(parser.intern) > _MOST_KINDS:
                raise TooLarge(f"has more than {_MOST_KINDS:,} kinds of tags and attributes", _OTHER_FILE)
            yield from self._ended
            self._ended.clear()
            if not chunk:
                return

    def _check_bytes(self, total: int) -> None:
        if total > MOST_BYTES:
            raise TooLarge(f"has more than {MOST_BYTES >> 30} GiB", _LEAVE_OUTPUT_OUT)

    def _start(self, tag: str, attributes: dict[str, str]) -> None:
        tag, above = tag.rpartition("}")[2], self._open
        self._elements += 1
        if self._elements > MOST_ELEMENTS:
            raise TooLarge(f"has more than {MOST_ELEMENTS:,} elements", _LEAVE_OUTPUT_OUT)
        if len(above) >= MOST_DEPTH:
            raise TooLarge(f"nests its elements more than {MOST_DEPTH} deep", _OTHER_FILE)
        element = None
        if tag in _WHOLE:
            element = Element(tag, attributes)
            self._tests += tag == "testcase"
            self._name_chars += len(attributes.get("name", "")) + len(attributes.get("classname", ""))
            check_tests(self._tests, self._name_chars)
        elif not above:
            raise NotJunit(tag[:100])
        elif tag in _DETAILS and (parent := above[-1]) is not None and parent.find(tag) is None:
            element = Element(tag, {name: both_ends(value) for name, value in attributes.items()})
            parent.append(element)
        above.append(element)

    def _end(self, _: str) -> None:
        element = self._open.pop()
        if element is not None and element.tag in _WHOLE:
            self._ended.append(element)

    def _text(self, text: str) -> None:
        element = self._open[-1]
        if element is not None and element.tag in _DETAILS:
            element.text = both_ends((element.text or "") + text)


def _refuse_declarations(_name: str, _system: str | None, _public: str | None, has_own: int) -> None:
    """A few entities or default attributes can expand to gigabytes."""
    if has_own:
        raise TooLarge("declares entities or attributes in its DOCTYPE", "Write it without them.")
