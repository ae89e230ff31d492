import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sgate.cluster.scheduler import margin_s
from sgate.importers.cidemo.convert.pipeline import import_matrix
from sgate.importers.cidemo.lint import lint_matrix
from sgate.model.job import Resources
from sgate.pipeline.load import parse_pipeline
from tests.importers.cidemo.matrices import allocate, images, matrix, run, shell, slurm, stop


def imported(text):
    result = import_matrix(text, "m.yaml")
    return {job.name: job for job in parse_pipeline(result.text, "sgate.yml").jobs}, result


def passes(job, folder, **variables):
    """Runs the job's steps as sgate does, without the cluster."""
    output = folder / "output"
    output.touch()
    for step in job.work.steps:
        outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
        own = {
            "PATH": "/usr/bin:/bin",
            "SGATE_OUTPUT": str(output),
            "SGATE_RUN": "7",
            "SGATE_WORKSPACE": str(folder),
        }
        env = own | variables | job.work.env | outputs | step.env
        if subprocess.run(["bash", "-e", "-o", "pipefail", "-c", step.run], env=env, cwd=folder).returncode:
            return False
    return True


def test_an_allocation_becomes_a_stage():
    extra = [
        "--gres=gpu:h100:${N},nic:1",
        "--mem=32G",
        "--mincpus=16",
        "-A ci",
        "--reservation=r",
        "--exclusive",
    ]
    image = {"dockerImage": "registry.example.org#/team/dev:${cuda}", "slurmEnv": ["SHARD=${w}", "A=b,c=d"]}
    jobs, result = imported(
        matrix(
            allocate("02:45:00", args={"nodes": 2, "immediateTimeout": 600, "extraArgs": extra}),
            run(45, args=image | {"extraArgs": ["--ntasks-per-node=4", "--container-mounts=/a:/b"]}),
            stop(),
            env={"N": 2},
            matrix={"axes": {"cuda": ["12.10", "13.0"], "w": [0, 1]}, "exclude": [{"cuda": "13.*", "w": 1}]},
            timeout_minutes=300,
        )
    )
    assert list(jobs) == ["demo-12.10-0", "demo-12.10-1", "demo-13.0-0"]
    job = jobs["demo-12.10-1"]
    sbatch = ("--gres=nic:1", "--reservation=r")
    assert job.resources == Resources(("gpu",), "ci", None, None, True, 2, 16, 32768, 2, "h100", sbatch)
    assert (job.time_s, job.queue_timeout_s) == (165 * 60, 600)
    assert (job.work.image, job.work.mounts) == ("registry.example.org/team/dev:12.10", ("/a:/b",))
    (step,) = job.work.steps
    assert (step.run, step.timeout_s, step.ranks, step.mpi) == ("make check", 45 * 60, "8", "pmix")
    assert step.env == {"SHARD": "1", "A": "b,c=d"}
    assert "timeout: 300m\nfail_fast: false" in result.text
    assert result.text.count("make check") == 1


def test_steps_around_allocations_become_a_chain_of_stages():
    jobs, _ = imported(
        matrix(
            shell("make image", credentialsId="push"),
            allocate(),
            run(args={"dockerImage": "registry.example.org#app:${BUILD_NUMBER}"}),
            shell("on the pod"),
            run(args={"dockerImage": "registry.example.org#app:${BUILD_NUMBER}"}),
            stop(),
            shell(
                "upload",
                archiveArtifacts="logs/*.log, ${WORKSPACE}/out-${BUILD_ID}.tar",
                archiveJunit="r.xml",
            ),
            credentials=[{"credentialsId": "push", "usernameVariable": "LOGIN", "passwordVariable": "KEY"}],
            runs_on_dockers=images("gcc", limits="{memory: 2Gi, cpu: 1500m}"),
            pipeline_start=shell("hello"),
            pipeline_stop=shell("goodbye"),
        )
    )
    needs = {name: [need.job for need in job.needs] for name, job in jobs.items()}
    assert needs == {
        "start": [],
        "prepare": ["start"],
        "demo": ["prepare"],
        "finish": ["demo"],
        "stop": ["finish"],
    }
    prepare, main, finish = jobs["prepare"], jobs["demo"], jobs["finish"]
    assert (prepare.secrets, prepare.resources.cpus, prepare.resources.memory_mb) == (
        ("LOGIN", "KEY"),
        2,
        2048,
    )
    assert "IMAGE=registry.example.org/app:1000000${SGATE_RUN}" in prepare.work.steps[-1].run
    assert main.work.image == "${{ needs.prepare.IMAGE }}"
    assert [step.image for step in main.work.steps[-3:]] == [None, "registry.example.org/gcc:1", None]
    assert (finish.work.artifacts, finish.work.junit) == (("logs/*.log", "out-*.tar"), ("r.xml",))


