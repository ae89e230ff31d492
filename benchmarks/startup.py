"""CPU time of short commands, beside that of another version.

python -m benchmarks.startup [--rounds N] REF
"""

import argparse
import contextlib
import os
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PIPELINE = "stages: {build: {run: 'true'}, test: {needs: build, run: 'true'}}\n"
COMMANDS = {
    "run": "-m sgate run --cluster local",
    "--version": "-m sgate --version",
    "status": "-m sgate status",
    "logs": "-m sgate logs",
    "plan": "-m sgate plan --cluster local",
    "lint": "-m sgate lint --offline",
    "triage": "-m sgate triage ../build.log",
    "the runner's imports": "-S -c import\tsgate.runner.attempt",
}


def cpu_s(source, folder, command):
    """Of the command and the children that it waits for."""
    env = {"PYTHONPATH": source, "SGATE_HOME": folder / "home", "XDG_CACHE_HOME": folder / "cache"}
    env |= {"XDG_CONFIG_HOME": folder, "PATH": os.environ["PATH"], "HOME": folder}
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    argv = [sys.executable, *command.split(" ")]
    subprocess.run(argv, cwd=folder / "project", env=env, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def prepare(ref, folder):
    """A copy of that version's source, and a project for it."""
    archive = subprocess.run(["git", "archive", ref, "src"], cwd=ROOT, check=True, capture_output=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    subprocess.run([sys.executable, "-m", "compileall", "-q", folder / "src"], check=True)
    (folder / "project").mkdir()
    (folder / "project" / "sgate.yml").write_text(PIPELINE)
    (folder / "build.log").write_text("ring.c:3:1: error: unknown type name\n")
    return folder / "src", folder


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("ref", help="the commit to compare HEAD with")
    parser.add_argument("--rounds", type=int, default=21)
    options = parser.parse_args()
    with contextlib.ExitStack() as stack:
        versions = [
            prepare(ref, Path(stack.enter_context(tempfile.TemporaryDirectory())))
            for ref in (options.ref, "HEAD")
        ]
        for name, command in COMMANDS.items():
            rounds = [[cpu_s(*version, command) for version in versions] for _ in range(options.rounds + 1)]
            then, now = map(statistics.median, zip(*rounds[1:], strict=True))  # the first fills the caches
            print(f"{name:22} {then * 1000:5.0f} ms -> {now * 1000:5.0f} ms  {now / then:.2f}", flush=True)


if __name__ == "__main__":
    main()
