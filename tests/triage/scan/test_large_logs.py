import io
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sgate.cluster.transport.interface import ThisHost
from sgate.host import commands, log_stream, wire
from sgate.host.scan.child import scan_log
from sgate.host.scan.excerpt import read_excerpts
from sgate.host.scan.finders import grep_search, plain_search
from sgate.host.scan.windows import Probe
from sgate.model.errors import InputError
from sgate.model.failure_facts import Facts
from sgate.triage.api import triage_file, triage_remote
from sgate.triage.fast_finder import best_finder
from tests.support.attempts import login_node

pytestmark = pytest.mark.slow

LINES = 60_000
XID = "NVRM: Xid (PCI:0000:1b:00): {}, pid=12"


@pytest.fixture(scope="module")
def large_log(tmp_path_factory):
    """Every line says "error", and the cause lies in the middle, behind a notice with the same keyword."""
    lines = [
        f"ERROR budget for request {number}: error rate within bounds, as before" for number in range(LINES)
    ]
    lines[LINES // 2 - 900] = XID.format(63)
    lines[LINES // 2] = XID.format(79)
    path = tmp_path_factory.mktemp("large") / "job's $(log).txt"
    path.write_text("\n".join(lines))
    return path


@pytest.fixture(scope="module")
def call():
    """Calls an agent that runs from the zip file, as on a login node where sgate is not installed."""
    with login_node() as transport:
        yield transport.call


def test_a_cause_in_the_middle_is_found_at_its_line(catalogue, large_log):
    verdict = triage_file(large_log, catalogue)
    assert (verdict.category.value, verdict.evidence[0].line) == ("node", LINES // 2 + 1)


def test_without_hyperscan_the_verdict_is_the_same(catalogue, large_log, monkeypatch):
    expected = triage_file(large_log, catalogue)
    monkeypatch.setitem(sys.modules, "hyperscan", None)
    assert triage_file(large_log, catalogue) == expected


def test_a_remote_scan_gives_the_same_verdict_and_sends_little(catalogue, large_log, call):
    answers = []

    def recorded(*arguments):
        answers.append(call(*arguments))
        return answers[-1]

    assert triage_remote(recorded, large_log, catalogue) == triage_file(large_log, catalogue)
    assert len(wire.frame(answers[0])) < large_log.stat().st_size / 50


def test_a_runaway_pattern_is_stopped_and_the_connection_serves_on(large_log, call):
    probes = [Probe("error budget", [r"(?:.*)*(?:.*)*never\d"], 90)]
    assert "timed out after 1 s" in call(scan_log, str(large_log), False, probes, 1).error
    assert call(log_stream.size, large_log) == large_log.stat().st_size


def test_threads_on_this_host_can_scan_at_once(tmp_path):
    logs = [tmp_path / name for name in ("a", "b")]
    for log in logs:
        log.write_text(log.name)
    with ThreadPoolExecutor() as threads:
        answers = threads.map(lambda log: ThisHost().call(scan_log, str(log), False, []), logs)
    assert [next(answer.unpack()).passages for answer in answers] == [[(1, "a")], [(1, "b")]]


def test_a_remote_log_that_is_missing_is_said_to_be(catalogue, tmp_path, call):
    with pytest.raises(InputError, match="cannot be read: No such file"):
        triage_remote(call, tmp_path / "gone.log", catalogue)


def test_a_link_is_followed_unless_it_stands_for_an_attempts_log(catalogue, tmp_path, call):
    (tmp_path / "secret").write_text("error: private words\n")
    log = tmp_path / "run/job/1/log"
    log.parent.mkdir(parents=True)
    log.symlink_to(tmp_path / "secret")
    for triage in (triage_file, partial(triage_remote, call)):
        assert "private" in triage(log, catalogue, Facts(failed=True)).evidence[0].text
        verdict = triage(log, catalogue, Facts(failed=True), of_attempt=True)
        assert (verdict.kind, verdict.evidence) == ("unreadable", ())


def test_a_scan_that_fails_excuses_nothing(catalogue, monkeypatch):
    broken = commands.Completed(
        returncode=255, stdout=b"", stderr=b"ssh: connect to host a: Connection refused"
    )
    monkeypatch.setattr(commands, "run", lambda *_: broken)
    verdict = triage_remote(ThisHost().call, "job.log", catalogue, Facts(failed=True))
    assert (verdict.category.value, verdict.kind) == ("unknown", "unreadable")


def test_the_longest_silence_is_kept_from_the_middle(catalogue, stamped):
    silent_at = LINES // 2 + 77
    log = stamped(
        *((number + 9000 * (number > silent_at), f"request {number:050}") for number in range(LINES))
    )
    [excerpt] = read_excerpts(io.BytesIO(log.encode()), catalogue.probes, best_finder)
    assert any(f"request {silent_at:050}" in passage.text for passage in excerpt.passages)
    for passage in excerpt.passages:
        assert int(passage.text.partition("\n")[0].split()[-1]) == passage.line - 1


@settings(max_examples=40)
@given(
    st.lists(st.sampled_from([b"Ab", b"c", b": ", b"1", b"\n", b"\0", b"\xff"]), max_size=40).map(b"".join)
)
def test_all_finders_agree(block):
    keywords = [b"abc", b"bc: ", b":abc", b"1: ab", b"c\xff"]
    with ExitStack() as resources:
        finders = [plain_search(keywords), grep_search(keywords, resources), best_finder(keywords, resources)]
        plain, by_grep, by_hyperscan = (find(block) for find in finders)
    assert plain == by_grep == by_hyperscan
