"""Enroot, pyxis and Docker, which cannot be installed here, against fakes of their command lines."""

import os
import re
import shutil
import tempfile
from dataclasses import replace

import pytest

from sgate.protocol.result import Cause
from sgate.protocol.spec import Container, Private
from sgate.protocol.work import Ready, Service, Step
from sgate.runner.containers.enroot import hook_variables
from sgate.runner.containers.spec import ContainerSpec
from sgate.runner.spawn.pyxis import entering
from sgate.runner.spawn.spec import ProcessSpec, Rank
from tests.support.attempts import processes_with, unique_sleep, work
from tests.support.registry import LOGIN, containers_left, root_file_system, runtime_args
from tests.support.tools import require

pytestmark = pytest.mark.slow

SHARING = ("echo kept > /state", 'cat /state; echo "$PWD $KEY"')
SHARED = ["kept", "/sgate/workspace ***"]


@pytest.fixture
def private(registry):
    return Private(secrets={"KEY": "hush-hush"}, logins={registry.host: LOGIN})


@pytest.fixture
def enroot(tmp_path):
    require("unshare", root=True)
    (tmp_path / "image.tar").write_bytes(root_file_system())
    return {"image": str(tmp_path / "image.tar"), "data": str(tmp_path / "data"), "login": LOGIN}


def test_enroot_and_an_error_at_its_clean_up(attempts, fakes, registry, private, enroot):
    fakes.install("enroot", **enroot, remove_fails=True)
    image, digest = registry.push("team/tools")
    for _ in range(2):
        attempt = attempts.run(work(*SHARING, image=image), private=private, container=Container("enroot"))
        assert (attempt.failure, attempt.printed("s2")) == (None, SHARED)

    (imported,) = (call for call in fakes.calls("enroot") if call.startswith("import"))
    assert imported.endswith(f" docker://{registry.host}#team/tools:{digest}")
    assert "hush" not in str(fakes.calls("enroot"))
    assert "warning: at clean-up" in attempt.log
    assert not os.listdir(enroot["data"])


@pytest.mark.parametrize("command", ["list", "remove"])
def test_a_signal_during_clean_up_leaves_no_container(attempts, fakes, enroot, command):
    fakes.install("enroot", **enroot, signalled_in=command)
    attempt = attempts.run(work("true", image=enroot["image"]), container=Container("enroot"))

    assert (attempt.failure, os.listdir(enroot["data"])) == (None, [])
    assert sum(call.startswith(command) for call in fakes.calls("enroot")) == 2
    assert "warning" not in attempt.log


def test_pyxis_on_two_nodes(attempts, fakes, registry, private, enroot, lab, tmp_path):
    fakes.install("enroot", **enroot | {"data": f"{enroot['data']}$XDG_DATA_HOME"})
    fakes.install("srun", real=shutil.which("srun"))
    private = replace(private, inherited={"XDG_DATA_HOME": "/of-the-caller"})
    sleep = unique_sleep()
    ranks = Step(
        "ranks",
        "echo $SGATE_NODE $CUDA_VISIBLE_DEVICES; test $SGATE_RANK != 3 || { sleep 3; kill -SEGV $$; }\n"
        "trap 'exit 200' TERM; sleep 300 & wait",
        ranks="per-gpu",
    )
    server = Service("server", f"echo up; {sleep}", node=1, ready=Ready(log="up"))
    everywhere = Step("everywhere", "echo ${LD_LIBRARY_PATH-unset}", ranks="per-node", image=enroot["image"])
    job = work(*SHARING, everywhere, ranks, image=registry.push("tools")[0], services=(server,), preflight=())
    container = Container("pyxis", ("--container-remap-root",))
    made = attempts.make(job, private=private, scheduler="slurm", nodes=2, gpus=2, container=container)
    attempt = made.submit(lab, "LD_LIBRARY_PATH=/of/the/host").finish()

    assert attempt.printed("s2") == SHARED
    assert sorted(attempt.printed("everywhere")) == ["0: unset", "1: unset"]
    lines = sorted(line for line in attempt.printed("ranks") if re.match(r"\d: n\d", line))
    assert lines == ["0: n1 0", "1: n1 1", "2: n2 0", "3: n2 1"]
    assert (attempt.failure.exit_code, attempt.failure.nodes) == (139, ("n2",))
    assert sum(call.startswith("import") for call in fakes.calls("enroot")) == 1
    assert "hush" not in str(fakes.calls("srun"))
    assert not processes_with(sleep) and not list(tmp_path.glob("data*/**/pyxis_*"))


