"""The `.git` of a snapshot: the objects and refs, but no hooks, remotes or credentials."""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from sgate.protocol.blobs import FILE, FOLDER, IMMUTABLE, Blobs, TreeEntry
from sgate.protocol.files import read_if_there
from sgate.source.digests import Digests
from sgate.source.git import Repository, as_records, records
from sgate.source.objects import stored_objects
from sgate.source.scratch import config_text, scratch_repository

GITLINK = "160000"

# The settings that decide whether git finds an unchanged file unchanged.
_CARRIED = r"^(core\.(filemode|autocrlf|eol|symlinks)|extensions\.objectformat)$"
_REFS = ("refs/heads", "refs/tags", "refs/remotes", "refs/replace")


class Tracked(NamedTuple):
    """An entry of git's index."""

    path: str
    mode: str
    object_id: str
    stage: str = "0"
    sparse: bool = False  # left out of the work tree on purpose


def history_entries(
    repository: Repository, head: str, index: Sequence[Tracked], digests: Digests, prefix: str
) -> Iterator[TreeEntry]:
    """`head` is a commit or `ref: NAME`. `prefix` is the work tree's place in the snapshot."""
    common = _common_dir(repository)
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
    """Of the tags in a snapshot's history, those of its submodules too."""
    digest = hashlib.sha256()
    for entry in sorted(each for each in history if each.path.endswith(".git/packed-refs")):
        for line in blobs.path(entry.content).read_bytes().splitlines(keepends=True):
            if b" refs/tags/" in line:
                digest.update(os.fsencode(entry.path) + line)
    return digest.hexdigest()


def _common_dir(repository: Repository) -> Path:
    """A linked work tree shares most of another's git folder."""
    return repository.git_dir / os.fsdecode(read_if_there(repository.git_dir / "commondir") or b"").strip(
        "\n"
    )


def _settings(repository: Repository) -> dict[str, str]:
    found = records(repository.ask("config", "-z", "--get-regexp", _CARRIED) or "")
    pairs = (record.partition("\n")[::2] for record in found)
    return {name: value or "true" for name, value in pairs if re.fullmatch(r"\w*", value)}


def _ref_files(repository: Repository) -> dict[str, bytes]:
    packed, files = [], {}
    for line in repository.git("for-each-ref", "--format=%(objectname) %(refname) %(symref)", *_REFS).split(
        "\n"
    )[:-1]:
        object_id, name, target = line.split(" ")
        if target:
            files[name] = os.fsencode(f"ref: {target}\n")
        else:
            packed.append(f"{object_id} {name}\n")
    return {**files, "packed-refs": os.fsencode("".join(packed))}


def _index_file(
    repository: Repository, index: Sequence[Tracked], settings: Mapping[str, str]
) -> bytes | None:
    """An index without file times, so that it changes only when what is staged does."""
    with scratch_repository(repository.top, settings) as scratch:
        plain = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
        lines = [f"{each.mode} {each.object_id} {each.stage}\t{each.path}" for each in index]
        scratch.git("update-index", "-z", "--index-info", stdin=as_records(lines), env=plain)
        if sparse := [each.path for each in index if each.sparse]:
            scratch.git(
                "update-index", "--skip-worktree", "-z", "--stdin", stdin=as_records(sparse), env=plain
            )
        return read_if_there(scratch.git_dir / "index")
