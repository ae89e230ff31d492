"""Builds the `.git` of a snapshot: the objects and refs, but no hooks, remotes or credentials."""

from __future__ import annotations

import contextlib
import hashlib
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sgate.protocol.blobs import FILE, FOLDER, IMMUTABLE, Blobs, TreeEntry
from sgate.protocol.files import list_folder, read_if_there
from sgate.source.git import Repository, as_records, records
from sgate.source.snapshot.digests import Digests

TRIES = 4
GITLINK = "160000"

# The settings that decide whether git finds an unchanged file unchanged.
_CARRIED = r"^(core\.(filemode|autocrlf|eol|symlinks)|extensions\.objectformat)$"
_REFS = ("refs/heads", "refs/tags", "refs/remotes", "refs/replace")


def config_text(settings: Mapping[str, str]) -> str:
    """A config file with these `section.key` settings, whose values must be plain words."""
    version = "1" if "extensions.objectformat" in settings else "0"
    lines = []
    for name, value in {"core.repositoryformatversion": version, **settings}.items():
        section, _, key = name.partition(".")
        lines.append(f"[{section}]\n\t{key} = {value}\n")
    return "".join(lines)


@contextlib.contextmanager
def scratch_repository(top: Path, settings: Mapping[str, str] = {}) -> Iterator[Repository]:
    """Yield an empty, temporary repository whose work tree is `top`."""
    with tempfile.TemporaryDirectory(prefix="sgate-git-") as name:
        git_dir = Path(name)
        (git_dir / "objects").mkdir()
        (git_dir / "refs").mkdir()
        (git_dir / "HEAD").write_text("ref: refs/heads/main\n")
        (git_dir / "config").write_text(config_text(settings))
        yield Repository(top, git_dir)


def stored_objects(objects: Path, digests: Digests) -> dict[str, str]:
    """Store git's object files as blobs, and return each one's digest by its path below `objects/`."""
    for _ in range(TRIES - 1):
        try:
            return _store(objects, digests)
        except FileNotFoundError:  # git is repacking in the background
            continue
    return _store(objects, digests)


def _store(objects: Path, digests: Digests) -> dict[str, str]:
    stored = {}
    for folder in _with_alternates(objects):
        for name in _object_files(folder):
            path = f"{folder}/{name}"
            stored[name] = digests.of_file(path, os.stat(path))
    return stored


def _with_alternates(objects: Path) -> list[Path]:
    folders = [objects.resolve()]
    for folder in folders:  # grows meanwhile
        for line in os.fsdecode(read_if_there(folder / "info" / "alternates") or b"").splitlines():
            if line and not line.startswith("#") and (other := (folder / line).resolve()) not in folders:
                folders.append(other)
    return folders


def _object_files(folder: Path) -> Iterator[str]:
    """The paths of the object files.

    Loose ones come first, so that one packed meanwhile is found in its pack.
    """
    for prefix in list_folder(folder):
        if re.fullmatch("[0-9a-f]{2}", prefix):
            yield from (f"{prefix}/{n}" for n in list_folder(folder / prefix) if re.fullmatch("[0-9a-f]+", n))
    for name in list_folder(folder / "pack"):
        if re.fullmatch(r"\w+-[0-9a-f]+\.(pack|idx|promisor)", name):
            yield f"pack/{name}"


class IndexEntry(NamedTuple):
    """An entry of git's index."""

    path: str
    mode: str
    object_id: str
    stage: str = "0"
    sparse: bool = False  # left out of the work tree on purpose


def history_entries(
    repository: Repository, head: str, index: Sequence[IndexEntry], digests: Digests, prefix: str
) -> Iterator[TreeEntry]:
    """Yield the tree entries of a snapshot's `.git`.

    `head` is a commit or `ref: NAME`. `prefix` is the work tree's path in the snapshot.
    """
    common = common_dir(repository)
    settings = _settings(repository)
    files = {
        "HEAD": os.fsencode(f"{head}\n"),
        "config": config_text({**settings, "submodule.active": ".", "gc.auto": "0"}).encode(),
        "index": _index_file(repository, index, settings),
        "shallow": read_if_there(common / "shallow"),
        **_ref_files(repository),  # before the objects, which then hold all that the refs lead to
    }
    for name, data in files.items():
        if data:
            yield TreeEntry(f"{prefix}.git/{name}", FILE, 0o644, digests.blobs.add_bytes(data))
    for name in ("objects", "refs/heads", "refs/tags"):
        yield TreeEntry(f"{prefix}.git/{name}", FOLDER, 0o755, "")
    for name, digest in stored_objects(common / "objects", digests).items():
        yield TreeEntry(f"{prefix}.git/objects/{name}", IMMUTABLE, 0o444, digest)


def tags_digest(history: Iterable[TreeEntry], blobs: Blobs) -> str:
    """A digest of the tags in a snapshot's history, those of its submodules too."""
    digest = hashlib.sha256()
    for entry in sorted(each for each in history if each.path.endswith(".git/packed-refs")):
        for line in blobs.read(entry.content).splitlines(keepends=True):
            if b" refs/tags/" in line:
                digest.update(os.fsencode(entry.path) + line)
    return digest.hexdigest()


def common_dir(repository: Repository) -> Path:
    """The git folder with the objects and refs, which a linked work tree shares with another."""
    relative = read_if_there(repository.git_dir / "commondir") or b""
    return repository.git_dir / os.fsdecode(relative).strip("\n")


def _settings(repository: Repository) -> dict[str, str]:
    found = records(repository.ask("config", "-z", "--get-regexp", _CARRIED) or "")
    pairs = (record.partition("\n")[::2] for record in found)
    return {name: value or "true" for name, value in pairs if re.fullmatch(r"\w*", value)}


def _ref_files(repository: Repository) -> dict[str, bytes]:
    packed, files = [], {}
    listing = repository.git("for-each-ref", "--format=%(objectname) %(refname) %(symref)", *_REFS)
    for line in listing.split("\n")[:-1]:
        object_id, name, target = line.split(" ")
        if target:
            files[name] = os.fsencode(f"ref: {target}\n")
        else:
            packed.append(f"{object_id} {name}\n")
    return {**files, "packed-refs": os.fsencode("".join(packed))}


def _index_file(
    repository: Repository, index: Sequence[IndexEntry], settings: Mapping[str, str]
) -> bytes | None:
    """An index without file times, so that it changes only when what is staged does."""
    with scratch_repository(repository.top, settings) as scratch:
        plain = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        lines = [f"{entry.mode} {entry.object_id} {entry.stage}\t{entry.path}" for entry in index]
        scratch.git("update-index", "-z", "--index-info", stdin=as_records(lines), env=plain)
        if sparse := as_records([entry.path for entry in index if entry.sparse]):
            scratch.git("update-index", "--skip-worktree", "-z", "--stdin", stdin=sparse, env=plain)
        return read_if_there(scratch.git_dir / "index")
