"""gc and the closing of old files, in folders that also hold the user's own."""

import hashlib
import json
import os
import subprocess

import pytest

from sgate.host import cleanup, ownership, workdir
from sgate.protocol.blobs import FILE, Blobs, TreeEntry
from sgate.protocol.files import remove_tree
from sgate.protocol.layout import WorkDir, import_lock
from sgate.store.home import Home
from tests.compatibility.archive import STATES, unpack
from tests.support.tools import require

DIGEST = hashlib.sha256(b"mine").hexdigest()
IMAGE = f"sha256-{'a' * 64}.x86_64.sif"
USERS_FILES = (
    *("images/torch.sif", "images/train/cat.jpg", f"images/sha256-{DIGEST}.x86_64.sif", "images/.a.tmp"),
    *("blobs/notes", f"blobs/{DIGEST[:2]}/{DIGEST[2:]}", f"blobs/00/{'0' * 62}", f"blobs/recipes/{DIGEST}"),
    *("runs/1", "runs/2-best", "runs/3-0123abcd/a/1/result.json", "runners/mine.py", "queues/a/lock"),
)


def plant(root, names, mode=0o644, text="mine"):
    for path in (root / name for name in names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
        path.chmod(mode)


def age(root):
    for path in root.rglob("*"):
        os.utime(path, (0, 0), follow_symlinks=False)


def modes(root):
    return {path: path.lstat().st_mode for path in root.rglob("*")}


def files(root):
    return {path for path in root.rglob("*") if path.is_file()}


def collect(place, keys):
    workdir.describe(str(place.root))
    return cleanup.remove_runs(place, keys, dry_run=False) + cleanup.remove_images(place, 0, dry_run=False)


@pytest.mark.parametrize("mode", [0o644, 0o444, 0o400])
def test_gc_takes_all_of_its_own_and_nothing_of_the_users(tmp_path, mode):
    place, blobs = WorkDir(tmp_path), Blobs(tmp_path / "blobs")
    tmp_path.chmod(0o755)
    plant(tmp_path, USERS_FILES, mode)
    (lock := import_lock(place.images, IMAGE)).touch()
    users, before = files(tmp_path), modes(tmp_path)
    cleanup.pin(
        place, "1-0a0a0a0a", blobs.add_tree([TreeEntry("a", FILE, 0o644, blobs.add_bytes(b"source"))])
    )
    blobs.add_bytes(b"of a job that was killed")
    blobs.unfinished().write_text("half")
    plant(place.images, [IMAGE, f".{IMAGE}.0123456789ab.tmp/{IMAGE}"])
    plant(place.blobs, [f"recipes/{'1' * 64}"], text=json.dumps([["a" * 32, 0, 5]]))
    age(tmp_path)
    assert collect(place, ["1-0a0a0a0a", "", ".."]) > 0
    assert files(tmp_path) == users | {lock}
    assert modes(tmp_path).items() >= before.items()


def test_gc_follows_no_link(tmp_path):
    place, elsewhere = WorkDir(tmp_path / "work"), tmp_path / "elsewhere"
    plant(elsewhere, ["data/file"])
    plant(place.runs, ["1-aa/job/1/log"])
    (place.runs / "1-aa/job/1/workspace").symlink_to(elsewhere)
    (place.runs / "2-bb").symlink_to(elsewhere)
    place.images.symlink_to(elsewhere / "data")
    age(tmp_path)
    collect(place, ["1-aa", "2-bb"])
    assert (files(elsewhere), os.listdir(place.runs)) == ({elsewhere / "data/file"}, ["2-bb"])


def test_a_result_that_names_a_path_for_its_artifacts_removes_nothing(tmp_path):
    place, blobs = WorkDir(tmp_path), Blobs(tmp_path / "blobs")
    plant(tmp_path, ["file"])
    plant(place.runs, ["1-aa/job/1/result.json"], text=json.dumps({"artifacts": f"xx{tmp_path}/file"}))
    collect(place, [])
    assert not blobs.is_sound(f"xx{tmp_path}/file")
    assert (tmp_path / "file").exists()


def test_what_a_step_mounted_in_its_workspace_stays(tmp_path):
    require("mount", root=True)
    plant(tmp_path, ["data/file", "work space/build/file"])
    (point := tmp_path / "work space/in/data").mkdir(parents=True)
    subprocess.run(["mount", "--bind", tmp_path / "data", point], check=True)
    try:
        remove_tree(tmp_path / "work space")
    finally:
        subprocess.run(["umount", point], check=True)
    assert files(tmp_path) == {tmp_path / "data/file"}


def test_another_state_folders_run_keeps_its_blobs(tmp_path):
    place, blobs = WorkDir(tmp_path), Blobs(tmp_path / "blobs")
    tree = blobs.add_tree([TreeEntry("a", FILE, 0o644, blobs.add_bytes(b"shared"))])
    for key in ("1-0a0a0a0a", "1-0b0b0b0b"):
        cleanup.pin(place, key, tree)
    age(tmp_path)
    collect(place, ["1-0a0a0a0a"])
    assert (os.listdir(place.runs), len(files(place.blobs))) == (["1-0b0b0b0b"], 2)


def test_the_blobs_of_release_0_1_go_even_if_they_outlast_their_runs(tmp_path):
    place = Home(unpack(STATES / "0.1.0/home.tar.xz", tmp_path)).work
    for path in files(place.blobs):
        path.touch()
    cleanup.remove_runs(place, os.listdir(place.runs), dry_run=False)
    assert files(place.blobs)
    age(tmp_path)
    cleanup.remove_runs(place, [], dry_run=False)
    assert not files(place.blobs)


def readable_by_others(folder):
    for path in folder.iterdir():
        if path.lstat().st_mode & 0o077:
            yield from readable_by_others(path) if path.is_dir() else [path] * bool(path.stat().st_size)


def test_what_release_0_1_left_open_is_closed(tmp_path, monkeypatch):
    root = unpack(STATES / "0.1.0/home.tar.xz", tmp_path)
    users = (
        "notes",
        "runs/2026/loss.csv",
        f"cache/digests/{'0' * 32}.json",
        "work/blobs/notes",
        "bot/main.py",
    )
    plant(root, users)
    plant(root, [f"cache/digests/{'1' * 32}.json"], text=json.dumps({"1 2 3 4 /a": DIGEST}))
    for folder in ("", "work/blobs", "bot", "runs/2026"):
        (root / folder).chmod(0o755)
    monkeypatch.setenv("SGATE_HOME", str(root))
    home = Home.find()
    assert set(readable_by_others(root)) == {root / name for name in users}
    assert [path.name[0] for path in ownership.digest_caches(home.digests)] == ["1"]


def test_a_runs_folder_that_was_the_users_keeps_their_files(tmp_path):
    plant(tmp_path, ["runs/1/loss.csv", "runs/1/lease", "runs/1/progress.log", "runs/2/progress.log"])
    for run_id in (1, 2):
        Home(tmp_path).remove_run_folder(run_id)
    assert files(tmp_path) == {tmp_path / "runs/1/loss.csv", tmp_path / "runs/2/progress.log"}
