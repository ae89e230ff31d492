"""Simulated ranges of commits, and a driver that answers the search's probes from one."""

import random
from dataclasses import dataclass

from sgate.engine.policy.bisect.search import next_probes
from sgate.engine.policy.bisect.types import Search
from sgate.model.bisection import BisectResult, CommitProbe


@dataclass
class Range:
    """The truth about a range. Position 0 is its good end."""

    rates: list[float]  # by position, how often a trial fails
    peer_rates: list[float] | None = None  # on the peer, if they differ
    has_peer: bool = True
    unbuildable: frozenset[int] = frozenset()
    added_at: int = 0  # the commit that adds the test
    build_s: float = 60
    trial_s: float = 5

    @property
    def commits(self):
        return tuple(f"c{position}" for position in range(len(self.rates)))

    def probe(self, request, dice, is_built):
        position = int(request.commit[1:])
        place = {"nodes": ("n2",) if request.on_peer else ("n1",), "on_peer": request.on_peer}
        if request.on_peer and not self.has_peer:
            return CommitProbe(request.commit, "job", on_peer=True, passed_over="the cluster has none")
        build_s = self.build_s / 20 if is_built else self.build_s
        if position in self.unbuildable:
            return CommitProbe(request.commit, "job", **place, passed_over="does not build", build_s=build_s)
        if position < self.added_at:
            return CommitProbe(request.commit, "job", **place, note="has no such test yet")
        rate = (self.peer_rates if request.on_peer and self.peer_rates else self.rates)[position]
        failed = sum(dice.random() < rate for _ in range(request.trials))
        return CommitProbe(
            request.commit,
            "job",
            **place,
            passed=request.trials - failed,
            failed=failed,
            build_s=build_s,
            seconds=request.trials * self.trial_s,
        )


def rising(length, culprit, before=0.0, after=1.0):
    """The rates of a range with so many commits after its good end."""
    return [before] * culprit + [after] * (length + 1 - culprit)


@dataclass
class Searched:
    result: BisectResult
    probes: list[CommitProbe]

    @property
    def trials(self):
        return sum(probe.passed + probe.failed for probe in self.probes)

    @property
    def builds(self):
        return len({probe.commit for probe in self.probes})

    @property
    def seconds(self):
        return sum(probe.build_s + probe.seconds for probe in self.probes)


def search(truth, seed=0, **known):
    """Run the product's search over a range to its end."""
    dice, probes = random.Random(seed), []
    question = Search(truth.commits, **known)
    while not isinstance(step := next_probes(question, probes), BisectResult):
        assert step.probes and all(request.trials > 0 for request in step.probes), step
        for request in step.probes:
            probes.append(truth.probe(request, dice, any(each.commit == request.commit for each in probes)))
    return Searched(step, probes)
