"""`python -m tests.simulation SEED` tells one history; `FIRST LAST` lists those that break a promise."""

import sys
import time
from collections import Counter

from tests.simulation.history import History


def main(first, last=None):
    if last is None:
        history = History(first)
        try:
            history.play()
        finally:
            print(*history.clock.trace, sep="\n")
        return 0
    broken, counts = 0, Counter()
    for seed in range(first, last + 1):
        try:
            counts.update(_counts(History(seed).play()))
        except Exception as error:
            broken += 1
            print(seed, repr(error)[:200], flush=True)
    print(
        f"{broken} of {last + 1 - first} histories broke a promise, in {time.process_time():.0f} CPU-seconds"
    )
    print(", ".join(f"{count} {what}" for what, count in counts.items()))
    return 1 if broken else 0


def _counts(history):
    """How much a history has put the sharing of allocations to the test."""
    attempts = [each for view in history.views for own in view.attempts.values() for each in own]
    return {
        "attempts begun": len(history.ledger.placements),
        "allocations for them": len(set(history.ledger.placements.values())),
        "borrowed": sum(bool(each.claim and each.claim.borrowed) for each in attempts),
        "cut short": sum(bool(each.cut_short) for each in attempts),
    }


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
