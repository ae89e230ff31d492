"""The translation of each scheduler's states, and its data on the queue."""

from types import SimpleNamespace

import pytest

from sgate.cluster.local import Local
from sgate.cluster.scheduler import describe_queue_depth
from sgate.cluster.slurm.records import SEPARATOR, parse_accounting, parse_queue
from sgate.cluster.slurm.states import MEANINGS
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
        ("RUNNING", "a", "Dependency", "running"),
        ("REQUEUED", "a", "None", "other"),
        ("BOOT_FAIL", "a", "None", "node-lost"),
    ],
)
def test_slurms_state_keeps_its_spelling_beside_its_meaning(state, partitions, reason, meaning):
    [job] = parse_queue(SEPARATOR.join(["7", state, partitions, "", reason, "/w"]))
    assert (job.state, job.meaning) == (state, meaning)


def test_a_steps_memory_kill_changes_the_meaning_too():
    [job] = parse_accounting("2;COMPLETED;a;;;;;/w;\n2.0;OUT_OF_MEMORY;;;;;;;".replace(";", SEPARATOR))
    assert job.meaning == "out-of-memory"


@pytest.mark.parametrize("state", [*MEANINGS, "SUSPENDED"])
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
