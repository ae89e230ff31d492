"""Builds a command's environment variables from their layers."""

from __future__ import annotations

import os
import re
from collections.abc import Mapping
from pathlib import Path

from sgate.protocol.environment import without_slurm_job
from sgate.protocol.spec import Private, Spec
from sgate.protocol.work import HOST_IMAGE
from sgate.runner.devices.visibility import DEVICE_VARIABLES, GPU_VARIABLES, device_variables
from sgate.runner.job_environment import JobEnvironment, Node

_OF_THE_CALLERS_SHELL = ("PWD", "OLDPWD", "SHLVL", "_")
# Folders that this node may lack, each with the variables that point into it.
_ON_THE_LOGIN_NODE = (("TMPDIR",), ("XDG_RUNTIME_DIR", "DBUS_SESSION_BUS_ADDRESS"))


class Environment:
    """The variables of a job's commands.

    From weakest to strongest: the inherited ones, the scheduler's, the node's, the job's with its secrets,
    the rendezvous, earlier steps' outputs, and sgate's own. The launcher puts a step's `env` on top.
    """

    def __init__(self, spec: Spec, private: Private, allocation: JobEnvironment, root: Path) -> None:
        self.outputs: dict[str, str] = {}
        self.rendezvous: dict[str, str] = {}
        self.ports: list[int] = []  # that the preflight found free on all nodes
        self.from_site: dict[str, str] = {}  # what its `setup` sets, for what cannot source that
        self.inherited = _inherited(private, allocation)
        self._allocation = allocation
        self._job = {**spec.work.env, **spec.variables, **private.secrets}
        self._host_path = spec.work.env.get("PATH") if spec.work.image in (None, HOST_IMAGE) else None
        self._identity = {
            "CI": "true",
            "SGATE_RUN": str(spec.run),
            "SGATE_JOB": re.sub(r"@[0-9a-f]{10}(-\w+)?$", "", spec.job),  # a bisection adds the commit
            "SGATE_ATTEMPT": str(spec.attempt),
            "SGATE_COMMIT": spec.commit,
            "SGATE_NODES": ",".join(allocation.names),
        }
        if spec.left_out:  # its pass stands for other commits, the base among them
            self._identity["SGATE_JOB"] = re.sub(r"@base(-\w+)?$", "", self._identity["SGATE_JOB"])
            # Else git would find a repository that the work directory or the scratch folder lies in.
            self._job = {"GIT_CEILING_DIRECTORIES": str(root.parent), **self._job}

    def variables(self, node: Node, own: Mapping[str, str], parallel: bool = False) -> dict[str, str | None]:
        """The layers between `inherited` and a step's `env`. `own` is what sgate tells this process."""
        job = {**self._job, **self.rendezvous, **self.outputs}
        from_sgate = {**self._identity, "SGATE_NODE": node.name, "SGATE_CPUS": str(node.cpus), **own}
        return {**self._allocation.scheduler_variables(node, parallel), **node.variables, **job, **from_sgate}

    def node_task_variables(self, node: Node) -> dict[str, str | None]:
        """The variables of a node task.

        It gets none of the job's, which may be meant for an image, except a PATH for the host: that may lead
        to the tools that it needs.
        """
        path = ":".join(filter(None, (self._host_path, (self.inherited | self.from_site).get("PATH"))))
        devices = {name: os.environ.get(name) for name in DEVICE_VARIABLES}
        scheduler = self._allocation.scheduler_variables(node, parallel=False)
        return {**scheduler, **devices, "PATH": path, "SGATE_NODE": node.name}


def _inherited(private: Private, allocation: JobEnvironment) -> dict[str, str]:
    """The runner's and the caller's variables, less those that would be wrong in this allocation."""
    unwanted = allocation.withheld_variables
    callers = {name: value for name, value in private.inherited.items() if name not in unwanted}
    for folder, *dependents in _ON_THE_LOGIN_NODE:
        if not os.path.isdir(callers.get(folder, "/")):
            callers = {name: value for name, value in callers.items() if name not in (folder, *dependents)}
    defaults = {"PYTHONUNBUFFERED": "1", **allocation.default_variables}
    env = without_slurm_job({**defaults, **os.environ, **callers})
    scheduled = allocation.assigns_gpus or device_variables(os.environ)
    for name in (*_OF_THE_CALLERS_SHELL, *(GPU_VARIABLES if scheduled else ())):
        env.pop(name, None)
    return env
