"""The preflight's built-in checks, gpu-healthy, gpu-idle and ib-active, from a survey of every node."""

from __future__ import annotations

import os
from collections.abc import Sequence

from sgate.protocol.result import Cause, Failure
from sgate.protocol.work import PreflightCheck
from sgate.runner.devices import visibility
from sgate.runner.devices.inventory import Gpu, Inventory
from sgate.runner.devices.vendors import TOOLS
from sgate.runner.failure import Failed
from sgate.runner.job_environment import Node
from sgate.runner.preflight import TAG
from sgate.runner.preflight.survey import Survey, SurveyRequest
from sgate.runner.session import Session

DEFAULT_CHECKS = (PreflightCheck("gpu-healthy"), PreflightCheck("gpu-idle"))
IDLE_MB = 1024  # the driver, and a display, always take some
IDLE_SHARE = 0.05
SETTLE_S = 2  # for the previous job to free its GPU memory
_LEAST_TIMEOUT_S = 15
_START_S = 60  # for srun and Python on a busy cluster


def survey_and_check(session: Session, ports: Sequence[int]) -> list[int]:
    """Fills in the allocation's nodes and checks them. Returns those of `ports` that are free on all."""
    nodes, named = session.allocation.nodes, session.spec.work.preflight
    checks = DEFAULT_CHECKS if named is None else [check for check in named if check.run is None]
    names = [check.name for check in checks]
    # A tool that hangs has to be found out before the job's own time is up.
    affordable_s = max(_LEAST_TIMEOUT_S, session.limits.left_s() / 2)
    timeout_s = min(affordable_s, *(check.timeout_s for check in checks or DEFAULT_CHECKS))
    surveys = _survey(session, ports, timeout_s)
    if "gpu-idle" in names and any(_busy(gpu) for survey in surveys for gpu in survey.inventory.gpus):
        session.pause(SETTLE_S, TAG)
        surveys = _survey(session, ports, timeout_s)
    faults: dict[str, str] = {}
    tool = " or ".join(TOOLS[session.allocation.hardware.accelerator])
    for node, survey in zip(nodes, surveys):
        _record(session, node, survey, with_ib="ib-active" in names)
        if survey.devices and survey.inventory == Inventory():
            session.note(TAG, f"warning: {tool} told nothing about the job's GPUs on {node.name}")
        for name in names:
            if fault := _fault(name, survey, required_tool=None if named is None else tool):
                faults.setdefault(node.name, f"{name} failed on {node.name}: {fault}")
    if faults:
        raise Failed(Failure(Cause.PREFLIGHT, TAG, f"{'; '.join(faults.values())}.", nodes=tuple(faults)))
    return [port for port in ports if all(port in survey.free_ports for survey in surveys)]


def _survey(session: Session, ports: Sequence[int], timeout_s: float) -> list[Survey]:
    """Runs the survey on every node. One that does not answer fails the preflight."""
    allocation, supervisor = session.allocation, session.supervisor
    accelerator, cores = allocation.hardware.accelerator, session.spec.work.env.get(visibility.NEURON_CORES)
    request = SurveyRequest(accelerator, session.spec.gpus, tuple(ports), timeout_s, cores or "")
    running = session.launcher.start_node_task(TAG, "survey", request, allocation.nodes)
    supervisor.wait(TAG, lambda: running.ended, 2 * timeout_s + _START_S)
    surveys = running.answers(Survey)
    if not any(surveys) and (failure := running.failure(Cause.EXIT, "The survey of the nodes")):
        raise Failed(failure)  # srun itself, say, which tells nothing against any node
    if silent := tuple(name for name, survey in zip(allocation.names, surveys) if not survey):
        message = f"The runner could not start, or did not answer, on {', '.join(silent)}."
        raise Failed(Failure(Cause.PREFLIGHT, TAG, message, nodes=silent))
    return [survey for survey in surveys if survey]


def _record(session: Session, node: Node, survey: Survey, with_ib: bool) -> None:
    """Copies a survey into its `Node`, and notes the node's facts in the log."""
    node.cpus = session.spec.cpus or survey.cpus
    node.devices = survey.devices
    node.gpus = survey.inventory.gpus
    node.facts = survey.facts
    if survey.devices:
        node.variables.update(visibility.showing(session.allocation.hardware.accelerator, survey.devices))
    else:  # an empty list hides the GPUs of others
        node.variables.update(visibility.device_variables(os.environ))
    if survey.granted_cores:
        node.variables[visibility.NEURON_CORES] = survey.granted_cores
    if with_ib:
        node.variables.update(survey.ib_variables)
    session.note(TAG, f"{node.name}: " + "; ".join(f"{key} {value}" for key, value in node.facts.items()))


def _fault(check: str, survey: Survey, required_tool: str | None) -> str | None:
    """Why a node fails `check`, if it does. A missing tool counts only if it is the `required_tool`."""
    inventory = survey.inventory
    if check == "ib-active":
        return None if survey.ib_variables else f"no InfiniBand port is active (HCAs: {survey.facts['hcas']})"
    if inventory.tool_missing:
        return required_tool and f"{required_tool} is not installed"
    faults = (gpu.fault if check == "gpu-healthy" else _busy(gpu) for gpu in inventory.gpus)
    named = (f"GPU {gpu.index} {fault}" for gpu, fault in zip(inventory.gpus, faults) if fault)
    return inventory.fault or ", ".join(named) or None


def _busy(gpu: Gpu) -> str | None:
    if gpu.used_mb and gpu.used_mb > max(IDLE_MB, IDLE_SHARE * (gpu.total_mb or 0)):
        return f"already has {gpu.used_mb} of {gpu.total_mb or 'its'} MiB in use"
    return f"is already used by {gpu.users} process(es)" if gpu.users else None
