import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sgate.model.errors import InputError
from sgate.yamlfile.errors import MAX_ERRORS
from tests.pipeline.helpers import EXAMPLE, fault, faults, load, stage

FAULTY = """\
stages:
  build:
    cpu: 4
    time: soon
    steps:
      - {run: make, node: 1, timout: 5m}
      - restart: sever
    services: {server: {run: serve}}
  test:
    needs: [biuld, lint]
    matrix: {python: [3.10, 3.11]}
    run: |
      cd tests
      tox -e ${{ matrix.pyhton }}
  lint: {needs: test-3.10, run: ruff}
"""


def test_faults_of_shape_and_meaning_come_together_each_once():
    expected = [
        (3, "Did you mean 'cpus'?"),
        (4, "expected a duration"),
        (6, "Did you mean 'timeout'?"),
        (6, "'nodes: 2'"),
        (7, "Did you mean 'server'?"),
        (10, "Did you mean 'build'?"),
        (14, "Did you mean 'python'?"),
        (15, "lint -> test-3.10 -> lint"),
    ]
    for found, (line, cure) in zip(faults(FAULTY), expected, strict=True):
        assert found.line == line
        assert cure in found.message


def test_the_message_quotes_each_line():
    with pytest.raises(InputError) as raised:
        load(FAULTY)
    assert str(raised.value).splitlines()[:3] == [
        "sgate.yml has 8 faults",
        "sgate.yml:3: Unknown key 'cpu'. Did you mean 'cpus'?",
        "    3 |     cpu: 4",
    ]


@pytest.mark.parametrize(
    ("line", "cure"),
    [
        ("cpus: 0", "a whole number from 1"),
        ("cpus: 1.5", "a whole number from 1"),
        ("gpus: -1", "a whole number, or all"),
        ("memory: lots", "64G"),
        ("time: 0", "above 0"),
        ("time: [1h]", "not a list"),
        ("timeout: 1h", "Did you mean 'time'?"),
        ("depends_on: b", "Did you mean 'needs'?"),
        ("reuse: maybe", "true or false"),
        ("when: postmerge", "Did you mean 'post-merge'?"),
        ("env: {A-B: 1}", "a variable's name"),
        ("env: [A=1]", "a mapping"),
        ("artifacts: [../out]", "inside the workspace"),
        ("junit: /tmp/*.xml", "inside the workspace"),
        ("paths: ['*.{c,h}']", "a list of globs"),
        ("mounts: [/a:/b:rx]", "SOURCE:TARGET:ro"),
        ("ulimits: {memlok: 1}", "Did you mean 'memlock'?"),
        ("preflight: [gpu-helthy]", "Did you mean 'gpu-healthy'?"),
        ("tests: {pytest: a, gtest: b}", "only one of"),
        ("tests: {automake: build, shards: 2}", "take one shard"),
        ("tests: {meson: build, ranks: per-gpu}", "in the same build folder"),
        ("tests: {shards: 2}", "'pytest' or 'gtest' or 'ctest'"),
        ("tests: {gtest: a, launcher: mpirun, ranks: 2}", "Keep one"),
        ("services: {s: {node: 0}}", "'run' is missing"),
        ("services: {s: {rn: x}}", "Did you mean 'run'?"),
        ("services: {ready: {run: x, ready: {prot: 1}}}", "Did you mean 'port'?"),
        ("services: {s: {run: x, ready: {port: 70000}}}", "65535"),
        ("services: {s: {run: x, node: 1}}", "no node 1"),
    ],
)
def test_a_bad_value_is_one_fault_with_a_cure(line, cure):
    found = fault(stage("run: x", line))
    assert found.line == 4
    assert cure in found.message


@pytest.mark.parametrize(
    "text",
    [
        stage("rnu: make"),
        stage("run: ''"),
        stage("cpus: 2"),
        stage("run: x", "steps: [make]"),
        stage("steps: [{rn: make}]"),
        stage("nodes: two", "steps: [{run: x, node: 1}]"),
        stage("services: {s: serve}", "steps: [restart: s]"),
        stage("services: {s: {run: x}}", "steps: [{restart: s, node: 0}]"),
        stage("run: x", "cpus: ${{ matrix.n }}"),
        "stages: {a: make, b: {needs: a, run: x}}",
        "stages: {a: {run: x, matrix: {n: []}}, b: {needs: a-1, run: x}}",
        "stage: {a: {run: x}}",
    ],
)
def test_one_mistake_is_one_fault(text):
    assert len(faults(text)) == 1


def test_a_flood_of_faults_is_cut_short():
    assert len(faults(stage("run: x", *(f"key{n}: 1" for n in range(500))))) == MAX_ERRORS


PIECES = [
    *"{}[]:,-&*!|>#'\"\n\t ?%",
    "",
    "null",
    "<<: ",
    "x-",
    "${{ matrix.transport }}",
    "{}",
    "[]",
    "[[a]]",
]


@settings(max_examples=200)
@given(
    st.lists(st.tuples(st.integers(0, len(EXAMPLE)), st.integers(0, 12), st.sampled_from(PIECES)), max_size=3)
)
def test_no_edit_gives_a_traceback(edits):
    text = EXAMPLE
    for start, length, piece in edits:
        text = text[:start] + piece + text[start + length :]
    with contextlib.suppress(InputError):
        assert load(text).jobs
