"""The state folder: where it is, and where each thing lies in it."""

from __future__ import annotations

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from sgate.host.ownership import digest_caches, named_like
from sgate.host.permissions import close_workdir
from sgate.protocol import private
from sgate.protocol.layout import WorkDir

_OF_A_RUN = r"lease|progress\.log|environment\.json|\.environment\.json\.[0-9a-f]{12}\.tmp"


@dataclass(frozen=True)
class Home:
    """The paths within a state folder, which is `$SGATE_HOME` or else `~/.local/state/sgate`."""

    root: Path

    @staticmethod
    def find() -> Home:
        """The user's state folder, after closing all that sgate has written there to other users."""
        default = Path(os.environ.get("XDG_STATE_HOME") or "~/.local/state", "sgate")
        home = Home(Path(os.environ.get("SGATE_HOME") or default).expanduser().absolute())
        home._close_to_others()
        return home

    @property
    def database(self) -> Path:
        return self.root / "state.sqlite"

    @property
    def cache(self) -> Path:
        return self.root / "cache"

    @property
    def digests(self) -> Path:
        """The cache of files' digests, which spares a snapshot from reading unchanged files."""
        return self.cache / "digests"

    @property
    def work(self) -> WorkDir:
        """The folder of the snapshots, and the work directory of clusters on this host that name none."""
        return WorkDir(self.root / "work")

    def run_folder(self, run_id: int) -> Path:
        return self.root / "runs" / str(run_id)

    def outputs(self, run_id: int) -> Path:
        """The folder of those outputs of a run that are too large for the database."""
        return self.run_folder(run_id) / "outputs"

    def remove_run_folder(self, run_id: int) -> None:
        """Removes sgate's files from a run's folder, and the folder if that leaves it empty.

        Other files stay: a folder such as `runs/1` may have been the user's before.
        """
        folder = self.run_folder(run_id)
        for path in _files_of_run(folder):
            path.unlink(missing_ok=True)
        for path in (folder / "explanations", self.outputs(run_id), folder):
            if not private.is_open(path):
                with contextlib.suppress(OSError):
                    path.rmdir()

    def _close_to_others(self) -> None:
        """Makes private what release 0.1 left readable in a state folder that existed before it."""
        if not private.is_open(self.root):
            return
        close_workdir(self.work)
        bot, runs = self.root / "bot", self.root / "runs"
        paths = named_like(self.root, r"state\.sqlite(-journal)?")
        if private.is_open(self.digests):
            paths += digest_caches(self.digests)
        if private.is_open(runs):
            for folder in filter(private.is_open, named_like(runs, r"\d+")):
                paths += _files_of_run(folder)
        if private.is_open(bot) and os.path.exists(bot / "lease"):
            paths += named_like(bot, r"other-ci|.+\+.+\+[0-9a-f]{8}")
        for path in paths:
            private.close(path)


def _files_of_run(folder: Path) -> list[Path]:
    """The files that sgate wrote in a run's folder. It writes `lease` first, so without that none."""
    if not os.path.isfile(folder / "lease"):
        return []
    paths = named_like(folder, _OF_A_RUN)
    for name in ("explanations", "outputs"):
        paths += named_like(folder / name, "[0-9a-f]{32}")
    return [path for path in paths if path.is_file()]
