"""Runs the preflight, with the checks of `ulimits` and those that the job defines itself."""

from __future__ import annotations

import os
from dataclasses import replace

from sgate.protocol.result import Cause, Failure
from sgate.protocol.work import HOST_IMAGE, PreflightCheck
from sgate.runner.commands.command import Command
from sgate.runner.devices.facts import host_facts
from sgate.runner.devices.visibility import device_variables
from sgate.runner.failure import Failed, describe_exit
from sgate.runner.preflight import TAG, rendezvous
from sgate.runner.session import Session

_CANNOT_RUN = (126, 127)  # bash's codes for a program that is not executable, or not there
_BENCHMARK_PORTS = 1000  # each measurement takes new ones
_CHECK_SYNTAX = '"$BASH" -O extglob -n "$0" || exit 126'


def run(session: Session) -> None:
    """Surveys the nodes, sets the rendezvous variables and runs every check. Raises `Failed` if one fails."""
    work = session.spec.work
    ports = rendezvous.candidate_ports(_BENCHMARK_PORTS if work.benchmark else 16 + 2 * len(work.services))
    if _needs_survey(session):
        from sgate.runner.preflight.device_checks import survey_and_check

        ports = survey_and_check(session, ports)
    else:
        session.allocation.nodes[0].facts = host_facts()
    set_rendezvous(session, rendezvous.variables(session.allocation, ports), ports)
    if session.spec.work.ulimits:
        _check_ulimits(session)
    for check in session.spec.work.preflight or ():
        if check.run is not None:
            _run_custom(session, check)


def set_rendezvous(session: Session, variables: dict[str, str], ports: list[int]) -> None:
    """Gives the session's commands these variables, and those of its services."""
    session.environment.rendezvous, session.environment.ports = variables, ports
    if services := session.spec.work.services:
        from sgate.runner.commands.service_variables import service_variables

        variables.update(service_variables(services, session.nodes, variables, ports))


def is_needed(session: Session) -> bool:
    """Whether the preflight does more than read this node's facts, and so shows as a step."""
    return _needs_survey(session) or bool(session.spec.work.ulimits)


def _needs_survey(session: Session) -> bool:
    spec = session.spec
    return bool(spec.gpus or len(session.nodes) > 1 or spec.work.preflight or device_variables(os.environ))


def _on_every_node(session: Session, script: str, image: str | None, timeout_s: float | None) -> Command:
    ranks = "per-node" if len(session.nodes) > 1 else None
    return Command(TAG, script, image=image, ranks=ranks, timeout_s=timeout_s, in_workdir=False, setup=False)


def _check_ulimits(session: Session) -> None:
    output = bytearray()
    command = _on_every_node(session, ":", None, None)
    if failure := session.run(command, lambda _, data: output.extend(data)):
        reason = output.decode(errors="replace").partition("sgate: ")[2].partition("\n")[0]
        message = f"The job's `ulimits` are refused on {failure.nodes[0]}: {reason or failure.message}."
        fix = "Ask for no more than the hard limit, or have the cluster's admin raise it."
        raise Failed(Failure(Cause.CONFIG, TAG, message, nodes=failure.nodes, fix=fix))


def _run_custom(session: Session, check: PreflightCheck) -> None:
    command = _on_every_node(session, f"{_CHECK_SYNTAX}\n{check.run}", HOST_IMAGE, check.timeout_s)
    if not (failure := session.run(command)):
        return
    where = ", ".join(failure.nodes)
    if failure.exit_code in _CANNOT_RUN:  # a typo must not take one good node after another away
        message = f"The check '{check.name}' cannot be run on {where}."
        fix = "Correct it. If a node without the program is a bad node, write `PROGRAM || exit 1`."
        raise Failed(replace(failure, cause=Cause.CONFIG, message=message, fix=fix))
    how = describe_exit(failure.exit_code) if failure.exit_code else "did not end in time"
    message = f"The check '{check.name}' {how} on {where}."
    raise Failed(replace(failure, cause=Cause.PREFLIGHT, message=message))
