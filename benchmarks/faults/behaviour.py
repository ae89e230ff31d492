"""How a test behaves under injected faults, on the lab and in the simulation alike.

The words of a failure say nothing of its cause.
"""

import random
from dataclasses import dataclass, field

SKIP = "skip"
WORDS = "assert"


@dataclass
class Scene:
    """What one test process can see. Each of its stores needs only `in` and `add`."""

    node: str
    base: bool
    notes: object  # outlives everything: `settle(name, value)` and `count(name)`
    on_node: object
    in_workspace: object
    in_process: set = field(default_factory=set)
    ran: list = field(default_factory=list)


def behave(faults, test, scene):
    """What the test does under these faults: its failure's message, SKIP, or None for a pass."""
    results = [(fault, _KINDS[fault["kind"]](fault, test, scene)) for fault in faults]
    scene.ran.append(test)
    for fault, result in results:
        if result and result != SKIP and not fault["old"]:
            scene.notes.count("shown")
    return next((result for _, result in results if result), None)


def exits_badly(faults, scene):
    bad = any(
        each["kind"] == "exit" and _is_in(each, scene) and each["tests"][0] in scene.ran for each in faults
    )
    return bad and bool(scene.notes.count("shown"))


def _is_in(fault, scene):
    return fault["old"] or not scene.base


def _steady(fault, test, scene):
    return test in fault["tests"] and _is_in(fault, scene) and WORDS


def _node(fault, test, scene):
    """Fails on one node: whichever first runs a test that needs the broken part."""
    return test in fault["tests"] and scene.notes.settle("bad node", scene.node) == scene.node and WORDS


def _random(fault, test, scene):
    """Fails at a rate. Unless it is hidden, its first run fails, or there would be nothing to judge."""
    if test not in fault["tests"] or not _is_in(fault, scene):
        return None
    runs = scene.notes.count(f"runs {fault['seed']}")
    is_first = runs == 1 and not fault.get("hidden")
    strikes = is_first or random.Random(f"{fault['seed']} {runs}").random() < fault["rate"]
    return strikes and fault.get("words", WORDS)


def _leak(fault, test, scene):
    """An earlier test of the change leaves something behind. The base's test stumbles over it too."""
    store = getattr(scene, fault["place"])
    if test in fault["tests"]:
        _earlier_test(fault, scene, when_chosen=lambda: store.add("leftover"))
        return "leftover" in store and WORDS
    if not scene.base and scene.notes.settle(f"earlier {fault['seed']}", None) == str(test):
        store.add("leftover")
    return None


def _self_skip(fault, test, scene):
    """It skips itself unless an earlier test has prepared for it."""
    if test not in fault["tests"]:
        return None
    return _random(fault, test, scene) if _earlier_test(fault, scene) in scene.ran else SKIP


def _earlier_test(fault, scene, when_chosen=lambda: None):
    """A test that ran before this one the first time, wherever the shards put it."""
    name = f"earlier {fault['seed']}"
    if not scene.notes.settle(name, None) and scene.ran:
        scene.notes.settle(name, str(random.Random(fault["seed"]).choice(scene.ran[-fault["reach"] :])))
        when_chosen()
    return int(scene.notes.settle(name, None) or -1)


_KINDS = {
    "steady": _steady,
    "node": _node,
    "random": _random,
    "leak": _leak,
    "self-skip": _self_skip,
    "exit": lambda *_: None,
}
