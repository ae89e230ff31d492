"""What goes wrong in one history. Each gets a few kinds of fault, so that no kind drowns the others."""

from tests.simulation.clock import START

# With only these, every job must run once and end as its code deserves.
HARMLESS = (
    "crash",
    "lost-answer",
    "late-answer",
    "submit-timeout",
    "link-outage",
    "controller-outage",
    "accounting-outage",
    "accounting-lag",
    "no-accounting",
    "late-files",
    "reused-ids",
    "submit-limit",
    "busy",
    "narrow-qos",
)
HARMFUL = (
    "node-failure",
    "bad-node",
    "preemption",
    "requeue",
    "scancel",
    "kills",
    "lost-state",
    "lost-files",
    "cancel",
    "timeouts",
)
STORM_S = 1500  # nothing new goes wrong after this


class Weather:
    def __init__(self, random, clock, kinds=None):
        self.random, self._clock = random, clock
        if kinds is None:
            kinds = random.sample(HARMLESS, random.randint(1, 6))
            kinds += ["busy"] * (random.random() < 0.6)
            kinds += random.sample(HARMFUL, random.choice((0, 1, 1, 2, 3)))
            kinds += ["no-srun"] * (random.random() < 0.04)
        self.kinds = {kind: random.uniform(0.3, 1.7) for kind in kinds}  # to their strength
        self._outages = {kind: self._spells() for kind in kinds if kind.endswith("-outage")}

    def __contains__(self, kind):
        return kind in self.kinds

    @property
    def harmless(self):
        return self.kinds.keys().isdisjoint(HARMFUL)

    def strikes(self, kind, chance):
        if kind not in self.kinds or self._clock.now > START + STORM_S:
            return False
        if hit := self.random.random() < chance * self.kinds[kind]:
            self._clock.note(f"! {kind}")
        return hit

    def is_down(self, part):
        now = self._clock.now - START
        return any(begin <= now < end for begin, end in self._outages.get(f"{part}-outage", ()))

    def seconds(self, least, most):
        """Spread evenly over the orders of magnitude."""
        return least * (most / least) ** self.random.random()

    def _spells(self):
        """Together they are shorter than the engine's patience."""
        begins = [self.seconds(0.5, 90) for _ in range(self.random.randint(1, 2))]
        return [(begin, begin + self.random.choice((self.seconds(2, 100), 500))) for begin in begins]
