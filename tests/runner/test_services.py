import sys

import pytest

from sgate.protocol.result import Cause
from sgate.protocol.work import Ready, Service, Step
from tests.support.attempts import unique_sleep, work
from tests.support.processes import processes_with
from tests.support.tools import require

pytestmark = pytest.mark.slow

WEB = f'sleep 0.3; exec {sys.executable} -m http.server --bind 127.0.0.1 "$SGATE_PORT"'
CONNECT = ': <>"/dev/tcp/$SGATE_ADDR_0/$SGATE_PORT"'


def with_service(run, *steps, ready=None, **fields):
    return work(*steps, services=(Service("server", run, ready=ready),), **fields)


@pytest.mark.parametrize(
    "ready",
    [
        Ready(log="Serving HTTP"),
        Ready(log=r"port \d+ \("),
        Ready(port="$SGATE_PORT"),
        Ready(http="http://127.0.0.1:${SGATE_PORT}/"),
        Ready(run=CONNECT),
    ],
)
def test_steps_wait_until_the_service_is_ready(attempts, ready):
    assert attempts.run(with_service(WEB, CONNECT, ready=ready)).failure is None


def test_a_c_program_that_never_flushes_gets_ready(attempts):
    require("ucx_perftest")
    job = with_service(
        'ucx_perftest -p "$SGATE_PORT" </dev/ptmx', "true", ready=Ready(log="Waiting for connection")
    )
    assert attempts.run(job).failure is None


def test_a_port_check_does_not_use_up_the_only_connection(attempts):
    once = "import os, socket; socket.create_server(('127.0.0.1', int(os.environ['SGATE_PORT']))).accept()"
    job = with_service(
        f'{sys.executable} -c "{once}"', f"sleep 0.3; {CONNECT}", ready=Ready(port="$SGATE_PORT")
    )
    assert attempts.run(job).failure is None


def test_a_restart_ends_all_of_the_old_one_and_takes_new_values(attempts):
    sleep = unique_sleep()
    server = f'setsid {sleep} & echo "CHILD=$!" >> "$SGATE_OUTPUT"; printf "up (now)"; wait'
    steps = (
        'echo "OLD=$CHILD" >> "$SGATE_OUTPUT"',
        Step("again", restart="server"),
        "kill -0 $CHILD; test ! -e /proc/$OLD",
    )
    attempt = attempts.run(with_service(server, *steps, ready=Ready(log="up (now)")))

    assert attempt.failure is None
    assert attempt.folder.service_log("server").read_text().count("[service:server] up (now)") == 2
    assert not processes_with(sleep)


def test_a_service_that_dies_stops_the_step_at_once(attempts):
    server = "until test -e started; do sleep 0.05; done; echo out of widgets; exit 7"
    attempt = attempts.run(
        with_service(server, "touch started; sleep 300", Step("last", "echo ran", always=True))
    )
    failure = attempt.failure
    assert (failure.cause, failure.step, failure.exit_code) == (Cause.SERVICE, "service:server", 7)
    assert attempt.printed("last") == ["ran"]


def test_the_service_is_blamed_even_if_its_client_ends_first(attempts):
    server = "mkfifo line; echo up; cat line; sleep 0.1; exit 1"
    attempt = attempts.run(
        with_service(server, "exec 3>line; echo Connection refused; exit 1", ready=Ready(log="up"))
    )
    assert attempt.failure.step == "service:server"


def test_a_client_that_crashes_is_blamed_though_the_service_follows(attempts):
    server = "mkfifo line; echo up; cat line; sleep 0.5; exit 1"
    attempt = attempts.run(with_service(server, "exec 3>line; kill -ABRT $$", ready=Ready(log="up")))
    assert (attempt.failure.cause, attempt.failure.step) == (Cause.EXIT, "s1")


@pytest.mark.parametrize("ready", [Ready(log="done"), Ready(run="test -e made")])
def test_a_service_may_exit_with_0(attempts, ready):
    assert attempts.run(with_service("touch made; echo done", "true", ready=ready)).failure is None


@pytest.mark.parametrize(
    ("server", "ready", "words"),
    [
        ("sleep 300", Ready(log="up", timeout_s=0.5), "not ready after 0.5s: it did not print 'up'"),
        ("sleep 300", Ready(port="$TYPO", timeout_s=0.5), "'$TYPO' is no port number"),
        ("echo bye", Ready(log="up"), "ended before it was ready"),
        ("exit 2", Ready(run="false"), "exited with code 2"),
    ],
)
def test_no_step_runs_without_a_ready_service(attempts, server, ready, words):
    attempt = attempts.run(with_service(server, "echo ran", ready=ready))
    assert attempt.failure.cause is Cause.SERVICE and words in attempt.failure.message
    assert not attempt.printed("s1")


def test_a_service_that_goes_to_the_background_is_still_heard(attempts):
    daemon = Service("daemon", "{ sleep 1; echo up; sleep 300; } &", ready=Ready(log="up", timeout_s=60))
    assert attempts.run(work("true", services=(daemon,))).failure is None
