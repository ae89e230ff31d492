"""The code under test on the lab: it sleeps, and misbehaves as faults.json says."""

import atexit
import contextlib
import json
import os
import time
from pathlib import Path

import pytest
from behaviour import SKIP, Scene, behave, exits_badly

MARKS = Path(os.environ["MARKS"])
SETTINGS = json.loads(Path("faults.json").read_text())


class Notes:
    def settle(self, name, value):
        """The first value that any process gave for this name."""
        if value:
            with contextlib.suppress(FileExistsError):
                os.symlink(value, MARKS / name)
        return os.readlink(MARKS / name) if (MARKS / name).is_symlink() else None

    def count(self, name):
        with open(MARKS / name, "a") as file:
            print(file=file)
            return file.tell()


class Files:
    def __init__(self, prefix):
        self._prefix = prefix

    def add(self, name):
        Path(self._prefix + name).touch()

    def __contains__(self, name):
        return os.path.exists(self._prefix + name)


NODE = os.environ["SGATE_NODE"]
SCENE = Scene(NODE, SETTINGS["base"], Notes(), Files(f"{MARKS}/{NODE}-"), Files(""))
atexit.register(lambda: exits_badly(SETTINGS["faults"], SCENE) and os._exit(1))


def check(test):
    time.sleep(SETTINGS["test_s"])
    with open(MARKS / "runs", "a") as file:
        print(test, os.getpid(), file=file)
    result = behave(SETTINGS["faults"], test, SCENE)
    if result == SKIP:
        pytest.skip("nothing is prepared")
    assert not result, result
