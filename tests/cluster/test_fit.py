from dataclasses import replace

import pytest

from sgate.cluster.scheduler import NodeConstraints
from sgate.cluster.slurm.fit import Fitter, can_share
from sgate.cluster.slurm.layout import JobDefaults, Partition, SlurmNode, parse_defaults
from sgate.cluster.slurm.placement import place
from sgate.model.job import Job, Resources
from sgate.model.site import ClusterSettings
from sgate.protocol.allocation import WHOLE, Size, Start
from sgate.protocol.work import Work

SITE = ClusterSettings("c")


def partition(name, gres=None, threads=1, idle=16):
    node = SlurmNode(f"{name}1", 16, 64000, gres or {}, frozenset([name]), "mixed", threads, idle)
    return Partition(name, name == "cpu", True, None, 7200, None, (node,))


LAYOUT = {
    "cpu": partition("cpu"),
    "x86": partition("x86", {"gpu": 4, "gpu:h100": 4}),
    "arm": partition("arm"),
}
FITTER = Fitter(
    SITE, LAYOUT, JobDefaults(2000), lambda nodes: {"arm" if "arm1" in nodes else "x86" for _ in nodes}
)
HELD = Resources(("x86",), cpus=4, gpus=2)


def job(time_s=None, **resources):
    return Job("j", "j", Work(), resources=Resources(**resources), time_s=time_s)


def seat(wanted, where="x86", held=HELD, fitter=FITTER):
    found = fitter.seat(wanted, None, held, Start("7", 0, (f"{where}1",), where, Size(4, 8000, held.gpus)))
    return found and found.size


def enlarged(wanted, width, limit_s=0, fitter=FITTER):
    found = fitter.enlarge(
        wanted, place(wanted, NodeConstraints(), SITE, fitter.layout), width, limit_s, True
    )
    [submission] = found.submissions
    return found.width, submission.resources.cpus, submission.resources.memory_mb, submission.limit_s


def test_guest_gets_the_defaults_that_its_own_allocation_would():
    assert seat(job()) == Size(1, 2000)
    assert seat(job(cpus=2, memory_mb=100, gpus=1, gpu_type="H100", partitions=("x86",))) == Size(2, 100, 1)
    by_gpu = replace(FITTER, defaults=JobDefaults(memory_per_gpu=3000, cpus_per_gpu=4))
    assert seat(job(gpus=1, partitions=("x86",)), fitter=by_gpu) == Size(4, 3000, 1)
    with_threads = replace(FITTER, layout=LAYOUT | {"x86": partition("x86", threads=2)})
    assert seat(job(), fitter=with_threads) == Size(2, 4000)


@pytest.mark.parametrize(
    "resources",
    [
        {"cpus": 5},
        {"memory_mb": 8001},
        {"gpus": 3},
        {"gpus": 1, "gpu_type": "a100"},
        {"nodes": 2},
        {"partitions": ("cpu",)},
        {"account": "other"},
        {"qos": "long"},
        {"constraint": "cpu"},
        {"constraint": "[x86*1]"},
        {"exclusive": True},
        {"sbatch": ("--exclude=x861",)},
        {"sbatch": ("--nodelist=cpu1",)},
        {"sbatch": ("--reservation=ci",)},
    ],
)
def test_job_that_asks_for_more_or_other_gets_no_seat(resources):
    assert seat(job(**resources)) is None


def test_job_without_a_partition_needs_the_architecture_of_the_default_one():
    assert seat(job(), "arm", Resources(("arm",))) is None
    assert seat(job(), fitter=replace(FITTER, architectures=lambda _: set())) is None


def test_exclusive_job_takes_all_of_an_exclusive_allocation():
    assert seat(job(partitions=("x86",), exclusive=True, gpus=2), held=replace(HELD, exclusive=True)) == WHOLE


def test_job_without_a_memory_limit_gets_no_seat_under_one():
    unlimited = replace(FITTER, defaults=JobDefaults())
    assert seat(job(), fitter=unlimited) == Size(1)
    assert seat(job(), held=replace(HELD, memory_mb=8000), fitter=unlimited) is None


def test_enlarged_request_keeps_to_the_node_to_what_is_idle_and_to_the_partitions_limit():
    assert enlarged(job(), 30) == (16, 16, None, 7200)
    assert enlarged(job(60, memory_mb=20000), 30, 9000) == (3, 3, 60000, 7200)
    assert enlarged(job(), 30, fitter=replace(FITTER, layout={"cpu": partition("cpu", idle=3)}))[0] == 3
    assert enlarged(job(), 2, fitter=replace(FITTER, defaults=JobDefaults(memory_per_node=500)))[2] == 1000


def test_only_known_sbatch_options_allow_sharing():
    assert can_share(job(sbatch=("--exclude=a", "-wb", "--reservation=ci")))
    assert not can_share(job(sbatch=("--licenses=x:1",)))


def test_defaults_in_both_of_scontrols_forms():
    assert parse_defaults("DefMemPerCPU            = 1000\n") == JobDefaults(1000)
    line = "JobDefaults=DefCpuPerGPU=16,DefMemPerGPU=9 DefMemPerNode=UNLIMITED MaxMemPerNode=5"
    assert parse_defaults(line) == JobDefaults(0, 0, 9, 16)
