import json
from dataclasses import replace

import pytest

from tests.lint.helpers import OFFLINE, brief, lint

FILES = {
    "env.sh": "export CC=gcc-13\n",
    "functions.sh": 'retry() { "$@" || "$@"; }\n',
    "ci/test.sh": "module load gcc\nmake check\n",
}


def severities(*steps, **keys):
    findings = lint(json.dumps({"stages": {"a": {"steps": steps, **keys}}}), files=FILES)
    return [each.severity.value for each in findings if each.rule in ("lost-activation", "early-setup")]


@pytest.mark.parametrize(
    "activation",
    [
        "module load gcc/13",
        "ml gcc",
        "spack load hdf5",
        "spack env activate .",
        'eval "$(spack load --sh hdf5)"',
        "conda activate ci",
        "micromamba activate ci",
        ". .venv/bin/activate",
        'export PATH="$PWD/bin:$PATH"',
        "PATH=/opt/bin:$PATH",
        "source /opt/intel/setvars.sh",
        "source env.sh",
    ],
)
def test_an_activation_is_lost_unless_it_is_repeated_or_in_the_setup(activation):
    build = f"{activation}\nmake"
    assert severities(build, "make check") == ["warning"]
    assert severities(activation, tests={"ctest": "build"}) != []
    assert severities(build, f"{activation}\nmake check") == []
    assert severities(build, "make check", setup=activation) == []
    assert severities("make", build) == []


def test_it_is_an_error_where_it_surely_does_harm():
    assert severities("module load gcc", "ls") == ["error"]
    assert severities("module load gcc; module list; echo done", "make") == ["error"]
    assert severities("module load git-lfs; git lfs pull", "make") == ["warning"]
    assert severities('module load cuda; echo "CUDA=$CUDA_HOME" >> "$SGATE_OUTPUT"', "make") == ["warning"]
    assert severities("source .venv/bin/activate; pip install .", tests={"pytest": "."}) == ["error"]
    assert severities("conda activate ci; pip install .", "module load cuda; pytest") == ["warning"]


@pytest.mark.parametrize(
    "steps",
    [
        ("module load gcc; make", "cp a b; tar cf c.tar b"),
        ("(module load gcc; make)", "make check"),
        ("module load gcc; make", "ci/test.sh"),
        ("module load gcc; make", {"run": "make check", "image": "gcc:13"}),
        ("module list; PATH=/opt/bin:$PATH make", "make check"),
        ("source functions.sh; retry make", "make check"),
        ('module load gcc; echo "PATH=$PATH" >> "$SGATE_OUTPUT"', "make"),
        (". .venv/bin/activate; pip install .", ".venv/bin/python -m pytest"),
        ("conda activate ci; pip install .", "conda run -n ci pytest"),
    ],
)
def test_what_loses_nothing_is_spared(steps):
    assert severities(*steps) == []


def test_a_setup_may_not_activate_what_a_step_has_yet_to_make():
    make, setup = "uv venv -p 3.12", "source ./.venv/bin/activate"
    assert severities(make, setup=setup) == ["error"]
    assert severities("date", {"run": make, "setup": False}, setup=setup) == ["error"]
    assert severities(make, setup=f"[ ! -d .venv ] || {setup}") == []


def test_the_other_rules_read_the_setups_and_know_their_variables():
    text = """
        defaults:
          setup:
            - export BUILD=out
            - |
              true
              export OMP_NUM_THREADS=64
        stages:
          a:
            services:
              kv-store: {run: 'serve "$SGATE_SERVICE_PORT"'}
            steps:
              - cd "$BUILD/$OF_SITE/$SGATE_SERVICE_KV_STORE_PORT"
              - {run: cd "$BUILD", setup: false}
              - echo "$SGATE_SERVICE_PORT"
    """
    cluster = replace(OFFLINE, settings=replace(OFFLINE.settings, setup="OF_SITE=1"))
    expected = ["6 warning parallel-jobs", "13 error undefined-variable", "14 warning undefined-variable"]
    assert brief(lint(text, cluster)) == expected
