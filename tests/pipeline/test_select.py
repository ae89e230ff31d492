import pytest

from sgate.model.errors import InputError
from sgate.model.job import Selection
from sgate.pipeline.globs import touches
from sgate.pipeline.run_flags import check_contradictions
from sgate.pipeline.select import match_jobs, select
from tests.pipeline.helpers import load

PIPELINE = load("""
    defaults: {run: x, needs: build}
    stages:
      build: {artifacts: out}
      lint: {needs: []}
      unit: {matrix: {gpu: [A30, H100]}, gpus: 1, gpu_type: '${{ matrix.gpu }}', backend: pytorch}
      multi: {nodes: 2, gpus: 1, gpu_type: H100, backend: cpp, paths: src/comm}
      nightly: {when: post-merge, shards: 2}
      deploy: {when: manual, needs: lint}
""")
USUAL = "build lint unit-A30 unit-H100"


def selected(changed=("README.md",), pipeline=PIPELINE, **flags):
    return select(
        pipeline, Selection(**flags), changed, lambda job: [*filter(None, [job.resources.gpu_type])]
    )


@pytest.mark.parametrize(
    ("flags", "names", "partial"),
    [
        ({}, USUAL, False),
        ({"changed": None}, f"{USUAL} multi", False),
        ({"changed": ["src/comm/ring.c"]}, f"{USUAL} multi", False),
        ({"add_multi_gpu": True}, f"{USUAL} multi", False),
        ({"post_merge": True}, f"{USUAL} nightly-1 nightly-2", False),
        ({"extra_stages": ("deploy", "multi")}, f"{USUAL} multi deploy", False),
        ({"skip_test": True}, "build", True),
        ({"skip_test": True, "extra_stages": ("lint",)}, "build lint", True),
        ({"stage_list": ("deploy", "*-A30")}, "build lint unit-A30 deploy", True),
        ({"stage_list": ("unit",), "gpu_types": ("h100",)}, "build unit-H100", True),
        ({"gpu_types": ("A*",)}, "build unit-A30", True),
        ({"backends": ("cpp",), "changed": None}, "build multi", True),
        ({"only_multi_gpu": True}, "build multi", True),
        ({"disable_multi_gpu": True, "changed": None}, USUAL, True),
    ],
)
def test_flags(flags, names, partial):
    result = selected(**flags)
    assert (" ".join(result.names), result.partial) == (names, partial)
    assert sorted([*result.names, *result.left_out]) == sorted(job.name for job in PIPELINE.jobs)


def test_each_job_that_is_left_out_has_its_reason():
    reasons = selected(backends=("pytorch",)).left_out
    assert reasons["lint"] == "not in --test-backend"
    assert reasons["multi"] == "its paths are unchanged"
    assert (reasons["nightly-1"], reasons["deploy"]) == ("post-merge", "manual")


def test_a_run_without_jobs_is_partial():
    result = selected(pipeline=load("stages: {a: {run: x, paths: src}}"))
    assert (result.names, result.partial) == ((), True)


def test_debug_keeps_the_named_job_not_its_needs():
    result = selected(debug=True, stage_list=("unit-A30",))
    assert (result.names, result.debug_job, result.partial) == (("build", "unit-A30"), "unit-A30", True)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ({"stage_list": ("lint", "biuld")}, "No stage or job matches 'biuld'. Did you mean 'build'"),
        ({"extra_stages": ("zz*",)}, "Choose from: build, lint"),
        ({"gpu_types": ("H200",)}, "Did you mean 'H100'"),
        ({"backends": ("torch",)}, "Did you mean 'pytorch'"),
        ({"debug": True, "stage_list": ("unit",)}, r"exactly one job, not 2 \(unit-A30, unit-H100\)"),
        ({"debug": True}, "exactly one job"),
    ],
)
def test_a_bad_selection(flags, message):
    with pytest.raises(InputError, match=message):
        selected(**flags)


@pytest.mark.parametrize("other", ["--only-multi-gpu-test", "--add-multi-gpu-test"])
def test_flags_that_contradict_each_other(other):
    with pytest.raises(
        InputError, match=f"^--disable-multi-gpu-test contradicts {other}. Give one of them.$"
    ):
        check_contradictions([other, "--disable-multi-gpu-test"])


def test_match_jobs_gives_each_job_once_in_order():
    assert [job.name for job in match_jobs(PIPELINE, ["night*", "nightly-1", "LINT"])] == [
        *("lint", "nightly-1", "nightly-2")
    ]


@pytest.mark.parametrize(
    ("globs", "path", "expected"),
    [
        (["src"], "src/a/b.c", True),
        (["./src/"], "src/a.c", True),
        (["src"], "srcs/a.c", False),
        (["src/*.c"], "src/a/b.c", False),
        (["src/**/*.[ch]"], "src/b.h", True),
        (["src/**/b.c"], "src/ab.c", False),
        (["src/**.c"], "src/a/b.c", True),
        (["*.md"], "docs/a.md", True),
        (["a+(b).c"], "a+(b).c", True),
        (["src", "!**/*.md"], "src/a.md", False),
        (["!docs"], "src/a.c", True),
    ],
)
def test_path_globs(globs, path, expected):
    assert touches(globs, [path]) == expected


def test_a_glob_starts_at_the_top_or_where_steps_start():
    assert touches(["src"], ["lib/src/a.c"], "lib")
    assert touches(["lib/src"], ["lib/src/a.c"], "lib")
    assert not touches(["src"], ["other/src/a.c"], "lib")
