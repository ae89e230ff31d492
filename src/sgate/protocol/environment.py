"""Which variables belong to a Slurm job, and so must not leak into another."""

from __future__ import annotations

from collections.abc import Mapping

_JOB_PREFIXES = ("SLURM_", "SLURMD_", "SBATCH_", "SALLOC_", "SRUN_", "PMI_", "PMIX_", "_SLURM_SPANK_")
_COMMAND_PREFIXES = ("SQUEUE_", "SACCT_", "SINFO_", "SCANCEL_", "SCONTROL_")  # filters and formats
CLUSTER_ACCESS = ("SLURM_CONF", "SLURM_CONF_SERVER")
LOGIN_ACCESS = ("SLURM_JWT", "SLURM_SACK_SOCKET")  # not for a node: srun fails with a token


def without_slurm_job(environment: Mapping[str, str]) -> dict[str, str]:
    """The environment without the variables of an enclosing Slurm job, or options for Slurm's commands.

    Those that say how to reach the cluster stay.
    """
    return {
        name: value
        for name, value in environment.items()
        if name in CLUSTER_ACCESS + LOGIN_ACCESS or not name.startswith(_JOB_PREFIXES + _COMMAND_PREFIXES)
    }
