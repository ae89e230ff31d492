import io
import zipfile

import pytest

from sgate.host.artifacts import join
from sgate.protocol.blobs import FILE, FOLDER, Blobs, TreeEntry

RUNS = "/work/runs"


@pytest.fixture
def blobs(tmp_path):
    return Blobs(tmp_path / "blobs")


def tree(blobs, files):
    return blobs.add_tree(
        TreeEntry(path, FOLDER, 0o755, "")
        if data is None
        else TreeEntry(path, FILE, 0o644, blobs.add_bytes(data))
        for path, data in files.items()
    )


def wheel(year, text):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        archive.writestr(zipfile.ZipInfo("a.py", (year, 1, 1, 0, 0, 0)), text)
    return buffer.getvalue()


@pytest.mark.parametrize(
    ("path", "one", "other", "clashes"),
    [
        ("times.txt", b"a 8 ms", b"b 8 ms", True),
        ("a.whl", wheel(2020, "1"), wheel(2020, "2"), True),
        ("a.whl", wheel(2020, "1"), wheel(2022, "1"), False),
        ("a.pc", b"/work/runs/1-k/unit/9/workspace/lib", b"/work/runs/1-k/unit/10/workspace/lib", False),
        ("main", b"\x7fELF" + b"\3" * 99 + b"a", b"\x7fELF" + b"\3" * 99 + b"b", False),
        ("core", b"\x7fELF" + b"\4" * 99 + b"a", b"\x7fELF" + b"\4" * 99 + b"b", True),
        ("build/Testing/Temporary/LastTest.log", b"a", b"b", False),
    ],
)
def test_only_files_that_differ_in_substance_clash(blobs, path, one, other, clashes):
    joined = join(blobs.root, RUNS, [tree(blobs, {path: one}), tree(blobs, {path: other})], [], [])
    assert joined.clashes == ((path,) if clashes else ())


def test_what_one_shard_wrote_beats_what_another_received_or_left_empty(blobs):
    given = [(tree(blobs, {"sub/source": b"old"}), "sub", ""), (tree(blobs, {"input": b"old"}), "", "in")]
    busy = tree(blobs, dict.fromkeys(("source", "in/input", "log"), b"new"))
    idle = tree(blobs, {"source": b"old", "in/input": b"old", "log": b""})
    joined = join(blobs.root, RUNS, [busy, idle], given, [])
    assert (joined.tree, joined.clashes) == (busy, ())


@pytest.mark.parametrize("other", ["a", "a/b"])
def test_a_clash_loses_no_file(blobs, other):
    joined = join(blobs.root, RUNS, [tree(blobs, {"a": b"1"}), tree(blobs, {other: b"2"})], [], [])
    assert joined.clashes == ("a",)
    kept = {each.path.partition("~")[:2]: blobs.read(each.content) for each in blobs.read_tree(joined.tree)}
    assert kept == {("a", "~"): b"1", (other, ""): b"2"}


def test_folders_and_placeholders_are_no_delivery(blobs):
    joined = join(blobs.root, RUNS, [tree(blobs, {"a": None, "b/.gitkeep": b""})], [], ["./a/", "b", "c"])
    assert (joined.is_empty, joined.missing) == (True, ("c",))
