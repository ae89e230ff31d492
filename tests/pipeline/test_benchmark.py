import pytest

from sgate.pipeline.expressions import with_needs
from sgate.protocol.benchmarks.records import Benchmark
from tests.pipeline.helpers import fault, job, jobs, stage


def benchmark(keys=""):
    return f"benchmark: {{run: ./bench, format: json, {keys}}}"


def test_a_benchmark_alone_is_an_exclusive_test_with_the_default_settings():
    loaded = job(benchmark(), "artifacts: out.json")
    assert loaded.work.benchmark == Benchmark("./bench", "json", None, 0.05, 600, ())
    assert loaded.resources.exclusive and loaded.kind == "test" and not loaded.experiments


def test_every_key_takes_a_matrix_value_and_the_image_an_output():
    loaded = jobs("""
        stages:
          build: {run: make}
          a:
            needs: build
            nodes: 2
            matrix: {include: [{f: OSU, t: 2.5, b: 90s, n: 1}]}
            steps: [benchmark]
            benchmark:
              run: bench ${{ matrix.f }}
              format: ${{ matrix.f }}
              file: ./out/${{ matrix.f }}.txt
              threshold: ${{ matrix.t }} %
              budget: ${{ matrix.b }}
              metrics: ${{ matrix.f }}/*
              env: {A: "${{ matrix.n }}"}
              timeout: ${{ matrix.b }}
              image: ${{ needs.build.IMAGE }}
              node: ${{ matrix.n }}
              mpi: pmix
              devices: all
    """)
    work = with_needs(list(loaded.values())[1].work, {"build": {"IMAGE": "new"}})
    settings = ("bench OSU", "osu", "out/OSU.txt", 0.025, 90, ("OSU/*",))
    assert work.benchmark == Benchmark(*settings, {"A": "1"}, 90, "new", 1, None, "pmix", True)
    assert work.steps[0].name == "benchmark-step"


@pytest.mark.parametrize(
    ("line", "is_exclusive"),
    [
        ("exclusive: false", False),
        ("exclusive:", True),
        ("sbatch: [--oversubscribe]", False),
        ("sbatch: -s", False),
        ("sbatch: --exclusive=user", False),
        ("sbatch: [--exclusive, --switches=1]", True),
    ],
)
def test_it_is_exclusive_unless_the_stage_says_otherwise(line, is_exclusive):
    assert job(benchmark(), line).resources.exclusive == is_exclusive


def test_tests_and_a_benchmark_replace_each_other_s_defaults():
    (loaded,) = jobs(f"defaults: {{tests: {{pytest: a}}, experiments: true}}\n{stage(benchmark())}").values()
    assert loaded.work.benchmark and not loaded.work.tests and not loaded.experiments
    (loaded,) = jobs(f"defaults: {{{benchmark()}}}\n{stage('tests: {pytest: a}')}").values()
    assert loaded.work.tests and not loaded.work.benchmark and not loaded.resources.exclusive


def test_a_short_time_shortens_only_the_default_budget():
    assert job(benchmark(), "time: 5m").work.benchmark.budget_s == 240
    assert job(benchmark("budget: 5m"), "time: 5m").work.benchmark.budget_s == 300


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ([benchmark("threshold: 5")], "Write 5%."),
        ([benchmark("threshold: 0.05")], "Write 5% or 0.05%."),
        *(
            ([benchmark(f"threshold: {text}")], "a percentage such as 5%, above 0% and at most 1000%")
            for text in ("0%", "0", "-5%", "1001%", "nan%", ".nan", "1e999%", "9" * 400 + "%", "[5%]")
        ),
        ([benchmark("budget: 0s")], "above 0"),
        ([benchmark("budget: 11m"), "time: 10m"], "11m does not fit the stage's 'time' of 10m"),
        ([benchmark("file: ../out.json")], "inside the workspace"),
        ([benchmark("file: /tmp/out.json")], "inside the workspace"),
        *(([benchmark(f"file: '{path}'")], "Name one file") for path in (".", "-", "out/", "*.json", "$OUT")),
        ([benchmark("metrics: ['*', '!slow']")], "has no '!'"),
        ([benchmark("metrics: '{a,b}'")], "as a list of globs"),
        ([benchmark("node: 1")], "no node 1"),
        ([benchmark("tolerance: 5%")], "Did you mean 'threshold'?"),
        (["benchmark: {run: a, format: nccl}"], "nccl-tests"),
        (["benchmark: {run: a, format: google_benchmark}"], "Did you mean 'google-benchmark'?"),
        (["benchmark: {run: a}"], "'format' is missing"),
        (["benchmark: ./bench"], "expected a mapping"),
        ([benchmark(), "tests: {pytest: a}"], "'tests' or 'benchmark', not both"),
        (["experiments: true", benchmark()], "has no 'experiments'"),
    ],
)
def test_a_mistake_is_refused_at_its_line_with_the_cure(lines, words):
    line, message = fault(stage(*lines))
    assert line == 3 and words in message
