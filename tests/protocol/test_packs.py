"""Many small files lie in a few packs, and behave as loose blobs do."""

import os

import pytest

from sgate.cluster.copy_tree import copy_tree
from sgate.cluster.transport.interface import ThisHost
from sgate.host import cleanup, transfer
from sgate.protocol.blobs import FILE, LARGE_BYTES, Blobs, Damaged, TreeEntry
from sgate.protocol.layout import WorkDir
from sgate.runner.workspace.checkout import unpack
from tests.cluster.test_transfer import Counting

FILES = {f"dir{number % 7}/file{number}": b"content %d\n" % number * 50 for number in range(600)}


def store(root, files, common=True):
    with Blobs(root).look_everywhere().batch(common) as batch:
        return batch.add_tree(TreeEntry(name, FILE, 0o644, batch.add_bytes(files[name])) for name in files)


def read_back(root, tree):
    blobs = Blobs(root)
    return {entry.path: blobs.read(entry.content) for entry in blobs.read_tree(tree)}


def stored(root):
    return [path for path in root.rglob("*") if path.is_file()]


def collect(workdir, *keys):
    for path in stored(workdir.blobs):
        os.utime(path, (0, 0))
    cleanup.remove_runs(workdir, list(keys), dry_run=False)


def overwrite(root, old, new):
    [pack] = (path for path in stored(root) if old in path.read_bytes())
    pack.chmod(0o700)
    pack.write_bytes(pack.read_bytes().replace(old, new))


def test_a_tree_of_many_files_takes_a_few(tmp_path):
    files = FILES | {"empty": b"", "twin": FILES["dir0/file0"], "large": bytes(LARGE_BYTES)}
    tree = store(tmp_path / "blobs", files)
    assert len(stored(tmp_path / "blobs")) == 4  # the pack, its list, the large file and the tree
    unpack(Blobs(tmp_path / "blobs"), tree, tmp_path / "out")
    assert {name: (tmp_path / "out" / name).read_bytes() for name in files} == files


def test_small_changes_are_sent_small_and_never_scatter_a_tree(tmp_path):
    here, there, files, link = (
        tmp_path / "here",
        WorkDir(tmp_path / "there"),
        dict(FILES),
        Counting(ThisHost()),
    )
    for number, name in enumerate(list(files)[:70]):
        files[name] += b"edited"
        copy_tree(tree := store(here, files), ThisHost(), here, link, there.blobs)
        assert (link.sent < 70_000) == (number > 0)
        link.sent = 0
    cleanup.pin(there, "1-aa", tree)
    collect(there)
    assert len(stored(there.blobs)) < 36
    assert read_back(there.blobs, tree) == files


def test_a_new_file_among_very_many_sends_little_of_their_list(tmp_path):
    here, link, sent = tmp_path / "here", Counting(ThisHost()), []
    files = {f"src/{number}.c": b"%d" % number for number in range(30_000)}
    for added in ({}, {"src/0a.c": b"new"}):
        copy_tree(store(here, files | added), ThisHost(), here, link, tmp_path / "there")
        sent.append(link.sent - sum(sent))
    assert sent[1] < 600_000 and sent[0] > 4_000_000


def test_a_store_of_loose_blobs_is_packed_when_it_is_next_used(tmp_path):
    workdir, files = WorkDir(tmp_path), dict(list(FILES.items())[:40])
    blobs = Blobs(workdir.blobs)
    tree = blobs.add_tree(TreeEntry(name, FILE, 0o644, blobs.add_bytes(files[name])) for name in files)
    cleanup.pin(workdir, "1-aa", tree)
    collect(workdir)
    assert (len(stored(workdir.blobs)), read_back(workdir.blobs, tree)) == (3, files)


def test_a_job_opens_only_the_packs_of_its_trees(tmp_path, monkeypatch):
    for number in range(5):
        store(tmp_path, {name: data + b"%d" % number for name, data in FILES.items()})
    tree = store(tmp_path, FILES, common=False)
    monkeypatch.setattr(os, "listdir", None)
    assert read_back(tmp_path, tree) == FILES


@pytest.mark.parametrize("common", [True, False])
def test_damage_in_a_pack_is_refused_spoils_no_other_file_and_is_mended(tmp_path, common):
    workdir = WorkDir(tmp_path)
    tree = store(workdir.blobs, FILES, common)
    blobs, rest = Blobs(workdir.blobs), {name: data for name, data in FILES.items() if name != "dir0/file7"}
    part = blobs.add_tree(entry for entry in blobs.read_tree(tree) if entry.path in rest)
    overwrite(workdir.blobs, b"content 7\n", b"content 8\n")
    with pytest.raises(Damaged):
        unpack(Blobs(workdir.blobs), tree, tmp_path / "out")
    assert not transfer.holds_tree(workdir.blobs, tree)
    cleanup.pin(workdir, "1-aa", part)
    collect(workdir)
    assert read_back(workdir.blobs, part) == rest
    copy_tree(store(tmp_path / "here", FILES), ThisHost(), tmp_path / "here", ThisHost(), workdir.blobs)
    assert read_back(workdir.blobs, tree) == FILES


@pytest.mark.parametrize("kept", [0, 3, 1000, -1])
def test_a_pack_that_was_cut_is_stored_again(tmp_path, kept):
    tree = store(tmp_path, FILES)
    pack = max(stored(tmp_path), key=os.path.getsize)
    pack.chmod(0o700)
    pack.write_bytes(pack.read_bytes()[:kept])
    assert not transfer.holds_tree(tmp_path, tree)
    assert read_back(tmp_path, store(tmp_path, FILES)) == FILES


def test_a_tree_that_lost_its_pack_list_is_still_read_and_kept(tmp_path):
    workdir = WorkDir(tmp_path)
    cleanup.pin(workdir, "1-aa", tree := store(workdir.blobs, FILES))
    Blobs(workdir.blobs).packs.list_path(tree).unlink()
    collect(workdir)
    assert read_back(workdir.blobs, tree) == FILES
    collect(workdir, "1-aa")
    assert stored(workdir.blobs) == []


def test_a_batch_that_fails_leaves_nothing(tmp_path):
    with pytest.raises(FileNotFoundError), Blobs(tmp_path).batch() as batch:
        for data in (*FILES.values(), bytes(LARGE_BYTES)):
            batch.add_bytes(data)
        batch.add_file(tmp_path / "missing")
    assert stored(tmp_path) == []
