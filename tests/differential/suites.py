"""Random suites, and random changes to them.

A suite maps places, such as a test or a function of the product, to the actions that are done there. An
action is a call of the rig or the product, as a tuple of its name and arguments.
"""

import json
from dataclasses import dataclass, replace
from pathlib import Path

HOMES = ("memory", "memory", "environ", "file", "file", "shipped", "node", "node")
FUNCTIONS = ("f0", "f1", "f2")
ON_STATE = {"put": 6, "drop": 3, "need": 3, "forbid": 4, "skip_if": 2, "skip_unless": 3, "bad_exit": 1}
# The places in conftest.py: its import, before and after each test, and the session's end.
HOOKS = ("import", "before", "after", "finish")
CONFTEST = """\
import pytest

import rig
from rig import pytest_runtest_logstart, pytest_runtest_makereport


def on_import():
{import}


on_import()


@pytest.fixture(autouse=True)
def around():
{before}
    yield
{after}


def pytest_sessionfinish(session):
{finish}
"""


@dataclass(frozen=True)
class Suite:
    keys: tuple[str, ...]
    places: dict[str, tuple[tuple, ...]]

    @property
    def tests(self):
        """In the order of a plain run."""
        return sorted(place for place in self.places if "::" in place)

    def having(self, place, actions):
        return replace(self, places={**self.places, place: tuple(actions)})

    def inserting(self, rng, place, action):
        actions = list(self.places[place])
        actions.insert(rng.randint(0, len(actions)), action)
        return self.having(place, actions)

    def files(self):
        def body(place):
            return "\n".join(f"    {_call(*action)}" for action in self.places[place]) or "    pass"

        files = {key: "shipped" for key in self.keys if key.startswith("shipped")}
        files["pytest.ini"] = "[pytest]\n"
        files["rig.py"] = Path(__file__).with_name("rig.py").read_text()
        files["conftest.py"] = CONFTEST.format_map({hook: body(hook) for hook in HOOKS})
        files["product.py"] = "import rig\n" + "".join(f"\n\ndef {f}():\n{body(f)}\n" for f in FUNCTIONS)
        for test in self.tests:
            file, name = test.split("::")
            files.setdefault(file, "import product\nimport rig\n")
            files[file] += f"\n\ndef {name}():\n{body(test)}\n"
        return files

    def __str__(self):
        places = (place for place in (*HOOKS, *FUNCTIONS) if self.places[place])
        return "\n".join(
            f"  {place}: {'; '.join(_call(*action) for action in self.places[place])}"
            for place in (*places, *self.tests)
        )


def _call(name, *arguments):
    words = ["session"] * (name == "leak_check") + [json.dumps(each) for each in arguments]
    return f"{'product' if name in FUNCTIONS else 'rig'}.{name}({', '.join(words)})"


def sound_suite(rng):
    """Grown an action at a time, keeping those that leave it passing."""
    keys = tuple(f"{rng.choice(HOMES)}{number}" for number in range(rng.randint(2, 3)))
    files = "abcd"[: rng.randint(2, 4)]
    tests = [f"test_{file}.py::test_{file}{n}" for file in files for n in range(rng.randint(1, 3))]
    places = dict.fromkeys((*HOOKS, *FUNCTIONS), ()) | {test: ((rng.choice(FUNCTIONS),),) for test in tests}
    suite = Suite(keys, places)
    for _ in range(rng.randint(2, 4) * len(tests)):
        grown = _add_action(rng, suite)
        if not (forecast := foresee(grown)).faults and len(forecast.skipped) * 2 < len(tests):
            suite = grown
    return suite


