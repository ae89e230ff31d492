"""What holds in every runtime that needs no Slurm, with images from a registry."""

import os
import re
import shutil
import signal
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest

from sgate.protocol.result import Cause
from sgate.protocol.spec import Container, Private
from sgate.protocol.work import HOST_IMAGE, Ready, Service, Step
from tests.support.attempts import PMI_HELLO, unique_sleep, work
from tests.support.enroot import install_enroot, unpacked
from tests.support.processes import processes_with
from tests.support.registry import LOGIN, containers_left, runtime_args
from tests.support.tools import wait_for

NAME_CONTAINER = Step("name", 'echo "sgate-${SGATE_PROCESS%%-*}"')


def only(*runtimes):
    return pytest.mark.parametrize("container", runtimes, indirect=True)


@pytest.fixture(params=["apptainer", "podman", "docker", "enroot"])
def container(request, fakes):
    if request.param == "enroot":
        install_enroot(fakes)
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:  # Podman wants a short path
        yield Container(request.param, runtime_args(request.param, folder))


@pytest.fixture
def make(attempts, registry, container, request):
    daemon = request.getfixturevalue("docker") if container.runtime == "docker" else {}

    def make(job, login=LOGIN, inherited=None, **fields):
        private = Private(daemon | (inherited or {}), {"KEY": "hush-hush"}, {registry.host: login})
        return attempts.make(job, private=private, container=container, **fields)

    return make


def is_all_gone(attempt, sleep):
    container = attempt.spec.container
    (name,) = attempt.printed("name")
    left = any(map(processes_with, (sleep, name, attempt.runner[-1]))) or any(Path("/tmp").glob(f"{name}*"))
    left = left or (container.runtime == "enroot" and unpacked(name))
    return not left and not containers_left(container.runtime, container.args)


def test_steps_share_a_container_with_the_workspace_and_the_images_variables(make, registry, tmp_path):
    image, digest = registry.push("tools")
    (tmp_path / "data").write_text("mounted\n")
    sleep, text = unique_sleep(), "$HOME 'a' \"b\" `c`,d\n2"
    steps = (
        NAME_CONTAINER,
        Step("write", 'echo kept > /state; echo shared > file; echo "OUT=1" >> "$SGATE_OUTPUT"; ulimit -n'),
        Step("tmp", "echo lasts > /tmp/file; cat /tmp/of-the-service; [[ ! -t 0 && ! -t 1 && ! -t 2 ]]"),
        Step("tmp again", "cat /tmp/file"),
        Step(
            "read",
            "cat /state /data; echo $PWD $SGATE_WORKSPACE $OUT $(id -u); touch /data 2>&- || echo read-only",
        ),
        Step("env", 'echo $FLAVOUR $CALLER $KEY ${PYTHONPATH-none} "$TEXT"; [[ $PATH == /of-the-image:* ]]'),
        Step("host", "cat file; test ! -e /state", image=HOST_IMAGE),
    )
    job = work(
        *steps,
        image=image,
        env={"TEXT": text},
        mounts=(f"{tmp_path}/data:/data:ro",),
        ulimits={"nofile": "333"},
        services=(
            Service(
                "idle",
                f"echo served > /tmp/of-the-service; {sleep} & ucx_perftest -p $SGATE_PORT </dev/ptmx",
                ready=Ready(log="Waiting"),
            ),
        ),
    )
    caller = {"FLAVOUR": "host", "CALLER": "yes", "PYTHONPATH": "/host", "PATH": os.environ["PATH"]}
    attempt = make(job, inherited=caller).start().finish()

    assert attempt.failure is None
    assert attempt.printed("write") == ["333"]
    assert attempt.printed("tmp") + attempt.printed("tmp again") == ["served", "lasts"]
    assert attempt.printed("read") == [
        "kept",
        "mounted",
        f"/sgate/workspace /sgate/workspace 1 {os.getuid()}",
        "read-only",
    ]
    assert attempt.printed("env") == f"plain yes *** none {text}".splitlines()
    assert attempt.printed("host") == ["shared"]
    assert (attempt.result.image_digests, attempt.result.workspace) == ({image: digest}, "/sgate/workspace")
    assert is_all_gone(attempt, sleep)


@only("apptainer", "podman", "docker")
def test_both_streams_arrive_whole_and_in_order_whatever_the_jobs_path(make, registry):
    script = "for ((n = 0; n < 20000; n++)); do echo $n >&$((n % 2 + 1)); done"
    job = work(script, image=registry.push("tools")[0], env={"PATH": "/venv/bin"}, ulimits={"nofile": "333"})
    attempt = make(job).start().finish()
    assert attempt.printed("s1") == list(map(str, range(20000)))
    assert "WARNING" not in attempt.log


@only("apptainer", "podman")
def test_a_failed_pull_does_not_fall_back_on_what_the_tag_once_was(make, registry, fakes, container):
    image, _ = registry.push("stale")
    real = shutil.which(container.runtime)
    if container.runtime == "podman":
        subprocess.run(
            [real, *container.args, "pull", "--tls-verify=false", "--creds", LOGIN, image], check=True
        )
    registry.push("stale", "new")
    broken = fakes.folder / container.runtime
    broken.write_text(f'#!/bin/sh\ncase " $* " in *" pull "*) exit 125;; esac\nexec {real} "$@"\n')
    broken.chmod(0o755)
    assert make(work("true", image=image)).start().finish().failure.cause is Cause.CONTAINER


