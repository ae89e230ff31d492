"""One node's probes of a range, summed up by commit, with what they cost."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import fmean

from sgate.engine.policy.bisect.types import ProbeRequest, ProbeRound
from sgate.model.bisection import CommitProbe
from sgate.protocol.testing.rates import Side

_PASSES_WITHOUT_THE_TEST = 30  # what it is worth that a commit cannot fail
_ROUND_S = 3  # the least that a probe adds to its trials: the engine has to hear of it, and answer
_SHORTEST_TRIAL_S = 0.01


def summed(probes: Iterable[CommitProbe]) -> Side:
    """The probes' trials together. A commit that lacks the tests counts as passing them."""
    side = Side()
    for probe in probes:
        side.failed += probe.failed
        side.passed += probe.passed or (_PASSES_WITHOUT_THE_TEST if probe.note and not probe.failed else 0)
    return side


@dataclass(frozen=True)
class Costs:
    """The seconds to expect of a probe."""

    first_s: float  # of a commit's first probe, without its trials
    again_s: float  # of a further one, which finds the builds done
    trial_s: float


class Probed:
    """What one node has shown of a range. Commits go by their position: 0 is the good end."""

    def __init__(self, commits: Sequence[str], probes: Iterable[CommitProbe], on_peer: bool) -> None:
        self.commits, self.on_peer = tuple(commits), on_peer
        self.last = len(commits) - 1
        positions = {commit: position for position, commit in enumerate(commits)}
        self.probes = [probe for probe in probes if probe.on_peer == on_peer and probe.commit in positions]
        self.by_position: dict[int, list[CommitProbe]] = {}
        for probe in self.probes:
            self.by_position.setdefault(positions[probe.commit], []).append(probe)
        self.sides = {
            position: side
            for position, own in sorted(self.by_position.items())
            if (side := summed(own)).total
        }
        self.passed_over = {
            positions[probe.commit]: probe.passed_over for probe in self.probes if probe.passed_over
        }

    def between(self, good: int, bad: int) -> Probed:
        """The same for a part of the range."""
        return Probed(self.commits[good : bad + 1], self.probes, self.on_peer)

    def at(self, position: int) -> Side:
        return self.sides.get(position, Side())

    def words_lacked(self, position: int) -> int:
        """How far a commit's failure is from the bad end's words. 0 if it is alike, or there is none."""
        return min((probe.words_lacked for probe in self.by_position.get(position, [])), default=0)

    def failures_in_a_row(self, position: int) -> int:
        """The failures of a commit since the last of its probes that had a pass."""
        count = 0
        for probe in reversed(self.by_position.get(position, [])):
            if summed([probe]).passed:
                break
            count += probe.failed
        return count

    @property
    def nodes(self) -> tuple[str, ...]:
        return next((probe.nodes for probe in reversed(self.probes) if probe.nodes), ())

    @property
    def costs(self) -> Costs:
        tried = [probe for probe in self.probes if probe.passed + probe.failed]
        trials = sum(probe.passed + probe.failed for probe in tried)
        trial_s = sum(probe.seconds for probe in tried) / max(trials, 1)
        first_s = fmean([own[0].build_s for own in self.by_position.values()] or [0])
        again = [probe.build_s for own in self.by_position.values() for probe in own[1:]]
        again_s = fmean(again) if again else first_s / 10
        return Costs(first_s + _ROUND_S, again_s + _ROUND_S, max(trial_s, _SHORTEST_TRIAL_S))

    def round(self, trials: dict[int, int], suspected: range, purpose: str) -> ProbeRound:
        """The round that runs so many trials of each of these positions."""
        requests = (ProbeRequest(self.commits[at], count, self.on_peer) for at, count in trials.items())
        purpose += " on a peer" if self.on_peer else ""
        return ProbeRound(tuple(requests), self.named(suspected), purpose)

    def named(self, positions: range) -> tuple[str, ...]:
        return self.commits[positions.start : positions.stop]

    @property
    def suspects(self) -> range:
        """All that could be the culprit before any probe."""
        return range(1, self.last + 1)
