"""The rules on benchmarks, and the other rules on a benchmark's command."""

import pytest

from sgate.lint.facts import Sample
from tests.lint.helpers import brief, lint
from tests.pipeline.helpers import job, stage

pytestmark = pytest.mark.usefixtures("without_shellcheck")


@pytest.mark.parametrize(
    ("keys", "words"),
    [
        ("pytest-benchmark, run: python3 -m pytest", "Without --benchmark-json"),
        ("pytest-benchmark, run: pytest --benchmark-json=b.json", "reads the standard output"),
        ("pytest-benchmark, run: pytest --benchmark-json b.json, file: a.json", "writes to b.json"),
        ("pytest-benchmark, run: cd a && pytest --benchmark-json b.json, file: a/b.json", None),
        ("pytest-benchmark, run: pytest --benchmark-json b.json && cat b.json", None),
        ("pytest-benchmark, run: pytest, file: from-addopts.json", None),
        ("pytest-benchmark, run: ci/bench.sh", None),
        ("nvbench, run: srun build/bench", "Without --json"),
        ("nvbench, run: build/bench --json stdout", None),
        ("nvbench, run: ci/bench.sh", None),
        ("nvbench, run: /usr/bin/python3 bench.py", None),
        ("google-benchmark, run: build/bench --benchmark_out=b.json", None),
        ("google-benchmark, run: build/bench --benchmark_out=b.json, file: a.json", "writes to b.json"),
        ("json, run: '# nothing'", None),
    ],
)
def test_results_that_would_not_be_read(keys, words):
    findings = lint(stage(f"benchmark: {{format: {keys}}}"))
    assert [words in each.message for each in findings] == [True] * bool(words)


def test_the_other_rules_read_its_command_and_variables():
    findings = lint("""
        defaults: {exclusive: false}
        stages:
          a:
            steps: [module load gcc]
            benchmark:
              format: json
              threshold: 150%
              env: {OUT: results, CUDA_VISIBLE_DEVICES: 0}
              run: |
                cd "$OUT"
                cd "$BUILD"
                ./bench --token k3J9x7Qm2Zp8Lw4Rt6Vb
    """)
    assert brief(findings) == [
        "3 warning weak-benchmark",
        "4 error lost-activation",
        "7 warning weak-benchmark",
        "8 warning device-index",
        "11 error undefined-variable",
        "12 error plain-secret",
    ]


@pytest.mark.parametrize(
    ("keys", "found"), [("format: nccl-tests", ["4 warning no-gpus"]), ("format: osu, ranks: per-gpu", [])]
)
def test_being_exclusive_does_not_stand_in_for_gpus(keys, found):
    others = "defaults: {partition: h100}\nstages:\n  test: {gpus: 1, run: a}\n"
    assert brief(lint(f"{others}  perf: {{benchmark: {{run: srun a, {keys}}}}}")) == found


def test_quick_runs_do_not_make_lint_propose_less_than_the_budget():
    lines = ("time: 4h", "benchmark: {run: a, format: json, budget: 1h}")
    (finding,) = lint(stage(*lines), history={"a": [Sample(job(*lines), {}, 30)] * 3})
    assert "Set `time: 1h7m`" in finding.fix
