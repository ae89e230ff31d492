"""Lists the forms in which a secret may reach a log: quoted, encoded, shortened, or as a long piece of it."""

from __future__ import annotations

import binascii
import json
import os
import re
from collections.abc import Iterator

_PIECE_BYTES = 11
_WORDY_PIECE_BYTES = 16  # words and numbers are met by chance more easily
_SHORTEST_END = 8
_DIFF_CONTEXT_BYTES = 10  # what pytest shows of the start that two long texts share
_SHORTEST_SIGNIFICANT_LINE = 4  # the braces of a JSON key give nothing away
_SHORTEST_BASE64 = 8
_FEWEST_CHARACTERS = 5  # different ones in a piece, which rules out padding
_LONG_SECRET_BYTES = 1024  # every fourth piece of a longer one is enough
_WORDY = re.compile(rb"[^A-Za-z]*|(?:[\W_]|[A-Z]?[a-z]+(?![a-z])|[A-Z]+(?![A-Za-z]))*")
# A URL's scheme and host, a mail domain, a key's frame, a JSON key and a variable's name.
_PUBLIC = re.compile(
    rb"\b[a-z][a-z0-9+.-]{0,30}://(?:[\w.-]+(?::\d+)?(?![^/\s\"]))?|@[\w-]+(?:\.[\w-]+)+(?::\d+)?"
    rb"|-----[A-Z ]+-----|\"\w+\" *:|^[A-Z][A-Z0-9_]*=(?=[^=])"
)
_URL_SAFE = bytes.maketrans(b"+/", b"-_")


def forms_of(secret: str) -> set[bytes]:
    """Every text that would give the secret away, and so must be masked.

    It goes line by line, because the lines of a long secret may reach the log with others between them.
    """
    whole, lines = os.fsencode(secret), _significant_lines(secret)
    step = 1 if len(whole) <= _LONG_SECRET_BYTES else 4
    parts = [part for line in lines for part in _PUBLIC.split(line) if len(part) >= _PIECE_BYTES]
    is_document = len(lines) > 1 or whole.startswith(b"{")  # its words are not what is secret
    texts = {form for line in lines for form in _quoted(line)}
    for form in {form for part in parts for form in (*_quoted(part), _in_url(part))}:
        texts.update(piece for piece in _pieces(form, _PIECE_BYTES, step) if not _WORDY.fullmatch(piece))
        if not is_document:
            texts.update(filter(_WORDY.fullmatch, _pieces(form, _WORDY_PIECE_BYTES, step)))
    if len(lines) == 1:
        whole = lines[0]
        texts.add(_in_url(whole))
        texts.update(end for part in parts if not is_document for end in _ends(part))
    for form in _in_base64(whole):
        texts.update((form, *_pieces(form, _PIECE_BYTES, step), *_wrapped(form)))
    return texts


def _significant_lines(secret: str) -> list[bytes]:
    lines = [line.strip() for line in os.fsencode(secret).splitlines() if line.strip()]
    return [line for line in lines if len(line) >= _SHORTEST_SIGNIFICANT_LINE] or lines


def _pieces(text: bytes, size: int, step: int) -> Iterator[bytes]:
    last = len(text) - size
    pieces = (text[start : start + size] for start in (*range(0, last, step), last) if start >= 0)
    return (piece for piece in pieces if len(set(piece)) >= _FEWEST_CHARACTERS)


def _ends(text: bytes) -> Iterator[bytes]:
    """What programs leave of a text that they shorten, with the dots that stand for the rest."""
    for size in range(_SHORTEST_END, _WORDY_PIECE_BYTES):
        yield from (text[:size] + b"...", b"..." + text[-size:])
    if not _WORDY.fullmatch(context := text[-_DIFF_CONTEXT_BYTES:]):
        yield b" " + context


def _quoted(line: bytes) -> set[bytes]:
    """The line as it is, and as shells and JSON quote it."""
    ansi_c = re.sub(rb"(['\\])", rb"\\\1", line).replace(b"\t", b"\\t")
    return {
        line,
        line.replace(b"'", b"'\\''"),  # set -x
        ansi_c,  # set -x, of a value with a line break
        re.sub(rb"[^ -~]", lambda byte: b"\\%03o" % ord(byte[0]), ansi_c),  # the same in the C locale
        re.sub(rb'(["$`\\])', rb"\\\1", line),  # export -p
        re.sub(rb"""([ !"$&'()*,;<>?\[\\\]^`{|}])""", rb"\\\1", line),  # printf %q
        json.dumps(os.fsdecode(line))[1:-1].encode(),
    }


def _in_url(text: bytes) -> bytes:
    return re.sub(rb"[^\w.~-]", lambda byte: b"%%%02X" % ord(byte[0]), text)


def _in_base64(text: bytes) -> set[bytes]:
    """The text's forms in base64 behind any prefix, such as the `USER:` of an HTTP login."""
    # Base64 works on groups of three bytes, and only whole groups do not depend on their neighbours.
    groups = (text[start : len(text) - (len(text) - start) % 3] for start in range(3))
    forms = [binascii.b2a_base64(group, newline=False) for group in groups]
    return {
        variant
        for form in forms
        if len(form) >= _SHORTEST_BASE64
        for variant in (form, form.translate(_URL_SAFE))
    }


def _wrapped(form: bytes) -> Iterator[bytes]:
    """The form's two ends with a line break in them, which would cut off less than a piece."""
    if len(form) >= _PIECE_BYTES:
        for end in (form[:_PIECE_BYTES], form[-_PIECE_BYTES:]):
            yield from (b"%b\n%b" % (end[:cut], end[cut:]) for cut in range(1, _PIECE_BYTES))