def test_each_image_gets_the_steps_that_select_it():
    jobs, result = imported(
        matrix(
            shell("make"),
            shell("tidy", containerSelector="{name: 'clang'}"),
            shell("spell", containerSelector="{category: 'tool'}"),
            runs_on_dockers=[*images("gcc", "icc", "clang"), *images("lint", category="tool")],
        )
    )
    found = {job.work.image.split("/")[1]: [step.run for step in job.work.steps[1:]] for job in jobs.values()}
    assert found == {"gcc:1": ["make"], "icc:1": ["make"], "clang:1": ["make", "tidy"], "lint:1": ["spell"]}
    assert result.notes == []


def test_a_wrapper_scripts_arguments_are_carried_over():
    allocation = "ci/slurm_allocate.sh --slurm_partition=gpu --slurm_job_timeout=30 --slurm_job_id_file=a.id"
    use = 'set -x\nci/run_on_slurm.sh --test_script_path="make "${GOAL}"" --slurm_env="A=1,2,B=3"'
    jobs, _ = imported(
        matrix(shell(allocation), shell(use, 20), env={"GOAL": "check", "SLURM_GRES": "gpu:2"})
    )
    job = jobs["demo"]
    assert (job.resources.partitions, job.resources.gpus, job.time_s) == (("gpu",), 2, 1800)
    assert [(step.run, step.env) for step in job.work.steps] == [("make check", {"A": "1,2", "B": "3"})]


def test_variables_reach_the_scripts(tmp_path):
    env = {"OUT": '${WORKSPACE}/a "b" `c`', "MODE": "fast", "TAG": "${MODE}-${BUILD_NUMBER}-${VERSION}"}
    check = 'printenv OUT TAG OWN name > seen; echo "$name"'
    jobs, _ = imported(
        matrix(shell(check, env={"OWN": "${TAG}!"}), env=env, runs_on_agents=[{"nodeLabel": "big"}])
    )
    assert not passes(jobs["demo"], tmp_path)
    assert passes(jobs["demo"], tmp_path, VERSION="2")
    seen = [f'{tmp_path}/a "b" `c`', "fast-10000007-2", "fast-10000007-2!", "big"]
    assert (tmp_path / "seen").read_text().splitlines() == seen


def test_what_slurm_env_or_the_script_sets_is_defined(tmp_path):
    step = run(script='read -r B <<< 2; test "${A}${B}" = 12', args={"slurmEnv": ["A=1"]})
    jobs, result = imported(matrix(allocate(), step))
    assert passes(jobs["demo"], tmp_path)
    assert not any("defines" in note for _, note in result.notes)


def test_a_matrix_that_only_builds_images_is_sound_but_cannot_pass(tmp_path):
    text = "job: base\nruns_on_dockers:\n  - {\n    file: Dockerfile.base,\n    name: base\n  }\n"
    assert lint_matrix(text, "m.yaml") == []
    jobs, result = imported(text)
    assert not passes(jobs["base"], tmp_path)
    assert any(line == 3 and "Dockerfile.base" in note for line, note in result.notes)


