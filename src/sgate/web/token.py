"""The token that the server makes for its pages when the site file names none."""

from __future__ import annotations

import contextlib
import os
import re
import secrets

from sgate.model.errors import SgateError
from sgate.protocol.files import read_plain, write_atomically
from sgate.protocol.private import make_folder
from sgate.store.home import Home


def own_token(home: Home) -> str:
    """The same at each start, unless others could have read or chosen it."""
    file = home.root / "pages-token"
    with contextlib.suppress(OSError):
        status, token = file.lstat(), read_plain(file).strip()
        if status.st_uid == os.geteuid() and not status.st_mode & 0o077 and re.fullmatch(rb"\w{32,}", token):
            return token.decode()
    made = secrets.token_hex(24)
    try:
        make_folder(home.root)
        write_atomically(file, f"{made}\n", 0o600)
    except OSError as error:
        raise SgateError(
            f"Cannot write {file}: {error.strerror}. Set SGATE_HOME to another folder."
        ) from None
    return made
