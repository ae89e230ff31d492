"""What makes triage fast gives the same answers as the plain way."""

import gzip
import io
import marshal
import re
import subprocess
import sys
from contextlib import ExitStack

import pytest

from sgate.host.scan import decoding, patterns
from sgate.host.scan.decoding import LogDecoder
from sgate.host.scan.finders import portable_finder
from sgate.triage import fast_finder, pattern_cache
from sgate.triage.fast_finder import best_finder, occurrences
from sgate.triage.pattern_cache import cached_patterns


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))


def test_a_stored_pattern_equals_one_that_is_compiled_anew(catalogue, monkeypatch):
    texts = [r"(?i)(?P<a>ä+)(b)?(?P<c>\d)", *(each.patterns[0] for each in catalogue.signatures)]
    expected = list(map(re.compile, texts))
    with cached_patterns():
        assert list(map(patterns.compiler, texts)) == expected
    with cached_patterns(), monkeypatch.context() as patch:
        patch.setattr(pattern_cache, "_program_of", None)
        patch.setattr(re, "compile", None)
        loaded = list(map(patterns.compiler, texts))
    assert loaded == expected
    found = loaded[0].search("xÄ1")
    assert (found.groupdict(), found.lastgroup, found[2]) == ({"a": "Ä", "c": "1"}, "c", None)


def test_a_python_with_other_internals_compiles_patterns_as_usual(monkeypatch):
    monkeypatch.setattr(pattern_cache, "_COMPILER", "no_such_module")
    with cached_patterns():
        assert patterns.compiler("a+") == re.compile("a+")
        with pytest.raises(re.error):
            patterns.compiler("(")


def test_only_the_latest_patterns_are_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(pattern_cache, "_KEPT_PATTERNS", 2)
    for text in "abc":
        with cached_patterns():
            patterns.compiler(text)
    (stored,) = (tmp_path / "sgate").iterdir()
    assert list(marshal.loads(stored.read_bytes()[32:])) == ["b", "c"]


@pytest.mark.parametrize("has_hyperscan", [True, False])
@pytest.mark.parametrize("padding", [0, 10_000, 600_000])
def test_every_occurrence_is_found_in_a_text_of_any_size(monkeypatch, has_hyperscan, padding):
    if not has_hyperscan:
        monkeypatch.setitem(sys.modules, "hyperscan", None)
    found = occurrences([b"aba", b"never", b"a\xc3\xa4"], "ABAba\naä".encode() + b"." * padding)
    assert found == {0: [0, 2], 2: [6]}


@pytest.mark.parametrize("make_finder", [best_finder, portable_finder])
def test_a_dropped_keyword_is_reported_no_more(monkeypatch, make_finder):
    monkeypatch.setattr(fast_finder, "_NARROWED_AFTER_BLOCKS", 2)
    with ExitStack() as resources:
        find = make_finder([b"one", b"two"], resources)
        find.drop([0])
        assert find(b"one two") == find(b"one two") == {1: 4}
        find.drop([1])
        assert find(b"one two") == {}


@pytest.mark.parametrize("repeats", [1, 6000])
def test_a_keyword_is_found_behind_lines_that_only_start_like_it(monkeypatch, repeats):
    monkeypatch.setattr(fast_finder, "_NARROWED_AFTER_BLOCKS", 3)
    monkeypatch.setattr(fast_finder, "_BLOCKS_WITHOUT_STEMS", 2)
    keywords = [b"connection reset", b"connection restarts", b"connection resumed", b"connection res"]
    before = b"Connection restored\n" * repeats
    with ExitStack() as resources:
        find = best_finder(keywords, resources)
        find.drop([1])
        for _ in range(8):
            assert find(before + b"CONNECTION RESET, connection resume") == {0: len(before), 3: 0}


@pytest.mark.parametrize("make_finder", [best_finder, portable_finder])
def test_the_earliest_offsets_of_some_keywords_are_found(make_finder):
    with ExitStack() as resources:
        find = make_finder([b"one", b"two", b"six"], resources)
        assert find.earliest(b"two ONE two two", [2, 1, 0], 2) == [[], [0, 8], [4]]


@pytest.mark.parametrize("length", [1, 7, 8, 9, 12, 13, 14, 30])
def test_a_file_is_cut_into_the_same_blocks_as_a_stream(monkeypatch, length):
    monkeypatch.setattr(decoding, "BLOCK_BYTES", 8)
    monkeypatch.setattr(decoding, "_LONGEST_REST_BYTES", 5)
    data = (b"x" * (length - 1) + b"\n") * 9 + b"end"
    with ExitStack() as resources:
        plain, packed = (LogDecoder(io.BytesIO(each), resources) for each in (data, gzip.compress(data)))
        blocks = list(plain.blocks())
        assert (blocks, b"".join(blocks)) == (list(packed.blocks()), data)


@pytest.mark.slow
def test_a_plain_call_imports_nothing_slow_that_it_does_not_need(tmp_path, monkeypatch):
    monkeypatch.delenv("SGATE_CONFIG", raising=False)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setenv("SGATE_HOME", str(tmp_path / "home"))
    command = [sys.executable, "-X", "importtime", "-m", "sgate", "triage", "-"]
    first, second = (
        subprocess.run(command, input="KeyError: 'owl'\n", capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    assert first.stdout == second.stdout
    imported = {line.rpartition("|")[2].strip() for line in second.stderr.splitlines()}
    assert "sgate.triage.api" in imported
    assert not imported & {"pydantic", "ruamel", "rich", "sgate.model.site", "sgate.model.llm"}
