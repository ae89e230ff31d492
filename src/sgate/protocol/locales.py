"""Keeps sgate's own Python apart from the user's locale.

Every part of sgate runs in Python's UTF-8 mode, so a name is the same bytes on every host. The locale's
variables are left as the user set them, for the jobs.
"""

from __future__ import annotations

import contextlib
import os

UTF8_MODE = "-Xutf8"
_COERCED = ("C.UTF-8", "C.utf8", "UTF-8")


def restore_locale() -> None:
    """Take back the LC_CTYPE that Python exports when it starts in the C locale, or one that is missing."""
    if os.environ.get("LC_CTYPE") not in _COERCED:
        return
    with contextlib.suppress(OSError), open("/proc/self/environ", "rb") as file:
        given = dict(entry.partition(b"=")[::2] for entry in file.read().split(b"\0"))
        if b"LC_CTYPE" in given:
            os.environb[b"LC_CTYPE"] = given[b"LC_CTYPE"]
        else:
            del os.environ["LC_CTYPE"]
