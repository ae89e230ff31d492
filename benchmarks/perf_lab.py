"""The performance gate on the lab, with a real Google Benchmark program (Debian's libbenchmark-dev).

python -m benchmarks.perf_lab [--equal 20] [--slower 10] [--budget 10m]

Each comparison is a run of a new commit against one base, with the default threshold. An `equal` commit
changes a comment, and a `slower` one gives one of three metrics 15% more work. Both are built anew. The exit
code is 1 if an equal commit raises an alarm, or a slower one is not caught.
"""

import argparse
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

from benchmarks.lab_project import fresh_project
from tests.support.lab import own_lab

ROUNDS = {"equal": 1000, "slower": 1150}
PIPELINE = """
    stages:
      build:
        inputs: [bench.cc, rounds.h]
        run: c++ -O2 bench.cc -o bench -lbenchmark -lpthread
        artifacts: [bench]
      speed:
        needs: build
        benchmark:
          # The median of many short repetitions passes over those that another process interrupts.
          run: ./bench --benchmark_format=json --benchmark_min_time=0.001 --benchmark_repetitions=25
            --benchmark_enable_random_interleaving=true
          format: google-benchmark
          budget: {budget}
"""


def compare(project, base, kind, number):
    """Returns the outcome, the pairs and the seconds of one run."""
    project.write("rounds.h", f"#define ROUNDS {ROUNDS[kind]}  // {kind} {number}\n")
    project.commit()
    started = time.monotonic()
    job = project.run("--base", base, expect=None).job("speed")
    seconds, metrics = time.monotonic() - started, job["benchmarks"]
    outcome = "passed" if job["state"] == "passed" else job["verdict"]["kind"]
    assert outcome in ("passed", "slower", "undecided"), job["verdict"]
    assert metrics and all(each["outcome"] != "new" for each in metrics), f"nothing was compared: {job}"
    unchanged = [each for each in metrics if kind == "equal" or not each["name"].startswith("hash")]
    if any(each["outcome"] == "slower" for each in unchanged):
        outcome = "false alarm"
    pairs = max(each["pairs"] for each in metrics)
    ratios = ", ".join(f"{each['name']} {each['ratio']:.3f} {each['outcome']}" for each in metrics)
    print(f"{kind} {number}: {outcome}, {pairs} pairs, {seconds:.0f} s; {ratios}", flush=True)
    return outcome, pairs, seconds


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--equal", type=int, default=20)
    parser.add_argument("--slower", type=int, default=10)
    parser.add_argument("--budget", default="10m")
    args = parser.parse_args()
    with own_lab() as lab, fresh_project(lab) as project:
        project.patience_s = None
        project.pipeline(PIPELINE.format(budget=args.budget))
        project.write("bench.cc", Path(__file__).with_suffix(".cc").read_text())
        project.write("rounds.h", f"#define ROUNDS {ROUNDS['equal']}\n")
        project.commit()
        base = project.git("rev-parse", "HEAD").strip()
        results = {
            kind: [compare(project, base, kind, number + 1) for number in range(getattr(args, kind))]
            for kind in ROUNDS
        }
    counts = {kind: Counter(outcome for outcome, _, _ in runs) for kind, runs in results.items()}
    for kind, runs in results.items():
        if runs:
            _, pairs, seconds = zip(*runs, strict=True)
            found = ", ".join(
                f"{counts[kind][each]} {each}" for each in ("passed", "slower", "undecided", "false alarm")
            )
            print(f"{len(runs)} {kind}: {found}")
            print(f"  pairs: median {statistics.median(pairs):g}, most {max(pairs)}")
            print(f"  seconds: median {statistics.median(seconds):.0f}, most {max(seconds):.0f}")
    is_quiet = counts["equal"]["passed"] + counts["equal"]["undecided"] == args.equal
    return 0 if is_quiet and counts["slower"]["slower"] == args.slower else 1


if __name__ == "__main__":
    sys.exit(main())
