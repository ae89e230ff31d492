"""How often bisecting names the right commit, and what it costs: sgate beside `git bisect run`.

python -m benchmarks.bisection ranges [--ranges N] [--seed FIRST] [--no-git]
python -m benchmarks.bisection waits [--wait SECONDS] [--commits N]

`ranges` gives simulated ranges of 2 to 64 commits to sgate's own search, and to the real git. `waits` runs
`sgate bisect` on the lab behind a busy queue. A missed target makes the exit code 1.
"""

import argparse
import json
import os
import random
import subprocess
import sys
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path
from statistics import median

from benchmarks.lab_project import fresh_project, in_busy_queue
from benchmarks.queue_waits import TESTED
from tests.support.lab import own_lab
from tests.support.project import SGATE
from tests.support.ranges import Range, rising, search

LONGEST = 64
# Of every 20 ranges. Two in five have no culprit, as in Google's study of its breakages.
KINDS = (
    ["steady"] * 4
    + ["racy"] * 3
    + ["more racy"] * 2
    + ["unbuildable"] * 3
    + ["flaky"] * 3
    + ["environment"] * 2
    + ["node"] * 2
    + ["gone"]
)
GIT_TRIES = (1, 10)  # a commit is bad if one of so many trials fails


@dataclass(frozen=True)
class Case:
    """A range, with its right answer."""

    kind: str
    truth: Range
    outcome: str
    suspects: tuple[int, ...] = ()  # the culprit, and the commits from which no test can tell it
    culprit: int | None = None


def draw(seed):
    dice, kind = random.Random(seed), KINDS[seed % len(KINDS)]
    length = dice.randint(2, LONGEST)
    culprit = dice.randint(1, length)
    costs = {"build_s": 10 ** dice.uniform(1, 3), "trial_s": 10 ** dice.uniform(-0.5, 1.5)}
    if kind == "flaky":
        return Case(kind, Range([dice.uniform(0.05, 0.6)] * (length + 1), **costs), "flaky")
    if kind == "gone":
        return Case(kind, Range([0.0] * (length + 1), **costs), "flaky")
    if kind == "environment":
        return Case(kind, Range([1.0] * (length + 1), **costs), kind)
    if kind == "node":
        rate = dice.choice([1.0, dice.uniform(0.3, 1)])
        return Case(kind, Range([rate] * (length + 1), [0.0] * (length + 1), **costs), kind)
    before, after, broken = 0.0, 1.0, set()
    if kind == "racy" or (kind == "unbuildable" and dice.random() < 0.3):
        after = dice.uniform(0.1, 0.7)
    if kind == "more racy":
        before, after = dice.uniform(0.01, 0.1), dice.uniform(0.4, 1)
    if kind == "unbuildable":  # a row of such commits, and scattered ones
        start = dice.randint(1, length - 1)
        broken = {*range(start, start + dice.randint(1, 8))}
        broken = (broken | {each for each in range(1, length) if dice.random() < 0.1}) & {*range(1, length)}
    first = last = culprit
    while first - 1 in broken:
        first -= 1
    while last in broken:
        last += 1
    truth = Range(rising(length, culprit, before, after), unbuildable=frozenset(broken), **costs)
    return Case(kind, truth, "culprit" if first == last else "undecided", (*range(first, last + 1),), culprit)


@dataclass(frozen=True)
class Answer:
    is_right: bool
    blames_innocent: bool
    builds: int
    trials: int


def by_sgate(case, seed):
    searched = search(case.truth, f"trials {seed}")
    result, named = searched.result, tuple(f"c{position}" for position in case.suspects)
    is_right = result.outcome.value == case.outcome and result.range == named
    if not is_right:
        print(f"  seed {seed}, {case.kind}: {result.outcome.value}. {result.summary}")
    innocent = result.culprit not in (None, f"c{case.culprit}")
    return Answer(is_right, innocent, searched.builds, searched.trials)


