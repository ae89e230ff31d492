"""Every release's state folder, opened by this one. `scripts/store-state` writes them."""

import json
import socket

import pytest

from sgate import __version__
from tests.compatibility.archive import HOST, STATES, move, unpack
from tests.compatibility.reading import read_all

RELEASES = sorted(folder.name for folder in STATES.iterdir())


def differences(then, now, place=""):
    """A later release may add fields, and nothing else."""
    if isinstance(then, dict) and isinstance(now, dict):
        for key, value in then.items():
            yield from differences(value, now[key], f"{place}: {key}") if key in now else [f"{place}: {key}"]
    elif isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        for index, pair in enumerate(zip(then, now, strict=True)):
            yield from differences(*pair, f"{place}[{index}]")
    elif then != now:
        yield f"{place}: was {then!r}, is {now!r}"


def test_only_added_fields_are_no_difference():
    then = {"a": [{"b": 1}], "c": None}
    assert not list(differences(then, {"a": [{"b": 1, "new": 2}], "c": None}))
    for now in ({"a": [{"b": 1}]}, {"a": [], "c": None}, {"a": [{"b": 2}], "c": None}):
        assert list(differences(then, now))


def test_this_release_has_stored_one_of_everything():
    stored = json.loads((STATES / __version__ / "expected.json").read_text())
    runs = [value for key, value in stored.items() if key.startswith("status ")]
    jobs = [job for run in runs for job in run["jobs"]]
    assert {run["state"] for run in runs} >= {"passed", "failed", "cancelled", "running"}
    assert {job["state"] for job in jobs} >= {"reused", "paused", "skipped", "pending"}
    assert {job["verdict"]["category"] for job in jobs if job["verdict"]} >= {"code", "node", "flaky"}
    assert {trial["place"] for job in jobs for trial in job["trials"]} >= {"same", "base"}
    assert stored["tests flaky"]["tests"] and stored["tests slow"]["tests"] and stored["pause"]["pauses"]
    assert [node["quarantined"] for node in stored["nodes"]["nodes"]] == [True]
    bot = next(value for key, value in stored.items() if key.startswith("bot "))
    assert bot["pull"] and bot["seen"][0] and bot["answered"][0]
    assert all(stored["kept by the bot"].values())
    assert {metric["outcome"] for job in jobs for metric in job["benchmarks"]} >= {"same", "slower"}
    assert any(job["artifacts"] for job in jobs) and any(job["allow_failure"] for job in jobs)


@pytest.mark.slow
@pytest.mark.parametrize("release", RELEASES)
def test_a_stored_state_opens_whole_and_its_last_run_goes_on(project, tmp_path, release):
    home = unpack(STATES / release / "home.tar.xz", tmp_path)
    expected = json.loads((STATES / release / "expected.json").read_text())
    assert list(differences(expected, read_all(project, home))) == []
    project.sgate("artifacts", 1, "build", "--to", tmp_path / "fetched")
    assert (tmp_path / "fetched/out/ring.py").read_text()

    move(home, {HOST: socket.gethostname()}, "*.json")  # local jobs go on only where they began
    assert project.result(project.start("resume", "--json")).states() == {"pack": "passed", "ship": "passed"}
    assert [len(job["attempts"]) for job in project.status()["jobs"]] == [1, 1]
    assert "packed" in project.log("ship")
