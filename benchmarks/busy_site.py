"""A made-up year of a busy site, written through the store as a driver would write it."""

import random
import time
from dataclasses import replace

from sgate.model.experiments import Arm, TrialRow
from sgate.model.node_health import NodeHealth
from sgate.model.run import Purpose, TestRecord, TestSummary
from sgate.model.trigger import Trigger, TriggerKind
from sgate.runner.log.file import LogWriter, stamped
from sgate.runner.log.masking import Masker
from tests.support.history import add_run, attempt, job, verdict

WIDE_JOBS = 200
TESTS_A_JOB = 50
EVERY_RUN = "ucp/smoke.connect"  # the other tests take turns
NODES = 400
PARTITIONS = ("gb200", "gb300", "h100", "a100")
ECC = verdict(
    "node", "The GPU's memory had an error that could not be corrected.", kind="ecc", fingerprint="ecc"
)
QUEUE = verdict("capacity", "No node was free within 1h.", kind="queue-timeout")


def fill(store, runs):
    dice, now = random.Random(0), time.time()
    with store.transaction():
        for index in range(runs):
            _add_one(store, dice, index, at=now - 7200 - (runs - index) * 3000)
        for number in (3, 17):
            health = NodeHealth("local", f"gpu{number}", ECC.summary, now - 900, now + 2700, 1, ECC)
            store.nodes.save(health)


def add_wide_run(store):
    dice, at = random.Random(1), time.time() - 7200
    parts = [_job(dice, f"matrix-{cell}", at, f"suite.case_{cell}") for cell in range(WIDE_JOBS)]
    return add_run(store, [each for each, _ in parts], [a for _, own in parts for a in own], "failed", at).id


def add_long_log(store, cluster):
    """Written by the runner's own code. Returns the run's number and the number of lines."""
    text = b"\n".join(
        b"rank %d: allreduce of 1048576 bytes took %d us, checksum ok" % (n % 8, n) for n in range(999)
    )
    block = stamped(text, "soak", time.time())
    blocks = 10**9 // len(block.data) + 1
    crash = verdict("code", "It crashed.", [(999 * (blocks - 50) + 1, "[soak] Segmentation fault")])
    soak, at = replace(job("soak", "failed", verdict=crash), cluster=cluster.name), time.time() - 7200
    run = add_run(store, [soak], [attempt("soak", at=at, verdict=crash)], "failed", at)
    store.runs.save(replace(run, clusters={cluster.name: cluster}), [], [])
    folder = store.home.work.attempt(run.key, "soak", 1)
    folder.root.mkdir(parents=True)
    log = LogWriter(folder.log, Masker([]))
    for index in range(blocks):
        if index == blocks - 50:
            log.write("soak", "Segmentation fault")
        log.append(block)
    log.close()
    return run.id, 999 * blocks + 1


def _add_one(store, dice, index, at):
    pull = None if index % 5 == 0 else index // 8 + 1
    branch = f"topic-{pull}" if pull else "main"
    trigger = Trigger(
        TriggerKind.PULL_REQUEST, "acme/transport", str(index), branch, pull, commanded_by="maintainer"
    )
    suite = [EVERY_RUN, *(f"ucp/test_{index % 400}.case_{case}" for case in range(1, TESTS_A_JOB))]
    parts = [
        (job("build"), [attempt("build", at=at, work_s=600, partition="cpu", nodes=(f"cpu{index % 4}",))])
    ]
    parts += [
        _job(dice, name, at + 660, dice.choice(suite)) for name in ("gtest-rc", "gtest-dc", "allreduce")
    ]
    jobs = [each for each, _ in parts]
    state = "failed" if any(each.state == "failed" for each in jobs) else "passed"
    run = add_run(store, jobs, [a for _, own in parts for a in own], state, at, branch, trigger=trigger)
    for each in jobs[1:3]:
        odd = dict.fromkeys(each.tests.flaky, "flaky") | dict.fromkeys(each.tests.failed, "failed")
        records = [TestRecord(test, odd.get(test, "passed"), dice.expovariate(0.05), True) for test in suite]
        store.tests.record(run, each.name, records)


def _job(dice, name, at, test):
    def tried(number, at, work_s=None, **fields):
        node = dice.randrange(NODES)
        fields |= {"nodes": (f"gpu{node}",), "partition": PARTITIONS[int(node**0.5) % 4]}
        return attempt(
            name, number, at, dice.expovariate(1 / 200), work_s or dice.uniform(900, 2400), **fields
        )

    luck, passed = dice.random(), job(name, gpus=4, tests=TestSummary(TESTS_A_JOB))
    if luck > 0.2:
        return passed, [tried(1, at)]
    if luck > 0.15:
        first = tried(1, at, 300, verdict=dice.choice((ECC, QUEUE)))
        return replace(passed, verdict=first.verdict), [first, tried(2, first.ended, purpose=Purpose.RETRY)]
    evidence = [
        (9120 + line, f"[tests] {test}: expected 0 completions, found {line + 1}") for line in range(5)
    ]
    first = tried(1, at, verdict=verdict("code", f"{test} failed.", evidence, fingerprint=test, test=test))
    trial = tried(2, first.ended, 200, purpose=Purpose.EXPERIMENT)
    flaky = luck > 0.08
    rows = (
        TrialRow(test, Arm.SAME, first.nodes, "alone", 7 * flaky, 3),
        TrialRow(test, Arm.BASE, first.nodes, "alone", 9, 2 * flaky),
    )
    found = verdict(
        "flaky", f"{test} fails now and then, also at the base.", evidence, fingerprint=test, test=test
    )
    tests = TestSummary(TESTS_A_JOB - 1, **{"flaky" if flaky else "failed": (test,)})
    state, concluded = ("passed", found) if flaky else ("failed", first.verdict)
    return job(name, state, 4, verdict=concluded, tests=tests, trials=rows), [first, trial]
