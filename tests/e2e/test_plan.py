import os
import shutil

from sgate.engine.clusters import Clusters
from sgate.engine.plan.forecast import Forecaster
from sgate.engine.plan.plan import Options
from sgate.model.trigger import Trigger, TriggerKind
from sgate.site.load import load_site
from sgate.store.store import Store
from sgate.tools.preview import plan_markdown_for

BEFORE = """
    stages:
      build: {run: make, time: 10m}
      unit: {needs: build, gpus: 1, time: 30m, retries: 0, matrix: {suite: [a, b]}, run: make check}
      soak: {when: post-merge, gpus: 2, time: 1h, retries: 0, run: make soak}
"""
AFTER = """
    stages:
      build: {run: make, time: 10m}
      unit: {needs: build, gpus: 2, time: 30m, retries: 1, matrix: {suite: [a, b]}, run: make check}
      huge: {nodes: 9, run: "true"}
"""


def test_a_reviewer_sees_what_changed_what_it_costs_and_what_slurm_refuses(on_slurm, monkeypatch):
    on_slurm.pipeline(BEFORE)
    on_slurm.commit()
    assert "has not changed since main" in on_slurm.sgate("plan", "--base", "main").stdout
    on_slurm.pipeline(AFTER)

    plan = on_slurm.json("plan", "--base", "main")
    changes = plan["changes"]
    assert plan["gpu_hours"] == {"once": 2, "worst": 4}
    assert (changes["added"], changes["removed"]) == (["huge"], ["soak"])
    assert changes["changed"][0] == {
        "name": "unit-a",
        "differences": [
            {"key": "gpus", "before": "1", "after": "2"},
            {"key": "retries", "before": "0", "after": "1"},
        ],
    }
    assert changes["gpu_hours"]["all"]["before"]["worst"] == 3

    text = on_slurm.sgate("plan", "--base", "main").stdout
    for words in (
        "changed unit-a, unit-b",
        "+ gpus: 2",
        "from 1 to 4 (+3)",
        "did not accept huge",
        "would start",
    ):
        assert words in text

    monkeypatch.setenv("SGATE_CONFIG", on_slurm.env["SGATE_CONFIG"])
    options, store = Options(on_slurm.root, base="main"), Store()
    with Clusters(load_site(), store.home) as clusters:
        assert "**Removed**: soak" in plan_markdown_for(options, clusters, store)
    assert (on_slurm.lab.queue(), on_slurm.status()) == ([], None)


def test_equal_shards_share_an_entry_and_other_jobs_do_not(on_slurm):
    on_slurm.pipeline("""
        stages:
          unit: {shards: 300, gpus: 1, time: 6m, retries: 0, run: make check}
          sizes: {needs: unit, matrix: {n: [1, 2, 3]}, cpus: "${{ matrix.n }}", run: make sizes}
          soak: {when: post-merge, shards: 50, run: make soak}
    """)
    lines = on_slurm.sgate("plan").stdout.splitlines()
    assert [line for line in lines if ", on cluster" in line] == [
        f"{title}, on cluster test"
        for title in ("unit-1 to unit-300 (300 jobs, each like the first)", "sizes-1", "sizes-2", "sizes-3")
    ]
    assert lines.count("  needs: unit-1 to unit-300") == 3
    assert [line.split(":")[0] for line in lines if line.startswith("soak")] == ["soak-1 to soak-50"]
    assert lines[-2].startswith("GPU hours: 30 ") and "would run 303 jobs" in lines[-1]
    assert len(on_slurm.json("plan")["jobs"]) >= 303


def test_equal_requests_are_asked_about_once(on_slurm):
    spy = on_slurm.write(
        "bin/sbatch", f'#!/bin/sh\necho >> {on_slurm.marks}/asked\nexec {shutil.which("sbatch")} "$@"\n'
    )
    spy.chmod(0o755)
    on_slurm.env["PATH"] = f"{spy.parent}:{os.environ['PATH']}"
    on_slurm.pipeline(f"""
        stages:
          test:
            matrix: {{cell: {list(range(50))}, cpus: [1, 2]}}
            cpus: ${{{{ matrix.cpus }}}}
            lock: port-${{{{ matrix.cell }}}}
            run: "true"
    """)
    assert all(job["expected_start"] for job in on_slurm.json("plan")["jobs"])
    assert len(on_slurm.mark("asked")) == 2


def test_a_pull_requests_plan_asks_only_what_the_site_allows_it(on_local, monkeypatch):
    on_local.site["clusters"]["guest"] = on_local.cluster
    on_local.site["repos"] = [
        {"name": "acme/ring", "api_url": "http://127.0.0.1:1", "token_env": "T", "outsiders_cluster": "guest"}
    ]
    on_local.commit()
    on_local.pipeline("""
        defaults: {gpus: 1, time: 1h, retries: 0, run: make}
        stages: {unit: {}, soak: {when: manual}, greedy: {when: manual, qos: urgent}}
    """)
    on_local.sgate("plan")
    monkeypatch.setenv("SGATE_CONFIG", on_local.env["SGATE_CONFIG"])
    asked, outlook = set(), Forecaster.outlook
    monkeypatch.setattr(
        Forecaster, "outlook", lambda self, job: asked.add((job.name, job.cluster)) or outlook(self, job)
    )
    options = Options(
        on_local.root,
        base="main",
        trigger=Trigger(TriggerKind.PULL_REQUEST, "acme/ring", "1", "", 1, outsider=True),
    )
    store = Store()
    with Clusters(load_site(), store.home) as clusters:
        assert "from 0 to 3 (+3)" in plan_markdown_for(options, clusters, store)
    assert asked == {("unit", "guest"), ("soak", "guest")}


def test_a_base_without_a_usable_pipeline_is_named(on_local):
    on_local.commit()
    on_local.pipeline("stages: {test: {run: make}}")
    changes = on_local.json("plan", "--base", "main")["changes"]
    assert (changes["added"], changes["note"]) == (["test"], "The base does not have this file.")
    on_local.write("sgate.yml", "stages: [")
    on_local.commit()
    on_local.pipeline("stages: {test: {run: make}}")
    assert "does not load at the base" in on_local.sgate("plan", "--base", "main").stdout


def test_a_step_shows_where_and_how_long_it_runs(on_slurm):
    steps = "{name: a, run: x, ranks: 4, timeout: 90m}, {name: b, run: x, node: 1, always: true}"
    on_slurm.pipeline(f"stages: {{work: {{nodes: 2, steps: [{steps}]}}}}")
    shown = on_slurm.sgate("plan").stdout
    assert "step a (ranks 4, timeout 1h30m):" in shown
    assert "step b (node 1, always):" in shown

    on_slurm.pipeline("stages: {work: {nodes: 2, steps: [{run: x, ranks: 4, node: 0}]}}")
    assert "'node' has no effect" in on_slurm.sgate("plan", expect=2).stderr
