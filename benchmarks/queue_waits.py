"""How often a run waits in a busy queue, and what it holds: sgate beside a salloc script and submitit.

python -m benchmarks.queue_waits [CASE...] [--wait SECONDS] [--jobs N] [--tools NAME,...]

`regression`, `flake`, `bad-node` and `preexisting` build, then test on a GPU partition, with --base. `chain`
is 1 -> 12 -> 1 jobs of `sleep 1`, and `many` is 300 of them. A wrong verdict makes the exit code 1.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import dataclass

from benchmarks.lab_project import fresh_project, in_busy_queue, install
from tests.support.lab import own_lab
from tests.support.project import SGATE, Run

TESTED = """
    stages:
      build:
        run: mkdir out; cp product.py out/
        artifacts: [out/]
      unit:
        needs: build
        partition: gpu-a
        gpus: 1
        env: {PYTHONPATH: out}
        tests: {pytest: -q tests}
"""
SUITE = """
    import pytest
    import product

    @pytest.mark.parametrize("number", range(9))
    def test_sound(number):
        assert product.double(number) == number + number

    def test_works():
        assert product.works()
"""
# The node of the first call is the bad one, and the first call has bad luck.
PRODUCT = """
    import os, pathlib, random

    def double(number):
        return 2 * number

    def works():
        calls = pathlib.Path(os.environ["MARKS"], "calls")
        with open(calls, "a") as file:
            print(os.environ["SGATE_NODE"], file=file)
        nodes = calls.read_text().split()
        on_good_node = os.environ["SGATE_NODE"] != nodes[0]
        is_lucky = len(nodes) > 1 and random.Random(len(nodes)).random() < 0.5
        return {}
"""
FAULTS = {  # what `works` returns at the base and with the change, and the right verdict
    "regression": ("True", "False", "code"),
    "flake": ("is_lucky", "is_lucky", "flaky"),
    "bad-node": ("on_good_node", "on_good_node", "node"),
    "preexisting": ("False", "False", "preexisting"),
}

JOB_S = 1
WIDTHS = {"chain": 12, "many": 300}
TOOLS = ("script", "submitit", "sgate")
# busy-queue holds sbatch back with this flag, and lets every pending job go after the same wait.
SALLOC = ("salloc", "--quiet", "--begin=now+1days")
SCRIPT = """
    for jobs; do
        seq "$jobs" | xargs -P "$SLURM_NTASKS" -I{} srun --quiet --exact -N1 -n1 -c1 sleep %d
    done
"""
SUBMITIT = """
import submitit, sys, time
executor = submitit.SlurmExecutor("submitit")
executor.update_parameters(time=5, cpus_per_task=1)
for jobs in map(int, sys.argv[1:]):
    [job.result() for job in executor.map_array(time.sleep, [%d] * jobs)]
