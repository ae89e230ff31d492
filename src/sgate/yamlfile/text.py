"""A file's text, however an editor saved it."""

from __future__ import annotations

import json
from pathlib import Path

from sgate.model.errors import InputError
from sgate.yamlfile.errors import InvalidFile, LineError

MAX_FILE_BYTES = 8 << 20


def read_text(path: Path) -> str:
    try:
        with open(path, "rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    if len(data) > MAX_FILE_BYTES:
        fault = LineError(
            1, f"The file is larger than the limit of {MAX_FILE_BYTES >> 20} MB. Is it the right one?"
        )
        raise InvalidFile(f"{path}: {fault.message}", (fault,))
    encoding = json.detect_encoding(data)  # YAML has the same rules: a BOM, or where the zero bytes are
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        said = f"byte 0x{error.object[error.start]:02x} is not valid {error.encoding.upper()}"
        fault = LineError(line, f"{said}. Save the file as UTF-8.")
        raise InvalidFile(f"{path}:{line}: {fault.message}", (fault,)) from None


def normalized(text: str) -> str:
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
