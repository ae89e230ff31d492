import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgate.pipeline.names import MAX_JOB_NAME_BYTES, job_name, name_from_script, unique_step_names


@given(st.lists(st.text(max_size=90), min_size=1, max_size=3))
def test_a_job_name_is_a_safe_file_name(parts):
    name = job_name(*parts)
    assert re.fullmatch(r"[\w+=@][\w.+=@-]*", name)
    assert len(name.encode()) <= MAX_JOB_NAME_BYTES
    assert job_name(name) == name


def test_long_job_names_stay_distinct():
    assert job_name("a" * 200, "1") != job_name("a" * 200, "2")


@pytest.mark.parametrize(
    ("script", "name"),
    [
        ("make install -j8", "make install"),
        ("CC=gcc ./configure --prefix=/x", "configure"),
        ("# set up\nset -x\ncd build\nninja -v", "ninja"),
        ("cd build && ninja", "ninja"),
        ("echo error", "echo"),
        ("for n in 1 2; do x; done", "script"),
        ('"$CC" main.c', "script"),
    ],
)
def test_an_unnamed_step_is_named_after_its_command(script, name):
    assert name_from_script(script) == name


def test_step_names_differ_from_each_other_and_the_runners_tags():
    wanted = ["make", "make-2", "make", "tests", "tests", "service:db", "a [b]\nc"]
    assert unique_step_names(wanted) == [
        *("make", "make-2", "make-3", "tests-step", "tests-step-2", "service-db", "a (b) c")
    ]


def test_a_step_may_be_called_cache_unless_its_stage_has_one():
    assert [unique_step_names(["cache"], has_caches) for has_caches in (False, True)] == [
        ["cache"],
        ["cache-step"],
    ]