"""


@dataclass(frozen=True)
class Cost:
    waits: int
    submitted: int
    started: int
    node_s: int
    cpu_s: int
    seconds: float

    def __str__(self):
        allocations = f"{self.submitted:3} allocations submitted, {self.started:3} started"
        return f"{self.waits} waits, {allocations}, {self.seconds:5.1f} s"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", nargs="*", metavar="CASE", default=[*FAULTS, *WIDTHS], help="default: all")
    parser.add_argument("--wait", type=float, default=20, help="seconds for each allocation")
    parser.add_argument("--jobs", type=int, help="in place of the 12 of `chain` and the 300 of `many`")
    parser.add_argument("--tools", default=",".join(TOOLS), help="for `chain` and `many`")
    arguments = parser.parse_args()
    tools = arguments.tools.split(",")
    if unknown := {*arguments.cases} - {*FAULTS, *WIDTHS} | {*tools} - {*TOOLS}:
        parser.error(f"unknown: {', '.join(sorted(unknown))}")
    sys.stdout.reconfigure(line_buffering=True)
    wrong = []
    with own_lab() as lab:
        print(f"Each allocation waits {arguments.wait:g} s.")
        for case in arguments.cases:
            if case in WIDTHS:
                width = arguments.jobs or WIDTHS[case]
                compare(lab, case, [1, width, 1] if case == "chain" else [width], tools, arguments.wait)
            elif not prove(lab, case, arguments.wait):
                wrong.append(case)
    sys.exit(f"Wrong verdicts: {', '.join(wrong)}" if wrong else 0)


def prove(lab, case, wait_s):
    """Print what the verdict on a fault costs, and return whether it is right."""
    at_base, with_change, expected = FAULTS[case]
    with fresh_project(lab) as project:
        project.pipeline(TESTED)
        project.write("tests/test_product.py", SUITE)
        project.write("product.py", PRODUCT.format(at_base))
        project.commit("base")
        project.git("switch", "-q", "-c", "change")
        project.write("product.py", PRODUCT.format(f"{with_change}  # changed"))
        project.commit()
        done, cost = measure(project, wait_s, SGATE, "run", "--base", "main", "--json")
    assert done.stdout, done.stderr
    job = Run(json.loads(done.stdout)).job("unit")
    verdict = job["verdict"] or {"category": "none", "confidence": "", "summary": job["state"]}
    print(f"{case:12} {verdict['category']:12} {verdict['confidence']:7} {cost}, {cost.node_s} node-s")
    is_right = verdict["category"] == expected and (case != "regression" or verdict["confidence"] == "proven")
    if not is_right:
        print(f"  Wrong: {verdict['summary']}\n{done.stderr}")
    return is_right


def compare(lab, case, stages, tools, wait_s):
    """Print what each tool takes for stages of so many jobs each, of which each needs the one before."""
    work_s, script_s = sum(stages) * JOB_S, None
    # A CPU for each job of the widest stage, as far as the cluster has them.
    cpus = int(lab.run("sinfo", "-h", "-p", "all", "-o", "%C").rpartition("/")[2])
    shape = (f"--ntasks={min(max(stages), cpus)}", "--cpus-per-task=1")
    print(f"{case}: {' -> '.join(map(str, stages))} jobs, {work_s} s of work on one CPU each")
    print(f"  The script: salloc {' '.join(shape)}, and an srun step for each job")
    for tool in (each for each in TOOLS if each in tools):
        with fresh_project(lab) as project, tempfile.TemporaryDirectory() as packages:
            if tool == "script":
                argv = (*SALLOC, *shape, "bash", "-ec", SCRIPT % JOB_S, "script", *map(str, stages))
            elif tool == "submitit":
                install(packages, "submitit", "cloudpickle", "typing_extensions")
                project.env["PYTHONPATH"] = packages
                argv = (sys.executable, "-c", SUBMITIT % JOB_S, *map(str, stages))
            else:
                project.pipeline(pipeline_of(stages))
                argv = (SGATE, "run", "--json")
            done, cost = measure(project, wait_s, *argv)
        assert done.returncode == 0, done.stderr
        if tool == "sgate":
            assert list(Run(json.loads(done.stdout)).states().values()) == ["passed"] * sum(stages)
        script_s = cost.seconds if tool == "script" else script_s
        ratio = f" ({cost.seconds / script_s:.2f}x the script)" if script_s else ""
        nodes = f"{cost.node_s} node-s ({cost.node_s / work_s:.2f}x the work)"
        print(f"  {tool:9}{cost}{ratio}, {nodes}, {cost.cpu_s} CPU-s ({cost.cpu_s / work_s:.2f}x)")


def pipeline_of(stages):
    lines = [f"defaults: {{run: sleep {JOB_S}, cpus: 1, reuse: false}}", "stages:"]
    for index, jobs in enumerate(stages):
        keys = [f"needs: stage{index - 1}"] * (index > 0) + [f"shards: {jobs}"] * (jobs > 1)
        lines.append(f"  stage{index}: {{{', '.join(keys)}}}")
    return "\n".join(lines)


def measure(project, wait_s, *argv):
    """Run a command in the busy queue. Slurm accounts in whole seconds, so short allocations are rounded."""
    before = cpu_seconds(project.lab)
    done, measured = in_busy_queue(project, wait_s, *argv)
    held = [cpu_s for job, cpu_s in cpu_seconds(project.lab).items() if job not in before]
    started, node_s = measured["allocations"], measured["node_seconds"]
    return done, Cost(measured["trips"], len(held), started, node_s, sum(held), measured["seconds"])


def cpu_seconds(lab):
    """By id, for every job that the lab has accounted for, also one that was cancelled while it waited."""
    known = lab.run("squeue", "-h", "-t", "all", "-o", "%A").split()
    known += lab.run("sacct", "-nPX", "-S", "now-1days", "-o", "JobIDRaw").split()
    # Asked by time, sacct leaves out the jobs that were held back to their end.
    ids = ",".join(map(str, range(1, max(map(int, known), default=1) + 1)))
    rows = lab.run("sacct", "-nPX", "-j", ids, "-o", "JobIDRaw,CPUTimeRAW").split()
    return {job: int(cpu_s) for job, cpu_s in (row.split("|") for row in rows)}


if __name__ == "__main__":
    main()