@pytest.mark.parametrize(
    ("step", "top", "line", "word"),
    [
        (run(args={"slurmEnv": ["ALL", "HUB_URL"]}), {}, 4, "HUB_URL"),
        (shell("make", args=["all"]), {}, 4, "args"),
        (run(), {"volumes": [{"mountPath": "/a", "hostPath": "/a"}]}, 5, "volumes"),
        (run(), {"kubernetes": {"limits": "{cpu: 2}"}}, 5, "limits"),
        (run(), {"pipeline_stop": {**stop(), "name": ""}}, 5, "pipeline_stop"),
        (run(), {"credentials": [{"credentialsId": "spare", "variable": "KEY"}]}, 5, "spare"),
        (shell("scancel 1", credentialsId="login"), {}, 4, "credentialsId"),
        (shell("ci/run_on_slurm.sh suite", env={"MODE": "fast"}), {}, 4, "env is left out"),
        (run(script="ulimit -c 0 && git clone -q $URL . && make"), {}, 4, "Remove the clone"),
        (shell('git clone "$URL" "${WORKSPACE}/"'), {}, 4, "Remove the clone"),
        (run(script="cd /ws && git clone $URL . && git checkout ${sha1}"), {}, 4, "its own clone"),
        (shell("git clone $URL own\ngit -C own fetch origin $AT"), {"env": {"AT": "$sha1"}}, 4, "own clone"),
        (run(args={"dockerImage": "app:1"}), {}, 4, "`workdir`"),
        (run(script="(set -e; make); [ $? = 0 ] || bad=1"), {}, 4, "`set +e`"),
        (shell("dmesg | grep mlx | tail"), {}, 4, "pipefail"),
        (shell("ibv_devinfo | head -3"), {}, 4, "pipefail"),
        (shell("git diff ${ghprbTargetBranch:-}"), {}, 4, "ghprbTargetBranch"),
        (shell("bash -c 'make $GOAL'"), {}, 4, "GOAL"),
        (shell("make"), {"timeout_minutes": 90}, 5, "`time`"),
    ],
)
def test_small_losses_are_listed_too(step, top, line, word):
    _, result = imported(matrix(allocate(), step, **top, runs_on_dockers=images("gcc")))
    assert [at for at, note in result.notes if word in note] == [line]
    assert not any("ALL" in note for _, note in result.notes)


@pytest.mark.parametrize(
    ("step", "word"),
    [
        (run(script="git clone https://example.org/dependency dependency"), "clone"),
        (run(script="cd $(mktemp -d) && git clone https://example.org/dependency ."), "clone"),
        (run(script="git clone https://example.org/tool tool && git -C tool checkout v1"), "clone"),
        (run(script="set +e; make; echo $?"), "set +e"),
        (run(script="set -ex; make || echo $?"), "set +e"),
        (shell("make | tee log"), "pipefail"),
        (shell("dmesg | head || true"), "pipefail"),
        (shell("dmesg | head", shell="#!/bin/bash -eo pipefail"), "pipefail"),
        (shell("ls -l | awk '{print $NF}'"), "NF"),
        (shell("make ${GOAL:-all}"), "GOAL"),
        (run(), "`workdir`"),
        (run(args={"dockerImage": "app:1", "extraArgs": ["--container-workdir=/app"]}), "`workdir`"),
        (run(args={"dockerImage": "app:${BUILD_NUMBER}"}), "`artifacts`"),
        (run(credentialsId="${ID}"), "binds"),
    ],
)
def test_no_loss_is_listed_where_there_is_none(step, word):
    credentials = [{"credentialsId": "hub", "variable": "KEY"}]
    _, result = imported(matrix(allocate(), step, credentials=credentials, env={"ID": "hub"}))
    assert [note for _, note in result.notes if word in note] == []


def test_an_undefined_variable_is_listed_once_with_its_origin():
    groovy = {"shell": "action", "module": "groovy", "run": "env.SUITE = env.GOAL == 'all' ? 'a' : 'b'"}
    _, result = imported(matrix(groovy, shell("make $GOAL"), shell("./check $GOAL $SUITE")))
    assert [(line, note.split(". ")[0]) for line, note in result.notes if "`params`" in note] == [
        (4, "Nothing here defines GOAL"),
        (5, "The Groovy on line 3 set SUITE"),
    ]


def test_a_step_that_stands_in_keeps_the_timeout_and_names_the_program(tmp_path, capfd):
    jobs, _ = imported(matrix(allocate(), shell("${TOOLS}/run_on_slurm.sh suite", 25)))
    assert jobs["demo"].work.steps[-1].timeout_s == 25 * 60
    assert not passes(jobs["demo"], tmp_path)
    assert "through ${TOOLS}/run_on_slurm.sh" in capfd.readouterr().err