def changed(rng, suite, *, faulty):
    """A change of one to three edits. Most random faults are blunt, so the subtle ones are preferred."""
    wish = rng.choice(("company", "company", "company", "skip", "skip", "exit", "node", "any"))
    fitting = None
    for _ in range(1000):
        change = suite
        for _ in range(rng.randint(1, 3)):
            change = rng.choice(_EDITS)(rng, change)
        forecast = foresee(change)
        if change == suite or bool(forecast.faults) != faulty or len(forecast.skipped) == len(change.tests):
            continue
        found = traits(change)
        if not faulty or (wish in found and len(forecast.faults) == 1):
            return change
        if not fitting or len(found) > 1:
            fitting = change
    return fitting or suite


def traits(suite):
    """What its fault is like."""
    faults = foresee(suite).faults
    alone = [foresee(suite, [test]) for test in faults if test in suite.places]
    found = {"any"} if faults else set()
    if faults == ["exit"]:
        found.add("exit")
    if alone and not any(each.faults for each in alone):
        found.add("skip" if all(each.skipped for each in alone) else "company")
    if faults and foresee(suite, left=foresee(suite).state).faults != faults:
        found.add("node")
    return found


def _add_action(rng, suite):
    place = rng.choice([*suite.tests, *suite.tests, *FUNCTIONS, *FUNCTIONS, *HOOKS])
    (name,) = rng.choices(list(ON_STATE), list(ON_STATE.values()))
    action = (name, rng.choice(suite.keys))
    if place == "finish":
        action = ("leak_check", action[1])
    elif place in HOOKS:
        action = (rng.choice(["put", "drop", "bad_exit" if place == "import" else "forbid"]), action[1])
    elif rng.random() < 0.2:
        calls = [(each,) for each in FUNCTIONS if place not in FUNCTIONS]
        action = rng.choice([*calls, ("fail",), ("fail",), ("skip",), ("bad_exit",), ("crash", 0)])
    return suite.inserting(rng, place, action)


def _remove_action(rng, suite):
    place = rng.choice([place for place, actions in suite.places.items() if actions])
    actions = list(suite.places[place])
    del actions[rng.randrange(len(actions))]
    return suite.having(place, actions)


def _add_test(rng, suite):
    file = rng.choice("abcde")
    test = f"test_{file}.py::test_{file}{rng.randrange(3)}_new"
    return suite.having(
        test, [(rng.choice(list(ON_STATE)), rng.choice(suite.keys)), (rng.choice(FUNCTIONS),)]
    )


def _remove_test(rng, suite):
    gone = rng.choice(suite.tests) if len(suite.tests) > 2 else None
    return replace(suite, places={place: each for place, each in suite.places.items() if place != gone})


_EDITS = (*[_add_action] * 6, *[_remove_action] * 3, _add_test, _remove_test)


class Forecast:
    """A guess at a plain run, to steer the generator. Only the real pytest judges."""

    def __init__(self, suite, left):
        self.state = {key for key in suite.keys if key.startswith("shipped")}
        self.state |= {key for key in left if key.startswith("node")}
        self.faults, self.skipped = [], []
        self._suite = suite
        self._exits = []

    def run(self, tests):
        self._do("import")
        for test in tests:
            ending = self._do("before") or self._do(test) or self._do("after")
            if ending == "skip":
                self.skipped.append(test)
                ending = self._do("after")
            if ending:
                self.faults.append(test)
        if self._do("finish") or any(key is None or key in self.state for key in self._exits):
            self.faults.append("exit")
        return self

    def _do(self, place):
        """How it ends early, if it does."""
        return next(filter(None, (self._act(*action) for action in self._suite.places[place])), None)

    def _act(self, name, key=None):
        there = key in self.state
        if name in FUNCTIONS:
            return self._do(name)
        if name in ("put", "drop"):
            self.state = self.state | {key} if name == "put" else self.state - {key}
        if name == "bad_exit":
            self._exits.append(key)
        if name in ("skip", "skip_if" if there else "skip_unless"):
            return "skip"
        return name in ("fail", "crash", *(("forbid", "leak_check") if there else ("need",))) and "fail"


def foresee(suite, tests=None, left=()):
    return Forecast(suite, left).run(tests or suite.tests)
