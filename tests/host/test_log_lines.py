import errno
import os

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from sgate.host import log_lines, log_stream
from sgate.host.log_lines import Index, Span, read_spans, search
from sgate.protocol import log_format
from sgate.runner.log.file import LogWriter, StampedLines
from sgate.runner.log.masking import Masker

with_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
contents = st.lists(st.sampled_from([b"\n", b"\n", b"a", b"B", b"\r", b"ab" * 3, b"\xff"]), max_size=60).map(
    b"".join
)


@pytest.fixture
def log(tmp_path, monkeypatch):
    """Sizes are so small that a few lines cross every boundary."""
    monkeypatch.setattr(log_lines, "_BLOCK_BYTES", 7)
    monkeypatch.setattr(log_lines, "STRIDE_BYTES", 16)
    monkeypatch.setattr(log_format, "STRIDE_BYTES", 16)
    path = tmp_path / "runs" / "key" / "job" / "1" / "log"
    path.parent.mkdir(parents=True)
    return path


def numbered(content, finished):
    *whole, rest = content.split(b"\n")
    return [(number, text, 0) for number, text in enumerate(whole + [rest] * bool(finished and rest), 1)]


@with_fixtures
@given(contents, contents, st.integers(1, 30), st.booleans())
def test_a_growing_log_has_the_lines_that_splitting_gives(log, start, more, first, finished):
    log.write_bytes(start)
    index = read_spans(log, Index(), [], False).index
    log.write_bytes(start + more)
    expected = numbered(start + more, finished)
    found = read_spans(log, index, [Span(first, 3), Span(-2, 2)], finished)
    assert found.lines == sorted({*expected[first - 1 : first + 2], *expected[-2:]})
    assert found.total == len(expected)


@with_fixtures
@given(contents, st.sampled_from([b"a", b"AB", b"b\r"]), st.integers(1, 4), st.sampled_from([0, 60]))
def test_a_search_in_parts_finds_each_line_once(log, monkeypatch, content, text, most, budget_s):
    monkeypatch.setattr(log_lines, "STRIDE_BYTES", 400)
    log.write_bytes(content)
    found, first = [], 1
    while first:
        part = search(log, Index(), text, first, most, budget_s, True)
        found, first = found + part.lines, part.resume_at
    shown = numbered(content.decode(errors="replace").encode(), True)
    assert found == [line for line in shown if text.lower() in line[1].lower()]


@pytest.mark.parametrize(
    ("line", "text", "is_found"),
    [
        ("job 57", "57", True),
        ("job", "57", False),
        ("job", "12:57", False),
        ("job", "make", False),
        ("job", "] job", False),
        ("[make] job", "[make] job", True),
        ("2026-01-31T12:57:00.000Z [inner] job", "12:57", True),
        ("\x1b[31mFAILED\x1b[0m warmup", "failed warmup", True),
        ("\x1b[31mFAILED\x1b[0m warmup", "31m", False),
        ("^[[31mFAILED^[[0m warmup", "failed warmup", True),
        ("\x1b]8;;file:///a.c\x07a.c\x1b]8;;\x07:3", "a.c:3", True),
        ("FAILED\x00\x08 warmup", "failed warmup", True),
        ("cafe\u0301\xa0open", "caf\xe9 open", True),
        pytest.param("\x1b[0m." * 3000 + "a\x1b[0mb", "ab", True, id="long"),
        pytest.param("." * 3000 + "make", "make", True, id="long, and in the tag"),
    ],
)
def test_a_search_sees_the_shown_text_without_time_and_tag(log, monkeypatch, line, text, is_found):
    monkeypatch.setattr(log_lines, "STRIDE_BYTES", 1 << 20)
    monkeypatch.setattr(log_lines, "_BLOCK_BYTES", 1 << 18)
    prefix = "2026-01-31T12:57:00.000Z [make] "
    log.write_text(f"{prefix}one\n{prefix}{line}\n{prefix}three\n", "utf-8")
    found = search(log, Index(), text.encode(), 1, 9, 60, True).lines
    assert [number for number, _, _ in found] == [2] * is_found
    assert all(text in shown.decode().removeprefix(prefix).lower() for _, shown, _ in found)


def test_a_long_line_is_cut_unless_it_is_the_one_asked_for(log):
    log.write_bytes(b"x" * 3000 + b"\nnext\n")
    assert read_spans(log, Index(), [Span(1, 2)], True).lines == [(1, b"x" * 2000, 1000), (2, b"next", 0)]
    assert read_spans(log, Index(), [Span(1, 1, focus=1)], True).lines == [(1, b"x" * 3000, 0)]


def test_the_runners_index_spares_reading_the_log(log, monkeypatch):
    written = LogWriter(log, Masker([]))
    for number in range(1, 1001):
        written.append(StampedLines(b"line %d\n" % number, 1))
    written.close()
    offsets, pread = [], os.pread
    monkeypatch.setattr(
        os, "pread", lambda file, size, offset: offsets.append(offset) or pread(file, size, offset)
    )
    found = read_spans(log, Index(), [Span(900, 1)], True)
    assert (found.lines, found.total) == ([(900, b"line 900", 0)], 1000)
    assert min(offsets) > 7000


@pytest.mark.parametrize("index", ["5 3\n", "900 10\n", "7 12\n3 40\n", "junk"])
def test_an_index_that_does_not_fit_is_passed_over(log, index):
    log.write_bytes(b"a\n" * 50)
    log_format.index_path(log).write_text(index)
    assert read_spans(log, Index(), [], True).total == 50


def test_another_file_under_the_same_name_is_counted_afresh(log):
    log.write_bytes(b"abc\n" * 50)
    index = read_spans(log, Index(), [], True).index
    log.write_bytes(b"x\n" * 100)
    assert read_spans(log, index, [], True).total == 100


@pytest.mark.parametrize("trick", ["link", "hard link", "pipe", "linked folder"])
def test_nothing_outside_the_work_directory_is_read(log, tmp_path, trick):
    outside = tmp_path / "log"
    outside.write_text("private\n")
    if trick == "linked folder":
        log.parent.rmdir()
        log.parent.symlink_to(tmp_path)
    else:
        {"link": os.symlink, "hard link": os.link, "pipe": lambda _, to: os.mkfifo(to)}[trick](outside, log)
    with pytest.raises(OSError) as raised:
        read_spans(log, Index(), [Span(1, 9)], True)
    assert raised.value.errno == errno.ELOOP
    assert log_stream.is_replaced(log)
    assert (log_stream.read_on(log, log_stream.Cursor(), True).data, log_stream.read_end(log)) == (b"", "")