@pytest.mark.parametrize(("ranks", "can_pass"), [(1, True), (4, False)])
def test_ranks_on_some_of_the_nodes_are_not_spread_over_all(ranks, can_pass, tmp_path):
    step = run(script="true", args={"extraArgs": ["--nodes=1", f"--ntasks-per-node={ranks}"]})
    jobs, result = imported(matrix(allocate(args={"nodes": 2}), step))
    assert passes(jobs["demo"], tmp_path) is can_pass
    assert ("`nodes: 1`" in result.text and "# ntasks-per-node: 4" in result.text) is not can_pass


def test_a_script_of_the_repository_gets_the_build_number_and_the_registry(tmp_path):
    (tmp_path / "check.sh").write_text('test "$registry_host$registry_path:$BUILD_NUMBER" = hub/ci:10000007')
    jobs, _ = imported(matrix(shell("bash check.sh"), registry_host="hub", registry_path="/ci"))
    assert passes(jobs["demo"], tmp_path)


def test_scripts_can_compute_with_the_build_number(tmp_path):
    jobs, _ = imported(matrix(allocate(), run(script="test $((${BUILD_NUMBER} % 100 + 1)) = 8")))
    assert passes(jobs["demo"], tmp_path)


def test_a_step_that_a_parameter_enables_runs_unless_that_is_false(tmp_path):
    jobs, result = imported(matrix(shell("exit 1", enable="${FULL}")))
    assert not passes(jobs["demo"], tmp_path)
    for off in ("false", "False", "no", "0"):
        assert passes(parse_pipeline(result.text, "sgate.yml", {"FULL": off}).jobs[0], tmp_path)


def test_other_interpreters_and_always_keep_their_meaning(tmp_path):
    jobs, _ = imported(
        matrix(shell('BEGIN { print 1 > "awk" }', shell="#!/usr/bin/awk -f", always="touch after; false"))
    )
    assert passes(jobs["demo"], tmp_path)
    assert (tmp_path / "awk").exists() and (tmp_path / "after").exists()
    assert jobs["demo"].work.steps[-1].always


def with_credential(keys):
    return matrix(shell("true", credentialsId="id"), credentials=[{"credentialsId": "id", **keys}])


def test_a_secret_that_was_text_stays_a_variable(tmp_path):
    jobs, _ = imported(with_credential({"type": "string", "variable": "KEY"}))
    assert passes(jobs["demo"], tmp_path)
    assert jobs["demo"].secrets == ("KEY",)


def test_resources_that_only_a_wrapper_knows_are_listed():
    _, result = imported(matrix(shell("ci/slurm_allocate.sh --nodes=2"), shell("srun ./check")))
    assert (3, "Copy from ci/slurm_allocate.sh what it asks for: partition, time.") in result.notes


SALLOC = shell("salloc --no-shell")
LOST = {
    "groovy": (
        matrix(shell("true"), {"shell": "action", "module": "groovy", "run": "error('no')\nexit 0"}),
        4,
    ),
    "another operation": (matrix(slurm("batch", {})), 3),
    "no script": (matrix(allocate(), slurm("run", {})), 4),
    "a script that Jenkins sets": (matrix(allocate(), run(script="${SUITE}")), 4),
    "a partition that Jenkins sets": (matrix(allocate(args={"partition": "$P"}), run(script="true")), 3),
    "ranks that Jenkins sets": (matrix(allocate(), run(script="true", args={"extraArgs": ["-n $N"]})), 4),
    "a wrapper's own arguments": (matrix(SALLOC, shell("ci/run_on_slurm.sh suite 4")), 4),
    "a wrapper in a loop": (
        matrix(SALLOC, shell("for t in a b; do ci/slurm.sh --test_script=true; done")),
        4,
    ),
    "a check beside the release": (matrix(SALLOC, shell("scancel 1; grep PASS log")), 4),
    "a wrapper that may run tests itself": (matrix(shell("ci/slurm_alloc_and_go.sh"), shell("true")), 3),
    "a script of ci-demo's": (matrix(shell("true", resource="actions/scan.sh")), 3),
    "a secret file": (with_credential({"type": "file", "variable": "KEY"}), 3),
    "a key's file": (with_credential({"type": "sshUserPrivateKey", "keyFileVariable": "KEY"}), 3),
    "TAP": (matrix(shell("true", archiveTap="*.tap")), 3),
    "waits_for": (matrix(shell("true", waits_for={"step": "deploy"})), 3),
    "an expression": (matrix(shell("true '${{ x }}'")), 3),
    "nothing left": (matrix(shell("true", enable=False)), 3),
}


