"""Whatever a log holds, triage answers, and cites only its real lines."""

import bz2
import contextlib
import gzip
import io
import lzma
import re
import zipfile

import pytest
import zstandard
from hypothesis import given, settings
from hypothesis import strategies as st

from sgate.host.scan.markup import printable
from sgate.model.errors import InputError
from sgate.model.failure_facts import Facts
from sgate.triage.api import triage_stream
from tests.triage.test_field_logs import LOGS

pytestmark = pytest.mark.slow

PREFIXES = [
    *("", "", "", "2026-01-31T23:59:59.999Z ", "2026-02-01T00:10:00.000Z [step] ", "0000-99-99 99:99:99 "),
    *("00:00:00 ", "[Tue Mar 99999999999999999999 04:49:37 2026] ", "[1760001111.2] ", "[ 1.000000] "),
    *("3: ", "[rank1]: ", "[1,2]<stdout>:", f"[rank{'9' * 5000}]: ", "٣: ", "\x1b[31m", "\r", "… ", "    "),
]
MARKS = [
    *(
        "",
        "+ make",
        "+ false",
        "$ ls",
        "OK",
        "##[group]Run a",
        "##[endgroup]",
        "##[error]Failed",
        "[Pipeline] sh",
    ),
    *("[Pipeline] { (Branch: step)", "Failed in branch step", "travis_time:start:1", "section_start:1:a"),
    *(
        "=== test session starts ===",
        "=== FAILURES ===",
        "___ test_a ___",
        "E   assert 1",
        "1 failed in 0.1s",
    ),
    *(
        "step 0/0",
        "step 5/3",
        f"step 1/{'9' * 400}",
        "100%|",
        f"{'9' * 400}MiB / 1MiB",
        "Timeout has been exceeded",
        "x " * 1500,
    ),
    *(
        "CUDA out of memory. GPU 0 has a total capacity of 0 GiB of which 0.0.1 GiB is free.",
        "\x00",
        "\u2028",
    ),
]
REAL = [line.removesuffix(" <<") for _, log in LOGS.values() for line in log.split("\n")]
LINES = st.tuples(st.sampled_from(PREFIXES), st.sampled_from(MARKS) | st.sampled_from(REAL) | st.text()).map(
    "".join
)
TEXTS = st.lists(LINES, max_size=25).map("\n".join)
FACTS = st.sampled_from(
    [Facts(), Facts(exit_code=139), Facts(slurm_state="TIMEOUT"), Facts(stopped_for="silence", step="step")]
)


def zipped(data, method):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", method) as archive:
        archive.writestr(zipfile.ZipInfo("job.txt"), data, method)
    return buffer.getvalue()


PACKINGS = [
    *(bytes, bz2.compress, lzma.compress, zstandard.compress, lambda data: gzip.compress(data, mtime=0)),
    lambda data: data.decode().encode("utf-16"),
    *(lambda data, method=method: zipped(data, method) for method in (0, 8)),
]


def is_part_of(shown, line):
    """Secrets are masked and long lines cut, so it is enough that the pieces come in order."""
    position, line = 0, printable(line)
    for piece in re.split(r"\*\*\*|…", shown):
        if (position := line.find(piece.strip(), position)) < 0:
            return False
    return True


@settings(max_examples=150)
@given(TEXTS, FACTS)
def test_evidence_is_the_logs_own_lines(catalogue, text, facts):
    with contextlib.suppress(InputError):
        verdict = triage_stream("log", io.BytesIO(f"the job starts\n{text}".encode()), catalogue, facts)
        lines = ["", "the job starts", *text.split("\n")]
        assert len(verdict.evidence) <= 10
        assert all(is_part_of(each.text, lines[each.line]) for each in verdict.evidence), verdict


@settings(max_examples=150)
@given(
    st.sampled_from(PACKINGS),
    st.lists(st.tuples(st.integers(0, 255), st.integers(0, 255)), max_size=3),
    st.none() | st.integers(0, 200),
)
def test_a_damaged_file_gets_a_verdict_or_a_clear_error(catalogue, pack, damage, length):
    data = bytearray(pack(b"building\na.c:1:1: error: unknown type name 'x'\n"))
    for position, byte in damage:
        data[position % len(data)] = byte
    try:
        verdict = triage_stream("log", io.BytesIO(data[:length]), catalogue)
    except InputError as error:
        assert str(error).startswith("log: the log ")
        assert damage or length is not None
    else:
        assert damage or length is not None or verdict.evidence[0].line == 2
