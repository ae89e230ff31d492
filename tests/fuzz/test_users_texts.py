"""What a repository holds and a user types. `--hypothesis-profile=thorough` digs deeper."""

import contextlib
import fnmatch
import tempfile
from copy import copy
from pathlib import Path
from xml.etree import ElementTree

import pytest
from hypothesis import assume, example, given
from hypothesis import strategies as st

from sgate.model.errors import InputError
from sgate.model.job import Selection
from sgate.pipeline.globs import touches
from sgate.pipeline.select import select
from sgate.protocol import images
from sgate.protocol.junit import write_junit
from sgate.protocol.junit_stream import JunitStream
from sgate.protocol.testing.merge import MergedResults
from sgate.protocol.testing.records import TestResult, TestStatus
from sgate.runner.testing import junit
from sgate.runner.testing.lists import parse_list
from sgate.runner.testing.suite import NameIndex
from sgate.runner.testing.waives import parse_waives
from sgate.runner.workspace.globs import matches
from tests.fuzz.soup import soup
from tests.pipeline.helpers import load

pytestmark = pytest.mark.slow

LINES = soup(
    "a.py", "::", "t", "[", "]", "(", ")", " #", "*", ",", " TIMEOUT (", " ISOLATION", " SKIP", "full:", "/"
)
TEST_IDS = st.builds("a.py::t[{}]".format, soup("x", " #", " SKIP", "(y)", " ISOLATION", "*", "?", most=4))
GLOBS = soup("a", "b", "*", "**", "/", "?", "[", "]", "!", "-", "^", ".", "[b-a]", most=8)
PATHS = st.lists(st.sampled_from(["a", "b", "ab", "[a]", "-"]), min_size=1, max_size=3).map("/".join)
MANY_STARS = "*a" * 40 + "*b"
PIPELINE = load("""
    defaults: {run: x}
    stages: {a: {}, b: {needs: a, matrix: {v: [a, b]}, backend: b}, ab: {needs: b, gpus: 2, gpu_type: a}}
""")


@pytest.fixture(scope="module")
def folder():
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "a", "b").mkdir(parents=True)
        yield Path(scratch)


@given(LINES)
def test_list_and_waives_name_only_tests_that_exist(text):
    tests, entries = ["a.py::t", "a.py::t[*]"], parse_list(text, "list")
    assert all((entry.timeout_s or 0) < 1e9 for entry in entries)
    for entry in entries + parse_waives(text, "waives"):
        assert set(NameIndex(tests).find(entry.name)) <= set(tests)


@example("a.py::t[ SKIP(y)]", 1, "")
@given(TEST_IDS, st.integers(1, 999), soup("bug", " #", "(1)", " SKIP ", most=3))
def test_any_tests_name_can_be_listed_and_waived(test, minutes, reason):
    assume((test + reason).isprintable())
    [entry] = parse_list(f"{test} TIMEOUT ({minutes}) ISOLATION  # slow", "list")
    assert (entry.name, entry.timeout_s, entry.isolated) == (test, minutes * 60, True)
    [waive] = parse_waives(f"full:H100/{test} SKIP ({reason})", "waives")
    assert (waive.name, waive.gpu_type, waive.reason) == (test, "h100", reason)


@given(st.lists(st.tuples(LINES, st.sampled_from(TestStatus), st.text() | LINES), max_size=3))
def test_written_junit_is_xml_with_the_same_failures(folder, rows):
    outcomes = tuple(TestResult(test, status, message=said, signature=said) for test, status, said in rows)
    read = junit._read(write_junit(folder, MergedResults(outcomes)), "junit.xml", JunitStream(), copy)
    failed = [each.status in (TestStatus.FAILED, TestStatus.UNRUN) for each in outcomes]
    assert [each.status is TestStatus.FAILED for each in read] == failed


ELEMENTS = st.recursive(
    st.sampled_from(["", "x", "<failure/>", "<error/>", "<skipped/>", "&a;", "<", "<!-- <failure/> -->"]),
    lambda inner: st.builds(
        '<{0} {1}="{2}">{3}</{0}>'.format,
        st.sampled_from(["testsuite", "testcase", "testsuites"]),
        st.sampled_from(["time", "name", "failures", "status", "xmlns"]),
        soup("nan", "-1", "1e999", "1,5", "run", most=1),
        st.lists(inner, max_size=2).map("".join),
    ),
    max_leaves=5,
)


@given(st.sampled_from(["", '<?xml version="1.0" encoding="big5"?>', "\ufeff"]), ELEMENTS)
def test_junit_file_with_a_failure_never_reads_as_passed(folder, head, body):
    path = folder / "read.xml"
    path.write_bytes((head + body).encode(errors="surrogateescape"))
    with contextlib.suppress(junit._Unusable):
        outcomes = junit._read(path, "read.xml", JunitStream(), copy)
        tags = {each.tag.rpartition("}")[2] for each in ElementTree.parse(path).iter()}
        assert any(each.status is TestStatus.FAILED for each in outcomes) or tags.isdisjoint(
            ["failure", "error"]
        )
        assert all(0 <= each.seconds < float("inf") for each in outcomes)


@example("reg#app")
@example(".org#app")
@example("-x.org/app")
@given(
    soup("docker://", "reg", ".org", ":5000", "localhost", "/", "#", "app", ":", "-", f"@sha256:{'a' * 64}")
)
def test_image_reference_is_handed_on_as_the_same_image(text):
    if reference := images.parse(text):
        again = images.parse(str(reference))
        assert (again.registry, again.repository, again.digest) == (
            reference.address,
            reference.repository,
            reference.digest,
        )
        assert (again.registry == images.DOCKER_HUB) == (reference.registry == images.DOCKER_HUB)
        assert not str(reference).startswith("-")


@given(GLOBS, PATHS)
def test_glob_with_an_exclamation_mark_matches_the_other_paths(glob, path):
    assume(not glob.startswith("!"))
    assert touches([glob], [path]) != touches([f"!{glob}"], [path])


@given(soup("a", "b", "*", "?", "[ab]", "[!a]", most=5), st.text("ab", min_size=1, max_size=4))
def test_glob_for_one_name_agrees_with_fnmatch(glob, name):
    assume(glob and "\n" not in glob)
    assert touches([glob], [name]) == fnmatch.fnmatchcase(name, glob)


@given(GLOBS)
def test_workspace_glob_finds_only_what_is_there(folder, glob):
    assume(not glob.startswith("/") and ".." not in glob)
    assert all(path.exists() and path.is_relative_to(folder) for path in matches(folder, glob))


@pytest.mark.timeout(60)
def test_many_stars_do_not_take_for_ever():
    assert not NameIndex(["a" * 200]).find(MANY_STARS)
    assert not touches([MANY_STARS, MANY_STARS.replace("*", "**")], ["a" * 200])


@given(
    st.builds(
        Selection, *[st.booleans(), *[st.lists(GLOBS, max_size=1).map(tuple)] * 3, *[st.booleans()] * 3]
    )
)
def test_selection_takes_the_needs_and_is_partial_if_it_leaves_a_job(selection):
    with contextlib.suppress(InputError):
        selected = select(PIPELINE, selection, None, lambda job: [*filter(None, [job.resources.gpu_type])])
        taken = [job for job in PIPELINE.jobs if job.name in selected.names]
        assert {need.job for job in taken for need in job.needs} <= set(selected.names)
        assert selected.partial or len(taken) == len(PIPELINE.jobs)
