"""Makes the results of tests that are programs of their own, as under CTest, Meson and Automake."""

from __future__ import annotations

from sgate.protocol.testing.records import TestResult, TestStatus
from sgate.runner.testing.failure_text import gist


def failed_program(test: str, seconds: float, how: str, output: str, kind: str = "test") -> TestResult:
    """A failure. `how` is the framework's word for it, and `output` what the program printed."""
    signature = f"{how}: {gist(output)}".rstrip(": ")
    return TestResult(test, TestStatus.FAILED, seconds, f"{how}\n{output}", kind, signature)


def skipped_program(test: str, seconds: float, output: str) -> TestResult:
    """A skip that the test chose. Its reason is the last line of `output`."""
    reason = output.strip().rpartition("\n")[2]
    return TestResult(test, TestStatus.SKIPPED, seconds, reason, signature=f"{test} skipped itself")
