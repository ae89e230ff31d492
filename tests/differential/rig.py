"""What generated suites are made of. Each gets a copy, which no change edits.

A piece of state is named by where it lives and a number: `memory1`, `environ1`, `file1` in the workspace,
`shipped1` which comes with the source, or `node1`.
"""

import atexit
import json
import os
import random
import time
from pathlib import Path

import pytest

SETTINGS = json.loads(Path(__file__).with_name("rig.json").read_text())
RIG = Path(os.environ["RIG"])  # the test's own folder, which stands for nothing in a user's world
NODE = os.environ.get("SGATE_NODE", "plain")
FLAKE_RATE = 0.3
_memory = {}
_flaked = []


def _path(key):
    if key.startswith("node"):
        return Path(f"{os.environ['NODE_STATE']}{NODE}-{key}")
    return Path(__file__).with_name(key)


def _table(key):
    return _memory if key.startswith("memory") else os.environ if key.startswith("environ") else None


def has(key):
    return _path(key).exists() if _table(key) is None else key in _table(key)


def put(key):
    if _table(key) is None:
        _path(key).write_text("left")
    else:
        _table(key)[key] = "left"


def drop(key):
    if _table(key) is None:
        _path(key).unlink(missing_ok=True)
    else:
        _table(key).pop(key, None)


def fail(words="wrong result"):
    raise AssertionError("wrong result" if SETTINGS["same_words"] else words)


def need(key):
    if not has(key):
        fail(f"{key} is missing")


def forbid(key):
    if has(key):
        fail(f"{_path(key) if _table(key) is None else key} is in the way")


def skip_if(key):
    if has(key):
        pytest.skip(f"{key} is taken")


def skip_unless(key):
    if not has(key):
        pytest.skip(f"no {key}")


def skip():
    pytest.skip("no GPU")


def crash(code):
    _trace("fault", "crash")
    os._exit(code)


def bad_exit(key=None):
    """Has the process end badly after its last test: always, or if that state is left by then."""
    atexit.register(lambda: (key is None or has(key)) and crash(1))


def leak_check(session, key):
    if has(key):
        _trace("fault", "leak")
        session.exitstatus = 1


def flake(name):
    """Fails by a chance that is the same for every source. The history decides a run's first try."""
    if "SGATE_RUN" not in os.environ:
        return
    with open(RIG / f"dice-{name}-{os.environ['SGATE_RUN']}", "a") as file:
        tries = file.tell()
        file.write(".")
    if random.Random(f"{name} {tries}").random() < FLAKE_RATE if tries else (RIG / "unlucky").exists():
        _flaked.append(name)
        fail("timed out")


def bad_node():
    """Fails for every source on the first node that gets here."""
    if "SGATE_RUN" not in os.environ:
        return
    with open(RIG / "visitors", "a") as file:
        print(NODE, file=file)
    if (RIG / "visitors").read_text().split()[0] == NODE:
        _flaked.append(NODE)
        fail("wrong checksum")


def _trace(event, subject):
    where = [int(os.environ.get(name, 0)) for name in ("SGATE_RUN", "SGATE_ATTEMPT")]
    with open(RIG / "trace", "a") as file:
        file.write(json.dumps([*where, os.getpid(), NODE, event, subject]) + "\n")


def _meet():
    """Waits for a second shard to begin a test, or the quickest would take them all."""
    deadline = time.monotonic() + 60
    while (RIG / "meet").exists():
        lines = (RIG / "trace").read_text().split("\n")[:-1]
        shards = {line[1] for line in map(json.loads, lines) if line[4] == "start"}
        if len(shards) > 1 or time.monotonic() > deadline:
            (RIG / "meet").unlink(missing_ok=True)
        time.sleep(0.05)


def pytest_runtest_logstart(nodeid):
    _flaked.clear()
    _trace("start", nodeid)
    _meet()
    while (RIG / f"hold-{nodeid.rpartition('::')[2]}").exists():
        (RIG / "held").touch()
        time.sleep(0.05)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if call.when == "setup":
        report.duration += SETTINGS["seconds"].get(item.nodeid, 0)  # a long test, without the wait
    if not report.passed:
        _trace("skip" if report.skipped else "noise" if _flaked else "fault", item.nodeid)
        _flaked.clear()
    return report
