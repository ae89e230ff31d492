"""One failure in every form that a log takes."""

import bz2
import gzip
import io
import lzma
import random
import zipfile
from contextlib import ExitStack

import pytest
import zstandard

from sgate.host.scan.decoding import LogDecoder
from sgate.model.errors import InputError
from sgate.triage.api import triage_file, triage_stream

LOG = "größe 3\nbuilding\nsrc/a.c:3:1: error: unknown type name 'sizet'\nmake: *** [a.o] Error 1\n"


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, text in members.items():
            archive.writestr(name, text)
    return buffer.getvalue()


def prefixed(prefix):
    return "".join(prefix + line for line in LOG.splitlines(keepends=True)).encode()


FORMS = {
    "gzip": gzip.compress(LOG.encode()),
    "xz": lzma.compress(LOG.encode()),
    "bzip2": bz2.compress(LOG.encode()),
    "zstd in two frames": zstandard.compress(LOG[:9].encode()) + zstandard.compress(LOG[9:].encode()),
    "gzip cut short": gzip.compress(LOG.encode())[:-6],
    "zip": zipped(job=LOG),
    "utf-16": LOG.encode("utf-16"),
    "utf-16 without a mark": LOG.encode("utf-16-be"),
    "utf-16 in gzip": gzip.compress(LOG.encode("utf-16")),
    "utf-32": LOG.encode("utf-32"),
    "utf-8 with a mark": LOG.encode("utf-8-sig"),
    "latin-1": LOG.encode("latin-1"),
    "a hole of zeros": bytes(20_000) + LOG.encode(),
    **{f"a hole of {size} zeros": bytes(size) + LOG.encode() for size in (1, 2, 3, 4, 5, 300)},
    "a zero as the second byte": b"a\0" + LOG.encode(),
    "utf-16-le without a mark": LOG.encode("utf-16-le"),
    "utf-16-be with a mark": f"\ufeff错误{LOG}".encode("utf-16-be"),
    "utf-32 without a mark": LOG.encode("utf-32-le"),
    "crlf": LOG.replace("\n", "\r\n").encode(),
    "colours": LOG.replace("error: ", "\x1b[01;31m\x1b[Kerror: \x1b[m\x1b[K").encode(),
    "colours as gh writes them": LOG.replace("error: ", "^[[01;31m^[[Kerror: ^[[m").encode(),
    "progress bar": LOG.replace("src/", " 10%|#   |\r 50%|##  |\rsrc/").encode(),
    "other line breaks": LOG.replace("building", "a\fb\u2028c\x85d\ve").encode(),
    "ranks": prefixed(" 12: "),
    "torchrun": prefixed("[default0]:[rank8]: "),
    "mpirun": prefixed("[1,3]<stderr>:"),
    "clock": prefixed("12:00:01  "),
    "gitlab": prefixed("2026-01-31T12:00:00.123456Z 01E "),
    "gh run view": prefixed("build\tRun make\t2026-01-31T12:00:00.1234567Z "),
}


class Pipe(io.BytesIO):
    def seekable(self):
        return False


@pytest.mark.parametrize("stream", [io.BytesIO, Pipe])
@pytest.mark.parametrize("form", FORMS)
def test_the_form_does_not_change_the_verdict(catalogue, triage, form, stream):
    verdict, expected = triage_stream("log", stream(FORMS[form]), catalogue), triage(LOG)
    assert (verdict.fingerprint, verdict.file) == (expected.fingerprint, "src/a.c:3")
    assert verdict.evidence[0].line == 3


@pytest.mark.parametrize("zeros", [1, 2, 3, 4, 600])
def test_a_truncated_log_is_still_utf_8(zeros):
    data = bytes(zeros) + LOG.encode()
    with ExitStack() as resources:
        assert b"".join(LogDecoder(io.BytesIO(data), resources).blocks()) == data


@pytest.mark.parametrize("words", [5_000, 900_000])
def test_the_cause_is_found_within_one_huge_line(triage, words):
    verdict = triage("data " * words + "CUDA error: uncorrectable ECC error encountered " + "data " * words)
    assert (verdict.category.value, verdict.evidence[0].line) == ("node", 1)
    assert "uncorrectable ECC" in verdict.evidence[0].text
    assert len(verdict.evidence[0].text) < 600


def test_a_log_cut_short_is_not_taken_for_a_pass(catalogue):
    verdict = triage_stream("log", io.BytesIO(gzip.compress(b"fine\n" * 9)[:-6]), catalogue)
    assert (verdict.category.value, verdict.kind) == ("unknown", "unreadable")


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        (b"", "is empty"),
        (b" \r\n\n", "is empty"),
        (random.Random(1).randbytes(5000), "is a binary file"),
        (bytes(5000), "is a binary file"),
        (b"\x1f\x8bnot gzip", "is damaged"),
        (b"PK\x03\x04not zip", "is a zip archive that cannot be read"),
        (None, "cannot be read: No such file"),
    ],
    ids=range(7),
)
def test_what_is_no_log_gets_a_clear_message(catalogue, tmp_path, content, problem):
    if content is not None:
        (tmp_path / "x.log").write_bytes(content)
    with pytest.raises(InputError, match=rf"x\.log: the log {problem}"):
        triage_file(tmp_path / "x.log", catalogue)
