"""The shell rules on each job's scripts, each with all that is set by the time it runs."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from sgate.lint.shell import devices
from sgate.lint.shell.commands import commands_of
from sgate.lint.shell.definitions import DefinedVariables, ReadFile, outputs_of
from sgate.lint.shell.rules import check_script, check_variable
from sgate.lint.shell.script import Setting
from sgate.lint.shell.variables import OF_IB_ACTIVE, SGATE, check_literal
from sgate.lint.subject import ScriptPart, Subject
from sgate.model.finding import Finding
from sgate.model.job import Need
from sgate.yamlfile.node import YamlNode, has_entry

_OTHER_CPUS = "--(ntasks|cpus-per-gpu|mincpus|cores-per|sockets-per)|-n"


def check_scripts(subjects: Sequence[Subject], document: YamlNode, read: ReadFile) -> Iterator[Finding]:
    outputs: dict[str, DefinedVariables] = {}
    of_stages: dict[str, DefinedVariables] = {}
    for subject in subjects:
        job = subject.job
        if not subject.parts:
            outputs[job.name] = of_stages.get(job.stage, DefinedVariables(more=True))
            continue
        received, own = _received(job.needs, outputs), DefinedVariables()
        setting = _setting(subject, read)
        env_places = [subject.place.at("env"), document.at("params"), document.at("env")]
        yield from _check_env(job.work.env, env_places, setting)
        for part in subject.parts:
            here = _within(setting, subject, part, received.joined(own))
            yield from check_script(part.script, here)
            yield from _check_env(part.env, [part.env_place] if part.env_place else [], here)
            own = own.joined(outputs_of(part.script.text, read))
        outputs[job.name], of_stages[job.stage] = own, own.joined(of_stages.get(job.stage, own))
        if setting.neuron:
            yield from _check_services(subject, setting)


def _received(needs: Sequence[Need], outputs: Mapping[str, DefinedVariables]) -> DefinedVariables:
    received = DefinedVariables()
    for names, into in {(outputs[need.job], need.into) for need in needs}:
        prefix = re.sub("[^A-Z0-9]", "_", into.upper())
        prefixed = {f"{prefix}_{name}" for name in names.known if into}
        received = received.joined(names._replace(known=names.known | prefixed))
    return received


def _setting(subject: Subject, read: ReadFile) -> Setting:
    job, wanted = subject.job, subject.job.resources
    names = [*SGATE, *job.secrets, *(f"SGATE_ADDR_{index}" for index in range(min(wanted.nodes, 1024)))]
    names += OF_IB_ACTIVE * any(check.name == "ib-active" for check in job.work.preflight or ())
    return Setting(
        env={**job.work.env, **dict.fromkeys(names)},
        cpus=_cpus(subject),
        whole_node=subject.whole_node,
        neuron=any(subject.site(name).accelerator == "neuron" for name in subject.partition_names)
        or any(re.match(r"(trn|inf)\d|neuron|trainium", name.lower()) for name in subject.partition_names),
        nodes=wanted.nodes,
        inherited=subject.cluster.inherited,
        read_file=read,
    )


def _cpus(subject: Subject) -> int | None:
    if subject.whole_node:
        return max((node.cpus for each in subject.partitions for node in each.nodes), default=None)
    if subject.has_sbatch(_OTHER_CPUS):
        return None
    return subject.job.resources.cpus or (None if subject.job.cluster == "local" else 0)


def _within(setting: Setting, subject: Subject, part: ScriptPart, outputs: DefinedVariables) -> Setting:
    env = {**setting.env, **dict.fromkeys(outputs.known), **part.env}
    unset = {name for name, value in {**subject.job.work.env, **part.env}.items() if value is None}
    unset -= {*outputs.known, *subject.job.secrets}
    return replace(
        setting,
        env={name: value for name, value in env.items() if name not in unset},
        in_image=subject.in_image(part),
        more_variables=outputs.more,
        perhaps_more_variables=outputs.perhaps_more,
    )


def _check_env(
    env: Mapping[str, str | None], places: Sequence[YamlNode], setting: Setting
) -> Iterator[Finding]:
    for name, value in env.items():
        if value and (place := next((each for each in places if has_entry(each.value, name)), None)):
            yield from check_variable(name, value, place.at(name).line, setting)
            yield from check_literal(name, value, place.at(name).line, setting)


def _check_services(subject: Subject, setting: Setting) -> Iterator[Finding]:
    """A service runs beside the steps, and beside the services after it."""
    running: dict[int, list[ScriptPart]] = {}
    for part in subject.parts:
        if part.kind not in ("service", "step", "tests"):
            continue
        if part.kind != "tests" and not any(map(devices.may_use_devices, commands_of(part.script.text, {}))):
            continue
        together = [*running.get(part.node, []), part]
        for each in together if len(together) > 1 else ():
            limits = devices.limits_cores(each.script, replace(setting, env={**setting.env, **each.env}))
            if not limits and not each.ranks:
                yield devices.shared_cores(
                    each.script.line_at(0), "A service and another process share a node"
                )
                break
        if part.kind == "service":
            running[part.node] = together
