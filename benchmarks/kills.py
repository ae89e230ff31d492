"""Whether runs with shared allocations stay right while their parts are killed, on a real Slurm.

python -m benchmarks.kills [--rounds N] [--seed FIRST]

Each round makes a pipeline from its seed, in which some jobs always fail. While that runs, the engine (which
is then resumed), workers, job steps, allocations and nodes are killed at random moments. What the run reports
is checked against marks that the jobs write themselves. Any fault makes the exit code 1. A seed fixes the
pipeline and the order of the kills, but not what is running when they strike.
"""

import argparse
import json
import random
import subprocess
import sys
import time
from collections import Counter

from benchmarks.lab_project import fresh_project
from tests.support.lab import own_lab

UNEARNED, TWICE, LEFT, EXCUSED, BLAMED, HUNG = FAULTS = (
    "unearned greens",
    "attempts run twice",
    "allocations left behind",
    "true failures excused",
    "sound jobs blamed",
    "runs that hung",
)
KILLS = ("engine", "worker", "step", "node", "allocation")
SIZES = ({"cpus": 1}, {"cpus": 1}, {"cpus": 2, "memory": 500}, {"gpus": 1, "cpus": 2, "partition": "gpu-a"})
MARK = 'echo "$SGATE_JOB $SGATE_ATTEMPT $SLURM_JOB_ID" >> "$MARKS/{}"'
UNEXPLAINED = ("lost", "terminated")  # a job killed in its own allocation may be the cause, and stays red
PATIENCE_S = 240
LAST_EXIT_S = 5  # Slurm may list a job as completing for this long


def stages_of(chance):
    """Levels of jobs that need some of the level before, and the names of those that fail."""
    stages, failing, level = {}, set(), []
    for depth, width in enumerate((chance.randint(1, 2), chance.randint(5, 9), chance.randint(2, 5), 1)):
        before, level, usual = level, [f"job{depth}_{index}" for index in range(width)], chance.choice(SIZES)
        for name in level:
            steps = [MARK.format("began"), f"sleep {chance.uniform(0.5, 4):.1f}"]
            if depth and chance.random() < 0.12:
                failing.add(name)
                steps += [MARK.format("failed"), "echo 'AssertionError: 1 != 2'", "exit 1"]
            stages[name] = {
                **(usual if chance.random() < 0.8 else chance.choice(SIZES)),
                "needs": chance.sample(before, min(len(before), chance.randint(1, 2))),
                "run": "\n".join([*steps, MARK.format("finished")]),
            }
    return stages, failing


class Killer:
    """Kills the parts of one run. Each method returns whether it found something to kill."""

    def __init__(self, project, chance):
        self._project, self._lab, self._chance = project, project.lab, chance
        self._output = {"stdout": subprocess.DEVNULL}
        self.process = project.start("run", **self._output)

    def engine(self):
        self.process.kill()
        self.process.communicate()
        time.sleep(self._chance.choice((0, 1, 3, 10)))  # the last outlasts an idle allocation
        if self._project.status()["state"] == "running":
            self.process = self._project.start("resume", **self._output)
        return True

    def worker(self):
        return self._scancel(self._running("%i"), "--batch", "--signal=KILL")

    def step(self):
        steps = map(str.split, self._lab.run("squeue", "-h", "--steps", "-o", "%i %j").splitlines())
        return self._scancel([step for step, name in steps if name.startswith("sgate:")], "--signal=KILL")

    def allocation(self):
        return self._scancel(self._lab.queue())

    def node(self):
        if nodes := self._running("%N"):
            node = f"nodename={self._chance.choice(nodes)}"
            self._lab.run("scontrol", "update", node, "state=down", "reason=kills")
            time.sleep(1)
            self._lab.run("scontrol", "update", node, "state=resume")
        return bool(nodes)

    def _running(self, field):
        return self._lab.run("squeue", "-h", "-t", "running", "-o", field).split()

    def _scancel(self, targets, *options):
        if targets:
            self._lab.run("scancel", *options, self._chance.choice(targets), check=False)
        return bool(targets)


