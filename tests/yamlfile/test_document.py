import pytest

from tests.pipeline.helpers import fault, job, jobs, stage


@pytest.mark.parametrize(
    "text", ["3.10", "010", "1e3", "no", "0x1F", "12:30", "2024-01-02", "a\tb", "a\xa0b"]
)
def test_scalars_stay_as_written(text):
    assert job("run: x", "env:", f"  A: {text}").work.env == {"A": text}


def test_only_an_unquoted_null_is_null():
    env = job("run: x", "env: {A: null, B: 'null', C: ~, D: '', E: , F: !!str null}").work.env
    assert env == {"A": None, "B": "null", "C": None, "D": "", "E": None, "F": "null"}


def test_a_block_keeps_its_tabs():
    assert job("run: |", "  cat <<-E", "  \tx\t", "  E").work.steps[0].run == "cat <<-E\n\tx\t\nE\n"


def test_own_keys_beat_merged_ones_and_earlier_merges_beat_later():
    loaded = jobs("""
        x-small: &small {cpus: 1, qos: low}
        x-big: &big {cpus: 8, nodes: 2, run: make}
        stages:
          x-template: &template {run: '${{ matrix.x }}'}
          a: {qos: high, <<: [*small, *big], x-note: free}
          b: *big
    """)
    assert list(loaded) == ["a", "b"]
    resources = loaded["a"].resources
    assert (resources.cpus, resources.qos, resources.nodes) == (1, "high", 2)
    assert loaded["b"].resources.cpus == 8


def test_a_fault_in_an_anchor_is_reported_once_where_it_is_written():
    assert fault("x-a: &a\n  cpus: many\n  run: x\nstages: {a: *a, b: {<<: *a}}").line == 2


@pytest.mark.parametrize(
    ("lines", "line", "cure"),
    [
        (["run: echo a: b"], 3, "in quotes"),
        (["steps:", "  - echo a: b"], 4, "in quotes"),
        (["run: [ -f x ] && make"], 3, "in quotes"),
        (['run: "$CC" main.c'], 3, "in quotes"),
        (["run: ! grep TODO main.c"], 3, "leading '!'"),
        (["run: \u201cmake\u201d"], 3, "Curly quotes"),
        (['run: "make', "cpus: 2"], 3, "quotes"),
        ([r'run: "grep \d"'], 3, "single quotes"),
        ([r'run: "\U99999999"'], 3, "escape"),
        ([r'run: "a\0b"'], 3, "NUL"),
        (["run: a\x1bb"], 3, "U+001B"),
        (["run: x", "cpus:2"], 4, "a colon and a space"),
        (["run: x", "\tcpus: 2"], 4, "A tab indents"),
        (["run: x", "run: y"], 4, "first on line 3"),
        (["run: x", "env: {TLS: rc,sm}"], 4, "a comma ends a value"),
        (["run: x", "env: {A: ${{ matrix.a }}}"], 4, "must be in quotes"),
        (["run: x", "artifacts: [*.log]"], 4, "If it is a glob"),
        (["run: x", "<<: text"], 4, "alias of a mapping"),
        (["run: x", "env: &self {A: *self}"], 4, "No complete anchor"),
    ],
)
def test_a_slip_in_the_yaml_gets_its_line_and_cure(lines, line, cure):
    found = fault(stage(*lines))
    assert found.line == line
    assert cure in found.message


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "an empty value"),
        ("- a", "not a list"),
        ("name: x", "no stages"),
        ("```yaml\nstages: {}\n```", "Markdown fence"),
        ("name: x\n<<<<<<< HEAD\nstages: {}", "merge conflict"),
        ("stages: {a: {run: x}}\n---\nstages: {b: {run: x}}", "second YAML document"),
    ],
)
def test_a_file_that_is_no_pipeline(text, cause):
    assert cause in fault(text).message


@pytest.mark.parametrize("opening", ["[", "{a: ", "- "])
def test_deep_nesting_is_refused(opening):
    assert "levels deep" in fault("x-deep:\n  " + opening * 50_000).message


def test_nesting_by_aliases_is_refused():
    chain = "".join(f"x-{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 2000))
    assert "levels deep" in fault(f"x-0: &a0 x\n{chain}").message


def test_an_alias_bomb_is_refused():
    bomb = "".join(f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 20))
    assert "limit of 2,000,000 values" in fault(f"x-0: &a0 x\n{bomb}").message
