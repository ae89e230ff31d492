"""The guides' own commands, taken from their pages."""

import json
import os
import re
import shlex
import shutil
import subprocess
import textwrap
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from tests.support.project import SGATE
from tests.support.tools import ROOT, require

FAILING_PIPELINE = """
    params: {TITLE: none}
    stages: {unit: {run: 'echo "$TITLE"; echo "ring.c:3:1: error: unknown type name"; false'}}
"""
FAILING_MAKEFILE = "all:\n\t@echo 'ring.c:3:1: error: unknown type name'; false\n"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / "guides" / page).read_text(), re.DOTALL)


def bash(project, script, *options, **variables):
    """As a user whose PATH holds sgate."""
    project.save_site()
    env = os.environ | project.env | variables | {"PATH": f"{Path(SGATE).parent}:{os.environ['PATH']}"}
    command = ["bash", "-e", *options, "-c", script]
    return subprocess.run(command, cwd=project.root, env=env, capture_output=True, text=True, timeout=200)


@pytest.fixture
def failing(on_local):
    require("make")
    on_local.write("sgate.yml", FAILING_PIPELINE)
    on_local.write("Makefile", FAILING_MAKEFILE)
    on_local.commit()
    on_local.git("update-ref", "refs/remotes/origin/main", "HEAD")
    return on_local


def test_an_imported_matrix_runs_on_slurm(on_slurm):
    shutil.copytree(ROOT / "examples" / "ci-demo", on_slurm.root, dirs_exist_ok=True)
    done = bash(on_slurm, blocks("ci-demo.md", "sh")[0])
    assert done.returncode == 0, done.stdout + done.stderr
    assert "job_matrix.yaml:14: The Jenkins label launcher" in done.stderr
    run = on_slurm.status()
    assert run.states() == {"checksum-sha1": "passed", "checksum-sha256": "passed"}
    assert run.job("checksum-sha1")["attempts"][0]["partition"] == "gpu-a"
    assert "data.bin: OK" in on_slurm.log("checksum-sha256")

    matrix = on_slurm.root / "job_matrix.yaml"
    matrix.write_text(matrix.read_text().replace("TEST_TIMEOUT: 10", "TEST_TIMEOUT: 40"))
    (finding,) = on_slurm.json("lint", matrix.name, expect=1)["findings"]
    assert (finding["rule"], re.findall(r"(\d+) minutes", finding["message"])) == (
        "time-budget",
        ["45", "30"],
    )
    assert "needs a list of `steps`" in on_slurm.sgate("import", "sgate.yml", expect=2).stderr


def test_the_llm_pipeline_selects_and_runs_its_jobs(on_slurm):
    shutil.copytree(ROOT / "examples" / "tensorrt-llm", on_slurm.root, dirs_exist_ok=True)
    on_slurm.commit()
    plans, run = blocks("tensorrt-llm.md", "sh")
    for line in plans.splitlines():
        command, _, names = line.partition("#")
        assert [job["name"] for job in on_slurm.json(*shlex.split(command)[1:])["jobs"]] == names.split()
    done = bash(on_slurm, run)
    assert done.returncode == 0, done.stdout + done.stderr
    status = on_slurm.status()
    assert list(status.states().values()) == ["passed"] * 8
    assert status.job("test-h100-cpp")["attempts"][0]["partition"] == "gpu-b"
    assert status.job("test-h100-cpp")["tests"]["waived"] == ["tests/test_decoding.py::test_empty_row"]