@only("apptainer", "podman")
def test_an_image_is_imported_once_and_again_when_its_tag_moves(make, registry):
    image, _ = registry.push("moving", "old")
    pair = [make(work("echo $FLAVOUR", image=image)).start() for _ in range(2)]
    assert [attempt.finish().printed("s1") for attempt in pair] == [["old"], ["old"]]
    assert sum(attempt.log.count("sgate: importing") for attempt in pair) == 1

    registry.push("moving", "new")
    assert make(work("echo $FLAVOUR", image=image)).start().finish().printed("s1") == ["new"]


def test_a_timeout_ends_the_steps_processes_and_keeps_the_container_for_always_steps(make, registry):
    sleep = unique_sleep()
    stuck = Step("stuck", f"touch /state; (setsid {sleep} &); {sleep}", timeout_s=2)
    look = Step("look", f"pgrep -cxf '{sleep}' || true", image=HOST_IMAGE, always=True)
    job = work(
        NAME_CONTAINER, stuck, look, Step("last", "ls /state", always=True), image=registry.push("tools")[0]
    )
    attempt = make(job).start().finish()

    assert attempt.failure.cause is Cause.STEP_TIMEOUT
    assert any(sleep in line for line in attempt.printed("diagnostics"))
    assert attempt.printed("look") == ["0"]
    assert attempt.printed("last") == ["/state"]
    assert is_all_gone(attempt, sleep)


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_the_container_ends_with_the_runner(make, registry, number):
    sleep = unique_sleep()
    attempt = make(work(NAME_CONTAINER, f"setsid {sleep} & echo up; wait", image=registry.push("tools")[0]))
    os.killpg(attempt.start().wait_for_line("[s2] up").process.pid, number)
    wait_for(lambda: is_all_gone(attempt, sleep))


@pytest.mark.parametrize(
    ("trouble", "words"),
    [
        ("name", "manifest unknown"),
        ("login", "authentication required"),
        ("outage", "connection refused|failed to connect"),
    ],
)
def test_the_runtimes_own_words_are_in_the_log(make, registry, trouble, words):
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        images = {
            "name": f"{registry.host}/tools:typo",
            "outage": f"127.0.0.1:{deaf.getsockname()[1]}/tools:1",
        }
        job = work("echo ran", image=images.get(trouble) or registry.push("tools")[0])
        attempt = make(job, login="builder:wrong" if trouble == "login" else LOGIN).start().finish()
    assert attempt.failure.cause is Cause.CONTAINER
    assert re.search(words, "\n".join(attempt.printed("container")).lower())


def test_a_shell_opens_the_container_of_a_held_attempt(make, registry):
    job = work(NAME_CONTAINER, "echo clue > /state; false", image=registry.push("tools")[0])
    attempt = make(job, debug_hold_s=300).start()
    wait_for(attempt.folder.result.exists)

    argv = [*attempt.runner, "shell", attempt.folder.root]
    shell = subprocess.run(argv, input="cat /state; echo $KEY $PWD; exit 3", capture_output=True, text=True)
    assert (shell.returncode, shell.stdout) == (3, "clue\nhush-hush /sgate/workspace\n")

    attempt.process.terminate()
    assert is_all_gone(attempt.finish(), unique_sleep())
    assert not any(
        b"hush" in path.read_bytes() for path in Path(attempt.folder.root).rglob("*") if path.is_file()
    )


def test_ranks_in_apptainer_get_their_device_and_slurms_pmi(attempts, registry, lab):
    step = Step(
        "ranks",
        f"{PMI_HELLO}; echo $SGATE_NODE $CUDA_VISIBLE_DEVICES $SLURM_PROCID",
        ranks="per-gpu",
        mpi="pmi2",
    )
    fields = {
        "private": Private(logins={registry.host: LOGIN}),
        "container": Container("apptainer", runtime_args("apptainer", None)),
    }
    attempt = attempts.submit(lab, work(step, image=registry.push("tools")[0]), 2, 2, **fields).finish()
    assert attempt.failure is None
    assert sorted(attempt.printed("ranks")) == ["0: n1 0 0", "1: n1 1 1", "2: n2 0 2", "3: n2 1 3"]


@only("docker")
def test_docker_gets_only_the_jobs_gpu(make, fakes, registry):
    fakes.install("nvidia-smi")
    fakes.watch("docker", shutil.which("docker"))
    told_to_the_hook = """mapfile -d '' all </proc/1/environ; printf '%s\\n' "${all[@]}" """
    job = work("echo $CUDA_VISIBLE_DEVICES", told_to_the_hook, image=registry.push("tools")[0])
    attempt = make(job, gpus=1).start({"CUDA_VISIBLE_DEVICES": "1"}).finish()

    uuid = "GPU-11111111-0000-0000-0000-000000000000"
    assert attempt.printed("s1") == [uuid] and f"NVIDIA_VISIBLE_DEVICES={uuid}" in attempt.printed("s2")
    calls = "\n".join(fakes.calls("docker"))
    assert f"--user={os.getuid()}:" in calls
    assert "hush" not in calls and LOGIN.partition(":")[2] not in calls


@only("podman")
def test_mpi_ranks_in_podman_are_refused(attempts, registry, container, lab):
    job = work(Step("ranks", "true", ranks="2", mpi="pmi2"), image=registry.push("tools")[0])
    private = Private(logins={registry.host: LOGIN})
    failure = attempts.submit(lab, job, private=private, container=container).finish().failure
    assert failure.cause is Cause.CONFIG and "Podman" in failure.message