@pytest.mark.parametrize("case", LOST)
def test_work_that_is_not_carried_over_is_listed_and_cannot_pass(case, tmp_path):
    text, line = LOST[case]
    jobs, result = imported(text)
    assert not all(passes(job, tmp_path) for job in jobs.values())
    assert line in dict(result.notes)
    assert f"#   line {line}: " in result.text


def test_a_job_for_another_architecture_cannot_pass_here(tmp_path):
    jobs, _ = imported(matrix(shell("true"), matrix={"axes": {"arch": ["s390x"]}}))
    assert not passes(jobs["demo"], tmp_path)


@pytest.mark.parametrize(
    "targets",
    [
        {"runs_on_dockers": [*images("gcc"), *images("gcc", arch="aarch64")]},
        {"runs_on_dockers": [*images("ib", limits="{rdma/ib: 1}"), *images("roce", limits="{rdma/eth: 1}")]},
        {"runs_on_dockers": [*images("ib", nodeSelector="net=ib"), *images("roce", nodeSelector="net=eth")]},
        {"runs_on_agents": [{"nodeLabel": "ib"}, {"nodeLabel": "roce"}]},
    ],
)
def test_branches_for_different_machines_get_a_stage_each(targets):
    jobs, _ = imported(matrix(shell("make"), **targets, matrix={"axes": {"mode": ["debug", "release"]}}))
    assert len(jobs) == 4
    assert len({job.stage for job in jobs.values()}) == 2


def test_added_steps_do_not_count_against_the_runs_timeout():
    jobs, result = imported(matrix(shell("make", 55), timeout_minutes=60))
    job = jobs["demo"]
    assert [step.timeout_s for step in job.work.steps] == [None, 55 * 60]
    assert job.time_s - margin_s(job.time_s) > 55 * 60
    assert result.notes == []


def test_a_colon_is_not_written_bare_within_brackets():
    volumes = [{"mountPath": "/a", "hostPath": "/b"}]
    _, result = imported(matrix(shell("make"), runs_on_dockers=images("gcc"), volumes=volumes))
    assert "- /b:/a\n" in result.text


def test_a_script_whose_name_misleads_is_kept():
    jobs, _ = imported(matrix(shell("ci/slurm_cancel_demo.sh")))
    assert jobs["demo"].work.steps[-1].run == "ci/slurm_cancel_demo.sh"


def test_unknown_keys_are_listed_with_their_lines():
    _, result = imported(
        matrix(
            shell("a", onfail="b"),
            shell("a", publishHTML={}),
            allocate(),
            run(args={"export_it": 1}),
            shell("a", containerSelector="{name: 'x'}"),
            batchSize=2,
            runs_on_dockers=images("gcc", file="Dockerfile"),
        )
    )
    for line, word in {
        3: "onfail",
        4: "publishHTML",
        6: "export_it",
        7: "no branch",
        8: "batchSize",
        9: "Dockerfile",
    }.items():
        assert any(at == line and word in note for at, note in result.notes)


TEXT = st.text(st.sampled_from(" \t\n\"'#:{}[],-|>&*!%@\\é\x1b\u2028a10"), max_size=12)


@settings(max_examples=60)
@given(TEXT, TEXT)
def test_any_text_survives(script, value):
    jobs, _ = imported(matrix(shell(f"x{script}", name=value), env={"V": value}))
    assert (jobs["demo"].work.steps[-1].run, jobs["demo"].work.env["V"]) == (f"x{script}", value)
