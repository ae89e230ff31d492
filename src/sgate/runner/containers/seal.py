"""Whether an imported image is still what was imported.

An image may be tens of gigabytes, so it is read again only if something has touched it since its last use.
"""

from __future__ import annotations

import os
from pathlib import Path

from sgate.protocol.blobs import digest_of


def sealed_digest(image: Path, seal: Path) -> str | None:
    """That of its content, if this is what the seal says."""
    digest, _, stamp = seal.read_text(errors="replace").partition(" ")
    if not digest or image.name not in os.listdir(image.parent):
        return None
    return digest if stamp == _stamp(image) or digest == content_digest(image) else None


def renew(image: Path, seal: Path, digest: str) -> None:
    os.utime(image)  # for gc
    seal.write_text(f"{digest} {_stamp(image)}")


def content_digest(image: Path) -> str:
    with open(image, "rb") as file:
        return digest_of(file)


def _stamp(image: Path) -> str:
    with open(image, "rb") as file:  # which makes NFS ask its server
        status = os.fstat(file.fileno())
    return f"{status.st_size} {status.st_mtime_ns} {status.st_ctime_ns}"
