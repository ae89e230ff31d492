"""The smaller commands, the terminal, and installing."""

import os
import pty
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from sgate import __version__
from sgate.cli.main import COMMANDS
from tests.support.tools import ROOT, require, wait_for


def test_init_writes_a_pipeline_that_passes(on_local):
    on_local.sgate("init")
    assert on_local.run()["state"] == "passed"


def test_plan_shows_scripts_and_starts_and_submits_nothing(on_lab):
    on_lab.pipeline("""
        stages:
          build: {cpus: 2, steps: [{run: make, timeout: 45m}]}
          huge: {nodes: 9, run: "true"}
          nightly: {when: post-merge, run: "true"}
    """)
    plan = on_lab.json("plan")
    build, huge = plan["jobs"]
    assert (build["time_s"], build["partition"], huge["verdict"]["category"]) == (50 * 60, "all", "config")
    assert build["expected_start"]
    assert [job["name"] for job in plan["left_out"]] == ["nightly"]
    assert "--cpus-per-task=2" in on_lab.sgate("plan").stdout
    assert (on_lab.lab.queue(), on_lab.status()) == ([], None)


def test_doctor_passes_a_working_cluster(anywhere):
    report = anywhere.json("doctor")
    assert {check["status"] for check in report["checks"]} == {"ok"}
    assert ("node" in {check["check"] for check in report["checks"]}) == bool(anywhere.lab)


def test_triage_takes_a_slurm_job_from_its_id(on_lab):
    script = "echo 'main.c:3:5: error: expected declaration'; exit 2"
    job = on_lab.lab.run_as_user(
        "sbatch", "--parsable", "--wait", "-J", "old", "-o", "%x-%j.log", "--wrap", script, check=False
    )
    verdict = on_lab.json("triage", "--job", job)
    assert (verdict["category"], Path(verdict["log"]).name) == ("code", f"old-{job}.log")
    assert "no record" in on_lab.sgate("triage", "--job", "987654", expect=2).stderr


def test_logs_come_as_json_and_the_same_failure_is_related(on_local):
    on_local.pipeline("stages: {work: {run: \"echo 'a.c:1:2: error: unknown type name'; false\"}}")
    on_local.run(expect=1)
    assert "run 1 " in on_local.run(expect=1).job("work")["verdict"]["related"][0]
    assert any("unknown type name" in line["text"] for line in on_local.json("logs", 1, "work")["lines"])
    on_local.write("same.log", "a.c:1:2: error: unknown type name\n")
    assert [each[:5] for each in on_local.json("triage", "same.log")["related"]] == ["run 2", "run 1"]


@pytest.mark.parametrize(
    ("words", "cure"),
    [
        (["status"], "sgate run"),
        (["logs", "work", "1"], "sgate logs [RUN] [JOB]"),
        (["run", "missing.yml"], "sgate init"),
        (["run", "--cluster", "tset"], "'test'"),
        (["run", "--param", "MARKS"], "NAME=VALUE"),
        (["run", "--stage-list", "wrok"], "'work'"),
        (["run", "--base", "main"], "git"),
        (["gc", "--older-than", "soon"], "duration"),
        (["unpause", "work"], "Nothing is paused"),
    ],
)
def test_bad_input_exits_2_with_the_cure(on_local, words, cure):
    on_local.pipeline("stages: {work: {run: 'true'}}")
    assert cure in on_local.sgate(*words, expect=2).stderr
    assert not (on_local.workdir / "runs").exists()


def test_help_version_and_completion(on_local):
    assert on_local.sgate("--version").stdout == f"sgate {__version__}\n"
    listing = on_local.sgate("--help").stdout
    assert all(f"  {name} " in listing for name in COMMANDS)
    on_local.env |= {"_SGATE_COMPLETE": "complete_bash", "COMP_WORDS": "sgate run --det", "COMP_CWORD": "2"}
    assert on_local.sgate().stdout.split() == ["--detach", "--detailed-log"]


def test_terminal_gets_a_live_table(on_slurm):
    on_slurm.lab.run("scontrol", "update", "partitionname=gpu-b", "state=down")
    on_slurm.pipeline(
        "stages: {busy: {partition: gpu-a, run: sleep 600}, stuck: {partition: gpu-b, run: 'true'}}"
    )
    on_slurm.env |= {"TERM": "xterm", "COLUMNS": "100", "NO_COLOR": "1"}
    ours, theirs = pty.openpty()
    on_slurm.start("run", stdout=theirs)
    screen = bytearray()

    def rows():
        screen.extend(os.read(ours, 65536))
        return [line.split() for line in screen.decode(errors="replace").splitlines()]

    wait_for(lambda: any(row[:1] == ["stuck"] and row[-1] == "PartitionDown" for row in rows()))
    wait_for(lambda: any(row[:1] == ["busy"] and "running" in row[1] and "n1" in row for row in rows()))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_copy_runs_the_example(tmp_path, source):
    uv = shutil.which("uv", path=f"{sys.prefix}/bin:{os.environ['PATH']}") or require("uv")
    checkout = tmp_path / "checkout"
    shutil.copytree(ROOT / "src", checkout / "src", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, checkout)

    def run(*argv):
        subprocess.run(argv, cwd=checkout, check=True, capture_output=True)

    if source == "wheel":
        run(uv, "build", "--wheel")
        [package] = (checkout / "dist").glob("*.whl")
    else:
        run("sh", "-c", "git init -q && git add -A && git commit -qm all")
        package = f"git+file://{checkout}"
    run(uv, "venv", "--python", sys.executable, tmp_path / "venv")
    run(uv, "pip", "install", "--python", tmp_path / "venv", package)
    shutil.rmtree(checkout)
    example = shutil.copytree(ROOT / "examples" / "quickstart", tmp_path / "example")
    done = subprocess.run(
        [tmp_path / "venv/bin/sgate", "run", "--cluster", "local"],
        cwd=example,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1, done.stderr
    assert "(2 passed, 1 failed)" in done.stdout
    assert "code/" in done.stdout
    assert "File: tests/test_padding.py:8" in done.stdout
