"""Tells whether any stored job has a fingerprint, without the imports that reading a run takes."""

from __future__ import annotations

from contextlib import closing

from sgate.store.database import Database
from sgate.store.home import Home


def is_stored(home: Home, fingerprint: str) -> bool:
    with closing(Database(home.database)) as database:
        return bool(database.execute("SELECT 1 FROM jobs WHERE fingerprint = ? LIMIT 1", fingerprint))
