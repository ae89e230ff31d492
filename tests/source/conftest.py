import tempfile
from pathlib import Path

import pytest

from sgate.protocol.blobs import Blobs
from sgate.runner.workspace.checkout import unpack
from sgate.source.snapshot.take import snapshot_commit, take_snapshot
from tests.source.repos import add_submodule, git, new_repository


class Store:
    def __init__(self, folder):
        self.folder = folder
        self.blobs = Blobs(folder / "blobs")
        self.cache = folder / "cache"

    def take(self, source, **options):
        return take_snapshot(source, self.blobs, self.cache, **options)

    def take_commit(self, source, ref):
        return snapshot_commit(source, ref, self.blobs, self.cache)

    def unpack(self, snapshot):
        copy = Path(tempfile.mkdtemp(dir=self.folder))
        unpack(self.blobs, snapshot.tree, copy)
        return copy

    def copy(self, source, **options):
        return self.unpack(self.take(source, **options))


@pytest.fixture
def store(tmp_path_factory):
    return Store(tmp_path_factory.mktemp("store"))


@pytest.fixture
def repo(tmp_path):
    folder = new_repository(
        tmp_path / "repo", {"a.c": "one\n", "src/b.c": "two\n", ".gitignore": "*.o\nout/\n"}
    )
    git(folder, "tag", "-am", "First", "v1")
    return folder


@pytest.fixture
def nested(repo, tmp_path):
    """The repository, with a submodule `lib` that has a submodule `deep`."""
    lib = new_repository(tmp_path / "lib", {"lib.c": "lib\n", ".gitignore": "*.a\n"})
    add_submodule(lib, new_repository(tmp_path / "deep", {"deep.c": "deep\n"}), "deep")
    add_submodule(repo, lib, "lib")
    return repo