def test_enroot_is_told_of_the_job_and_the_step(attempts, fakes, enroot, lab):
    """Sites name the job in enroot's settings, and its hook for PMIx needs the step."""
    fakes.install("enroot", **enroot | {"data": f"{enroot['data']}/$SLURM_JOB_ID"})
    job = work("true", Step("ranks", "true", ranks="per-node"), image=enroot["image"])
    assert attempts.submit(lab, job, 2, container=Container("enroot")).finish().failure is None


def test_enroot_logs_in_to_docker_hub_with_any_password(attempts, fakes, enroot):
    login = "team:$(true)"
    fakes.install("enroot", **enroot | {"login": login})
    digest = f"sha256:{'0' * 64}"  # so that no registry is asked
    private = Private(logins={"docker.io": login})
    job = work("true", image=f"team/tools@{digest}")
    assert attempts.run(job, private=private, container=Container("enroot")).failure is None
    assert fakes.calls("enroot")[0].endswith(f" docker://registry-1.docker.io#team/tools:{digest}")


@pytest.mark.parametrize(("driver", "asked"), [("mlx5_core", True), ("efa", False)])
def test_enroots_hook_is_asked_only_for_mellanox_adapters(tmp_path, driver, asked):
    (tmp_path / f"sys/bus/pci/drivers/{driver}/0000:10:00.0/infiniband_verbs/uverbs0").mkdir(parents=True)
    (tmp_path / "dev/infiniband/rdma_cm").mkdir(parents=True)
    order = ContainerSpec("enroot", (), "image", "name", (), {}, "", {}, None, {})
    assert ("MELLANOX_VISIBLE_DEVICES=all" in hook_variables(order, tmp_path)) is asked


@pytest.mark.parametrize(("mpi", "name"), [("pmix_v4", "box:no_exec"), ("pmi2", "box"), (None, "box")])
def test_ranks_with_pmix_do_not_join_a_running_pyxis_container(mpi, name):
    rank = Rank("n1", enter=("srun", "--container-name=box"))
    task = ProcessSpec("marker", (), "/", (rank,), parallel=True, mpi=mpi)
    assert entering(task) == ["srun", f"--container-name={name}"]


def test_docker_gets_only_the_jobs_gpu(attempts, fakes, registry, private):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        store = runtime_args("podman", folder)
        fakes.install("docker", podman=store)
        fakes.install("nvidia-smi")
        job = work(*SHARING, "echo $CUDA_VISIBLE_DEVICES", image=registry.push("tools")[0])
        attempt = attempts.run(
            job, {"CUDA_VISIBLE_DEVICES": "1"}, private=private, container=Container("docker"), gpus=1
        )
        assert not containers_left("podman", store)

    uuid = "GPU-11111111-0000-0000-0000-000000000000"
    assert (attempt.printed("s2"), attempt.printed("s3")) == (SHARED, [uuid])
    calls = "\n".join(fakes.calls("docker"))
    assert f'--gpus="device={uuid}"' in calls and f"--user={os.getuid()}:" in calls
    assert "hush" not in calls and LOGIN.partition(":")[2] not in calls


def test_without_a_setting_an_installed_runtime_is_used(attempts, fakes, enroot, tmp_path):
    job = work("echo ran", image=enroot["image"], env={"PATH": "/of/the/image"})
    private = Private({"PATH": str(fakes.folder)})
    failure = attempts.run(job, private=private).failure
    assert failure.cause is Cause.CONFIG and "site file" in failure.fix

    fakes.install("enroot", **enroot)
    for program in ("unshare", "mount", "tar", "bash", "env"):
        (fakes.folder / program).symlink_to(shutil.which(program))
    assert attempts.run(job, private=private).printed("s1") == ["ran"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"image": "Not An Image"}, "no image name"),
        ({"image": "./missing.sqsh"}, "no such file"),
        ({"image": "./missing.sqsh", "mounts": ("/not/here:/data",)}, "/not/here does not exist"),
    ],
)
def test_what_no_retry_cures_is_config(attempts, fakes, enroot, fields, words):
    fakes.install("enroot", **enroot)
    failure = attempts.run(work("true", **fields), container=Container("enroot")).failure
    assert failure.cause is Cause.CONFIG and words in failure.message
