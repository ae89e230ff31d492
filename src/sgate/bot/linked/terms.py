"""The terms on which a checkout gets its submodules and Git LFS files."""

from __future__ import annotations

import json
from dataclasses import asdict, dataclass

from sgate.protocol.files import write_atomically
from sgate.source.git import Repository

_FILE = "sgate-terms.json"


@dataclass(frozen=True)
class Terms:
    """Whose commits a checkout holds. They are kept in its `.git`, for a run that outlives the server."""

    base: str  # the tip of the base branch. What it names, its writers have chosen
    pulls: tuple[int, ...] = ()  # the pull requests whose forks may have its Git LFS files
    outsiders_limit_mb: int | None = None  # None unless an outsider's commit is among them

    @property
    def outsider(self) -> bool:
        return self.outsiders_limit_mb is not None

    def save(self, checkout: Repository) -> None:
        write_atomically(checkout.git_dir / _FILE, json.dumps(asdict(self)))

    @staticmethod
    def of(checkout: Repository) -> Terms:
        """Raises OSError if the checkout has none."""
        saved = json.loads((checkout.git_dir / _FILE).read_text())
        return Terms(**saved | {"pulls": tuple(saved["pulls"])})
