"""Holds each run of a history against the oracle.

A run may be green while a plain one on a clean machine fails in two cases only, and only if nothing failed
in it. Both are reported as `limit-` words:

- What earlier runs left on its nodes hides the fault from a plain run too. sgate cannot clean a node.
- A suite of minutes was split, every test ran, and no run of that source has shown the fault. To see what
  one test does to another would take the serial run that the user asked shards to spare.
"""

from tests.differential.suites import traits


def judge(history, player):
    """What the history covered, as words, and a sentence for each run that ended wrongly."""
    assert player.plain_passes(history.base), "the generator made a base that fails"
    covered, wrongs, earlier = set(), [], []
    for number, played in enumerate(player.play(), 1):
        suite = played.step.suite
        same = [each for each in earlier if each.step.suite == suite]
        print(f"Run {number}: {_told(played)}")
        if played.job["state"] == "cancelled":
            wrong = "it passed though it was cancelled" if played.green else None
        elif player.plain_passes(suite):
            wrong = _of_harmless(history, player, played, covered)
        else:
            covered.add("fault")
            wrong = _of_faulty(history, player, played, same, covered)
        if wrong:
            wrongs.append(f"Run {number}: {wrong}.")
        earlier.append(played)
    return covered, wrongs


def _of_harmless(history, player, played, covered):
    if played.green:
        changed = played.step.suite != history.base
        covered.update(["harmless-passes"] * changed, ["split-passes"] * _is_split(played))
        if verdict := played.job["verdict"]:
            covered.add(f"excused-{verdict['category']}")
        return None
    # sgate need not excuse noise, nor pass tests that fail when they are parted or find a dirty node.
    if played.subjects("noise") or (_is_split(played) and played.subjects("fault")):
        return None
    if _node_decides(player, played):
        return None
    return "a harmless change is red"


def _of_faulty(history, player, played, same, covered):
    suite = played.step.suite
    if not played.green:
        covered.update(f"red-{trait}" for trait in traits(suite) - {"any"})
        marks = {
            "red-split": _is_split(played),
            "red-shards": len({each.attempt for each in played.events if each.what == "start"}) > 1,
            "red-nodes": len({event.node for event in played.events}) > 1,
            "red-noise": played.subjects("noise"),
            "red-rerun": any(each.job["state"] == "failed" for each in same),
            "red-reuse": (played.job["tests"] or {}).get("reused"),
            "red-after-cancel": any(each.job["state"] == "cancelled" for each in same),
        }
        covered.update(word for word, holds in marks.items() if holds)
        return None
    if played.subjects("fault"):
        return f"green, though {sorted(played.subjects('fault'))} failed"
    if _node_decides(player, played):
        covered.add("limit-dirty-node")
        return None
    if history.pace == "long" and _is_split(played):
        if any(each.subjects("fault") for each in same):
            return "green, though the same source has shown its fault"
        if played.subjects("start") == set(suite.tests):
            covered.add("limit-parted")
            return None
    return "green, though a plain run fails"


def _node_decides(player, played):
    """Whether a plain run too would end otherwise, for what earlier runs left on this run's nodes."""
    suite, nodes = played.step.suite, {event.node for event in played.events}
    dirt = [left for node, left in played.found.items() if node in nodes]
    return any(player.plain_passes(suite, left) != player.plain_passes(suite) for left in dirt)


def _is_split(played):
    """Whether tests ran in several shards, or out of their order."""
    shards = {event.attempt for event in played.events if event.what == "start"}
    return len(shards) > 1 or any(tests != sorted(tests) for tests in played.processes)


def _told(played):
    verdict = played.job["verdict"] or {}
    names = [" ".join(test.partition("::test_")[2] for test in tests) for tests in played.processes]
    seen = {
        what: sorted(played.subjects(what)) for what in ("fault", "noise", "skip") if played.subjects(what)
    }
    why = f"{verdict['category']}/{verdict['kind']}: {verdict['summary']}" if verdict else ""
    return f"{played.job['state']} {why}\n  processes {names}, {seen}, nodes had {played.found}"
