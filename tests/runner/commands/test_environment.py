import pytest

from sgate.protocol.environment import without_slurm_job
from sgate.protocol.result import Cause
from sgate.protocol.spec import Private
from sgate.protocol.work import Step
from tests.support.attempts import work
from tests.support.processes import processes_with

pytestmark = pytest.mark.slow


def test_each_layer_beats_the_ones_before(attempts):
    show = Step("show", 'echo "$A $B $C $D $E $F ${GONE-unset} $CI"', env={"F": "step"})
    attempt = attempts.run(
        work(
            "printf 'E=output\\nF=output\\n' >> \"$SGATE_OUTPUT\"",
            show,
            env=dict.fromkeys("BCDEF", "job") | {"GONE": None},
        ),
        variables=dict.fromkeys("CDEF", "need"),
        private=Private(
            dict.fromkeys([*"ABCDEF", "GONE", "CI"], "caller"), dict.fromkeys("DEF", "hush-hush")
        ),
    )
    assert attempt.printed("show") == ["caller job need *** output step unset true"]
    assert attempt.result.outputs == {"E": "output", "F": "output"}


def test_steps_learn_who_they_are(attempts):
    attempt = attempts.run(
        work("echo $SGATE_RUN $SGATE_JOB $SGATE_ATTEMPT $SGATE_COMMIT $SGATE_CPUS $SGATE_RANK"), commit="abc"
    )
    assert attempt.printed("s1") == ["7 job 1 abc 2 0"]


def test_values_are_text(attempts):
    value = "$HOME `id` $(id) 'a' \"b\" \\ * é"
    assert attempts.run(work('printf "%s\\n" "$V"', env={"V": value})).printed("s1") == [value]


def test_a_step_may_replace_path(attempts):
    job = work("echo $PATH", env={"PATH": "/nowhere"}, ulimits={"nofile": "321"})
    assert attempts.run(job).printed("s1") == ["/nowhere"]


def test_the_callers_job_and_devices_do_not_leak_in(attempts):
    caller = {
        "CUDA_VISIBLE_DEVICES": "7",
        "HIP_VISIBLE_DEVICES": "7",
        "SLURM_JOB_ID": "9",
        "TMPDIR": "/not/here",
    }
    script = "echo $CUDA_VISIBLE_DEVICES ${HIP_VISIBLE_DEVICES-no} ${SLURM_JOB_ID-no} ${TMPDIR-no}"
    attempt = attempts.run(
        work(script, preflight=()), {"CUDA_VISIBLE_DEVICES": "1"}, private=Private(caller), gpus=1
    )
    assert attempt.printed("s1") == ["1 no no no"]


@pytest.mark.parametrize("line", ["no equals sign", "1X=y", "A B=c", "=value", "KEY<<EOF"])
def test_a_malformed_output_is_quoted(attempts, line):
    failure = attempts.run(work(f"printf 'OK=1\\n%s\\n' '{line}' >> \"$SGATE_OUTPUT\"")).failure
    assert failure.cause is Cause.CONFIG
    assert "Line 2" in failure.message and line in failure.message


def test_a_malformed_output_does_not_hide_the_steps_own_failure(attempts):
    assert attempts.run(work('echo bad >> "$SGATE_OUTPUT"; exit 5')).failure.exit_code == 5


def test_outputs_keep_equals_signs_and_need_no_last_line_break(attempts):
    attempt = attempts.run(work("printf 'A=x=y \\n\\nB=' >> \"$SGATE_OUTPUT\""))
    assert attempt.result.outputs == {"A": "x=y ", "B": ""}


def test_a_secret_is_in_no_file_and_no_command_line(attempts, tmp_path):
    secret = "tok'en-93f1\nsecond-line-77aa"
    leak = 'set -x; : "$KEY"; echo "$KEY"; export -p; echo "COPY=${KEY##*$\'\\n\'}" >> "$SGATE_OUTPUT"'
    wait = f'test -n "$COPY"; echo waiting; until test -e {tmp_path}/go; do sleep 0.05; done'
    attempt = attempts.make(
        work(leak, wait, 'echo "$KEY" >> "$SGATE_OUTPUT"'), private=Private(secrets={"KEY": secret})
    )
    attempt.start().wait_for_line("[s2] waiting")
    assert not processes_with("en-93f1")
    (tmp_path / "go").touch()

    assert (attempt.finish().failure.step, attempt.result.outputs) == ("s3", {})
    kept = b"".join(path.read_bytes() for path in attempt.folder.root.rglob("*") if path.is_file())
    assert b"93f1" not in kept and b"77aa" not in kept


def test_ulimits_are_set(attempts):
    attempt = attempts.run(work("ulimit -n; ulimit -s", ulimits={"nofile": "321", "stack": "4096"}))
    assert attempt.printed("s1") == ["321", "4096"]


def test_an_impossible_ulimit_is_refused_before_any_step(attempts):
    attempt = attempts.run(work("echo ran", ulimits={"nofile": "99999999999"}))
    assert attempt.failure.cause is Cause.CONFIG
    assert "nofile" in attempt.failure.message and "hard limit" in attempt.failure.message
    assert not attempt.printed("s1")


def test_outputs_do_not_replace_what_sgate_tells_a_step(attempts):
    job = work('env | grep ^SGATE_ >> "$SGATE_OUTPUT"', 'echo A=1 >> "$SGATE_OUTPUT"', 'test "$A" = 1')
    assert attempts.run(job).failure is None


def test_slurms_commands_keep_their_login_and_lose_an_outer_jobs_options():
    login = {"SLURM_CONF": "/etc/a.conf", "SLURM_SACK_SOCKET": "/run/a/sack.socket", "SLURM_JWT": "token"}
    outer = {"SLURM_TRES_PER_TASK": "cpu=4", "_SLURM_SPANK_OPTION_pyxis_container_image": "tools"}
    assert without_slurm_job(login | outer) == login
