"""Identifies the project that a checkout belongs to."""

from __future__ import annotations

import re
from pathlib import Path

from sgate.source.git import repository_at


def project_of(root: Path) -> str:
    """A key that a repository's work trees and clones share: `origin`'s address, or else its own path."""
    repository = repository_at(root)
    if not repository:
        return str(root)
    url = (repository.ask("config", "remote.origin.url") or "").strip()
    # Without the scheme and the login, which differ between clones and may hold a token.
    if ":" in url.partition("/")[0] and not url.startswith("file://"):
        address = re.sub(r"^([\w+]+://)?([^/]*@)?|\?.*", "", url)
        return address.replace(":", "/", 1).rstrip("/").removesuffix(".git")
    folder = url.removeprefix("file://") or repository.git("rev-parse", "--git-common-dir").removesuffix("\n")
    return str((root / folder).resolve()).removesuffix("/.git")
