"""The real runner, on benchmarks that print what their side's files say."""

import re
import sys
import uuid
from dataclasses import replace

import pytest

from sgate.protocol.benchmarks.records import Benchmark
from sgate.protocol.result import Cause
from sgate.protocol.spec import Private, Spec
from sgate.protocol.work import Ready, Service, Step
from sgate.runner.benchmarks.hardware import processor
from tests.support.attempts import unique_sleep, work
from tests.support.processes import processes_with

pytestmark = pytest.mark.slow

SAY = """say() { printf '[{"name": "%s", "unit": "us", "value": %s}]\\n' "${2-copy}" "$1"; }\n"""
FROM_FILE = SAY + 'say "$(<value)"'
COUNT = "echo >> runs; mapfile runs < runs; n=${#runs[@]}\n"
# It answers one client with its side's value. Without SO_REUSEADDR, it could not have the same port again.
SERVER = """
import os, socket
server = socket.socket()
server.bind(("127.0.0.1", int(os.environ["SGATE_PORT"])))
server.listen()
open("up", "w").close()
with server.accept()[0] as client:
    client.sendall(open("value", "rb").read())
"""


def job(run, *steps, services=(), artifacts=(), **settings):
    return work(*steps, services=services, artifacts=artifacts, benchmark=Benchmark(run, "json", **settings))


def prepared(attempts, job, base, change, private=None, **fields):
    """`base` and `change` are the sides' files."""
    trees = attempts.tree(base), attempts.tree(change)
    at_base = Spec(7, "job@base", 1, "", str(attempts.workdir.root), trees[0], job, other_source=trees[1])
    at_base = replace(at_base, checkout=fields.get("checkout", ""))
    private = replace(private, base=private) if private else Private(base=Private())
    return attempts.make(job, change, private, base=at_base, other_source=trees[0], **fields)


def compare(attempts, job, base="10", change="10", **fields):
    sides = ({"value": side} if isinstance(side, str) else side for side in (base, change))
    return prepared(attempts, job, *sides, **fields).start().finish()


def outcomes(attempt):
    return {each.metric.name: each.outcome.value for each in attempt.result.benchmark.metrics}


def test_the_sides_take_turns_alike_and_alone_and_only_their_first_output_is_logged(attempts, tmp_path):
    sleep, seen, secret = unique_sleep(), tmp_path / "seen", uuid.uuid4().hex
    run = f"""{SAY}
        ! pgrep -xf '{sleep}' || exit 9
        setsid {sleep} &
        echo "$(<side) ${{#PWD}} ${{#SGATE_JOB}} ${{#SGATE_OUTPUT}}" >> {seen}
        printf '[{{"name": "%s", ' "$TOKEN"; echo '[noise]' >&2; echo '"unit": "us", "value": 10}}]'
    """
    steps = (
        f'echo "OWN=$(<side)" >> "$SGATE_OUTPUT"; echo >> built; {sleep} &',
        Step("last", "wc -l < built", always=True),
    )
    private = Private(secrets={"TOKEN": secret})
    done = compare(
        attempts, job(run, *steps, artifacts=("built",)), {"side": "b"}, {"side": "c"}, private=private
    )

    result, runs = done.result, [line.split() for line in seen.read_text().splitlines()]
    assert (result.failure, outcomes(done), result.outputs) == (None, {"***": "same"}, {"OWN": "c"})
    assert len(runs) == 2 * result.benchmark.pairs + 2 > 4
    assert all({one[0], two[0]} == {"b", "c"} for one, two in zip(runs[::2], runs[1::2], strict=True))
    assert all(one[1:] == two[1:] for one, two in zip(runs[:6:2], runs[1:6:2], strict=True))
    assert done.log.count("[noise]") == 2
    assert done.printed("last") == done.printed("base:last") == ["1"]
    assert re.fullmatch(r"1 node: .+, \d+ CPUs", result.benchmark.hardware)
    assert [entry.path for entry in attempts.blobs.read_tree(result.artifacts)] == ["built"]
    assert secret not in done.log and not processes_with(sleep)
    assert not list(done.folder.root.glob("turn-*/*"))


