import math

import pytest
from markdown_it import MarkdownIt

from sgate.cluster.scheduler import Submission
from sgate.model.job import Resources
from sgate.model.preview import ChangedJob, ChangedValue, GpuHours, JobPreview, PipelineDiff, Preview
from sgate.model.run import JobRun
from sgate.model.verdict import Category, Confidence, Verdict
from sgate.pipeline.load import parse_pipeline
from sgate.report.plan.json import plan_json
from sgate.report.plan.markdown import plan_markdown
from sgate.report.plan.text import plan_text
from sgate.tools.preview import gpu_hours, job_differences, pipeline_differences


def job(keys):
    return parse_pipeline(f"stages: {{test: {{{keys}}}}}", "sgate.yml").jobs[0]


@pytest.mark.parametrize(
    ("keys", "once", "worst"),
    [
        ("run: make", 0, 0),
        ("run: make, gpus: 2, nodes: 3, time: 1h", 6, 18),
        ("run: make, gpus: 1", math.inf, math.inf),
        ("run: make, gpus: all, time: 1h", math.inf, math.inf),
        ("steps: [{run: make, timeout: 54m}], gpus: 1, retries: 0", 1, 1),
        ("tests: {pytest: t, shards: 4}, gpus: 1, time: 1h", 4, 13),
        ("tests: {pytest: t, shards: 4}, gpus: 1, time: 1h, experiments: false, retries: 1", 4, 8),
        ("tests: {pytest: t}, steps: [{run: a, timeout: 10m}], gpus: 1, time: 1h, experiments: 30m", 1, 4),
        ("run: make, gpus: 1, time: 1h, experiments: true, retries: 0", 1, 5),
    ],
)
def test_gpu_hours_count_shards_retries_and_experiments(keys, once, worst):
    assert gpu_hours([job(keys)], {}, None, False) == {"test": GpuHours(once, worst)}


def test_the_dearest_partition_and_the_runs_timeout_bound_the_hours():
    requests = {"test": [Submission(Resources(gpus=4), 7200), Submission(Resources(gpus=8), 1800)]}
    jobs = [job("run: make, gpus: all, retries: 0")]
    assert gpu_hours(jobs, requests, None, False)["test"].worst == 8
    assert gpu_hours(jobs, requests, 900, False)["test"].worst == 2


def test_what_an_experiment_needs_is_built_at_the_base_too():
    text = """
        defaults: {gpus: 1, time: 1h, retries: 0}
        stages: {a: {run: a}, b: {needs: a, run: b}, c: {needs: b, tests: {pytest: t}}, d: {run: d}}
    """
    jobs = parse_pipeline(text, "sgate.yml").jobs
    worst = {name: hours.worst for name, hours in gpu_hours(jobs, {}, None, True).items()}
    assert worst == {"a": 2, "b": 2, "c": 2, "d": 1}


def test_a_benchmarks_plan_tells_of_the_base_and_counts_its_builds():
    text = """
        defaults: {gpus: 1, time: 1h, retries: 0}
        stages: {a: {run: a}, b: {needs: a, benchmark: {run: ./b, format: osu, threshold: 7%, ranks: 2}}}
    """
    pipeline = parse_pipeline(text, "sgate.yml")
    assert gpu_hours(pipeline.jobs, {}, None, True) == {"a": GpuHours(2, 2), "b": GpuHours(1, 1)}
    jobs = tuple(JobPreview(JobRun(each, "dl"), at_base=True) for each in pipeline.jobs)
    preview = Preview(pipeline, jobs, (), False)
    for shown in (plan_text(preview, 0), plan_markdown(preview, 0)):
        assert "a would run at the base too" in shown and "over 7% in any metric" in shown
        assert "benchmark (ranks 2):" in shown
    assert plan_json(preview)["jobs"][1]["benchmark"]["budget_s"] == 600


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("run: a", "\n\nrun: a", []),
        ("run: a, partition: x", "run: a, partition: [x, y]", [("partition", "[x]", "[x, y]")]),
        ("run: a, gpus: 1", "run: a, gpus: all", [("gpus", "1", "all")]),
        ("run: a", "run: a, preflight: []", [("preflight", None, "[]")]),
        ("run: a", "run: a, secrets: KEY", [("secrets", None, "[KEY]")]),
        ("run: a", "run: a, when: manual", [("when", "pre-merge", "manual")]),
        ("run: a, env: {A: b}", "run: a, env: {A: null}", [("env.A", "b", "null")]),
        ("run: a, time: 2h", "run: a, time: 2h1s", [("time", "2h", "7201s")]),
        ("steps: [a, b]", "steps: [b, a]", [("steps", "[a, b]", "[b, a]")]),
        ("steps: [a]", "steps: [{run: a, timeout: 5m}]", [("steps.a.timeout", None, "5m")]),
        ("tests: {pytest: t}", "tests: {pytest: t, waives: w}", [("tests.waives", None, "w")]),
        (
            "benchmark: {run: a, format: osu, threshold: 2%}",
            "benchmark: {run: a, format: osu, threshold: 7%, budget: 1h}",
            [("benchmark.threshold", "2%", "7%"), ("benchmark.budget", None, "1h")],
        ),
    ],
)
def test_differences_use_the_keys_of_the_file(before, after, expected):
    assert job_differences(job(before), job(after)) == tuple(ChangedValue(*each) for each in expected)


def test_the_top_level_is_compared_too():
    before, after = (
        parse_pipeline(f"{top}\nstages: {{a: {{run: a}}}}", "ci.yml")
        for top in ("", "name: x\nfail_fast: false")
    )
    assert pipeline_differences(before, after) == (
        ChangedValue("name", "ci", "x"),
        ChangedValue("fail_fast", "true", "false"),
    )


def crowded_preview(count, text):
    pipeline = parse_pipeline(f"name: '{text}'\nstages: {{test: {{gpus: 1, run: '{text}'}}}}", "sgate.yml")
    objection = Verdict(Category.CONFIG, "refused", Confidence.HIGH, text)
    endless = GpuHours(math.inf, math.inf)
    jobs = tuple(
        JobPreview(JobRun(pipeline.jobs[0], f"dl{n}"), (text,), objection=objection, gpu_hours=endless)
        for n in range(count)
    )
    changed = tuple(ChangedJob(text, (ChangedValue(f"k{n}", "a\nb", f"a\n{text}"),)) for n in range(count))
    hours = (GpuHours(), endless)
    names = (text,) * count
    return Preview(
        pipeline, jobs, (), False, PipelineDiff(text, "abc", None, (), names, names, changed, hours, hours)
    )


def test_unbounded_hours_are_said_to_be_so():
    preview = crowded_preview(1, "make")
    assert plan_json(preview)["gpu_hours"] == {"once": None, "worst": None}
    assert "GPU hours: unbounded.\nNo time limit, or no number of GPUs, is known for test" in plan_text(
        preview, 0
    )
    assert "from 0 to unbounded" in plan_markdown(preview, 0)


def test_the_comment_keeps_the_files_text_as_text_and_fits_a_forge():
    text = "@owner \\| <img src=x> [a](http://x) ```` </details> " * 20
    markdown = plan_markdown(crowded_preview(3000, text), 0)
    tokens = MarkdownIt("commonmark").enable("table").parse(markdown)
    live = [
        each
        for token in tokens
        for each in token.children or [token]
        if each.type not in ("code_inline", "fence")
    ]
    assert not any(word in each.content for each in live for word in ("@owner", "<img", "http://x"))
    assert len(markdown) < 45_000
    assert "more | | | |" in markdown
