"""A cache on disk for what is slow to compile. One that is missing, damaged or read-only costs only time."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from sgate.protocol import private

_KEPT_VERSIONS = 8
_DIGEST_BYTES = hashlib.sha256().digest_size


def cached(name: str, inputs: Iterable[bytes], build: Callable[[], bytes]) -> bytes:
    """Return what `build` gives, from the user's cache folder if it was built from the same inputs before."""
    folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "sgate"
    key = hashlib.sha256(b"\0".join(inputs)).hexdigest()[:24]
    path = folder / f"{name}-{key}"
    with contextlib.suppress(OSError):
        stored = path.read_bytes()
        if stored[:_DIGEST_BYTES] == hashlib.sha256(stored[_DIGEST_BYTES:]).digest():
            return stored[_DIGEST_BYTES:]
    content = build()
    with contextlib.suppress(OSError):
        private.make_folder(folder)
        # A reader that meets a half-written file sees the wrong digest, and builds its own.
        with open(path, "wb", opener=private.opener) as file:
            file.write(hashlib.sha256(content).digest() + content)
        versions = folder.glob(f"{name}-" + "[0-9a-f]" * len(key))
        for old in sorted(versions, key=os.path.getmtime)[:-_KEPT_VERSIONS]:
            old.unlink()
    return content
