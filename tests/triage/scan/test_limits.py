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

from sgate.host.scan import child, decoding, zips
from sgate.host.scan.decoding import LogDecoder, UnreadableLogError
from sgate.host.scan.excerpt import read_excerpts
from sgate.host.scan.finders import portable_finder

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
    for name, value in {"MOST_UNPACKED_BYTES": 500_000, "MOST_XZ_BYTES": 2 << 20}.items():
        monkeypatch.setattr(decoding, name, value)
    limits = {"MOST_MEMBERS": 10, "MOST_LOGS": 5, "MOST_LINES": 50_000, "_MOST_DIRECTORY_BYTES": 100_000}
    for name, value in limits.items():
        monkeypatch.setattr(zips, name, value)


@pytest.mark.parametrize(
    ("pack", "says"),
    [
        (gzip.compress, "unpacks to more than"),
        (lambda data: bz2.compress(data[:80_000], 1) * 10, "unpacks to more than"),
        (lambda data: lzma.compress(data, preset=0), "unpacks to more than"),
        (zstandard.compress, "unpacks to more than"),
        (lambda data: zipped(data[:300_000], data[:300_000]), "unpacks to more than"),
        (lambda data: zipped(*[gzip.compress(data[:300_000])] * 2), "unpacks to more than"),
        (lambda _: zipped(*[gzip.compress(b"a\n" * 20_000)] * 3), "lines"),
        (lambda _: lzma.compress(b"a", preset=3), "needs over 2 MiB"),
        (lambda _: zipped(*[b""] * 11), "files, or"),
        (lambda _: zipped(*[b"a"] * 6), "logs"),
        (lambda _: zipped(*[b"a\n" * 20_000] * 3), "lines"),
        (lambda _: zipped(*[b"a\r" * 20_000] * 3), "lines"),
        (lambda _: zipped(b"a", b"b", name="n" * 60_000), "of names"),
        (lambda _: zipped(b"a", method=zipfile.ZIP_BZIP2), "another method"),
        (lambda _: zipped(zipped(b"a")), "archive within an archive"),
    ],
)
def test_a_packed_log_past_a_limit_is_refused_before_any_diagnosis(pack, says):
    with pytest.raises(UnreadableLogError, match=f"{says}.*Unpack"):
        next(read_excerpts(io.BytesIO(pack(LONG)), [], portable_finder))


def test_a_long_log_counts_only_with_the_lines_that_are_read_of_it():
    excerpts = read_excerpts(io.BytesIO(zipped(b"a\n" * 90_000, b"b\n" * 15_000)), [], portable_finder)
    assert [excerpt.member for excerpt in excerpts] == ["0", "1"]


def test_huge_lines_count_as_many(monkeypatch):
    monkeypatch.setattr(zips, "MOST_LINES", 1000)
    with pytest.raises(UnreadableLogError, match="lines"):
        next(read_excerpts(io.BytesIO(zipped(b"a" * 200_000)), [], portable_finder))


def test_a_host_sends_only_so_much(monkeypatch):
    monkeypatch.setattr(child, "MOST_SENT_BYTES", 50)
    excerpts = read_excerpts(io.BytesIO(zipped(b"a", b"b", b"c")), [], portable_finder)
    with pytest.raises(UnreadableLogError, match="to send"):
        next(child.PackedExcerpts.pack(excerpts).unpack())


def test_a_large_log_that_packs_as_logs_do_is_read(tmp_path):
    data = random.Random(1).randbytes(300_000).hex().encode()
    (tmp_path / "log").write_bytes(gzip.compress(data, 1))
    with open(tmp_path / "log", "rb") as file:
        assert unpacked(file) == (data, False)


def test_xz_is_read_across_streams_and_up_to_its_damage():
    stream = lzma.compress(LONG[:160_000], preset=0)
    assert unpacked(io.BytesIO(stream + bytes(4) + stream)) == (LONG[:320_000], False)
    assert unpacked(io.BytesIO(stream + stream[:-8])) == (LONG[:320_000], True)