class Workflow:
    """Runs the steps that are scripts or sgate's action, as GitHub's documentation describes."""

    def __init__(self, project, context):
        self.project, self.context, self.failed = project, context, False
        self.files = {f"GITHUB_{name}": project.marks / name for name in ("STEP_SUMMARY", "OUTPUT")}

    def run(self, steps):
        for step in steps:
            if self.failed and "if" not in step:
                continue
            if "run" in step:
                self._script(step)
            elif "sgate" in step["uses"]:
                self._action(step)

    def _action(self, step):
        action = YAML().load(ROOT / "action.yml")
        assert set(step["with"]) <= set(action["inputs"])
        for name, declared in action["inputs"].items():
            self.context[f"inputs.{name}"] = self._filled(step["with"].get(name, declared.get("default", "")))
        failed_before, self.failed = self.failed, False
        self.run(action["runs"]["steps"])
        self.failed |= failed_before
        for name, declared in action["outputs"].items():
            self.context[f"steps.{step.get('id')}.outputs.{name}"] = self._filled(declared["value"])

    def _script(self, step):
        assert "${{" not in step["run"]
        env = {name: self._filled(value) for name, value in step.get("env", {}).items()}
        env |= {name: str(path) for name, path in self.files.items()} | {
            "RUNNER_TEMP": str(self.project.marks)
        }
        options = ["-o", "pipefail"] if step.get("shell") == "bash" else []
        self.failed |= bash(self.project, step["run"], *options, **env).returncode != 0
        for name, _, value in (line.partition("=") for line in self.project.mark("OUTPUT")):
            self.context[f"steps.{step.get('id')}.outputs.{name}"] = value

    def _filled(self, text):
        return re.sub(r"\$\{\{ (\S+) \}\}", lambda match: self.context.get(match[1], ""), text)


def run_workflow(project, index, context):
    (job,) = YAML().load(blocks("github-actions.md", "yaml")[index])["jobs"].values()
    workflow = Workflow(project, context)
    workflow.run(job["steps"])
    return workflow


def test_the_action_runs_a_pipeline_and_keeps_its_inputs_as_text(failing):
    title = """$(touch pwned) `touch pwned` "; touch pwned; ' *"""
    workflow = run_workflow(failing, 0, {"github.base_ref": "main", "github.event.pull_request.title": title})
    assert workflow.failed
    assert workflow.context["steps.sgate.outputs.state"] == "failed"
    assert title in failing.log("unit")
    assert not (failing.root / "pwned").exists()
    assert "unknown type name" in "".join(failing.mark("STEP_SUMMARY"))
    assert "<failure" in (failing.root / "report.xml").read_text()


def test_the_action_explains_a_log(failing):
    assert run_workflow(failing, 1, {}).failed
    assert "**TL;DR** (code)" in "".join(failing.mark("STEP_SUMMARY"))


def test_the_gitlab_jobs(failing):
    jobs = YAML().load(*blocks("gitlab.md", "yaml"))
    variables = {
        "CI_MERGE_REQUEST_DIFF_BASE_SHA": failing.git("rev-parse", "HEAD").strip(),
        "CI_BUILDS_DIR": str(failing.marks),
        "CI_JOB_ID": "1",
        "CI_JOB_STATUS": "failed",
    }
    for job in jobs.values():
        assert bash(failing, "\n".join(job["script"]), **variables).returncode in (1, 2)
        after = bash(failing, "\n".join(job["after_script"]), **variables)
        assert after.returncode == 0, after.stderr
    assert "<failure" in (failing.root / "report.xml").read_text()
    assert "code/compile" in after.stdout


def test_the_jenkins_steps(failing):
    scripts = re.findall(r"sh '''(.*?)'''", "".join(blocks("jenkins.md", "groovy")), re.DOTALL)
    assert not any("\\" in script for script in scripts)  # Groovy would read it
    variables = {"WORKSPACE_TMP": str(failing.marks), "CHANGE_TARGET": "main"}
    run, report, explain = (bash(failing, textwrap.dedent(script), **variables) for script in scripts)
    assert (run.returncode, report.returncode, explain.returncode) == (1, 0, 1)
    assert json.loads((failing.marks / "sgate.json").read_text())["state"] == "failed"
    assert "<failure" in (failing.root / "report.xml").read_text()
    assert "code/compile" in explain.stdout
