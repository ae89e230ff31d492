import base64
import hashlib
import subprocess
import tempfile
from itertools import pairwise
from pathlib import Path
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgate.runner.log import stream as stream_module
from sgate.runner.log.file import LogWriter, stamped
from sgate.runner.log.masking import Masker
from sgate.runner.log.stream import LONGEST_LINE_BYTES, Stream
from tests.support.attempts import LINE


def logged(blocks, secrets=(), **limits):
    with tempfile.TemporaryDirectory() as folder:
        log = LogWriter(Path(folder, "log"), Masker(secrets), **limits)
        stream = Stream([log], "step")
        for block in blocks:
            stream.feed(block)
        stream.flush()
        log.close()
        return [
            LINE.fullmatch(line)[2] for line in Path(folder, "log").read_bytes().decode().split("\n")[:-1]
        ]


def cut(data, points):
    edges = [0, *sorted(point % (len(data) + 1) for point in points), len(data)]
    return [data[start:end] for start, end in pairwise(edges)]


POINTS = st.lists(st.integers(0, 1000))


@given(
    st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\r\n"))),
    st.sampled_from(["\n", "\r\n"]),
    POINTS,
)
def test_lines_survive_any_cuts(lines, ending, points):
    assert logged(cut("".join(line + ending for line in lines).encode(), points)) == lines


@given(st.binary(), POINTS)
def test_any_bytes_give_valid_stamped_lines(data, points):
    assert len(logged(cut(data, points))) >= data.count(b"\n")


@given(st.binary(), st.text("ab:é "))
def test_a_block_knows_its_number_of_lines(lines, label):
    block = stamped(lines, "step", 0, label)
    assert block.lines == block.data.count(b"\n")


@given(st.lists(st.text("ab\r")))
def test_each_line_shows_what_was_drawn_last(lines):
    shown = logged(["".join(f"{line}\n" for line in lines).encode()])
    assert shown == [line.rstrip("\r").split("\r")[-1] for line in lines]


@given(POINTS)
def test_a_secret_is_masked_across_any_cuts(points):
    data = b"a s3cr3t-one\r\nline-two b\n"
    assert logged(cut(data, points), ["s3cr3t-one\nline-two\n"]) == ["a ***", "*** b"]


@pytest.mark.parametrize("offset", range(-12, 14, 3))
def test_a_huge_line_is_broken_without_loss_or_leak(offset):
    start = "é" * ((LONGEST_LINE_BYTES + offset) // 2)
    lines = logged([start.encode() + b"xxxxxxxxxxxxtop-", b"secret end"], ["top-secret"])
    assert "".join(lines) == start + "xxxxxxxxxxxx*** end"


@pytest.mark.parametrize("locale", ["C", "C.UTF-8"])
@pytest.mark.parametrize("secret", ["ab'cd QZ", 'ab"$\\QZ', "pä\tß'QZ\nsecond QZ", "a b&c;QZ"])
def test_a_secret_is_masked_as_bash_quotes_it(secret, locale):
    script = 'set -x; : "$S"; set +x; printf "%q\\n" "$S"; export -p | grep -a -A1 " S="'
    done = subprocess.run(["bash", "-c", script], env={"S": secret, "LC_ALL": locale}, capture_output=True)
    assert "QZ" not in "".join(logged([done.stderr, done.stdout], [secret]))


@pytest.mark.parametrize("user", ["", "u:", "me:", "you:"])
def test_a_secret_is_masked_in_base64_and_in_urls(user):
    secret = "s3cr3t/va+lue=9 x"
    header, url = logged(
        [base64.b64encode(f"{user}{secret}".encode()), f"\n?t={quote(secret, '')}".encode()], [secret]
    )
    assert "***" in header and len(header.replace("***", "")) <= 12
    assert url == "?t=***"


def test_the_braces_of_a_json_secret_stay_readable():
    assert logged([b"int main() {\n"], ['{\n "key": "abcd"\n}']) == ["int main() {"]


def test_a_progress_bar_shows_its_last_state():
    assert logged([b"10%\r", b"50%\r", b"100%\r", b"\ndone\n"]) == ["100%", "done"]


def test_a_slow_progress_bar_shows_that_it_moves(monkeypatch):
    monkeypatch.setattr(stream_module, "PROGRESS_INTERVAL_S", 0)
    assert logged([b"\r10%", b"\r50%", b"\r100%", b"\n"]) == ["10%", "50%", "100%"]


def test_past_the_limit_the_end_is_kept():
    lines = logged([b"line %d\n" % number for number in range(1000)], limit_bytes=400, tail_bytes=400)
    assert (lines[0], lines[-1]) == ("line 0", "line 999")
    assert len(lines) < 30 and sum("left out" in line for line in lines) == 1


@given(st.integers(23, 70), st.integers(0, 70), st.integers(0, 9))
def test_one_of_many_secrets_is_masked_wherever_it_lies(length, before, after):
    secrets = [hashlib.sha512(bytes([number])).hexdigest()[:length] for number in range(8)]
    masker = Masker([*secrets, "short"])
    for secret in (secrets[3], "short"):
        around = b"." * before + b"%b" + b"." * after
        assert masker.mask(around % secret.encode()) == around % b"***"
