"""The limits on JUnit files, names and lists, and wildcards in numbers."""

import fnmatch
import io
import random

import pytest

from sgate.protocol import junit_stream
from sgate.protocol.junit import read_results
from sgate.protocol.junit_stream import JunitStream
from sgate.protocol.result import Cause
from sgate.protocol.testing import sizes
from sgate.protocol.testing.journal import MOST_BYTES, ResultJournal
from sgate.protocol.testing.sizes import NAME_CHARS, TooLarge
from sgate.protocol.work import Step
from sgate.runner.failure import Failed
from sgate.runner.testing import wildcards
from sgate.runner.testing.lists import parse_list
from sgate.runner.testing.suite import MaskedNames, NameIndex
from sgate.runner.testing.waives import apply_waives, parse_waives
from tests.runner.testing.jobs import Job

CASE = '<testcase name="a"/>'


@pytest.mark.parametrize(
    ("xml", "says"),
    [
        (lambda: "<testsuite>" * 101, "more than 100 deep"),
        (lambda: f"<testsuite>{CASE * 11}", "more than 10 tests"),
        (lambda: f"<testsuite>{'<a/>' * 20_000}", "20,000 elements"),
        (lambda: "<testsuite>" + "".join(f"<a{n}/>" for n in range(10_001)), "kinds of tags"),
        (lambda: f'<testsuite name="{"x" * (5 << 20)}', "a tag of more than 1 MiB on line 1"),
        (lambda: '<!DOCTYPE a [<!ENTITY x "y">]><testsuite>&x;', "declares entities"),
    ],
)
def test_a_junit_file_past_a_limit_is_refused(monkeypatch, xml, says):
    monkeypatch.setattr(sizes, "MOST_TESTS", 10)
    monkeypatch.setattr(junit_stream, "MOST_ELEMENTS", 20_000)
    monkeypatch.setattr(junit_stream, "MOST_TAG_BYTES", 1 << 20)
    with pytest.raises(TooLarge, match=says):
        list(JunitStream().elements(io.BytesIO(xml().encode())))


def test_a_huge_failure_keeps_both_ends(tmp_path):
    text = f"first{'x' * (3 << 20)}last"
    (path := tmp_path / "a.xml").write_text(f"<!DOCTYPE a><testcase><failure>{text}</failure></testcase>")
    [result] = read_results(path, "a.xml", max)
    assert result.message.startswith("first") and result.message.endswith("last")
    assert len(result.message) < 100_000


@pytest.mark.slow
def test_a_refused_file_fails_the_job_beside_a_good_one(attempts):
    step = Step("write", f"echo '{CASE}' > a.xml; truncate -s 2G b.xml")
    failure = Job(attempts, {}, steps=(step,), junit=("*.xml",)).run().failure
    assert failure.cause is Cause.CONFIG and failure.fix
    assert "b.xml, with those before it, has more than 1 GiB" in failure.message


@pytest.mark.slow
def test_long_names_and_texts_are_cut_and_stay_apart(attempts):
    tests = """
        import pytest
        @pytest.mark.parametrize("text", ["x" * 50_000 + end + "x" * 50_000 for end in "abc"], ids=str)
        def test_long(text):
            if "b" in text:
                pytest.fail("start " + "y " * 2_000_000 + "end")
    """
    files = {"test_a.py": tests, "waives.txt": "*xcx* SKIP"}
    job = Job(attempts, files, tests={"waives": "waives.txt", "args": "-q --tb=line --no-summary"})
    assert job.run().failure.cause is Cause.TESTS
    assert sorted(job.statuses().values()) == ["passed", "test", "waived"]
    assert all(len(each.test) == NAME_CHARS and len(each.message) < 5000 for each in job.merged().outcomes)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("script", "says"),
    [
        ("ln -s /dev/zero list", "list has more than 64 MiB"),
        ("echo a > list; head -c 2M /dev/zero | tr '\\0' x >> list", "list:2: the line is longer"),
    ],
)
def test_a_list_past_a_limit_is_refused(attempts, script, says):
    failure = Job(attempts, {}, tests={"list_file": "list"}, steps=(Step("write", script),)).run().failure
    assert failure.cause is Cause.CONFIG and says in failure.message


def test_a_cut_name_is_no_other_tests_name_and_can_be_waived():
    long = "a" * 5000
    cut = MaskedNames([long]).public(long)
    assert NameIndex([long], MaskedNames([long]).public).find(cut) == [cut]
    assert MaskedNames([long, cut]).public(long) not in (cut, long)


def test_an_inflated_journal_is_an_error(tmp_path):
    with open(tmp_path / "1", "wb") as file:
        file.truncate(MOST_BYTES + 1)
    with pytest.raises(OSError, match="more than 2 GiB"):
        ResultJournal(tmp_path / "1").read()


@pytest.mark.parametrize("seed", range(5))
def test_many_wildcards_match_as_each_would_alone(seed):
    chance = random.Random(seed)
    tests = sorted({"".join(chance.choices("abc", k=chance.randint(1, 40))) for _ in range(300)})
    names = []
    for test in chance.choices(tests, k=80):
        start, end = sorted(chance.choices(range(len(test) + 1), k=2))
        names += [f"{test[:start]}*{test[end:]}", f"*{test[start:end]}*{test[:3]}*"]
    expected = {test: at for at, name in enumerate(names) for test in fnmatch.filter(tests, name)}
    unmatched = {name for name in names if not fnmatch.filter(tests, name)}
    assert NameIndex(tests).match(names) == (expected, unmatched)


def test_wildcards_are_tried_on_few_tests_or_refused(monkeypatch):
    monkeypatch.setattr(wildcards, "MOST_STEPS", 5000)  # where each on each would be two million
    names = NameIndex(f"t/test_{file}.py::test_{case}[fp8]" for file in range(50) for case in range(100))
    text = "".join(f"*t_{n % 50}.*::*_{n // 50}[* SKIP\n" for n in range(400))
    assert len(apply_waives(parse_waives(text, "w"), names, ())[0]) == 400
    text = "".join(f"*fp8*{'*' * n}test* SKIP\n" for n in range(400))
    with pytest.raises(Failed, match=r"waives.txt has names with `\*` that need more"):
        apply_waives(parse_waives(text, "waives.txt"), names, ())


def test_a_line_of_blanks_is_read_at_once():
    name = f"a{' ' * 500_000}(b#)"
    assert [entry.name for entry in parse_list(name, "list")] == [name]
