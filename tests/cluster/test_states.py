"""The translation of each scheduler's states, and its data on the queue."""

from types import SimpleNamespace

import pytest

from sgate.cluster.local import Local
from sgate.cluster.scheduler import describe_queue_depth
from sgate.cluster.slurm.records import SEPARATOR, parse_accounting, parse_queue, without_revoked
from sgate.cluster.slurm.states import MEANINGS, Doubts
from sgate.host.local_queue import LocalJob, Machine, advance
from sgate.model.run import Attempt
from sgate.protocol import codec


@pytest.mark.parametrize(
    ("state", "partitions", "reason", "meaning"),
    [
        ("PENDING", "a", "Priority", "queued"),
        ("PENDING", "a", "Dependency", "locked"),
        ("PENDING", "a", "DependencyNeverSatisfied", "unschedulable"),
        ("PENDING", "a,b", "PartitionTimeLimit", "queued"),
        ("PENDING", "a", "BadConstraints", "unschedulable"),
        ("PENDING", "a", "uid 5 not in group permitted to use this partition (a)", "unschedulable"),
        ("RUNNING", "a", "Dependency", "running"),
        ("REQUEUED", "a", "None", "other"),
        ("BOOT_FAIL", "a", "None", "node-lost"),
    ],
)
def test_slurms_state_keeps_its_spelling_beside_its_meaning(state, partitions, reason, meaning):
    [job] = parse_queue(SEPARATOR.join(["7", state, partitions, "", reason, "/w"]))
    assert (job.state, job.meaning) == (state, meaning)


def queue(*rows):
    return parse_queue("\n".join(SEPARATOR.join([*row[:2], "a", "", row[2], "/w"]) for row in rows))


@pytest.mark.parametrize(
    ("reason", "is_enforced", "in_the_end"),
    [
        ("PartitionConfig", False, "unschedulable"),
        ("InvalidAccount", True, "unschedulable"),
        ("InvalidAccount", False, "queued"),
    ],
)
def test_reason_that_can_pass_is_final_once_it_has_lasted(reason, is_enforced, in_the_end):
    doubts, seen = Doubts(), [(0, reason), (80, "Priority"), (100, reason), (180, reason), (200, reason)]
    judged = [doubts.judge(queue(("7", "PENDING", each)), at, lambda: is_enforced) for at, each in seen]
    assert [job.meaning for [job] in judged] == [*["queued"] * 4, in_the_end]


def test_job_of_a_federation_has_the_state_of_the_cluster_that_runs_it():
    rows = [("67108870", "REVOKED", ""), ("67108870", "COMPLETED", ""), ("67108871", "REVOKED", "")]
    rows += [("67108872", "PENDING", "BadConstraints"), ("67108872", "PENDING", "Priority")]
    assert [job.meaning for job in without_revoked(queue(*rows))] == ["succeeded", "other", "queued"]


def test_a_steps_memory_kill_changes_the_meaning_too():
    [job] = parse_accounting("2;COMPLETED;a;;;;;/w;\n2.0;OUT_OF_MEMORY;;;;;;;".replace(";", SEPARATOR))
    assert job.meaning == "out-of-memory"


@pytest.mark.parametrize("state", [*MEANINGS, "REQUEUED"])
def test_an_attempt_of_format_4_gets_the_meaning_of_its_state(state):
    record = {"job": "j", "number": 1, "created": 0, "scheduler_state": state}
    assert codec.decode(Attempt, record).allocation_state == MEANINGS.get(state, "other")
    assert codec.decode(Attempt, {**record, "allocation_state": "locked"}).allocation_state == "locked"


def test_local_states_and_queue_depth():
    states = [("PENDING", "Resources"), ("PENDING", "Dependency"), ("COMPLETED", ""), ("FAILED", "")]
    jobs = [LocalJob("t", "", "", 1, state=state, reason=reason) for state, reason in states]
    transport = SimpleNamespace(
        call=lambda function, *_, **__: jobs if function is advance else Machine(1, 1)
    )
    local = Local(transport, SimpleNamespace(name="h", architecture="x", workdir=None))
    assert [job.meaning for job in local.queue([])] == ["queued", "locked", "succeeded", "failed"]
    assert describe_queue_depth(local.queue_depth(None)) == "Queue depth: 2."


def test_queue_depth_names_the_partitions():
    assert describe_queue_depth({"a": 3, "b": 0}) == "Queue depth: 3 in a, 0 in b."