def test_a_server_starts_afresh_for_each_measurement(attempts):
    server = Service("server", f"exec {sys.executable} -IS server.py", ready=Ready(run="test -e up"))
    run = SAY + 'read -r value < "/dev/tcp/127.0.0.1/$SGATE_PORT"; say "$value"'
    sides = ({"value": value, "server.py": SERVER} for value in ("10\n", "13\n"))
    done = compare(attempts, job(run, services=(server,), budget_s=20), *sides)

    assert (done.failure.cause, outcomes(done)) == (Cause.SLOWER, {"copy": "slower"})
    assert done.failure.message == "copy is 30.0% slower than at the base, past the threshold of 5%."
    assert "sgate: The metric copy is slower: 13 us against the base's 10 us, ratio 1.300" in done.log


def test_steps_may_load_a_service_and_its_death_in_a_later_pair_is_the_changes(attempts):
    dies = f"{COUNT}echo up; if [[ $n == $(<dies) ]]; then echo heap broken; exit 3; fi; exec sleep 99"
    store = Service("store", dies, ready=Ready(log="up"))
    run = f"{SAY}{COUNT.replace('runs', 'asked')}[[ $n != 2 ]] || sleep $(<pause); say $(<loaded)"
    sides = ({"dies": "0", "pause": "0"}, {"dies": "3", "pause": "20"})
    done = compare(attempts, job(run, "test -s runs; echo 10 > loaded", services=(store,)), *sides)

    assert (done.failure.cause, done.failure.step) == (Cause.SERVICE, "service:store")
    assert done.printed("service:store") == ["up", "up", "up", "heap broken"]


@pytest.mark.parametrize(
    ("third_run", "cause", "words"),
    [
        ("echo giving up; kill -SEGV $$", Cause.EXIT, "SIGSEGV"),
        ("echo giving up", Cause.METRICS, "file out.json cannot be read: the command did not write it"),
        ("say 10 other > out.json", Cause.METRICS, "does not print copy"),
    ],
)
def test_the_change_fails_at_whichever_pair_and_an_old_file_is_never_read(attempts, third_run, cause, words):
    run = f"{SAY}{COUNT}if [[ $n -ge $(<value) ]]; then {third_run}; else say 10 > out.json; fi"
    done = compare(attempts, job(run, file="out.json"), "9999", "3")

    assert (done.failure.cause, done.failure.step) == (cause, "benchmark")
    assert words in done.failure.message and done.result.benchmark.pairs
    assert ("giving up" in done.printed("benchmark")) == ("giving up" in third_run)


def test_a_base_that_fails_decides_nothing_unless_that_is_expected(attempts):
    run = f"{SAY}[[ $(<value) != bad ]] || {{ echo broken; exit 4; }}; say 10 | tee made"
    done = compare(attempts, job(run), "bad")
    assert (done.failure.cause, done.failure.step) == (Cause.BASE, "base:benchmark")
    assert "broken" in done.printed("base:benchmark") and "broken" not in done.printed("benchmark")

    assert compare(attempts, job(run), "bad", "bad").failure.cause is Cause.EXIT

    done = compare(attempts, job(run), "bad", base_may_fail="the base is broken")
    assert (done.failure, outcomes(done)) == (None, {"copy": "new"})
    assert done.result.benchmark.no_base == "the base is broken"


@pytest.mark.parametrize(("change", "cause"), [("10", None), ("13", Cause.BASE)])
def test_a_broken_base_excuses_no_loss_that_its_first_runs_have_shown(attempts, change, cause):
    run = f"{SAY}{COUNT}[[ $n != 3 || ! -e breaks ]]; say $(<value)"
    done = compare(attempts, job(run), {"value": "10", "breaks": ""}, change, base_may_fail="it is broken")
    assert (done.failure and done.failure.cause) is cause


def test_a_base_lacks_a_program_only_if_its_steps_have_passed(attempts):
    built = job("./bench", "test ! -e broken; [[ ! -e bench.in ]] || cp bench.in bench")
    change = {"bench.in": FROM_FILE, "value": "10"}
    done = compare(attempts, built, {}, change)
    assert (done.failure, done.result.benchmark.no_base) == (None, "the base lacks bench")

    done = compare(attempts, built, {**change, "broken": ""}, change)
    assert (done.failure.cause, done.failure.step) == (Cause.BASE, "base:s1")


