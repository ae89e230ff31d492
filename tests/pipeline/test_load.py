import re

import pytest

from sgate.model.errors import InputError
from sgate.model.job import ALL_GPUS, Resources
from sgate.pipeline.load import load_pipeline
from sgate.protocol import codec
from sgate.protocol.testing import records
from sgate.protocol.work import PreflightCheck, Ready, Service, Step
from tests.pipeline.helpers import EXAMPLE, fault, job, jobs, load, stage
from tests.support.tools import ROOT


def test_the_top_level():
    pipeline = load("name: n\ndescription: d\ntimeout: 2h\nfail_fast: no\n" + stage("run: x"))
    assert (pipeline.name, pipeline.description, pipeline.timeout_s) == ("n", "d", 7200)
    assert not pipeline.fail_fast


def test_resources():
    loaded = job(
        *("run: x", "partition: a,b", "account: ci", "qos: high", "constraint: x86&ib", "exclusive: true"),
        *("nodes: 2", "cpus: 8", "memory: 1.5G", "gpus: all", "gpu_type: H100", "sbatch: [--contiguous]"),
    )
    expected = Resources(
        ("a", "b"), "ci", "high", "x86&ib", True, 2, 8, 1536, ALL_GPUS, "H100", ("--contiguous",)
    )
    assert loaded.resources == expected


def test_policy():
    loaded = job(
        *("run: x", "cluster: dl", "secrets: TOKEN", "lock: ib", "time: 02:45:00", "queue_timeout: 30"),
        *("retries: 0", "experiments: 20m", "flaky: fail", "reuse: false", "when: manual", "backend: cpp"),
    )
    assert (loaded.cluster, loaded.secrets, loaded.lock) == ("dl", ("TOKEN",), "ib")
    assert (loaded.time_s, loaded.queue_timeout_s, loaded.experiment_budget_s) == (9900, 1800, 1200)
    assert (loaded.retries, loaded.experiments, loaded.flaky_passes, loaded.reuse) == (0, True, False, False)
    assert (loaded.when, loaded.backend) == ("manual", "cpp")


def test_work():
    work = job(
        *("image: base", "mounts: [/data:/data:ro]", "workdir: sub", "ulimits: {memlock: -1, nofile: 4096}"),
        *("nodes: 2", "junit: out/*.xml", "silence_timeout: 90s", "preflight: [ib-active, {run: ibstat -l}]"),
        "services: {db: {run: serve, node: 1, env: {A: b}, image: pg, ready: {port: $PORT, timeout: 9s}}}",
        "steps:",
        "  - {name: n, run: r, env: {B: ~}, timeout: 1m, image: none, ranks: per-gpu, mpi: pmix,",
        "     devices: all, always: true}",
        "  - restart: db",
        "  - {run: far, node: 1}",
    ).work
    assert work.steps == (
        Step("n", "r", None, {"B": None}, 60, "none", 0, "per-gpu", "pmix", True, True),
        Step("restart db", restart="db"),
        Step("far", "far", node=1),
    )
    assert work.services == (Service("db", "serve", 1, {"A": "b"}, "pg", Ready(port="$PORT", timeout_s=9)),)
    assert work.preflight == (PreflightCheck("ib-active"), PreflightCheck("ibstat", "ibstat -l"))
    assert (work.image, work.mounts, work.workdir) == ("base", ("/data:/data:ro",), "sub")
    assert work.ulimits == {"memlock": "unlimited", "nofile": "4096"}
    assert (work.junit, work.silence_timeout_s) == (("out/*.xml",), 90)


def test_tests():
    keys = "shards: 4, list: {run: ls}, waives: w, durations: d, timeout: 5s, ranks: 2, mpi: pmi2"
    assert job(f"tests: {{gtest: bin -v, {keys}}}").work.tests == records.TestSettings(
        "gtest", "bin -v", 4, list_run="ls", waives="w", durations="d", timeout_s=5, ranks="2", mpi="pmi2"
    )
    assert job("tests: {pytest: , list: l.txt}").work.tests == records.TestSettings(
        "pytest", "", list_file="l.txt"
    )


def test_an_empty_preflight_differs_from_none():
    assert job("run: x", "preflight: []").work.preflight == ()
    assert job("run: x").work.preflight is None


@pytest.mark.parametrize(
    ("lines", "kind", "experiments"),
    [
        ([], "test", False),
        (["artifacts: out"], "build", False),
        (["artifacts: out", "tests: {pytest: .}"], "test", True),
        (["kind: build", "tests: {pytest: .}", "experiments: false"], "build", False),
    ],
)
def test_defaults_that_follow_from_other_keys(lines, kind, experiments):
    loaded = job("run: x", *lines)
    assert (loaded.kind, loaded.experiments) == (kind, experiments)


def test_a_stage_replaces_a_default_but_env_merges():
    loaded = jobs("""
        env: {A: top, B: top}
        defaults: {env: {B: default, C: default}, image: base, cpus: 2, run: make}
        stages:
          own: {env: {C: own, A: null}, image: none, cpus: null, steps: [ninja]}
          plain: {env: }
    """)
    own, plain = loaded.values()
    assert own.work.env == {"A": None, "B": "default", "C": "own"}
    assert (own.work.image, own.resources.cpus, own.work.steps[0].run) == (None, None, "ninja")
    assert plain.work.env == {"A": "top", "B": "default", "C": "default"}
    assert (plain.work.image, plain.resources.cpus, plain.work.steps[0].run) == ("base", 2, "make")


def test_params_beat_the_top_level_env_and_stay_text():
    pipeline = load("env: {MODE: a}\nparams: {MODE: b, N: 1}\n" + stage("run: x"), N="${{ matrix.n }}")
    assert pipeline.params == pipeline.jobs[0].work.env == {"MODE": "b", "N": "${{ matrix.n }}"}


def test_an_unknown_param_is_refused():
    assert "Did you mean 'MODE'?" in fault("params: {MODE: b}\n" + stage("run: x"), mode="c").message


def test_a_pipeline_is_named_after_its_folder_or_file(tmp_path):
    for name in ("sgate.yml", "nightly.yml"):
        (tmp_path / name).write_text(stage("run: x"))
    assert load_pipeline(tmp_path).name == tmp_path.name
    assert load_pipeline(tmp_path / "nightly.yml").name == "nightly"


def test_names_that_look_the_same_are_the_same():
    pipeline = load("name: cafe\u0301\xa0ci\nstages: {cafe\u0301: {run: x}, b: {run: x, needs: caf\xe9}}")
    assert (pipeline.name, pipeline.jobs[1].needs[0].job) == ("caf\xe9 ci", "caf\xe9")


def test_a_missing_file_gets_a_cure(tmp_path):
    with pytest.raises(InputError, match="sgate init"):
        load_pipeline(tmp_path)
    (tmp_path / "sgate.yaml").touch()
    with pytest.raises(InputError, match=r"Did you mean .*sgate\.yaml"):
        load_pipeline(tmp_path)


def test_a_pipeline_survives_being_stored():
    pipeline = load(EXAMPLE)
    assert codec.loads(type(pipeline), codec.dumps(pipeline)) == pipeline


@pytest.mark.parametrize("page", ["reference/pipeline.md", "guides/selection.md"])
def test_the_manuals_examples_load(page):
    examples = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert examples
    assert all(load(example).jobs for example in examples)
