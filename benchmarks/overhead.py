"""1 -> 16 -> 1 jobs of `sleep 1` on the lab: sgate beside bare sbatch, submitit and ReFrame.

python -m benchmarks.overhead [--rounds N] [--long SECONDS]
"""

import argparse
import itertools
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks.lab_project import fresh_project
from tests.support.lab import own_lab

PIPELINE = """
    defaults: {run: sleep %d, reuse: false}
    stages:
      first: {}
      middle: {needs: first, shards: 16}
      last: {needs: middle}
"""
# `sbatch --wait` polls only every few seconds, which would flatter the others.
BARE = """
    submit() { sbatch --parsable --output=/dev/null --wrap 'sleep 1' "$@"; }
    first=$(submit)
    for _ in $(seq 16); do middle+=:$(submit --dependency=afterok:$first); done
    last=$(submit --dependency=afterok$middle)
    until [[ $(squeue -h -t all -j $last -o %T) == COMPLETED ]]; do sleep 0.1; done
"""
SUBMITIT = """
import submitit, time
executor = submitit.SlurmExecutor("submitit")
executor.update_parameters(time=5)
executor.submit(time.sleep, 1).result()
[job.result() for job in executor.map_array(time.sleep, [1] * 16)]
executor.submit(time.sleep, 1).result()
"""
REFRAME_SITE = """
site_configuration = {"systems": [{"name": "lab", "hostnames": [".*"], "partitions": [
    {"name": "all", "scheduler": "slurm", "launcher": "local", "environs": ["builtin"], "max_jobs": 100}]}]}
"""
REFRAME_TESTS = """
import reframe as rfm
from reframe.core.builtins import parameter, run_after, sanity_function

class Sleep(rfm.RunOnlyRegressionTest):
    valid_systems, valid_prog_environs, executable = ["*"], ["*"], "sleep 1"

    @sanity_function
    def ended(self):
        return True

@rfm.simple_test
class First(Sleep):
    pass

@rfm.simple_test
class Middle(Sleep):
    index = parameter(range(16))

    @run_after("init")
    def link(self):
        self.depends_on("First")

@rfm.simple_test
class Last(Sleep):
    @run_after("init")
    def link(self):
        for variant in range(16):
            self.depends_on(Middle.variant_name(variant))
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--long", type=int, default=60, help="seconds a job in the count of queries")
    arguments = parser.parse_args()
    with own_lab() as lab, tempfile.TemporaryDirectory() as scratch, fresh_project(lab) as project:
        peers = install_peers(Path(scratch))
        project.pipeline(PIPELINE % 1)
        project.site["clusters"]["far"] = project.cluster | {
            "ssh": "lab-login",
            "ssh_config": str(lab.ssh_config),
        }

        def command(*argv):
            environment = os.environ | lab.env
            return lambda: subprocess.run(argv, cwd=scratch, env=environment, check=True, capture_output=True)

        tools = {
            "bare sbatch": command("bash", "-ec", BARE),
            "sgate": project.run,
            "sgate over SSH": lambda: project.run("--cluster", "far"),
            "submitit": command(peers / "python", "-c", SUBMITIT),
            "ReFrame": command(peers / "reframe", "-C", "reframe_site.py", "-c", "reframe_tests.py", "-r"),
        }
        times = {name: [] for name in tools}
        for _, (name, tool) in itertools.product(range(arguments.rounds), tools.items()):
            time.sleep(1 + random.random())  # Slurm schedules once a second: start at any point of that
            began = time.monotonic()
            tool()
            times[name].append(time.monotonic() - began)
        bare_s = statistics.median(times["bare sbatch"])
        for name, seconds in times.items():
            median_s = statistics.median(seconds)
            spread = f"{min(seconds):.1f} to {max(seconds):.1f}"
            print(f"{name:15} {median_s:5.1f} s  {median_s / bare_s:4.2f}x  ({spread})")
        for sleep_s in (1, arguments.long):
            count_queries(project, Path(scratch), sleep_s)


def install_peers(scratch):
    (scratch / "reframe_site.py").write_text(REFRAME_SITE)
    (scratch / "reframe_tests.py").write_text(REFRAME_TESTS)
    uv, python = [sys.executable, "-m", "uv", "--quiet"], ["--python", scratch / "peers"]
    subprocess.run([*uv, "venv", "--python", sys.executable, scratch / "peers"], check=True)
    subprocess.run(
        [*uv, "pip", "install", "--compile-bytecode", *python, "submitit", "reframe-hpc"], check=True
    )
    return scratch / "peers" / "bin"


def count_queries(project, scratch, sleep_s):
    calls = project.marks / f"queries-{sleep_s}"
    for name in ("squeue", "sacct"):
        (scratch / name).write_text(f'#!/bin/sh\ndate +%s.%N >> {calls}\nexec {shutil.which(name)} "$@"\n')
        (scratch / name).chmod(0o755)
    project.env["PATH"] = f"{scratch}:{os.environ['PATH']}"
    project.pipeline(PIPELINE % sleep_s)
    began = time.monotonic()
    project.run()
    took_s, moments = time.monotonic() - began, [float(line) for line in project.mark(calls.name)]
    gaps = [later - earlier for earlier, later in itertools.pairwise(moments)]
    apart = f", at least {min(gaps):.2f} s apart" if gaps else ""
    print(f"sleep {sleep_s}: {len(moments)} queries in {took_s:.0f} s{apart}")


if __name__ == "__main__":
    main()
