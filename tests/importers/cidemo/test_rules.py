import pytest

from sgate.importers.cidemo.lint import lint_matrix
from tests.importers.cidemo.matrices import allocate, images, matrix, run, shell
from tests.support.tools import require

SMALL = allocate(args={"extraArgs": ["--mincpus=16", "--gres=gpu:1"], "partition": "gb300_ci"})


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (matrix(SMALL, run(script="make -j${JOBS}"), env={"JOBS": 32}), [("parallel-jobs", 4)]),
        (matrix(SMALL, run(script="make -j16"), shell("make -j64")), []),
        (matrix(allocate(), run(script="make -j32")), []),
        (matrix(SMALL, run(args={"slurmEnv": ["CUDA_VISIBLE_DEVICES=0"]})), [("device-index", 4)]),
        (matrix(SMALL, run(script="sudo chmod 666 /dev/infiniband/umad0")), [("host-change", 4)]),
        (matrix(shell('sudo rm -rf "$FROM_JENKINS/x"'), runs_on_dockers=images("gcc")), []),
        (matrix(shell("make"), env={"DB_PASSWORD": "k8Rq2vX9mTz4wLp7"}), [("plain-secret", 4)]),
        (matrix(shell("make"), env={"SSH_CREDENTIALS_ID": "ci-ssh_key", "TOKEN": "${BOUND}"}), []),
        ("# Tests.\n# On the gb200_ci partition.\n" + matrix(SMALL, run()), [("stale-description", 2)]),
        ("# On the gb300_ci partition.\n" + matrix(SMALL, run()), []),
        ("# Tests (GB200/aarch64).\n" + matrix(SMALL, run()), [("stale-description", 1)]),
        ("# Tests (GB300/aarch64), instead of gb200_ci.\n" + matrix(SMALL, run()), []),
        (matrix(shell("print(1)", shell="#!/usr/bin/python3")), []),
        (matrix(allocate("${T}"), run(61)) + "env:\n  T: 90\n  T: 60\n", [("time-budget", 3)]),
    ],
)
def test_other_rules_apply_where_they_mean_something(text, expected):
    findings = lint_matrix(text, "m.yaml")
    assert [(each.rule, each.line) for each in findings] == expected
    assert not any("SGATE" in each.fix for each in findings)


def test_shellcheck_spares_arrays_that_are_filled_on_purpose():
    require("shellcheck")
    script = 'logs=($OUT/*.log); ports=($(ibstat -l)); echo "${logs[@]}" "${ports[@]}"'
    assert lint_matrix(matrix(shell(script)), "m.yaml") == []


def test_shellcheck_reads_the_hooks_too():
    require("shellcheck")
    findings = lint_matrix(matrix(shell("make"), pipeline_stop=shell("if true; then")), "m.yaml")
    assert {(each.rule, each.line) for each in findings} == {("shellcheck", 4)}


def test_no_finding_repeats_a_secret():
    token = "ghp_" + "abcdefghij0123456789ABCDEFGH"
    text = f"""
        runs_on_dockers: [{{name: x, url: y}}]
        steps: [{{name: s, run: make, containerSelector: {{name: '({token}'}}}}]
    """
    findings = lint_matrix(text, "matrix.yaml")
    assert {finding.rule for finding in findings} == {"invalid", "plain-secret"}
    assert token not in repr(findings)
