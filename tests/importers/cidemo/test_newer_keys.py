"""What an import makes of placeholders, modules, caches, and a Jenkins job's parameters and timers."""

import pytest

from sgate.importers.cidemo.convert.pipeline import import_matrix
from sgate.importers.cidemo.jenkins_job import read_jenkins_job
from sgate.model.errors import InputError
from sgate.pipeline.load import parse_pipeline
from tests.importers.cidemo.matrices import allocate, images, matrix, run, shell
from tests.importers.cidemo.test_import import imported, passes

JOBS = """\
- job-template:
    name: "{proj}-nightly"
    triggers:
      - parameterized-timer:
          cron: |
            # twice
            H 3 * * * %REF=master;FAST=true
            H/20 H(4-6) * * 1-5
            TZ=Asia/Tokyo
    parameters:
      - string: {name: conf_file, default: "ci/{file}"}
      - string: {name: sha1, default: main}
      - string: {name: REF, default: "{branch}"}
      - string: {name: FIXED, default: outer}
      - bool: {name: FAST, default: yes}
      - choice: {name: MODE, choices: [debug, release]}
      - password: {name: TOKEN, default: hidden}
- project: {name: a, proj: a, file: other.yaml, branch: old, jobs: ["{proj}-nightly"]}
- project: {name: b, proj: b, branch: v1, jobs: [{"{proj}-nightly": {file: m.yaml}}]}
"""


def notes_on(text, word):
    return [line for line, note in import_matrix(text, "m.yaml").notes if word in note]


@pytest.mark.parametrize("tag", ["CI_MANAGED", "ci-managed", "@TAG@", "{{ tag }}", "REPLACE-ME", "1-TBD", ""])
def test_a_placeholder_is_listed_at_the_line_that_gives_it(tag):
    step = run(args={"dockerImage": "registry.example.org#team/dev:${T}"})
    assert notes_on(matrix(allocate(), step, env={"T": tag}), "placeholder") == [5 if tag else 4]
    pod = [{"name": "a", "url": f"registry.example.org/a:{tag}"}]
    assert notes_on(matrix(shell("make"), runs_on_dockers=pod), "placeholder") == [4]


@pytest.mark.parametrize("tag", ["latest", "26.06-py3", "LTS", "RHEL_9", "v1.2-SNAPSHOT", "1@sha256:ab12"])
def test_a_real_tag_is_not_listed(tag):
    pod = [{"name": "a", "url": "registry.example.org/managed-todos/a:${TAG}"}]
    assert notes_on(matrix(shell("make"), runs_on_dockers=pod, env={"TAG": tag}), "placeholder") == []


def test_an_image_that_jenkins_names_or_pushes_is_listed():
    step = run(args={"dockerImage": "dev:${T}"})
    groovy = {"name": "tag", "shell": "action", "module": "groovy", "run": "env.T = tagOf()"}
    assert notes_on(matrix(groovy, allocate(), step, env={"T": "1"}), "replaced T") == [6]
    env = {"T": "${BUILD_NUMBER}"}
    assert notes_on(matrix(allocate(), step, env=env), "seen to push") == [4]
    assert notes_on(matrix(shell("podman push dev:$T"), allocate(), step, env=env), "seen to push") == []


def test_the_modules_that_all_steps_load_become_the_setup():
    build, check = shell("set -x\nmodule load gcc\nmodule load cmake\nmake"), shell("module load gcc\nctest")
    work = imported(matrix(build, check))[0]["demo"].work
    assert work.setup.strip() == "module load gcc"
    assert [step.run for step in work.steps[1:]] == ["set -x\nmodule load cmake\nmake", "ctest"]
    work = imported(matrix(check, shell("make docs")))[0]["demo"].work
    assert work.setup.startswith("type module") and work.steps[1].run == check["run"]
    assert not imported(matrix(shell("echo module load")))[0]["demo"].work.setup


def test_a_cache_on_a_volume_moves_into_the_workspace(tmp_path):
    top = {"env": {"CCACHE_DIR": "/pvc/c", "PIP_CACHE_DIR": "/pvc2"}, "pvc_volumes": [{"mountPath": "/pvc"}]}
    step = shell('test "$CCACHE_DIR" = "$PWD/.ccache"')
    job = imported(matrix(step, runs_on_dockers=images("gcc"), **top))[0]["demo"]
    assert [cache.path for cache in job.work.caches] == [".ccache"] and passes(job, tmp_path)


def test_a_file_that_only_a_failure_leaves_does_not_fail_a_pass():
    job = imported(matrix(shell("make", **{"archiveArtifacts-onfail": "core.log"})))[0]["demo"]
    assert job.work.artifacts == ("core.log*",)


def test_notes_lead_to_services_and_allow_failure():
    assert notes_on(matrix(shell("etcd > log &"), shell("a && b & wait"), shell("a 2>&1")), "`services`") == [
        3
    ]
    groovy = {"name": "scan", "shell": "action", "module": "groovy", "run": "warnError('x') { sh 'scan' }"}
    assert notes_on(matrix(groovy), "`allow_failure`") == [3]


def test_a_jenkins_jobs_parameters_and_timers_are_carried_over():
    text = matrix(shell('git checkout "$REF"'), shell("soak", enable="${SOAK}"), env={"FIXED": "inner"})
    result = import_matrix(text, "ci/m.yaml", read_jenkins_job(JOBS, "jobs.yaml", "ci/m.yaml"))
    pipeline, said = parse_pipeline(result.text, "sgate.yml"), str(result.notes)
    assert pipeline.params == {"SOAK": "true", "REF": "v1", "FAST": "true", "MODE": "debug"}
    assert [(each.cron, each.params) for each in pipeline.schedules] == [
        ("0 3 * * *", {"REF": "master"}),
        ("0-59/20 4 * * 1-5", {}),
    ]
    assert "TOKEN is not carried" in said and "Asia/Tokyo" in said and "defines REF" not in said
    assert "hidden" not in result.text
    with pytest.raises(InputError, match=r"Its jobs run: m\.yaml, other\.yaml"):
        read_jenkins_job(JOBS, "jobs.yaml", "third.yaml")
