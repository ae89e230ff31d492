import subprocess

import pytest

from sgate.protocol import codec
from sgate.protocol.result import Cause, Progress
from sgate.protocol.spec import Private
from sgate.protocol.work import Step
from tests.support.attempts import work
from tests.support.tools import require

pytestmark = pytest.mark.slow


def test_a_passing_attempt_leaves_its_record_and_no_workspace(attempts):
    attempt = attempts.run(work("cat hello", "read -r line || echo no input"), files={"hello": "hi\n"})

    result, folder = attempt.result, attempt.folder
    assert (attempt.process.returncode, result.failure, result.token) == (0, None, attempt.spec.token)
    assert [(step.name, step.passed) for step in result.steps] == [
        ("checkout", True),
        ("s1", True),
        ("s2", True),
    ]
    assert (attempt.printed("s1"), attempt.printed("s2")) == (["hi"], ["no input"])
    assert result.log_bytes == folder.log.stat().st_size
    assert codec.loads(Progress, folder.progress.read_bytes()).job_id == "41"
    assert "architecture" in next(iter(result.node_facts.values()))
    assert not any(path.exists() for path in (folder.workspace, folder.private, folder.exchange))


def test_a_failure_skips_later_steps_but_not_always_steps_or_artifacts(attempts):
    cleanup = Step("cleanup", "echo saved > report; exit 9", always=True)
    attempt = attempts.run(
        work("(exit 3) | cat; echo unreached", "echo skipped", cleanup, artifacts=("report",))
    )

    failure = attempt.failure
    assert (attempt.process.returncode, failure.cause, failure.step, failure.exit_code) == (
        1,
        Cause.EXIT,
        "s1",
        3,
    )
    assert [step.name for step in attempt.result.steps] == ["checkout", "s1", "cleanup", "artifacts"]
    assert f"[s1] sgate: {failure.message}" in attempt.log
    assert "unreached" not in attempt.log
    assert [entry.path for entry in attempts.blobs.read_tree(attempt.result.artifacts)] == ["report"]


def test_a_failing_always_step_fails_a_passing_attempt(attempts):
    assert attempts.run(work("true", Step("last", "exit 4", always=True))).failure.step == "last"


def test_an_always_step_in_the_middle_runs_in_its_place(attempts):
    attempt = attempts.run(work(Step("first", "echo a > f", always=True), "cat f"))
    assert attempt.printed("s2") == ["a"]


def test_death_by_a_signal_is_named(attempts):
    failure = attempts.run(work("kill -SEGV $$")).failure
    assert failure.exit_code == 139
    assert "SIGSEGV" in failure.message


def test_a_sub_folder_is_the_workspace(attempts):
    job = work('cat here ../top; test "$PWD" = "$SGATE_WORKSPACE"', artifacts=("here",))
    attempt = attempts.run(job, files={"top": "1\n", "sub/here": "2\n"}, subdir="sub")
    assert (attempt.failure, attempt.printed("s1")) == (None, ["2", "1"])
    assert attempt.result.workspace == str(attempt.folder.workspace / "sub")


def test_steps_start_in_the_workdir_which_must_exist(attempts):
    assert attempts.run(work("ls", workdir="src"), files={"src/main.c": ""}).printed("s1") == ["main.c"]
    for missing in ("src", "/not/here"):
        assert attempts.run(work("ls", workdir=missing)).failure.cause is Cause.CONFIG


def test_a_lost_blob_is_the_work_directorys_fault(attempts):
    attempt = attempts.make(work("true"), files={"a": "text"})
    attempts.blobs.path(attempts.blobs.add_bytes(b"text")).unlink()
    assert attempt.start().finish().failure.cause is Cause.WORKDIR


def test_lost_variables_fail_the_attempt_before_any_step(attempts):
    attempt = attempts.make(work("true"), private=Private(secrets={"KEY": "value"}))
    attempt.folder.private.unlink()
    result = attempt.start().finish().result
    assert (result.failure.cause, result.token, result.steps) == (Cause.WORKDIR, attempt.spec.token, ())


def test_a_fault_of_the_runner_still_leaves_a_result(attempts):
    attempt = attempts.run(work("true", ulimits={"no-such-limit": "1"}))
    assert attempt.failure.cause is Cause.INTERNAL
    assert "Traceback" in attempt.log


def test_a_full_disk_still_leaves_a_result(attempts):
    require("mount", root=True)
    runs = attempts.workdir.runs
    runs.mkdir()
    subprocess.run(["mount", "-t", "tmpfs", "-o", "size=256k", "tmpfs", runs], check=True)
    try:
        attempt = attempts.run(work("cat /dev/zero > filler || true; seq 50000"))
        assert attempt.failure.cause is Cause.WORKDIR
        assert attempt.log.endswith("\n")
    finally:
        subprocess.run(["umount", "--lazy", runs], check=True)


def test_check_is_silent(attempts):
    done = subprocess.run([*attempts.make(work()).runner, "check"], capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
