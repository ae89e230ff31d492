"""Placement and sharing where `PrivateData` hides nodes and partitions."""

from dataclasses import replace

import pytest

from sgate.cluster.scheduler import Forecast, NodeConstraints, SubmissionRefused
from sgate.cluster.slurm.fit import Fitter
from sgate.cluster.slurm.hidden import Prober
from sgate.cluster.slurm.layout import JobDefaults, parse_layout
from sgate.cluster.slurm.script import resource_options
from sgate.model.job import ALL_GPUS, Job, Resources
from sgate.model.site import ClusterSettings, PartitionSettings
from sgate.model.verdict import Category
from sgate.protocol.allocation import Size, Start
from sgate.protocol.work import Work
from sgate.tools.lint import read_accounts

SITE = ClusterSettings(
    "c",
    partitions={
        "a": PartitionSettings("a-ci"),
        "b": PartitionSettings(gpu_type="h100"),
        "trn": PartitionSettings(accelerator="neuron"),
    },
)
GPUS = {"a": 2, "b": 6, "trn": 0}


def sbatch_test_only(submission):
    """Each partition has the nodes 1 and 2."""
    [partition] = submission.resources.partitions or ["a"]
    name, _, count = (submission.gres or "gpu:0").rpartition(":")
    is_left = {f"{partition}1", f"{partition}2"} - set(submission.exclude)
    if name != "gpu" or int(count) > GPUS[partition] or not is_left:
        raise SubmissionRefused(Category.CONFIG, "no-such-nodes", "no")
    return Forecast(0, partition)


def job(**resources):
    return Job("j", "j", Work(), resources=Resources(**resources))


def options(constraints=None, **resources):
    prober = Prober(SITE, sbatch_test_only)
    layout = prober.partitions(*resources.get("partitions", ()))
    [submission] = prober.place(job(**resources), constraints or NodeConstraints(), layout)
    return " ".join(resource_options(submission)).replace("--nodes=1 --ntasks-per-node=1", "").split()


def test_default_partition_gets_its_settings_and_slurm_judges_the_size():
    assert options(gpus=3, cpus=999) == ["--account=a-ci", "--cpus-per-task=999", "--gres=gpu:3"]


def test_devices_are_asked_for_as_slurm_counts_them():
    assert options(gpus=ALL_GPUS, gpu_type="h100") == ["--partition=b", "--exclusive", "--gres=gpu:6"]
    assert options(gpus=7, gpu_type="h100") == ["--partition=b", "--gres=gpu:7"]
    assert options(gpus=2, partitions=("trn",)) == ["--partition=trn", "--exclusive"]


def test_nodes_are_avoided_while_slurm_has_others():
    assert options(NodeConstraints(rather_not=("a1",)))[-1] == "--exclude=a1"
    assert options(NodeConstraints(("a1",), ("a2",)))[-1] == "--exclude=a1"
    assert options(NodeConstraints(rather_not=("a1", "a2"))) == ["--account=a-ci"]


@pytest.mark.parametrize("constraints", [NodeConstraints(("a1", "a2")), NodeConstraints(like="a1")])
def test_no_node_is_left_or_known_to_be_a_peer(constraints):
    with pytest.raises(SubmissionRefused) as refusal:
        options(constraints)
    assert refusal.value.category is Category.NODE


def test_guest_gets_only_what_the_allocation_is_known_to_have():
    fitter = Fitter(SITE, Prober(SITE, sbatch_test_only).partitions(), JobDefaults(1000), lambda _: set())
    held = Resources(cpus=4, gpus=2, constraint="ib")
    start = Start("7", 0, ("a1",), "a", Size(4, 4000, 2), threads=2, counts_gpus=True)

    def size(start=start, **resources):
        return (seat := fitter.seat(job(**resources), None, held, start)) and seat.size

    assert size(gpus=1, constraint="ib") == Size(2, 2000, 1)
    assert [size(gpus=1, gpu_type="a100"), size(constraint="nvlink"), size(memory_mb=0)] == [None] * 3
    with_own_default = replace(start, capacity=Size(4, 32000, 2))
    assert size(with_own_default) is None
    assert size(with_own_default, memory_mb=5000) == Size(2, 5000)


def test_partitions_name_their_hidden_nodes():
    [partition] = parse_layout("PartitionName=a AllocNodes=ALL Nodes=a[1-2] State=UP", None).values()
    assert (partition.is_hidden, partition.node_names) == (True, ("a1", "a2"))


def test_lint_draws_nothing_from_a_partial_tree_of_accounts():
    answers = {"partitions": "PartitionName=a AllowAccounts=parent", "user": "me"}
    answers |= {"config": "ClusterName = c\nPrivateData = jobs,users", "associations": "c|leaf||me|"}
    accounts = read_accounts(answers)
    assert (accounts.parents, accounts.allowed, dict(accounts.own_partitions)) == ({}, {}, {"leaf": [""]})
