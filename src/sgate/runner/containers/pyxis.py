"""The Pyxis runtime. Commands enter its containers through `spawn.pyxis`."""

from __future__ import annotations

import os
from pathlib import Path

from sgate.runner import node_task
from sgate.runner.containers.enroot import Enroot, hook_variables
from sgate.runner.containers.runtime import NO_OP, ContainerRefused
from sgate.runner.containers.spec import ContainerSpec
from sgate.runner.spawn.container import ContainerEntry
from sgate.runner.spawn.srun import PYXIS_NAME_OPTION, srun_argv, srun_environment

# Each with its opposite, which pyxis refuses beside it.
_DEFAULTS = {
    "--container-writable": "--container-readonly",
    "--no-container-remap-root": "--container-remap-root",
    "--no-container-mount-home": "--container-mount-home",
    "--no-container-entrypoint": "--container-entrypoint",
}
_CALLERS_SETTINGS = ("ENROOT_", "PYXIS_", "XDG_")


class Pyxis(Enroot):
    """Imports images as Enroot does, and has srun start the container."""

    def __init__(self, spec: ContainerSpec, scratch: Path) -> None:
        super().__init__(spec, scratch)
        self.name = spec.name  # one srun names it on all nodes

    def start(self, image: str) -> ContainerEntry:
        if "SLURM_JOB_ID" not in os.environ:
            fix = "Choose `runtime: enroot` for this cluster in the site file."
            raise ContainerRefused("pyxis needs Slurm", fix)
        # The container must lie where the runner's srun looks, which has none of the caller's settings.
        self.environment = {
            name: value for name, value in os.environ.items() if not name.startswith(_CALLERS_SETTINGS)
        }
        enter = (
            *("env", *hook_variables(self.spec), "srun", f"{PYXIS_NAME_OPTION}{self.name}"),
            *(option for option, opposite in _DEFAULTS.items() if opposite not in self.spec.args),
            f"--container-mounts={','.join(map(str, self.spec.mounts))}",
            *self.spec.args,
        )
        here = srun_argv([node_task.node_name()], "none")[1:]
        of_this_step = dict.fromkeys(os.environ.keys() - srun_environment().keys())
        self.call([*enter, f"--container-image={image}", *here, *NO_OP], of_this_step)
        return ContainerEntry(enter, (*enter, *here, "--pty"), is_srun=True)