class Git:
    """A real repository with one line of commits, of which each range takes the first few."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.run("init", "-q", "-b", "main")
        for position in range(LONGEST + 1):
            self.run("commit", "-q", "--allow-empty", "-m", str(position + 1))
        self.commits = self.run("rev-list", "--reverse", "main").split()

    def run(self, *arguments):
        identity = ("-c", "user.name=A", "-c", "user.email=a@example.org")
        env = {**os.environ, "LC_ALL": "C", "GIT_CONFIG_GLOBAL": os.devnull}
        done = subprocess.run(["git", *identity, *arguments], cwd=self.folder, env=env, capture_output=True)
        assert done.returncode == 0 or b"only 'skip'ped commits left" in done.stdout, done.stderr
        return done.stdout.decode()

    def bisect(self, case, seed, tries):
        """git tests no commit twice, so each commit's trials are drawn beforehand."""
        dice, marks, trials = random.Random(f"git {seed}"), [], []
        for position, rate in enumerate(case.truth.rates):
            failure = next((trial for trial in range(1, tries + 1) if dice.random() < rate), None)
            builds = position not in case.truth.unbuildable
            marks.append(int(failure is not None) if builds else 125)
            trials.append((failure or tries) * builds)
        cases = "".join(
            f"{commit}) exit {mark};;\n" for commit, mark in zip(self.commits, marks, strict=False)
        )
        (self.folder / "probe").write_text(f"read commit < .git/BISECT_HEAD; case $commit in\n{cases}esac\n")
        self.run("bisect", "start", "--no-checkout", self.commits[len(marks) - 1], self.commits[0])
        self.run("bisect", "run", "sh", "probe")
        log = [line.split() for line in self.run("bisect", "log").splitlines()]
        tested = [self.commits.index(line[3]) for line in log if line[0] == "git" and line[2] != "start"]
        found = sorted(
            self.commits.index(line[line.index("commit:") + 1][1:-1]) for line in log if "commit:" in line
        )
        innocent = len(found) == 1 and found[0] != case.culprit
        return Answer(
            tuple(found) == case.suspects, innocent, len(tested), sum(trials[each] for each in tested)
        )


def ranges(arguments):
    answers = defaultdict(lambda: defaultdict(list))  # by tool and kind
    with tempfile.TemporaryDirectory() as folder:
        git = None if arguments.no_git else Git(folder)
        for seed in range(arguments.seed, arguments.seed + arguments.ranges):
            case = draw(seed)
            given = {"sgate": by_sgate(case, seed)}
            given |= {f"git, {tries} a commit": git.bisect(case, seed, tries) for tries in GIT_TRIES if git}
            for tool, answer in given.items():
                answers[tool][case.kind].append(answer)
                answers[tool]["with a culprit" if case.culprit else "without"].append(answer)
                answers[tool]["all"].append(answer)
    for tool, by_kind in answers.items():
        print(f"{tool:18} ranges   right  innocent  median builds  median trials")
        for kind in [*dict.fromkeys(KINDS), "with a culprit", "without", "all"]:
            if own := by_kind[kind]:
                right, innocent = share(own, "is_right"), share(own, "blames_innocent")
                builds, trials = median(each.builds for each in own), median(each.trials for each in own)
                print(f"  {kind:16} {len(own):6} {right:7.1%} {innocent:9.1%} {builds:14.0f} {trials:14.0f}")
    own = answers["sgate"]["all"]
    return share(own, "is_right") >= 0.98 and share(own, "blames_innocent") < 0.01


def share(answers, quality):
    return sum(getattr(answer, quality) for answer in answers) / len(answers)


SUITE = """
    import product

    def test_sound():
        assert product.VERSION >= 0

    def test_works():
        assert product.WORKS
"""


def waits(arguments):
    breaks_at = random.Random(arguments.seed).randint(1, arguments.commits)
    with own_lab() as lab, fresh_project(lab) as project:
        project.pipeline(TESTED)
        project.write("tests/test_product.py", SUITE)
        commits = []
        for position in range(arguments.commits + 1):
            project.write("product.py", f"VERSION = {position}\nWORKS = {position < breaks_at}\n")
            project.commit(f"Version {position}")
            commits.append(project.git("rev-parse", "HEAD").strip())
        argv = (SGATE, "bisect", "--good", commits[0], "--bad", commits[-1], "--json")
        done, measured = in_busy_queue(project, arguments.wait, *argv)
    assert done.stdout, done.stderr
    result = json.loads(done.stdout)
    is_right = result["culprit"] == commits[breaks_at]
    trials = sum(probe["passed"] + probe["failed"] for probe in result["probes"])
    print(f"Commit {breaks_at} of {arguments.commits} breaks a test.", end=" ")
    print(f"Each allocation waits {arguments.wait:g} s.")
    print(f"{'Found' if is_right else 'NOT FOUND'} with {len(result['probes'])} probes and {trials} trials")
    print(f"{measured['trips']} waits, {measured['allocations']} allocations, {measured['seconds']:.0f} s")
    return is_right and measured["trips"] <= 2


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("what", choices=["ranges", "waits"])
    parser.add_argument("--seed", type=int, default=1_000_000, help="of the first range")
    parser.add_argument("--ranges", type=int, default=1000)
    parser.add_argument("--no-git", action="store_true", help="leave out git, which takes most of the time")
    parser.add_argument("--wait", type=float, default=20, help="seconds for each allocation")
    parser.add_argument("--commits", type=int, default=24)
    arguments = parser.parse_args()
    sys.stdout.reconfigure(line_buffering=True)
    sys.exit(0 if {"ranges": ranges, "waits": waits}[arguments.what](arguments) else "A target was missed.")


if __name__ == "__main__":
    main()
