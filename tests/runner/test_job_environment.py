from pathlib import Path

import pytest

from sgate.protocol.spec import Private, Spec
from sgate.runner.commands.environment import Environment
from sgate.runner.job_environment import read_allocation
from tests.support.attempts import work

CALLERS = {"SLURM_JWT": "token", "CUDA_VISIBLE_DEVICES": "3"}


@pytest.fixture
def inside_a_slurm_job(monkeypatch):
    """The allocation and its variables, when the runner of `scheduler` starts on n2 in Slurm's job 7."""
    monkeypatch.setattr(
        "os.environ",
        {
            "SLURM_JOB_ID": "7",
            "SLURM_JOB_NODELIST": "n[1-3]",
            "SLURM_JOB_PARTITION": "gpu",
            "SLURMD_NODENAME": "n2",
            "SGATE_LOCAL_JOB_ID": "9",
        },
    )

    def read(scheduler):
        spec = Spec(1, "unit", 1, "token", "/work", "tree", work(":"), scheduler)
        allocation = read_allocation(spec)
        return allocation, Environment(spec, Private(CALLERS), allocation, Path("/w/workspace"))

    return read


def test_slurm_gives_its_nodes_and_its_job_to_a_lone_process(inside_a_slurm_job):
    allocation, environment = inside_a_slurm_job("slurm")
    assert (allocation.job_id, allocation.partition, allocation.names) == ("7", "gpu", ("n2", "n1", "n3"))
    lone, rank = (environment.variables(allocation.nodes[1], {}, parallel) for parallel in (False, True))
    assert (lone["SLURM_JOB_ID"], lone["SLURMD_NODENAME"]) == ("7", "n1")
    assert "SLURM_JOB_ID" not in rank
    assert not CALLERS.keys() & environment.inherited.keys()


def test_the_local_scheduler_ignores_a_slurm_job_around_it(inside_a_slurm_job):
    allocation, environment = inside_a_slurm_job("local")
    assert (allocation.job_id, allocation.partition, len(allocation.nodes)) == ("9", None, 1)
    assert not allocation.has_srun
    assert "SLURM_JOB_ID" not in {**environment.inherited, **environment.variables(allocation.nodes[0], {})}
    assert CALLERS.items() <= environment.inherited.items()
