"""Runs git without changing the user's repository, and tells which project a checkout belongs to."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from sgate.model.errors import InputError, SgateError

# A hook that calls sgate has these set, for a repository that may not be the one at hand.
_LOCATIONS = (
    *("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE", "GIT_PREFIX", "GIT_NAMESPACE"),
    *("GIT_OBJECT_DIRECTORY", "GIT_ALTERNATE_OBJECT_DIRECTORIES", "GIT_LITERAL_PATHSPECS"),
)
_SETTINGS = ("core.hooksPath=/dev/null", "core.fsmonitor=false", "core.splitIndex=false")


@dataclass(frozen=True)
class Repository:
    """A git repository, by the top of its work tree and its git folder."""

    top: Path
    git_dir: Path

    def git(self, *arguments: str, stdin: str = "", env: Mapping[str, str] = {}, inherit: bool = True) -> str:
        """Run git and return its output. Raises `SgateError` if it fails.

        Without `inherit`, git gets none of this process's variables.
        """
        done = _run_git(self.top, arguments, stdin, {**self._location, **env}, inherit)
        if done.returncode:
            raise SgateError(f"git failed in {self.top}: {os.fsdecode(done.stderr).strip()}")
        return os.fsdecode(done.stdout)

    def ask(self, *arguments: str) -> str | None:
        """Run a git command whose failure means no, and return its output or None."""
        done = _run_git(self.top, arguments, "", self._location)
        return None if done.returncode else os.fsdecode(done.stdout)

    def commit_of(self, ref: str) -> str | None:
        if ref.startswith("-"):
            return None
        found = self.ask("rev-parse", "--quiet", "--verify", f"{ref}^{{commit}}")
        return found and found.strip()

    def is_ancestor(self, commit: str, of: str) -> bool:
        return self.ask("merge-base", "--is-ancestor", commit, of) is not None

    @property
    def _location(self) -> dict[str, str]:
        return {"GIT_DIR": str(self.git_dir), "GIT_WORK_TREE": str(self.top)}


def has_git() -> bool:
    return shutil.which("git") is not None


def find_repository(folder: Path) -> Repository | None:
    """The repository whose work tree holds the folder. None also when git is not installed."""
    if not has_git() or not folder.is_dir():
        return None
    folder = _outside_bare_repositories(folder.resolve())
    done = _run_git(folder, ("rev-parse", "--show-cdup", "--absolute-git-dir"), "", {})
    if done.returncode:
        message = os.fsdecode(done.stderr).strip()
        if "not a git repository" in message:
            return None
        raise InputError(f"git cannot read {folder}: {message}")
    up, _, git_dir = os.fsdecode(done.stdout).removesuffix("\n").partition("\n")
    return Repository((folder / up).resolve(), Path(git_dir)) if git_dir else None


def repository_at(folder: Path) -> Repository | None:
    """The repository whose top is this very folder."""
    found = find_repository(folder) if os.path.lexists(folder / ".git") else None
    return found if found and found.top == folder else None


def records(output: str) -> list[str]:
    """Split what a command printed under `-z`."""
    return output.split("\0")[:-1]


def as_records(lines: list[str]) -> str:
    return "".join(f"{line}\0" for line in lines)


def _outside_bare_repositories(folder: Path) -> Path:
    """The folder from which git may safely look for the repository: above any that looks like a bare one.

    A commit can hold a folder that git takes for a repository, with a config that names commands.
    """
    start = folder
    for above in (folder, *folder.parents):
        if above.name == ".git" or os.path.lexists(above / ".git"):
            break
        if os.path.lexists(above / "HEAD"):
            start = above.parent
    return start


def _run_git(
    folder: Path, arguments: tuple[str, ...], stdin: str, env: Mapping[str, str], inherit: bool = True
) -> subprocess.CompletedProcess[bytes]:
    inherited = {name: value for name, value in os.environ.items() if inherit and name not in _LOCATIONS}
    return subprocess.run(
        ["git", *(word for setting in _SETTINGS for word in ("-c", setting)), *arguments],
        cwd=folder,
        env={**inherited, "LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", **env},
        input=os.fsencode(stdin),
        capture_output=True,
    )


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
