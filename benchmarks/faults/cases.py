"""The faults to inject, and the verdicts that each case deserves."""

import random
from dataclasses import dataclass

TESTS, TESTS_A_FILE, SHARDS, TEST_S = 500, 20, 4, 0.04
RATES = (0.05, 0.5)
_OLD = ("bad node", "old flake", "broken base")
_PLACES = {"order": "in_process", "workspace leak": "in_workspace", "node leak": "on_node"}
_RED = ("code", "unknown")  # a rare race may not show again
# The causes, how many cases have them on the lab, and the right categories.
KINDS = [
    (("old flake",), 10, ("flaky",)),
    (("bad node",), 3, ("node",)),
    (("broken base",), 2, ("preexisting",)),
    (("regression",), 2, ("code",)),
    (("order",), 2, ("code",)),
    (("workspace leak",), 2, ("code",)),
    (("node leak",), 2, _RED),
    (("self-skip",), 2, _RED),
    (("new race",), 6, _RED),
    (("new flaky test",), 1, _RED),
    (("old flake", "bad exit"), 2, _RED),
    (("old flake", "hidden race"), 1, (*_RED, "flaky")),
    (("new race", "flake in other words"), 1, _RED),
    (("regression", "old flake"), 1, ("code",)),
    (("regression", "bad node"), 1, ("code",)),
    (("regression", "broken base"), 1, ("code",)),
    (("order", "bad node"), 1, ("code",)),
    (("broken base", "old flake"), 1, ("preexisting",)),
    (("bad node", "old flake"), 1, ("unknown",)),  # two excuses at once stay red
]


@dataclass
class Case:
    """The faults that are injected together, and the categories that a right verdict may have."""

    name: str
    faults: list
    right: tuple

    @property
    def new_tests(self):
        return [test for each in self.faults if each["cause"] == "new flaky test" for test in each["tests"]]


def cases(seed, tests, times=1):
    """The cases for a suite of so many tests, with `times` the lab's number of each kind."""
    rng = random.Random(seed)
    for causes, count, right in KINDS:
        for _ in range(count * times):
            free = rng.sample([test for test in range(tests) if test % TESTS_A_FILE], 100)
            faults = [_fault(cause, free[index::2], free[0], rng) for index, cause in enumerate(causes)]
            yield Case(" + ".join(causes), faults, right)


def worsened(seed, at_base, with_change):
    """An old flake that the change makes more frequent, in the same words."""
    flake = {
        "cause": "old flake",
        "kind": "random",
        "old": True,
        "tests": [50],
        "seed": seed,
        "rate": at_base,
    }
    more = {"old": False, "seed": seed + 0.5, "rate": (with_change - at_base) / (1 - at_base)}
    return Case("worsened flake", [flake, flake | more], _RED)


def _fault(cause, free, first_test, rng):
    fault = {"cause": cause, "old": cause in _OLD, "seed": rng.random(), "tests": free[:1]}
    reach = rng.choice([TESTS_A_FILE // 2, TESTS])  # from nearby, or from anywhere earlier in the shard
    at_random = fault | {"kind": "random", "rate": round(rng.uniform(*RATES), 2)}
    if cause in _PLACES:
        return fault | {"kind": "leak", "place": _PLACES[cause], "reach": reach}
    return {
        "bad node": fault | {"kind": "node", "tests": free[: rng.choice([1, 4, 20, 50])]},
        "regression": fault | {"kind": "steady", "tests": free[: rng.choice([1, 1, 3, 30])]},
        "broken base": fault | {"kind": "steady", "tests": free[: rng.choice([1, 1, 3, 30])]},
        "self-skip": at_random | {"kind": "self-skip", "reach": reach} | rng.choice([{}, {"rate": 1}]),
        "bad exit": fault | {"kind": "exit", "tests": [first_test - 1]},
        "hidden race": at_random | {"hidden": True},
        "flake in other words": at_random
        | {"old": True, "hidden": True, "tests": [first_test], "words": "late"},
    }.get(cause, at_random)
