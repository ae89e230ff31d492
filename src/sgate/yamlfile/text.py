"""Reads a file's text, however an editor saved it."""

from __future__ import annotations

import json
from pathlib import Path

from sgate.model.errors import InputError
from sgate.yamlfile.errors import InvalidFile, LineError

MAX_FILE_BYTES = 8 << 20


def read_text(path: Path) -> str:
    """The text of a file in UTF-8, UTF-16 or UTF-32.

    Raises InvalidFile if it is too large or holds a bad byte, and InputError if it cannot be read.
    """
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        message = f"The file is larger than the limit of {MAX_FILE_BYTES >> 20} MB. Is it the right one?"
        raise InvalidFile(f"{path}: {message}", (LineError(1, message),))
    encoding = json.detect_encoding(data)  # the YAML specification has the same rules as JSON's
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        problem = f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}"
        message = f"{problem}. Save the file as UTF-8."
        raise InvalidFile(f"{path}:{line}: {message}", (LineError(line, message),)) from None


def normalized(text: str) -> str:
    """The text without a byte-order mark, and with Unix line ends."""
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
