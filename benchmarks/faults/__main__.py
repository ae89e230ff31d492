"""Injects faults into a suite of 500 tests, and scores the verdicts: on the lab, and many more simulated.

python -m benchmarks.faults [--seed N] [simulated | worsened | lab [--labs N] [--only NUMBER ...]]
"""

import argparse
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

from benchmarks.faults import on_lab, simulated
from benchmarks.faults.cases import TESTS, cases, worsened
from benchmarks.faults.score import report
from tests.support.lab import own_lab

SIMULATED_FOR_EACH_ON_LAB = 10
WORSENED = ((0.05, 0.1), (0.05, 0.2), (0.05, 0.35), (0.2, 0.25), (0.2, 0.35), (0.2, 0.5))
WORSENED_CASES = 50


def run_simulated(options):
    every = cases(options.seed, simulated.TESTS, SIMULATED_FOR_EACH_ON_LAB)
    results = [simulated.measure(case, number) for number, case in enumerate(every)]
    print(*(each for each in results if not each.right), sep="\n")
    report("Simulated", results)


def run_worsened(options):
    print("\nAn old flake that the change makes more frequent, in the same words")
    seeds = range(options.seed * WORSENED_CASES, (options.seed + 1) * WORSENED_CASES)
    for rates in WORSENED:
        green = sum(simulated.measure(worsened(seed, *rates), seed).green for seed in seeds)
        print(f"From {rates[0]:.0%} to {rates[1]:.0%}: {green} of {len(seeds)} green", flush=True)


def run_on_lab(options):
    every = enumerate(cases(options.seed, TESTS), 1)
    waiting = iter([(number, case) for number, case in every if not options.only or number in options.only])
    results = {}

    def work(lab):
        for number, case in waiting:
            results[number] = on_lab.measure(lab, case)
            print(f"{number:2} {results[number]}", flush=True)

    with ExitStack() as stack, ThreadPoolExecutor(options.labs) as pool:
        list(pool.map(work, [stack.enter_context(own_lab()) for _ in range(options.labs)]))
    report("On the lab", [results[number] for number in sorted(results)])


def main():
    parts = {"simulated": run_simulated, "worsened": run_worsened, "lab": run_on_lab}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", nargs="?", choices=parts)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--labs", type=int, default=1, help="so many cases run at once")
    parser.add_argument("--only", type=int, nargs="+")
    options = parser.parse_args()
    for name in [options.part] if options.part else parts:
        parts[name](options)


if __name__ == "__main__":
    main()
