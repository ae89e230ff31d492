import os
import shutil
from concurrent.futures import ThreadPoolExecutor

import pytest

from sgate.source.snapshot import digests
from tests.source.repos import write


@pytest.fixture
def files_read(store, monkeypatch):
    read, add_file = [], store.blobs.add_file
    monkeypatch.setattr(store.blobs, "add_file", lambda path: read.append(path) or add_file(path))
    return read


@pytest.fixture
def settled(monkeypatch):
    monkeypatch.setattr(digests, "SETTLED_AFTER_NS", 0)


def test_only_what_changed_is_read_and_stored(repo, store, files_read, settled):
    first = store.take(repo)
    files_read.clear()
    assert (store.take(repo), files_read) == (first, [])
    second = store.take(write(repo, {"a.c": "changed\n"}))
    assert files_read == [f"{repo}/a.c"]
    assert len(store.blobs.contents(second.tree) - store.blobs.contents(first.tree)) == 1


def test_a_change_that_keeps_size_and_time_is_seen(repo, store, settled):
    before = (repo / "a.c").stat()
    store.take(repo)
    os.utime(write(repo, {"a.c": "ONE\n"}) / "a.c", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert (store.copy(repo) / "a.c").read_text() == "ONE\n"


def test_a_file_that_just_changed_is_not_trusted(repo, store, files_read, monkeypatch):
    monkeypatch.setattr(digests, "SETTLED_AFTER_NS", 10**15)
    store.take(repo)
    monkeypatch.setattr(digests, "SETTLED_AFTER_NS", 0)
    store.take(repo)
    assert files_read.count(f"{repo}/a.c") == 2


def test_lost_blobs_and_a_broken_cache_are_made_again(repo, store, settled):
    store.take(repo)
    shutil.rmtree(store.blobs.root)
    assert (store.copy(repo) / "a.c").read_text() == "one\n"
    for cache in store.cache.iterdir():
        cache.write_text("{")
    assert (store.copy(repo) / "a.c").read_text() == "one\n"


def test_concurrent_snapshots_agree(repo, store, settled):
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(store.take, [repo] * 8))) == 1
