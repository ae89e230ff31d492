"""What the worker tells the runner of an attempt that is a job step, on that one's command line."""

from __future__ import annotations

import contextlib
import math
import os
import time
from dataclasses import dataclass, field

from sgate.protocol.environment import without_slurm_job
from sgate.protocol.spec import Hardware

SRUN_OPTIONS = "SRUN_SGATE_OPTIONS"  # a variable with the options that keep further steps to a grant
START_TIMEOUT_S = 20  # for a step, while Slurm has not finished clearing the last one away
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

    length_s: float | None = None  # what was left of the allocation, or its loan
    borrowed: bool = False
    alone: bool = True
    variables: dict[str, str] = field(default_factory=dict)  # as a batch job of its size would have them
    hardware: Hardware | None = None
    given_at: float | None = None  # by this node's monotonic clock

    def left_s(self) -> float:
        """Its length, less the time that srun took to start the runner. More than that was a suspension."""
        late_s = time.monotonic() - self.given_at if self.given_at else 0
        return math.inf if self.length_s is None else self.length_s - min(late_s, START_TIMEOUT_S)

    def replace_step_variables(self) -> None:
        """Make this process look like a batch job's.

        With a step's variables, an MPI program takes itself for one that srun started, and a further srun
        inherits the step's CPU binding.
        """
        own = {name: os.environ[source] for source, name in _OF_THE_STEP.items() if source in os.environ}
        for name in os.environ.keys() - without_slurm_job(os.environ).keys():
            del os.environ[name]
        os.environ.update({**own, **self.variables})

    def own_temporary_folder(self) -> None:
        """Give the attempt a folder of its own in a TMPDIR that the site has made for the whole job."""
        shared, is_on_one_node = os.environ.get("TMPDIR", ""), os.environ.get("SLURM_JOB_NUM_NODES") == "1"
        if is_on_one_node and os.environ["SLURM_JOB_ID"] in shared:
            with contextlib.suppress(OSError):
                os.mkdir(own := f"{shared}/sgate-{os.urandom(4).hex()}", 0o700)
                os.environ["TMPDIR"] = own
