from dataclasses import replace
from pathlib import Path

import pytest

from sgate.cluster.scheduler import Launch, NodeConstraints, SubmissionRefused, own_limit_s, request_of
from sgate.cluster.slurm.layout import Partition, SlurmNode
from sgate.cluster.slurm.placement import place
from sgate.cluster.slurm.script import batch_script, resource_options
from sgate.model.job import Job, Resources
from sgate.model.site import ClusterSettings, PartitionSettings
from sgate.pipeline.load import parse_pipeline
from sgate.protocol.layout import AllocationDir
from sgate.protocol.work import Step, Work


def partition(name, gres, *states, default=False):
    nodes = (
        SlurmNode(f"{name}{index}", 8, 1000, gres, frozenset(), state)
        for index, state in enumerate(states, 1)
    )
    return Partition(name, default, True, None, 7200, None, tuple(nodes))


LAYOUT = {
    "a": partition("a", {"gpu": 2, "gpu:a100": 2}, "idle", "idle", "drained", default=True),
    "b": partition("b", {"gpu": 4, "gpu:h100": 4}, "idle"),
    "trn": partition("trn", {}, "idle"),
}
SITE = ClusterSettings(
    "c", partitions={"b": PartitionSettings("b-ci", "H100"), "trn": PartitionSettings(accelerator="neuron")}
)


def options(constraints=None, **resources):
    requests = place(
        Job("j", "j", Work(), resources=Resources(**resources)),
        constraints or NodeConstraints(),
        SITE,
        LAYOUT,
    )
    usual = ("--nodes=1", "--ntasks-per-node=1")
    return [" ".join(word for word in resource_options(request) if word not in usual) for request in requests]


def test_partitions_with_their_own_accounts_get_a_request_each():
    assert options(partitions=("a", "b", "trn")) == ["--partition=a,trn", "--partition=b --account=b-ci"]


def test_partition_that_is_too_small_is_left_out():
    assert options(partitions=("a", "b"), gpus=3) == ["--partition=b --account=b-ci --gres=gpu:3"]


def test_gpu_type_finds_its_partition_or_its_gres():
    assert options(gpus=1, gpu_type="h100") == ["--partition=b --account=b-ci --gres=gpu:1"]
    assert options(gpus=1, gpu_type="A100") == ["--gres=gpu:a100:1"]


def test_devices_that_slurm_does_not_count_take_the_whole_node():
    assert options(partitions=("trn",), gpus=2) == ["--partition=trn --exclusive"]


def test_exclusions_name_only_this_partitions_nodes_and_join_the_users():
    assert options(NodeConstraints(never=("a1", "b1", "elsewhere"))) == ["--exclude=a1"]
    assert options(NodeConstraints(never=("a1",)), sbatch=("-xa3",)) == ["-xa3 --no-requeue --exclude=a1,a3"]


def test_doubted_nodes_are_used_when_no_other_is_in_service():
    assert options(NodeConstraints(rather_not=("a1",))) == ["--exclude=a1"]
    assert options(NodeConstraints(rather_not=("a1", "a2"))) == [""]


@pytest.mark.parametrize(
    "constraints",
    [
        NodeConstraints(never=("b1",)),
        NodeConstraints(never=("b1",), like="b1"),
        NodeConstraints(exactly=("a3",)),
    ],
)
def test_no_node_left(constraints):
    with pytest.raises(SubmissionRefused) as caught:
        options(constraints, partitions=("b",) if constraints.never else ("a",))
    assert caught.value.category == "node"


@pytest.mark.parametrize(
    ("minutes", "limit"), [((5, 40), 50), ((60, 120), 190), ((0.1,), 1), ((5, None), None)]
)
def test_limit_is_the_timeouts_and_the_margin(minutes, limit):
    steps = tuple(Step("s", "true", timeout_s=each and each * 60) for each in minutes)
    assert own_limit_s(Job("j", "j", Work(steps))) == (limit and limit * 60)


@pytest.mark.parametrize(
    ("keys", "default", "maximum", "minutes"),
    [
        ("", 5, None, 23),  # the budget, ten minutes for the workspaces, and the margin
        ("", None, 15, 15),
        ("time: 5m", 30, 120, 5),
        ("steps: [{run: a, timeout: 20m}]", 30, 120, 67),
        ("run: make", 30, 120, 89),
        ("run: make", 30, 60, 60),
        ("run: make", 100, 120, None),
        ("run: make", None, 60, None),
        ("run: make", None, None, None),
    ],
)
def test_a_benchmarks_limit_holds_its_budget_and_both_sides(keys, default, maximum, minutes):
    limits_s = {"default_time_s": default and default * 60, "max_time_s": maximum and maximum * 60}
    [request] = place(benchmark(keys), NodeConstraints(), SITE, {"a": replace(LAYOUT["a"], **limits_s)})
    assert (request.limit_s / 60 if request.names_limit else None) == minutes


def test_a_budget_beyond_the_partitions_limit_is_refused():
    short, long = benchmark("run: make"), benchmark("run: make", "budget: 3h")
    with pytest.raises(SubmissionRefused, match="it needs 3h, and partition a allows 2h"):
        place(long, NodeConstraints(), SITE, LAYOUT)
    assert request_of(short) != request_of(long)


def benchmark(keys, own=""):
    text = f"stages: {{a: {{benchmark: {{run: a, format: json, {own}}}, {keys}}}}}"
    return parse_pipeline(text, "sgate.yml").jobs[0]


def test_batch_script():
    resources = Resources(("b",), qos="ci", cpus=4, memory_mb=512, gpus=2, sbatch=("--gres=nic:1",))
    [request] = place(
        Job("j", "j", Work(), resources=resources, lock="ib", time_s=61), NodeConstraints(), SITE, LAYOUT
    )
    launch = Launch("sgate-1-j", AllocationDir(Path("/my work/runs/1-ab/.allocations/1")), "exec runner")
    assert batch_script(request, launch) == Path(__file__).with_name("batch_script.txt").read_text()
