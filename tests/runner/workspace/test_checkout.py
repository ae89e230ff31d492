import os

import pytest

from sgate.protocol.blobs import FOLDER, IMMUTABLE, LINK
from sgate.protocol.result import Cause
from sgate.protocol.spec import Input
from sgate.runner.failure import Failed
from sgate.runner.workspace.checkout import check_out, unpack
from tests.support.attempts import work


def checked_out(attempts, dest, source, **needs):
    inputs = tuple(Input(job, attempts.tree(files)) for job, files in needs.items())
    check_out(attempts.blobs, attempts.make(work(), source, inputs=inputs).spec, dest)


def test_modes_links_and_empty_folders_are_kept(attempts, tmp_path):
    blob = attempts.blobs.add_bytes(b"data")
    files = {
        "a/run": "x",
        "a/link": (LINK, 0, "run"),
        "empty": (FOLDER, 0o750, ""),
        "object": (IMMUTABLE, 0o444, blob),
    }
    unpack(attempts.blobs, attempts.tree(files), tmp_path / "out")
    assert (tmp_path / "out/a/run").stat().st_mode & 0o777 == 0o755
    assert (tmp_path / "out/empty").stat().st_mode & 0o777 == 0o750
    assert os.readlink(tmp_path / "out/a/link") == "run"
    assert (tmp_path / "out/object").read_text() == "data"


def test_an_artifact_replaces_a_link_rather_than_follow_it(attempts, tmp_path):
    (outside := tmp_path / "outside").mkdir()
    source = {"build": (LINK, 0, str(outside)), "file": (LINK, 0, str(outside / "file")), "was/folder": "1"}
    checked_out(attempts, tmp_path / "out", source, build={"build/lib": "2", "file": "3", "was": "4"})
    assert not list(outside.iterdir())
    assert [(tmp_path / "out" / name).read_text() for name in ("build/lib", "file", "was")] == ["2", "3", "4"]


@pytest.mark.parametrize("path", ["../up", "/absolute", "a/../../up"])
def test_a_path_out_of_the_workspace_is_refused(attempts, tmp_path, path):
    with pytest.raises(Failed, match="leads out"):
        unpack(attempts.blobs, attempts.tree({path: "x"}), tmp_path / "deep/out")


@pytest.mark.parametrize("other", [{"lib/a": "2"}, {"lib": (LINK, 0, "/tmp")}])
def test_colliding_artifacts_name_both_jobs_and_the_cure(attempts, tmp_path, other):
    with pytest.raises(Failed) as raised:
        checked_out(attempts, tmp_path / "out", {}, gcc={"lib/a": "1"}, clang=other)
    assert raised.value.failure.cause is Cause.CONFIG
    assert all(word in str(raised.value) for word in ("gcc", "clang", "lib", "into"))


def test_equal_artifacts_do_not_collide(attempts, tmp_path):
    checked_out(attempts, tmp_path / "out", {}, gcc={"a.h": "1", "x": "2"}, clang={"a.h": "1", "y": "3"})
    assert sorted(os.listdir(tmp_path / "out")) == ["a.h", "x", "y"]


def test_into_keeps_artifacts_apart(attempts):
    inputs = tuple(Input(job, attempts.tree({"out": f"{job}\n"}), into=job) for job in ("gcc", "clang"))
    assert attempts.run(work("cat gcc/out clang/out"), inputs=inputs, subdir="sub").printed("s1") == [
        "gcc",
        "clang",
    ]
