"""Slurm's output, in forms that the lab's release and set-up do not give."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sgate.cluster.slurm.layout import parse_layout
from sgate.cluster.slurm.records import SEPARATOR, parse_accounting, parse_queue
from sgate.cluster.slurm.refusals import refusal
from sgate.cluster.slurm.states import never_starts
from sgate.cluster.transport.interface import NoAnswer
from sgate.host.commands import Completed


def table(text):
    return text.replace(";", SEPARATOR)


def test_queue_reason_may_hold_any_punctuation():
    [job] = parse_queue(
        table("7;PENDING;a,b;;ReqNodeNotAvail, UnavailableNodes:n[1-2] | x;/w/runs/1-ab/test/2\n")
    )
    assert (job.reason, job.token, job.ended) == (
        "ReqNodeNotAvail, UnavailableNodes:n[1-2] | x",
        "1-ab/test/2",
        False,
    )


def test_accounting_folds_step_rows_into_their_job():
    cancelled, starved, killed = parse_accounting(
        table(
            "1;CANCELLED by 0;a;None assigned;0:0;;100;/w;name\n"
            "2;COMPLETED;a;n[1-2];0:0;;100;/w;name\n"
            "2.batch;COMPLETED;;n1;0:0;3408K;100;;name\n"
            "2.0;OUT_OF_MEMORY;;n2;0:125;1.50G;100;;name\n"
            "3;FAILED;a;n1;0:9;;100;/w;name\n"
        )
    )
    assert (cancelled.state, cancelled.nodes, cancelled.ended) == ("CANCELLED", (), True)
    assert (starved.state, starved.memory_used_mb, starved.nodes) == ("OUT_OF_MEMORY", 1536, ("n1", "n2"))
    assert [(step.number, step.name, step.memory_used_mb) for step in starved.steps] == [(0, "name", 1536)]
    assert killed.exit_code == 137


def test_gres_with_sockets_and_several_types():
    line = table(
        "n1;p;64;512000+;gpu:a100:2(S:0,1),gpu:1g.10gb:7(S:0),shard:16;(null);mixed-;2:16:2;8/52/4/64"
    )
    [node] = parse_layout("PartitionName=p State=UP MaxTime=UNLIMITED", line)["p"].nodes
    assert node.gres == {"gpu": 9, "gpu:a100": 2, "gpu:1g.10gb": 7, "shard": 16}
    assert (node.memory_mb, node.in_service, node.threads, node.idle_cpus) == (512000, True, 2, 52)


@given(st.text(alphabet=f"{SEPARATOR}\n 01.:,()Kgpu=", max_size=80))
def test_no_output_makes_a_job_end_or_a_parser_crash(text):
    assert not any(job.ended for job in parse_queue(text) + parse_accounting(text))
    assert set(parse_layout("PartitionName=0", text)) == {"0"}


@pytest.mark.parametrize(
    ("said", "meaning"),
    [
        (
            "AssocMaxSubmitJobLimit\nBatch job submission failed: Job violates accounting/QOS policy",
            "capacity",
        ),
        ("QOSMaxGRESPerJob\nBatch job submission failed: Job violates accounting/QOS policy", "config"),
        ("Batch job submission failed: Invalid account or account/partition combination specified", "config"),
        ("Batch job submission failed: Required partition not available (inactive or drain)", "capacity"),
        ("Batch job submission failed: Unable to contact slurm controller (connect failure)", None),
        ("Batch job submission failed: Zero Bytes were transmitted or received", None),
        ("Batch job submission failed: Unexpected missing socket error", None),
        ("Batch job submission failed: Message receive failure", None),
        ("Batch job submission failed: Rate limit exceeded, please retry later", None),
        ("Batch job submission failed: Unable to create job record, try again", "capacity"),
    ],
)
def test_refusal(said, meaning):
    error = refusal(Completed(1, stderr=f"sbatch: error: {said}".encode()))
    assert (None if isinstance(error, NoAnswer) else error.category) == meaning


def test_only_some_pending_reasons_are_for_ever():
    assert all(
        map(never_starts, ["PartitionTimeLimit", "QOSMaxWallDurationPerJobLimit", "AssocMaxCpuPerJobLimit"])
    )
    assert not any(
        map(never_starts, ["Priority", "QOSMaxJobsPerUserLimit", "QOSMaxGRESPerUser", "PartitionDown", ""])
    )
