"""The preflight: before the steps, learn what each node has, and check that it is fit."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import replace

from sgate.protocol import codec
from sgate.protocol.result import Cause, Failure
from sgate.protocol.work import HOST_IMAGE, PreflightCheck
from sgate.runner import node_task
from sgate.runner.commands import rendezvous
from sgate.runner.commands.command import Command
from sgate.runner.devices import visibility
from sgate.runner.devices.facts import host_facts
from sgate.runner.devices.survey import Survey, SurveyRequest
from sgate.runner.devices.vendors import TOOLS, Gpu, Inventory
from sgate.runner.devices.visibility import device_variables
from sgate.runner.failure import Failed, describe_exit
from sgate.runner.job_environment import Node
from sgate.runner.session import Session

DEFAULT_CHECKS = (PreflightCheck("gpu-healthy"), PreflightCheck("gpu-idle"))
IDLE_MB = 1024  # the driver, and a display, always take some
IDLE_SHARE = 0.05
SETTLE_S = 2  # for the job before to give its memory back
_LEAST_PATIENCE_S = 15
_START_S = 60  # for srun and Python on a busy cluster
TAG = "preflight"
_CANNOT_RUN = (126, 127)  # bash's codes for a program that is not executable, or not there
_CHECK_SYNTAX = '"$BASH" -O extglob -n "$0" || exit 126'


def survey_and_check(session: Session, ports: Sequence[int]) -> list[int]:
    """Fills in the allocation's nodes, and returns those of the ports that are free on all."""
    nodes, named = session.allocation.nodes, session.spec.work.preflight
    checks = DEFAULT_CHECKS if named is None else [check for check in named if check.run is None]
    names = [check.name for check in checks]
    # A tool that hangs has to be found out before the job's own time is up.
    affordable_s = max(_LEAST_PATIENCE_S, session.limits.left_s() / 2)
    timeout_s = min(affordable_s, *(check.timeout_s for check in checks or DEFAULT_CHECKS))
    surveys = _survey(session, ports, timeout_s)
    if "gpu-idle" in names and any(_busy(gpu) for survey in surveys for gpu in survey.inventory.gpus):
        session.pause(SETTLE_S, TAG)
        surveys = _survey(session, ports, timeout_s)
    faults: dict[str, str] = {}
    tool = TOOLS[session.allocation.hardware.accelerator]
    for node, survey in zip(nodes, surveys):
        _learn(session, node, survey, with_ib="ib-active" in names)
        if survey.devices and survey.inventory == Inventory():
            session.note(TAG, f"warning: {tool} told nothing about the job's GPUs on {node.name}")
        for name in names:
            if fault := _fault(name, survey, required_tool=None if named is None else tool):
                faults.setdefault(node.name, f"{name} failed on {node.name}: {fault}")
    if faults:
        raise Failed(Failure(Cause.PREFLIGHT, TAG, f"{'; '.join(faults.values())}.", nodes=tuple(faults)))
    return [port for port in ports if all(port in survey.free_ports for survey in surveys)]


def _survey(session: Session, ports: Sequence[int], timeout_s: float) -> list[Survey]:
    allocation, supervisor = session.allocation, session.supervisor
    request = SurveyRequest(allocation.hardware.accelerator, session.spec.gpus, tuple(ports), timeout_s)
    running = supervisor.adopt(
        session.launcher.start_chore(TAG, "survey", codec.dumps(request), allocation.nodes)
    )
    supervisor.wait(TAG, lambda: running.ended, 2 * timeout_s + _START_S)
    surveys = node_task.answers(Survey, running)
    if not any(surveys) and (failure := running.failure(Cause.EXIT, "The survey of the nodes")):
        raise Failed(failure)  # srun itself, say, which tells nothing against any node
    if mute := tuple(name for name, survey in zip(allocation.names, surveys) if not survey):
        message = f"The runner could not start, or did not answer, on {', '.join(mute)}."
        raise Failed(Failure(Cause.PREFLIGHT, TAG, message, nodes=mute))
    return [survey for survey in surveys if survey]


def _learn(session: Session, node: Node, survey: Survey, with_ib: bool) -> None:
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


def is_needed(session: Session) -> bool:
    """Whether there is more to do than a look at this machine."""
    return _needs_survey(session) or bool(session.spec.work.ulimits)


def run(session: Session) -> None:
    ports = rendezvous.candidate_ports()
    if _needs_survey(session):
        ports = survey_and_check(session, ports)
    else:
        session.allocation.nodes[0].facts = host_facts()
    session.environment.rendezvous = rendezvous.variables(session.allocation, ports)
    if session.spec.work.ulimits:
        _check_ulimits(session)
    for check in session.spec.work.preflight or ():
        if check.run is not None:
            _run_custom(session, check)


def _needs_survey(session: Session) -> bool:
    spec = session.spec
    return bool(spec.gpus or len(session.nodes) > 1 or spec.work.preflight or device_variables(os.environ))


def _on_every_node(session: Session, script: str, image: str | None, timeout_s: float | None) -> Command:
    ranks = "per-node" if len(session.nodes) > 1 else None
    return Command(TAG, script, image=image, ranks=ranks, timeout_s=timeout_s, in_workdir=False)


def _check_ulimits(session: Session) -> None:
    output = bytearray()
    failure = session.run(
        _on_every_node(session, ":", None, None), lambda _, data: output.extend(data)
    ).failure
    if failure:
        reason = output.decode(errors="replace").partition("sgate: ")[2].partition("\n")[0]
        message = f"The job's `ulimits` are refused on {failure.nodes[0]}: {reason or failure.message}."
        fix = "Ask for no more than the hard limit, or have the cluster's admin raise it."
        raise Failed(Failure(Cause.CONFIG, TAG, message, nodes=failure.nodes, fix=fix))


def _run_custom(session: Session, check: PreflightCheck) -> None:
    command = _on_every_node(session, f"{_CHECK_SYNTAX}\n{check.run}", HOST_IMAGE, check.timeout_s)
    if not (failure := session.run(command).failure):
        return
    where = ", ".join(failure.nodes)
    if failure.exit_code in _CANNOT_RUN:  # a typo must not take one good node after another away
        message = f"The check '{check.name}' cannot be run on {where}."
        fix = "Correct it. If a node without the program is a bad node, write `PROGRAM || exit 1`."
        raise Failed(replace(failure, cause=Cause.CONFIG, message=message, fix=fix))
    how = describe_exit(failure.exit_code) if failure.exit_code else "did not end in time"
    message = f"The check '{check.name}' {how} on {where}."
    raise Failed(replace(failure, cause=Cause.PREFLIGHT, message=message))
