"""What is particular to enroot: the real one where it is installed, and otherwise its fake."""

import os
import re
import shutil

import pytest

from sgate.protocol import images
from sgate.protocol.result import Cause
from sgate.protocol.spec import Container, Private
from sgate.protocol.work import Step
from sgate.runner.containers import logins
from sgate.runner.containers.enroot import fabric_mounts
from tests.support.attempts import work
from tests.support.enroot import install_enroot, unpacked
from tests.support.registry import LOGIN, ODD_LOGINS

pytestmark = pytest.mark.slow

NAME = 'echo "sgate-${SGATE_PROCESS%%-*}"'
ENROOT = Container("enroot")


@pytest.fixture(autouse=True)
def enroot(fakes):
    install_enroot(fakes)


@pytest.fixture
def run(attempts, registry):
    def run(*steps, image=None, login=LOGIN, inherited=None, **fields):
        private = Private(inherited or {}, {"KEY": "hush-hush"}, {registry.host: login} if login else {})
        job = work(*steps, image=image or registry.push("team/tools")[0], **fields)
        return attempts.run(job, private=private, container=ENROOT)

    return run


def imports(fakes):
    return [call for call in fakes.calls("enroot") if call.startswith("import")]


def test_an_error_at_clean_up_is_only_a_warning(run, fakes, registry):
    fakes.interpose("enroot", '[ "$1" != remove ] || { go_on "$@"; exit 1; }')
    attempt = run(NAME)
    assert attempt.failure is None and "warning: at clean-up" in attempt.log
    assert imports(fakes)[0].endswith(
        f" docker://{registry.host}#team/tools:{registry.push('team/tools')[1]}"
    )
    assert "hush" not in str(fakes.calls("enroot"))
    assert not unpacked(*attempt.printed("s1"))


@pytest.mark.parametrize(("command", "login"), [("list", ODD_LOGINS[0]), ("remove", ODD_LOGINS[1])])
def test_any_password_logs_in_and_a_signal_during_clean_up_leaves_no_container(run, fakes, command, login):
    fakes.interpose("enroot", f'[ "$1" != {command} ] || ! mkdir "$0.signalled" 2>&- || kill $PPID $$')
    attempt = run(NAME, login=login)

    assert sum(call.startswith(command) for call in fakes.calls("enroot")) == 2
    assert (attempt.failure, unpacked(*attempt.printed("s1"))) == (None, [])
    assert "warning" not in attempt.log


def test_an_imported_file_is_private_and_imported_again_once_damaged(run, attempts, fakes):
    def count():
        assert run("true").failure is None
        return len(imports(fakes))

    assert count() == 1
    [image] = attempts.workdir.images.glob("*.sqsh")
    assert image.stat().st_mode & 0o077 == 0
    image.touch()
    assert count() == 1
    with open(image, "r+b") as file:
        file.write(b"damage")
    assert count() == 2
    assert run("true", image=str(image)).failure is None


@pytest.mark.parametrize("place", ["the user's", "the site's"])
def test_with_only_enroots_own_login_the_import_is_kept(run, attempts, fakes, registry, tmp_path, place):
    user, password = LOGIN.split(":")
    (folder := tmp_path / "enroot").mkdir()
    (folder / ".credentials").write_text(f"machine 127.0.0.1 login {user} password $(echo {password})\n")
    if place == "the site's":  # which only enroot knows
        fakes.interpose("enroot", f"export ENROOT_CONFIG_PATH={folder}")
    else:  # as before release 4
        fakes.interpose("enroot", '[ "$1" != digest ] || exit 1')
    image, digest = registry.push("own")
    inherited = {"XDG_CONFIG_HOME": str(tmp_path if place == "the user's" else folder)}
    attempt = run("true", image=image, login=None, inherited=inherited)

    assert (attempt.failure, attempt.result.image_digests) == (None, {image: digest})
    assert len(list(attempts.workdir.images.glob("*.sqsh"))) == 1


def test_apptainers_own_login_is_found(tmp_path):
    reference = images.parse("registry.example.org/team/tools:1")
    (tmp_path / "docker-config.json").write_text(logins.for_docker(reference, "me:pass:word"))
    assert logins.of_apptainer(reference, {"APPTAINER_CONFIGDIR": str(tmp_path)}) == "me:pass:word"
    variables = {"APPTAINER_DOCKER_USERNAME": "you", "APPTAINER_DOCKER_PASSWORD": "other"}
    assert logins.of_apptainer(reference, variables) == "you:other"


def test_docker_hub_is_named_to_enroot(attempts, fakes):
    fakes.interpose(
        "enroot", '[ "$1" != import ] || { cp "$ENROOT_CONFIG_PATH/.credentials" "$0.login"; exit 1; }'
    )
    digest = f"sha256:{'0' * 64}"  # so that no registry is asked
    private = Private(logins={"docker.io": "team:word"})
    attempts.run(work("true", image=f"team/tools@{digest}"), private=private, container=ENROOT)
    assert imports(fakes)[0].endswith(f" docker://registry-1.docker.io#team/tools:{digest}")
    assert "machine registry-1.docker.io login team " in (fakes.folder / "enroot.login").read_text()


def test_enroot_is_told_of_the_job_and_the_step(attempts, fakes, registry, lab):
    """Sites name the job in enroot's settings, and its hooks for PMIx and PyTorch need the step."""
    fakes.interpose("enroot", ': "${SLURM_JOB_ID:?}"')
    ranks = Step("ranks", "echo $RANK $LOCAL_RANK", ranks="per-gpu")
    job = work("true", ranks, image=registry.push("torch", "plain", "PYTORCH_VERSION=2.9")[0], preflight=())
    private = Private(logins={registry.host: LOGIN})
    attempt = attempts.submit(lab, job, 2, 2, private=private, container=ENROOT).finish()
    assert attempt.failure is None
    lines = [
        line for line in attempt.printed("ranks") if re.fullmatch(r"[\d: ]+", line)
    ]  # the hooks may warn
    assert sorted(lines) == [f"{rank}: {rank} 0" for rank in range(4)]


def test_infinibands_devices_and_management_ports_are_mounted_where_they_exist(tmp_path):
    assert fabric_mounts(tmp_path) == []
    for folder in ("dev/infiniband", "sys/class/infiniband_mad"):
        (tmp_path / folder).mkdir(parents=True)
    assert [mount.target for mount in fabric_mounts(tmp_path)] == [
        "/dev/infiniband",
        "/sys/class/infiniband_mad",
    ]


def test_without_a_setting_an_installed_runtime_is_used(attempts, fakes, registry, tmp_path):
    job = work("echo ran", image=registry.push("tools")[0], env={"PATH": "/of/the/image"})
    private = Private({"PATH": str(tmp_path)}, logins={registry.host: LOGIN})
    failure = attempts.run(job, private=private).failure
    assert failure.cause is Cause.CONFIG and "site file" in failure.fix

    fakes.interpose("enroot", f"export PATH='{os.environ['PATH']}'")
    for program in ("enroot", "env"):
        (tmp_path / program).symlink_to(shutil.which(program))
    assert attempts.run(job, private=private).printed("s1") == ["ran"]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"image": "Not An Image"}, "no image name"),
        ({"image": "./missing.sqsh"}, "no such file"),
        ({"image": "./missing.sqsh", "mounts": ("/not/here:/data",)}, "/not/here does not exist"),
    ],
)
def test_what_no_retry_cures_is_config(attempts, fields, words):
    failure = attempts.run(work("true", **fields), container=ENROOT).failure
    assert failure.cause is Cause.CONFIG and words in failure.message