def faults_of(run, stages, failing, marks):
    """What the run's report gets wrong, by the marks: lists of (job, attempt, Slurm job) under each name."""
    faults = [(TWICE, f"{job}/{number}") for job, number in _repeated(each[:2] for each in marks["began"])]
    finished, failed = set(marks["finished"]), set(marks["failed"])
    for job in run["jobs"]:
        name = job["name"]
        passes = {
            (name, str(each["number"]), each["slurm_job"])
            for each in job["attempts"]
            if each["state"] == "passed"
        }
        needs_ran = set(stages[name]["needs"]) <= {each[0] for each in finished}
        if passes - finished or (job["state"] == "passed" and not (passes and needs_ran)):
            faults.append((UNEARNED, name))
        if len(passes) > 1:
            faults.append((TWICE, f"{name}, which passed twice"))
        # An error is right if the cluster failed every attempt before its runner could report.
        reported = [each for each in job["attempts"] if each["exit_code"] == 1 and each["verdict"]]
        has_failed = any((name, str(each["number"]), each["slurm_job"]) in failed for each in reported)
        if job["state"] == "error" and has_failed:
            faults.append((EXCUSED, name))
        if name not in failing and job["state"] == "failed" and job["verdict"]["kind"] not in UNEXPLAINED:
            faults.append((BLAMED, f"{name}: {job['verdict']['summary']}"))
    if run["state"] == "passed" and set(stages) != {each[0] for each in finished}:
        faults.append((UNEARNED, "the run"))
    return faults


def _repeated(items):
    return [item for item, count in Counter(items).items() if count > 1]


def play(project, seed):
    """One round. Returns its counts and its faults."""
    chance, counts, faults = random.Random(seed), Counter(), []
    stages, failing = stages_of(chance)
    # An allocation goes last: a job whose own is cancelled ends the run.
    kills = chance.choices(KILLS[:-1], k=chance.randint(3, 6)) + [KILLS[-1]] * chance.randint(0, 1)
    defaults = {"reuse": False, "experiments": False, "retries": 3}
    project.pipeline(f"fail_fast: false\ndefaults: {json.dumps(defaults)}\nstages: {json.dumps(stages)}")
    killer = Killer(project, random.Random(chance.random()))
    project.wait_for_mark("began", chance.randint(3, 5))  # the second level, where sharing begins
    for kind in kills:
        time.sleep(chance.uniform(0, 1.5))
        if killer.process.poll() is None:
            counts[f"kills: {kind}"] += getattr(killer, kind)()
    project.patience_s = PATIENCE_S
    try:
        project.finish(killer.process, expect=None)
    except subprocess.TimeoutExpired:
        faults.append((HUNG, project.sgate("status", expect=None).stdout))
    if project.lab.queue():
        time.sleep(LAST_EXIT_S)
        faults += [(LEFT, job) for job in project.lab.queue()]
    run = project.status()
    marks = {
        name: [tuple(line.split()) for line in project.mark(name)] for name in ("began", "finished", "failed")
    }
    attempts = [each for job in run["jobs"] for each in job["attempts"]]
    hosted = Counter(each[2] for each in marks["began"])
    counts.update(f"jobs: {state}" for state in run.states().values())
    counts.update(f"verdicts: {each['verdict']['kind']}" for each in attempts if each["verdict"])
    counts["attempts"] += len(attempts)
    counts["attempts cut short"] += sum(bool(each["cut_short"]) for each in attempts)
    counts["attempts in shared allocations"] += sum(count for count in hosted.values() if count > 1)
    counts["true failures"] += len(marks["failed"])
    return counts, faults + faults_of(run, stages, failing, marks)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rounds", type=int, default=20)
    parser.add_argument("--seed", type=int, default=1, help="of the first round")
    options, totals, found = parser.parse_args(), Counter(), Counter()
    with own_lab() as lab:
        for seed in range(options.seed, options.seed + options.rounds):
            with fresh_project(lab) as project:
                began = time.monotonic()
                counts, faults = play(project, seed)
                kills = sum(counts[f"kills: {kind}"] for kind in KILLS)
                took = f"{time.monotonic() - began:.0f} s"
                print(f"seed {seed}: {kills} kills, {counts['attempts']} attempts, {took}", flush=True)
                for kind, where in faults:
                    print(f"  {kind}: {where}")
                if faults:
                    print(project.sgate("status", "--json", expect=None).stdout, file=sys.stderr)
            totals.update(counts)
            found.update(kind for kind, _ in faults)
    print()
    for name, count in (*sorted(totals.items()), *((kind, found[kind]) for kind in FAULTS)):
        print(f"{name:32}{count:6}")
    sys.exit(bool(found))


if __name__ == "__main__":
    main()
