"""A cluster under another Unix account, for outsiders' jobs."""

import contextlib
import tempfile
from pathlib import Path

from tests.support.tools import require

AS_NOBODY = ["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups", "env", "-i", "-C", "/"]


@contextlib.contextmanager
def guest_cluster():
    """Its settings, and a folder that both accounts may write to."""
    require("setpriv", "/usr/bin/python3", root=True)
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as name:
        folder = Path(name)
        folder.chmod(0o777)
        settings = {"command": [*AS_NOBODY, "PATH=/usr/bin:/bin"], "workdir": str(folder / "guest")}
        yield settings | {"scheduler": "local", "python": "/usr/bin/python3"}, folder
