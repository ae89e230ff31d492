"""Random histories: a base, a pipeline, and the runs that a user then starts."""

import random
from dataclasses import dataclass, replace

from tests.differential.suites import Suite, changed, foresee, sound_suite

LAB_EVERY = 8  # of the seeds


@dataclass(frozen=True)
class Step:
    """One `sgate run`."""

    suite: Suite
    commit: bool = False  # first, even if no file has changed
    flags: tuple[str, ...] = ()
    cancel_at: str | None = None  # the test that is running when the user cancels
    reboot: bool = False  # the nodes lose their state first
    unlucky: bool = False  # a flake fails its first try


@dataclass(frozen=True)
class History:
    base: Suite
    steps: tuple[Step, ...]
    base_ran: bool  # on the default branch, before the change
    on_lab: bool
    shards: int
    # "short" is the truth. "overrated" has a durations file that says otherwise. "long" tests report minutes.
    pace: str
    seconds: dict[str, int]  # what the last two claim
    node_state_in: str | None  # a real folder that all processes share, or else one of the test's
    noise: bool
    same_words: bool  # every failure has one message
    experiments: str

    def __str__(self):
        settings = {name: each for name, each in vars(self).items() if name not in ("base", "steps")}
        lines, suite = [str(settings), "base:", str(self.base)], self.base
        for step in self.steps:
            lines.append(f"run: { {name: each for name, each in vars(step).items() if name != 'suite'} }")
            before, suite = str(suite).splitlines(), step.suite
            after = str(suite).splitlines()
            lines += [f"-{line}" for line in before if line not in after]
            lines += [f"+{line}" for line in after if line not in before]
        return "\n".join(lines)


def history_of(seed):
    rng = random.Random(seed)
    on_lab, base = seed % LAB_EVERY == 0, sound_suite(rng)
    pace = rng.choice(("short", "short", "overrated", "long"))
    steps = tuple(_steps(rng, base))
    noise = rng.random() < (0.5 if on_lab else 0.3)
    if noise:
        action = ("bad_node",) if on_lab and rng.random() < 0.7 else ("flake", str(seed))
        base, steps = _with_noise(rng, base, steps, action)
    tests = sorted({test for suite in (base, *(step.suite for step in steps)) for test in suite.tests})
    return History(
        base,
        steps,
        base_ran=rng.random() < 0.25,
        on_lab=on_lab,
        shards=rng.randint(1 if pace == "short" else 2, 4),
        pace=pace,
        seconds={} if pace == "short" else {test: rng.choice((1, 20, 60, 200)) for test in tests},
        node_state_in=rng.choice((None, "/dev/shm", "/tmp")),
        noise=noise,
        same_words=rng.random() < 0.4,
        # An excuse takes many trials. Without noise, a small budget only saves time.
        experiments="40s" if noise else rng.choice(("false", "3s", "10s")),
    )


def _with_noise(rng, base, steps, action):
    """The same in every source. It tempts most in a test that the change breaks."""
    running = [test for test in base.tests if test not in foresee(base).skipped]
    broken = [test for test in foresee(steps[0].suite).faults if test in base.tests]
    place, first = rng.choice(broken if broken and rng.random() < 0.5 else running), rng.random() < 0.7

    def noisy(suite):
        if (actions := suite.places.get(place)) is None:
            return suite
        return suite.having(place, (action, *actions) if first else (*actions, action))

    return noisy(base), tuple(replace(step, suite=noisy(step.suite)) for step in steps)


def _steps(rng, base):
    step = Step(base)
    for number in range(rng.randint(2, 3)):
        suite = step.suite
        if not number or (not step.cancel_at and rng.random() < 0.3):
            suite = changed(rng, base if foresee(suite).faults else suite, faulty=rng.random() < 0.8)
        step = Step(
            suite,
            commit=rng.random() < (0.15 if suite is step.suite else 0.7),
            flags=("--base", "main") * (rng.random() < 0.5) + ("--reuse-test",) * (rng.random() < 0.15),
            reboot=rng.random() < 0.3,
            unlucky=not number or rng.random() < 0.4,
        )
        if rng.random() < 0.15:
            # Just before or after a fault is where a pass is most tempting to keep.
            near = [test for test in foresee(suite).faults if test in suite.tests]
            step = replace(step, cancel_at=rng.choice([*near, *suite.tests[1:]]))
        yield step
    if step.cancel_at:
        yield replace(step, commit=False, cancel_at=None)
