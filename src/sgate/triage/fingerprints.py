"""Fingerprints: short names that equal failures share, whatever their times, hosts and addresses."""

from __future__ import annotations

import hashlib
import re

_GENERIC = "generic-"
_FOLDERS = re.compile(r"(?<![\w.])(?:/[\w.@+-]+)+/")
_VARYING = re.compile(r"\b0x[0-9a-f]+|\b(?=[a-f]*\d)[0-9a-f]{6,}\b|\btmp\w{6,}|\btmp\.\w+|\d+(?:\.\d+)*")


def shape(text: str) -> str:
    """The text without what differs from run to run: numbers, addresses, folders and temporary names."""
    return " ".join(_VARYING.sub("#", _FOLDERS.sub("", text)).split())


def fingerprint(*parts: str, generic: bool = False) -> str:
    """Hash the parts. `generic` is for parts that unrelated failures share, such as "exit code 1"."""
    digest = hashlib.sha256("\0".join(parts).encode(errors="replace")).hexdigest()[:16]
    return _GENERIC + digest if generic else digest


def is_generic(fingerprint: str) -> bool:
    """Whether a fingerprint is too vague to relate two failures, let alone to excuse one."""
    return not fingerprint or fingerprint.startswith(_GENERIC)
