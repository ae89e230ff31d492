"""A cache on disk for what is slow to compile. One that is missing, damaged or read-only costs only time."""

from __future__ import annotations

import contextlib
import hashlib
import os
from collections.abc import Callable, Iterable
from pathlib import Path

from sgate.protocol import private

_KEPT_VERSIONS = 8
_KEY_DIGITS = 24
_DIGEST_BYTES = hashlib.sha256().digest_size


class CacheFile:
    """The file in the user's cache folder that holds what was built from these inputs."""

    def __init__(self, name: str, inputs: Iterable[bytes]) -> None:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")) / "sgate"
        key = hashlib.sha256(b"\0".join(inputs)).hexdigest()[:_KEY_DIGITS]
        self._name, self._path = name, folder / f"{name}-{key}"

    def read(self) -> bytes | None:
        with contextlib.suppress(OSError), open(self._path, "rb") as file:
            digest, content = file.read(_DIGEST_BYTES), file.read()
            if digest == hashlib.sha256(content).digest():
                return content
        return None

    def write(self, content: bytes) -> None:
        with contextlib.suppress(OSError):
            private.make_folder(self._path.parent)
            # A reader that meets a half-written file sees the wrong digest, and builds its own.
            with open(self._path, "wb", opener=private.opener) as file:
                file.write(hashlib.sha256(content).digest() + content)
            versions = self._path.parent.glob(f"{self._name}-" + "[0-9a-f]" * _KEY_DIGITS)
            for old in sorted(versions, key=os.path.getmtime)[:-_KEPT_VERSIONS]:
                old.unlink()


def cached(name: str, inputs: Iterable[bytes], build: Callable[[], bytes]) -> bytes:
    """Return what `build` gives, from the user's cache folder if it was built from the same inputs before."""
    file = CacheFile(name, inputs)
    if (content := file.read()) is None:
        file.write(content := build())
    return content
