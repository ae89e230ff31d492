"""Pyxis on the lab: the real one where it is installed, and otherwise its fake."""

import re
from pathlib import Path

import pytest

from sgate.protocol.result import Cause
from sgate.protocol.spec import Container, Private
from sgate.protocol.work import HOST_IMAGE, Ready, Service, Step
from sgate.runner.containers.leftovers import job_suffix
from sgate.runner.spawn.pyxis import entering
from sgate.runner.spawn.spec import ProcessSpec, Rank
from tests.support.attempts import PMI_HELLO, unique_sleep, work
from tests.support.enroot import pyxis_in, unpacked
from tests.support.processes import processes_with
from tests.support.registry import LOGIN

NAME = Step("name", 'echo "sgate-${SGATE_PROCESS%%-*}"')
NOISE = re.compile(r"ignoring --container-mounts|CANCELLED|Terminat|termination|srun: ")


@pytest.fixture
def submit(attempts, fakes, registry, lab):
    def submit(*steps, nodes=1, gpus=0, args=(), variables=(), scratch=None, **fields):
        image = registry.push("torch", "plain", "PYTORCH_VERSION=2.9")[0]
        private = Private({"XDG_DATA_HOME": "/of-the-caller"}, {"KEY": "hush-hush"}, {registry.host: LOGIN})
        job = work(*steps, image=image, preflight=(), **fields)
        container = Container("pyxis", args)
        place = {"scheduler": "slurm", "nodes": nodes, "gpus": gpus, "scratch": scratch}
        made = attempts.make(job, {}, private, container=container, **place)
        return made.submit(lab, *variables).finish()

    with pyxis_in(lab, fakes):
        yield submit


def is_all_gone(attempt, **variables):
    (name,) = attempt.printed("name")
    return not (unpacked(name, **variables) or processes_with(name) or list(Path("/tmp").glob(f"{name}*")))


def test_steps_and_a_service_share_one_container(submit, fakes, tmp_path):
    for name in ("first", "second", "the job's"):
        (tmp_path / name).write_text(f"{name}\n")
    sleep = unique_sleep()
    serve = f"trap 'sleep 0.3; echo saved; exit' TERM; echo served > /tmp/socket; printf up; {sleep} & wait"
    attempt = submit(
        NAME,
        "echo kept > /state; echo lasts > /tmp/file\n"
        f"{{ until [ -e /tmp/go ]; do sleep 0.1; done; touch /tmp/went; {sleep}; }} &>/dev/null &",
        'cat /state /tmp/file /tmp/socket /1 /2 /3; echo "$PWD $KEY ${LD_LIBRARY_PATH-unset}"',
        "[[ ! -t 0 && ! -t 1 && ! -t 2 && $SLURM_JOB_ID && ! ${XDG_RUNTIME_DIR-} ]]\n"
        "[[ ${SLURM_STEP_ID--5} == -5 ]]",  # Slurm 26.05 gives a batch script that number
        Step("background", "touch /tmp/go; until [ -e /tmp/went ]; do sleep 0.1; done", timeout_s=30),
        services=(Service("server", serve, ready=Ready(log="up")),),
        mounts=(f"{tmp_path}/the job's:/3",),
        args=(f"--container-mounts={tmp_path}/first:/1:ro", "--container-mounts", f"{tmp_path}/second:/2"),
        variables=["LD_LIBRARY_PATH=/of/the/host"],
    )
    assert attempt.failure is None
    files = ["kept", "lasts", "served", "first", "second", "the job's"]
    assert attempt.printed("s3") == [*files, "/sgate/workspace *** unset"]
    assert "saved" in attempt.printed("service:server")[-1]
    assert not NOISE.search(attempt.log)
    assert "hush" not in str(fakes.calls("srun"))
    assert is_all_gone(attempt) and not processes_with(sleep)


def test_ranks_on_two_nodes(submit, fakes):
    sleep = unique_sleep()
    long_line = f'{PMI_HELLO}; printf "%01020d%s\\n" 0 "$KEY"'  # Slurm cuts it within the secret
    crash = (
        'echo $SGATE_NODE $CUDA_VISIBLE_DEVICES $LOCAL_RANK; touch "$SGATE_RANK.up"\n'
        "until ls {0,1,2,3}.up; do sleep 0.1; done &>/dev/null\n"
        "test $SGATE_RANK != 3 || { ulimit -c 0; touch crashes; kill -SEGV $$; }\n"
        "until [ -e crashes ]; do sleep 0.1; done; sleep 1; exit 200"
    )
    attempt = submit(
        NAME,
        Step("long", long_line, ranks="per-node", mpi="pmi2"),
        Step("all", "echo $LOCAL_RANK", ranks="per-gpu", all_devices=True),
        Step("crash", crash, ranks="per-gpu"),
        services=(Service("server", f"echo up; {sleep}", node=1, ready=Ready(log="up")),),
        nodes=2,
        gpus=2,
        args=("--container-remap-root",),
    )
    assert sorted(attempt.printed("long")) == [f"{rank}: {0:01020}***" for rank in range(2)]
    assert sorted(attempt.printed("all")) == ["0: 0", "1: 1", "2: 0", "3: 1"]
    lines = sorted(line for line in attempt.printed("crash") if re.match(r"\d: n\d", line))
    assert lines == ["0: n1 0 0", "1: n1 1 0", "2: n2 0 0", "3: n2 1 0"]
    assert (attempt.failure.exit_code, attempt.failure.nodes) == (139, ("n2",))
    assert not NOISE.search(attempt.log)
    assert sum(call.startswith("import") for call in fakes.calls("enroot")) == 1
    assert is_all_gone(attempt) and not processes_with(sleep)


