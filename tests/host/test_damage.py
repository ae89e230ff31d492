"""Stored files are on the disk before they count, and are checked when they are used."""

import os
import subprocess
import sys

import pytest

from sgate.cluster.copy_tree import copy_tree
from sgate.cluster.transport.bundle import bundle
from sgate.cluster.transport.interface import ThisHost
from sgate.host import local_queue, transfer, workdir
from sgate.protocol.blobs import FILE, IMMUTABLE, LARGE_BYTES, Blobs, Damaged, TreeEntry
from sgate.protocol.files import write_atomically
from sgate.protocol.layout import WorkDir
from sgate.runner.workspace.checkout import unpack
from sgate.source.snapshot import digests
from sgate.source.snapshot.take import take_snapshot


def tree_of(blobs, *contents, kind=FILE):
    return blobs.add_tree(
        TreeEntry(f"f{n}", kind, 0o644, blobs.add_bytes(data)) for n, data in enumerate(contents)
    )


def damage(blobs, digest):
    """Its size stays."""
    blobs.path(digest).chmod(0o700)
    blobs.path(digest).write_bytes(bytes(blobs.path(digest).stat().st_size))


def test_a_file_is_synced_before_it_gets_its_name_and_a_tree_comes_last(tmp_path, monkeypatch):
    synced, named, fsync, replace = set(), [], os.fsync, os.replace

    def checked_replace(old, new):
        assert os.stat(old).st_ino in synced
        named.append(new)
        replace(old, new)

    monkeypatch.setattr(os, "fsync", lambda file: synced.add(os.fstat(file).st_ino) or fsync(file))
    monkeypatch.setattr(os, "replace", checked_replace)
    write_atomically(tmp_path / "result", "text")
    with Blobs(tmp_path).batch() as batch:
        tree = tree_of(batch, *(b"%d" % (number % 10) for number in range(20)))
    assert (len(named), named[-1]) == (12, batch.path(tree))
    assert {path.parent.stat().st_ino for path in named} <= synced


@pytest.mark.parametrize("kind", [FILE, IMMUTABLE])
def test_a_checkout_removes_all_that_is_damaged_at_once(tmp_path, kind):
    blobs = Blobs(tmp_path / "blobs")
    tree, sound = tree_of(blobs, b"one", b"two", b"sound", kind=kind), blobs.add_bytes(b"sound")
    for digest in blobs.contents(tree) - {sound}:
        damage(blobs, digest)
    with pytest.raises(Damaged):
        unpack(blobs, tree, tmp_path / "out")
    assert [digest for digest in blobs.contents(tree) if blobs.path(digest).exists()] == [sound]


def test_writing_to_gits_objects_in_one_workspace_changes_no_other(tmp_path):
    blobs = Blobs(tmp_path / "blobs")
    tree = tree_of(blobs, b"object", kind=IMMUTABLE)
    for name in "ab":
        unpack(blobs, tree, tmp_path / name)
    (tmp_path / "a/f0").write_text("overwritten")
    assert ((tmp_path / "b/f0").read_text(), transfer.holds_tree(blobs.root, tree)) == ("object", True)


def test_a_damaged_tree_is_not_read_and_is_stored_again(tmp_path):
    blobs = Blobs(tmp_path)
    damage(blobs, tree := tree_of(blobs, b"one"))
    with pytest.raises(Damaged):
        blobs.read_tree(tree)
    damage(blobs, tree_of(blobs, b"one"))
    assert transfer.holds_tree(tmp_path, tree_of(blobs, b"one"))


@pytest.mark.parametrize("size", [3, LARGE_BYTES])
def test_damage_at_the_sender_stops_one_copy_only(tmp_path, size):
    here, there, contents = Blobs(tmp_path / "here"), tmp_path / "there", (b"a" * size, b"b" * size)
    for digest in here.contents(tree := tree_of(here, *contents)):
        damage(here, digest)
    with pytest.raises(OSError, match="differs"):
        copy_tree(tree, ThisHost(), here.root, ThisHost(), there)
    assert not any(map(here.keep, here.contents(tree)))
    copy_tree(tree_of(here, *contents), ThisHost(), here.root, ThisHost(), there)
    assert transfer.holds_tree(there, tree)


def test_a_snapshot_trusts_neither_a_cut_blob_nor_a_changed_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(digests, "SETTLED_AFTER_NS", 0)
    blobs, source = Blobs(tmp_path / "blobs"), tmp_path / "source"
    source.mkdir()
    (source / "check").write_text("exit 7")
    first, right = take_snapshot(source, blobs, tmp_path / "cache"), blobs.add_bytes(b"exit 7")
    blobs.path(right).chmod(0o700)
    blobs.path(right).write_text("exit")
    assert take_snapshot(source, blobs, tmp_path / "cache") == first
    assert blobs.read(right) == b"exit 7"
    [cache] = (tmp_path / "cache").iterdir()
    cache.write_text(cache.read_text().replace(right, blobs.add_bytes(b"exit 0")))
    assert take_snapshot(source, blobs, tmp_path / "cache") == first


@pytest.mark.parametrize("kept", [0, 200])
def test_a_damaged_runner_is_installed_again(tmp_path, kept):
    os.truncate(workdir.install_runner(WorkDir(tmp_path), bundle("runner")), kept)
    runner = workdir.install_runner(WorkDir(tmp_path), bundle("runner"))
    assert subprocess.call([sys.executable, "-I", "-S", runner, "check"]) == 0


def test_a_damaged_queue_starts_anew_without_the_ids_of_live_jobs(tmp_path):
    place, job = WorkDir(tmp_path), local_queue.LocalJob("token", str(tmp_path), "true", 1)
    assert local_queue.submit(place, job) == "1"
    [queue] = place.queues.glob("*/queue.json")
    queue.write_bytes(bytes(20))
    queue.with_name("7.alive").touch()
    assert local_queue.submit(place, job) == "8"