def test_a_base_lacks_a_file_only_if_it_fails_on_that(attempts):
    run = f"{SAY}[[ ! -e broken ]]; [[ ! -e flag ]] || {sys.executable} -S -m bench"
    change = {"flag": "", "bench.py": """print('[{"name": "copy", "unit": "us", "value": 1}]')"""}
    assert compare(attempts, job(run), {"broken": ""}, change).failure.cause is Cause.BASE

    done = compare(attempts, job(run), {"flag": ""}, change)
    assert (done.failure, done.result.benchmark.no_base) == (None, "the base lacks bench.py")


@pytest.mark.parametrize(
    ("step", "run", "words"),
    [
        ("cp bench {out}/bench", "{out}/bench", "The steps install"),
        ('ln -sf "$PWD/bench" {out}/bench', "{out}/bench", "The change uses"),
        ('ln -sfn "$PWD" {out}/top', "cd {out}/top; bash bench", "The change uses"),
        ("(cd {live}; cat bench) > copy", "bash copy", "The change uses"),
        ("true", "{live}/bench", "The change uses"),
        ("sed s/^/\\ / bench > {out}/made", "bash {out}/made", "The change uses"),
    ],
    ids=["prefix", "link", "folder-link", "live-folder", "live-program", "generated"],
)
def test_sides_that_would_run_the_same_code_are_refused(attempts, tmp_path, step, run, words):
    places = {"out": tmp_path / "prefix", "live": tmp_path / "checkout"}
    for folder in places.values():
        folder.mkdir()
    base, change = ({"bench": f"{SAY}say {value}"} for value in (10, 20))
    (places["live"] / "bench").write_text(change["bench"])
    (places["live"] / "bench").chmod(0o755)
    both = job(run.format(**places), step.format(**places))
    failure = compare(attempts, both, base, change, checkout=str(places["live"])).failure

    assert failure.cause is Cause.CONFIG and failure.message.startswith(words) and "workspace" in failure.fix


@pytest.mark.parametrize(
    ("budget_s", "limit_s", "start"), [(1, None, "The budget ended"), (600, 3, "The job's time ended")]
)
def test_noise_that_outlasts_the_budget_or_the_time_is_undecided(attempts, budget_s, limit_s, start):
    run = f"{SAY}{COUNT}sleep 0.1; say $((100 + n * $(<value) % 11 * 9))"
    done = compare(attempts, job(run, budget_s=budget_s), "3", "7", limit_s=limit_s)

    assert done.failure.cause is Cause.UNDECIDED and done.failure.message.startswith(start)


def test_a_hang_of_the_change_is_its_own_and_a_cancel_is_no_pass(attempts):
    run = f"{SAY}{COUNT}[[ $n != $(<value) ]] || sleep 99; say 10"
    assert compare(attempts, job(run, timeout_s=2), "0", "3").failure.cause is Cause.STEP_TIMEOUT

    waiting = prepared(
        attempts, job(run), {"value": "1"}, {"value": "0"}, base_may_fail="it is broken"
    ).start()
    waiting.wait_for_line("[base:checkout] sgate: passed").process.terminate()
    assert waiting.finish().failure.cause is Cause.TERMINATED


def test_without_a_base_ranks_are_read_one_by_one_and_globs_must_match(attempts):
    run = """case $SGATE_RANK in
        0) sleep 0.1; echo '[{"name": "copy", "unit": "us",';;
        1) echo '"value": 7}]';;
    esac"""
    done = attempts.run(job(run, ranks="2"), no_base="there is no base")
    assert (done.failure, outcomes(done), done.result.benchmark.metrics[0].change) == (
        None,
        {"copy": "new"},
        7,
    )

    done = attempts.run(job(FROM_FILE, metrics=("copy", "cpy*")), files={"value": "1"})
    assert done.failure.cause is Cause.CONFIG and "'cpy*'" in done.failure.message and outcomes(done)


def test_a_processor_is_named_without_what_says_nothing():
    assert processor("model name\t: Intel(R) Xeon(R) Gold 6338 CPU @ 2.00GHz\n") == "Intel Xeon Gold 6338"
    assert processor("cpu family\t: 25\nmodel name\t: AMD EPYC 7763 64-Core Processor\n") == "AMD EPYC 7763"
    assert processor("CPU part\t: 0xd4f\n").endswith(" 0xd4f")
