"""What the worker tells the runner of an attempt that is a job step, on that one's command line."""

from __future__ import annotations

import os
from dataclasses import dataclass, field

from sgate.protocol.environment import without_slurm_job
from sgate.protocol.spec import Hardware

SRUN_OPTIONS = "SRUN_SGATE_OPTIONS"  # a variable with the options that keep further steps to a grant
_OF_THE_STEP = {
    "SLURMD_NODENAME": "SLURMD_NODENAME",
    "SLURM_CPUS_ON_NODE": "SLURM_CPUS_ON_NODE",
    "SLURM_GPUS_ON_NODE": "SLURM_GPUS_ON_NODE",
    "SLURM_STEP_GPUS": "SLURM_JOB_GPUS",
    "SLURM_TASK_PID": "SLURM_TASK_PID",
}


@dataclass(frozen=True)
class Grant:
    """An attempt's part of an allocation."""

    left_s: float | None = None  # until the allocation ends, or is lent no longer
    borrowed: bool = False
    alone: bool = True
    variables: dict[str, str] = field(default_factory=dict)  # as a batch job of its size would have them
    hardware: Hardware | None = None

    def replace_step_variables(self) -> None:
        """Make this process look like a batch job's.

        With a step's variables, an MPI program takes itself for one that srun started, and a further srun
        inherits the step's CPU binding.
        """
        own = {name: os.environ[source] for source, name in _OF_THE_STEP.items() if source in os.environ}
        for name in os.environ.keys() - without_slurm_job(os.environ).keys():
            del os.environ[name]
        os.environ.update({**own, **self.variables})