def test_two_nodes_with_one_data_folder_and_a_timeout(submit, tmp_path):
    sleep = unique_sleep()
    attempt = submit(
        Step("ranks", "echo $SGATE_NODE", ranks="per-node"),
        Step("stuck", f"(setsid {sleep} &>/dev/null 97>&- &); {sleep}", timeout_s=2),
        Step("name", NAME.run, always=True),
        nodes=2,
        variables=[f"XDG_DATA_HOME={tmp_path}/data"],
    )
    assert sorted(attempt.printed("ranks")) == ["0: n1", "1: n2"]
    assert attempt.failure.cause is Cause.STEP_TIMEOUT
    assert attempt.log.count("warning") == attempt.log.count("data folder is shared") == 1
    assert attempt.printed("stuck") == []
    assert is_all_gone(attempt, XDG_DATA_HOME=f"{tmp_path}/data") and not processes_with(sleep)


def test_a_step_that_never_ran_does_not_pass_and_what_ended_jobs_left_is_removed(
    submit, lab, tmp_path, monkeypatch
):
    live = lab.run("sbatch", "--parsable", "--hold", "--output=/dev/null", "--wrap=true")
    names = {}
    for whose, cluster, job in (
        ("ended", lab.name, "999999"),
        ("live", lab.name, live),
        ("far", "other", "999999"),
    ):
        monkeypatch.setenv("SLURM_CLUSTER_NAME", cluster)
        names[whose] = f"sgate-{'0' * 12}-0{job_suffix(job)}"
        (tmp_path / "enroot" / f"pyxis_{names[whose]}").mkdir(parents=True)
        (tmp_path / names[whose]).mkdir()
    variables = [f"XDG_DATA_HOME={tmp_path}", f"TMPDIR={tmp_path}"]

    assert submit("true", args=("--input=none",), variables=variables).failure.step == "s1"
    kept = {names["live"], names["far"]}
    assert {path.name.removeprefix("pyxis_") for path in (tmp_path / "enroot").iterdir()} == kept
    assert {path.name for path in tmp_path.glob("sgate-*")} == kept


def test_in_scratch_the_container_lies_beside_the_workspace_and_goes_with_it(submit, tmp_path):
    """What is in the workspace's folder there would be copied to the job's other nodes."""
    look = f"cd {tmp_path}/disk; ls -d */*/tmp/file */*/data/enroot/* */*/*/*/workspace/file"
    attempt = submit("touch file /tmp/file", Step("look", look, image=HOST_IMAGE), scratch=f"{tmp_path}/disk")
    assert attempt.failure is None
    tops = {("/workspace/" in path, path.partition("/")[0]) for path in attempt.printed("look")}
    assert len(tops) == len({top for _, top in tops}) == 2
    assert not list((tmp_path / "disk").iterdir())


def test_a_path_that_pyxis_would_hand_to_a_shell_is_refused(submit, tmp_path):
    failure = submit("true", mounts=(f"{tmp_path}:/$(touch {tmp_path}/ran)",)).failure
    assert failure.cause is Cause.CONFIG and "'$'" in failure.message
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize(("mpi", "name"), [("pmix_v4", "box:no_exec"), ("pmi2", "box"), (None, "box")])
def test_ranks_with_pmix_do_not_join_a_running_pyxis_container(mpi, name):
    rank = Rank("n1", enter=("srun", "--container-name=box"))
    task = ProcessSpec("marker", (), "/", (rank,), parallel=True, mpi=mpi)
    assert entering(task) == ["srun", f"--container-name={name}"]


def test_a_device_that_one_node_lacks_is_not_mounted():
    lists = ("/a:/a,/dev/infiniband:/dev/infiniband,/b:/b", "/a:/a,/b:/b")
    ranks = tuple(Rank("n1", enter=("srun", f"--container-mounts={mounts}")) for mounts in lists)
    assert entering(ProcessSpec("marker", (), "/", ranks)) == ["srun", "--container-mounts=/a:/a,/b:/b"]
