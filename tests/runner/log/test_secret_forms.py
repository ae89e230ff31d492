"""Long pieces of a secret are masked, and what is public in it is not."""

import base64
import hashlib
import json
import re
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgate.runner.log.masking import Masker

SECRET = "Zq7canary4Lm9Xc2Vb8Nw5Rt1Yp6Ks3"
LONG = base64.b64encode(hashlib.sha384(b"long").digest()).decode()
WORDS = "correct-horse-battery-staple-pinwheel"
TESTS = """
import os, pytest
@pytest.mark.parametrize("secret", os.environ["SECRETS"].split(), ids=range(3))
@pytest.mark.parametrize("other", ["wrong", "{0}/more", "{0:.20}"])
def test_it(secret, other):
    assert secret == other.format(secret)
"""


def longest_piece(secret, text):
    sizes = range(1, len(secret) + 1)
    pieces = (secret[start : start + size] for size in sizes for start in range(len(secret) - size + 1))
    return max((len(piece) for piece in pieces if piece in text), default=0)


def test_what_pytest_shortens_and_compares_is_masked(tmp_path):
    (tmp_path / "test_it.py").write_text(TESTS)
    secrets = [SECRET, LONG, WORDS]
    command = [sys.executable, "-m", "pytest", "-q", "--tb=short", "--disable-plugin-autoload"]
    done = subprocess.run(command, cwd=tmp_path, env={"SECRETS": " ".join(secrets)}, capture_output=True)
    assert b"'Zq7canary4Lm..." in done.stdout and b"Skipping" in done.stdout
    masked = Masker(secrets).mask(done.stdout).decode()
    assert max(longest_piece(secret, masked) for secret in secrets) < 8 and "9 failed" in masked


@given(st.integers(0, len(LONG) - 12), st.integers(12, 64), st.integers(0, 16))
def test_any_long_piece_is_masked_wherever_it_lies(start, size, before):
    around = b"#" * before + b"%b"
    assert Masker([LONG]).mask(around % LONG[start : start + size].encode()) == around % b"***"


@pytest.mark.parametrize("secret", [SECRET, "s3cr3t-pass", LONG, f"first-{SECRET}\nsecond {LONG}\n"])
def test_wrapped_base64_is_masked_at_every_alignment(secret):
    masker = Masker([secret])
    for before in range(58):
        wrapped = base64.encodebytes(bytes(before) + secret.encode() + bytes(3))
        masked = masker.mask(wrapped)
        assert masked.count(b"\n") == wrapped.count(b"\n")
        assert len(re.sub(rb"[A*=\n]", b"", masked)) <= 8, masked  # the groups shared with its neighbours


@pytest.mark.parametrize(
    ("secret", "harmless"),
    [
        (f"https://ci:{SECRET}@packages.example.org/simple", "GET https://packages.example.org/simple/numpy"),
        (json.dumps({"type": "service_account_file", "private_key_id": SECRET}), "service_account_file.py"),
        (f"-----BEGIN PRIVATE KEY-----\n{LONG}\n", "-----BEGIN CERTIFICATE----- PRIVATE KEY-----"),
        (f"ci-transport-{SECRET}", "ci-transport.tar"),
        (f"{'0' * 20}{SECRET}", "0" * 32),
    ],
)
def test_what_is_public_in_a_secret_stays_readable(secret, harmless):
    assert Masker([secret]).mask_value((harmless, secret))[0] == harmless
    assert "***" in Masker([secret]).mask_value(secret)


def test_secrets_that_overlap_leave_nothing():
    assert Masker(["abcdef", "defghi"]).mask(b"<abcdefghi>") == b"<***>"
