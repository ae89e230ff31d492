import os

import pytest

from sgate.protocol import file_times
from sgate.protocol.blobs import FILE, TreeEntry
from sgate.protocol.file_times import BUILT, FileTimes
from sgate.runner.workspace.checkout import unpack
from tests.source.repos import write


def set_order(folder, *groups):
    for number, names in enumerate(groups):
        for name in names.split():
            os.utime(folder / name, ns=(0, 4 * 10**18 + number), follow_symlinks=False)  # in the future


def order_in(folder, *groups):
    by_time = {}
    for name in " ".join(groups).split():
        by_time.setdefault((folder / name).lstat().st_mtime_ns, []).append(name)
    return tuple(" ".join(by_time[each]) for each in sorted(by_time))


def test_a_copy_has_the_order_of_files_folders_and_links_with_their_ties(repo, store):
    write(repo, {"program": "old", "modules/one": "1"})
    (repo / "link").symlink_to("a.c")
    order = ("modules link", "program", "a.c src/b.c", "modules/one")
    set_order(repo, *order)
    copy = store.copy(repo)
    (copy / "new").touch()
    assert order_in(copy, *order, ".git/HEAD", "new") == (*order, ".git/HEAD", "new")


def test_a_commit_and_the_bots_checkout_have_one_time(repo, store):
    set_order(repo, "a.c", "src/b.c")
    for snapshot in (store.take_commit(repo, "HEAD"), store.take(repo, family="a/b")):
        assert order_in(store.unpack(snapshot), "a.c src/b.c") == ("a.c src/b.c",)


def test_a_time_changes_the_content_only_by_passing_an_untracked_file(repo, store):
    def content(*order):
        set_order(repo, ".gitignore", *order)
        return store.take(repo).content

    assert content("a.c", "src/b.c") == content("src/b.c", "a.c")
    write(repo, {"program": "built"})
    assert content("a.c", "src/b.c", "program") == content("src/b.c", "a.c", "program")
    assert content("a.c", "src/b.c", "program") != content("src/b.c", "program", "a.c")


def test_a_tree_of_release_0_1_opens(store, tmp_path):
    blob = store.blobs.add_bytes(b"text")
    unpack(store.blobs, store.blobs.add_bytes(b'[["a/b","file",420,"%b"]]' % blob.encode()), tmp_path / "out")
    assert (tmp_path / "out/a/b").read_text() == "text"


@pytest.mark.parametrize("tick", [1, 10**9, 2 * 10**9])
def test_the_order_survives_a_disk_with_a_coarse_clock(tmp_path, monkeypatch, tick):
    def utime(path, ns=None, real=os.utime):
        real(path, ns=(0, (ns[1] if ns else file_times.time.time_ns()) // tick * tick))

    monkeypatch.setattr(os, "utime", utime)
    kept = [each // tick for each in FileTimes.ending_now(range(500), tmp_path).time_of.values()]
    assert kept == sorted(set(kept)) and len(kept) == 500
    assert kept[-1] < file_times.time.time_ns() // tick


def test_artifacts_take_their_place_among_what_the_workspace_began_with():
    timeline = FileTimes([1, 2, BUILT + 1], [100, 200, 300])
    entries = [TreeEntry("a", FILE, 0, "", time) for time in (50, 100, 150, 200, 250, 300, 400, 400, 401)]
    orders = [entry.order for entry in timeline.placed(entries)]
    assert orders == [0.5, 1, 1.5, 2, 2.5, BUILT + 1, BUILT + 2, BUILT + 2, BUILT + 3]
