"""The Pyxis runtime. Commands enter its containers through `spawn.pyxis`."""

from __future__ import annotations

import os
from collections.abc import Sequence
from pathlib import Path

from sgate.runner import node_task
from sgate.runner.containers.enroot import Enroot, hook_variables
from sgate.runner.containers.runtime import ContainerRefused
from sgate.runner.containers.spec import ContainerSpec
from sgate.runner.job_environment import slurm_variables
from sgate.runner.spawn.container import ContainerEntry
from sgate.runner.spawn.pyxis import MOUNTS_OPTION
from sgate.runner.spawn.srun import PYXIS_NAME_OPTION, srun_argv

# Each with its opposite, which pyxis refuses beside it.
_DEFAULTS = {
    "--container-writable": "--container-readonly",
    "--no-container-remap-root": "--container-remap-root",
    "--no-container-mount-home": "--container-mount-home",
    "--no-container-entrypoint": "--container-entrypoint",
}
_SHARED_DATA = (
    "warning: enroot's data folder is shared, so the nodes have one root file system between them; "
    "set the cluster's `scratch`, or have ENROOT_DATA_PATH in enroot.conf name a disk of each node"
)


class Pyxis(Enroot):
    """Imports images as Enroot does, and has srun start the container.

    A step of its own holds the container. Pyxis joins a later step to any process that it finds there, and
    fails if that one is just ending.
    """

    unmountable = ':,\n"$`'  # pyxis writes the paths into a shell script, between double quotes

    def __init__(self, spec: ContainerSpec) -> None:
        self._created = False
        super().__init__(spec)

    def place(self) -> tuple[str, Path]:
        """One srun names the container and its mounts on all nodes, whose TMPDIRs may differ."""
        spec = self.spec
        parent = spec.scratch or ("/tmp" if len(spec.gpu_uuids) > 1 else super().place()[1].parent)
        return spec.name, Path(parent, spec.name)

    def start(self, image: str) -> ContainerEntry:
        if not self.spec.srun_environment:
            fix = "Choose `runtime: enroot` for this cluster in the site file."
            raise ContainerRefused("pyxis needs Slurm", fix)
        # The container must lie where the runner's srun looks, which has none of the caller's settings.
        step = slurm_variables(os.environ)
        self.environment = {**step, **self.spec.srun_environment, **self.folders, "PATH": os.environ["PATH"]}
        self.remove_leftovers()
        if self.unpacked():
            node_task.say(_SHARED_DATA)
        else:
            self._created = True
        sites_mounts, args = _without_mounts(self.spec.args)
        mounts = (*map(str, self.node_mounts()), *sites_mounts, *map(str, self.spec.mounts))
        enter = (
            *("env", *self.folder_variables(), *hook_variables(self.spec)),
            *("srun", f"{PYXIS_NAME_OPTION}{self.name}", f"{MOUNTS_OPTION}{','.join(mounts)}"),
            *(option for option, opposite in _DEFAULTS.items() if opposite not in args),
            *args,
        )
        here = srun_argv([node_task.node_name()], "none")[1:]
        of_this_step = dict.fromkeys(step.keys() - self.spec.srun_environment.keys())
        self.hold([*enter, f"--container-image={image}", *here, "bash"], of_this_step)
        return ContainerEntry(enter, (*enter, *here, "--pty"), is_srun=True, one_task=tuple(here))

    def remove(self) -> None:
        self.release()
        if self._created:  # else it is another node's
            super().remove()


def _without_mounts(args: Sequence[str]) -> tuple[list[str], list[str]]:
    """The lists of mounts in a site's `args`, and the rest. Of several lists, Slurm sends only the last."""
    mounts, others, words = [], [], iter(args)
    for word in words:
        option, has_value, value = word.partition("=")
        if f"{option}=" == MOUNTS_OPTION:
            mounts.append(value if has_value else next(words, ""))
        else:
            others.append(word)
    return mounts, others
