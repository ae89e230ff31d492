"""Packed logs that would take too much time or memory."""

import bz2
import gzip
import io
import lzma
import random
import zipfile
from contextlib import ExitStack

import pytest
import zstandard

from sgate.host.scan import decoding
from sgate.host.scan.decoding import LogDecoder, UnreadableLogError

LONG = b"waiting\n" * 100_000


def zipped(*members, method=zipfile.ZIP_DEFLATED, name=""):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", method) as archive:
        for number, data in enumerate(members):
            archive.writestr(f"{name}{number}", data)
    return buffer.getvalue()


def unpacked(file):
    with ExitStack() as resources:
        reader = LogDecoder(file, resources)
        return b"".join(reader.blocks()), reader.cut_short


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    limits = {"MOST_UNPACKED_BYTES": 500_000, "MOST_MEMBERS": 10, "MOST_XZ_BYTES": 2 << 20}
    for name, value in (limits | {"_MOST_DIRECTORY_BYTES": 100_000}).items():
        monkeypatch.setattr(decoding, name, value)


@pytest.mark.parametrize(
    ("pack", "says"),
    [
        (gzip.compress, "unpacks to more than"),
        (lambda data: bz2.compress(data[:80_000], 1) * 10, "unpacks to more than"),
        (lambda data: lzma.compress(data, preset=0), "unpacks to more than"),
        (zstandard.compress, "unpacks to more than"),
        (lambda data: zipped(data[:300_000], data[:300_000]), "unpacks to more than"),
        (lambda _: lzma.compress(b"a", preset=3), "needs over 2 MiB"),
        (lambda _: zipped(*[b""] * 11), "files, or"),
        (lambda _: zipped(b"a", b"b", name="n" * 60_000), "of names"),
        (lambda _: zipped(b"a", method=zipfile.ZIP_BZIP2), "another method"),
        (lambda _: zipped(zipped(b"a")), "archive within an archive"),
    ],
)
def test_a_packed_log_past_a_limit_is_refused(pack, says):
    with pytest.raises(UnreadableLogError, match=f"{says}.*Unpack"):
        unpacked(io.BytesIO(pack(LONG)))


def test_a_large_log_that_packs_as_logs_do_is_read(tmp_path):
    data = random.Random(1).randbytes(300_000).hex().encode()
    (tmp_path / "log").write_bytes(gzip.compress(data, 1))
    with open(tmp_path / "log", "rb") as file:
        assert unpacked(file) == (data, False)


def test_xz_is_read_across_streams_and_up_to_its_damage():
    stream = lzma.compress(LONG[:160_000], preset=0)
    assert unpacked(io.BytesIO(stream + bytes(4) + stream)) == (LONG[:320_000], False)
    assert unpacked(io.BytesIO(stream + stream[:-8])) == (LONG[:320_000], True)
