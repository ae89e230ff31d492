import os
import random
from pathlib import Path

import pytest

from sgate.cluster.copy_tree import BATCH_BYTES, copy_tree
from sgate.cluster.transport.interface import NoAnswer, ThisHost
from sgate.cluster.transport.ssh import Remote
from sgate.host import transfer, wire
from sgate.model.site import ClusterSettings
from sgate.protocol.blobs import FILE, Blobs, TreeEntry
from tests.support.attempts import login_node

pytestmark = pytest.mark.slow


@pytest.fixture
def remote():
    with login_node() as transport:
        yield transport


def tree_of(blobs, *contents):
    return blobs.add_tree(
        TreeEntry(f"f{index}", FILE, 0o644, blobs.add_bytes(data)) for index, data in enumerate(contents)
    )


def test_only_what_is_missing_is_sent(tmp_path, remote):
    here, there = Blobs(tmp_path / "here"), Blobs(tmp_path / "there")
    big = os.urandom(BATCH_BYTES * 2)
    first, second = tree_of(here, big, b"", b"one"), tree_of(here, big, b"", b"two")
    copy_tree(first, ThisHost(), here.root, remote, there.root)
    copy = there.path(here.add_bytes(big))
    inode = copy.stat().st_ino
    copy_tree(second, ThisHost(), here.root, remote, there.root)
    assert (copy.read_bytes() == big, copy.stat().st_ino) == (True, inode)
    assert transfer.holds_tree(there.root, second)


class Counting:
    def __init__(self, transport):
        self._transport, self.sent = transport, 0

    def call(self, function, *args):
        self.sent += len(wire.frame(args))
        return self._transport.call(function, *args)


@pytest.mark.parametrize("kind", ["binary", "text"])
def test_an_edit_of_a_large_file_sends_little_of_it(tmp_path, remote, kind):
    here, there, link = Blobs(tmp_path / "here"), Blobs(tmp_path / "there"), Counting(remote)
    old = (
        random.Random(1).randbytes(24 << 20)
        if kind == "binary"
        else b"".join(b"line %d of a table\n" % number for number in range(1 << 20))
    )
    new = old[:3_000_000] + b"one more line\n" + old[3_000_000:]
    copy_tree(tree_of(here, old), ThisHost(), here.root, link, there.root)
    assert len(old) < link.sent < len(old) * 1.01
    link.sent = 0
    copy_tree(tree_of(here, new), ThisHost(), here.root, link, there.root)
    assert link.sent < 2 << 20
    assert there.path(here.add_bytes(new)).read_bytes() == new


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(b"damaged")])
def test_chunks_of_a_lost_or_damaged_blob_are_sent_again(tmp_path, damage):
    here, there, old = Blobs(tmp_path / "here"), Blobs(tmp_path / "there"), os.urandom(BATCH_BYTES)
    copy_tree(tree_of(here, old), ThisHost(), here.root, ThisHost(), there.root)
    there.path(here.add_bytes(old)).chmod(0o644)
    damage(there.path(here.add_bytes(old)))
    copy_tree(tree_of(here, old + b"!"), ThisHost(), here.root, ThisHost(), there.root)
    assert there.path(here.add_bytes(old + b"!")).read_bytes() == old + b"!"


def test_damaged_blob_is_not_passed_on(tmp_path, remote):
    here = Blobs(tmp_path / "here")
    tree, blob = tree_of(here, b"one"), here.path(here.add_bytes(b"one"))
    blob.chmod(0o644)
    blob.write_bytes(b"two")
    with pytest.raises(OSError, match="differs"):
        copy_tree(tree, ThisHost(), here.root, remote, tmp_path / "there")


def test_errors_of_the_other_host_keep_their_kind(remote):
    with pytest.raises(FileNotFoundError):
        remote.call(transfer.contents, Path("/no/such/store"), "abcd")


def test_missing_python_is_named():
    transport = Remote(ClusterSettings("far", "local", command=("env",), python="python-9"))
    with pytest.raises(NoAnswer, match="python-9"):
        transport.call(transfer.loose_sizes, Path("/"), "")
