"""Works out the context of each script of each job, and runs the registry's script rules in it.

The context holds the job's resources and all variables that are set by then, with the outputs of earlier
steps and of needed jobs.
"""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from sgate.lint.linted_job import JobScript, LintedJob
from sgate.lint.registry import check_env, check_script
from sgate.lint.rules import devices
from sgate.lint.rules.activation import check_activations
from sgate.lint.rules.variables import IB_VARIABLES, SERVICE_VARIABLES, SGATE_VARIABLES
from sgate.lint.shell.definitions import DefinedVariables, ReadFile, outputs_of, set_by
from sgate.lint.shell.script import ScriptContext
from sgate.model.finding import Finding
from sgate.model.job import Need
from sgate.protocol.work import SERVICE_FACTS
from sgate.yamlfile.node import YamlNode

_SBATCH_CPU_OPTIONS = "--(ntasks|cpus-per-gpu|mincpus|cores-per|sockets-per)|-n"


def check_scripts(jobs: Sequence[LintedJob], document: YamlNode, read: ReadFile) -> Iterator[Finding]:
    """The findings in all scripts and `env` entries. Each job must come after those that it needs."""
    outputs: dict[str, DefinedVariables] = {}
    of_stages: dict[str, DefinedVariables] = {}
    for linted in jobs:
        job = linted.job
        if not linted.scripts:  # they were not read, so it outputs what the stage's other cells do
            outputs[job.name] = of_stages.get(job.stage, DefinedVariables(more=True))
            continue
        received, own = _received(job.needs, outputs), DefinedVariables()
        context = _job_context(linted, read)
        env_nodes = [linted.yaml.at("env"), document.at("params"), document.at("env")]
        yield from check_env(job.work.env, env_nodes, context)
        of_site, of_stage = (
            set_by(text, read) if text else DefinedVariables()
            for text in (linted.cluster.settings.setup, job.work.setup)
        )
        for script in linted.scripts:
            of_setups = of_site.joined(of_stage) if script.setup else of_site
            inner = _script_context(context, linted, script, received.joined(own).joined(of_setups))
            yield from check_script(script.source, inner)
            yield from check_env(script.env, [script.env_yaml] if script.env_yaml else [], inner)
            own = own.joined(outputs_of(script.source.text, read))
        outputs[job.name], of_stages[job.stage] = own, own.joined(of_stages.get(job.stage, own))
        yield from check_activations(linted, read)
        if context.neuron:
            env = {**context.env, **dict.fromkeys(of_site.known | of_stage.known)}
            yield from devices.check_services(linted, replace(context, env=env))


def _received(needs: Sequence[Need], outputs: Mapping[str, DefinedVariables]) -> DefinedVariables:
    """The variables that a job gets from the outputs of those that it needs."""
    received = DefinedVariables()
    for names, into in {(outputs[need.job], need.into) for need in needs}:
        prefix = re.sub("[^A-Z0-9]", "_", into.upper())
        prefixed = {f"{prefix}_{name}" for name in names.known if into}
        received = received.joined(names._replace(known=names.known | prefixed))
    return received


def _job_context(linted: LintedJob, read: ReadFile) -> ScriptContext:
    job, resources = linted.job, linted.job.resources
    addresses = (f"SGATE_ADDR_{index}" for index in range(min(resources.nodes, 1024)))
    names = [*SGATE_VARIABLES, *job.secrets, *addresses]
    names += (service.variable(fact) for service in job.work.services for fact in SERVICE_FACTS)
    names += IB_VARIABLES * any(check.name == "ib-active" for check in job.work.preflight or ())
    return ScriptContext(
        env={**job.work.env, **dict.fromkeys(names)},
        cpus=_cpus(linted),
        whole_node=linted.whole_node,
        neuron=any(linted.site_settings(name).accelerator == "neuron" for name in linted.partition_names)
        or any(re.match(r"(trn|inf)\d|neuron|trainium", name.lower()) for name in linted.partition_names),
        nodes=resources.nodes,
        inherited=linted.cluster.inherited,
        read_file=read,
    )


def _cpus(linted: LintedJob) -> int | None:
    """The value for `ScriptContext.cpus`."""
    if linted.whole_node:
        return max((node.cpus for partition in linted.partitions for node in partition.nodes), default=None)
    if linted.has_sbatch(_SBATCH_CPU_OPTIONS):
        return None
    return linted.job.resources.cpus or (None if linted.job.cluster == "local" else 0)


def _script_context(
    context: ScriptContext, linted: LintedJob, script: JobScript, outputs: DefinedVariables
) -> ScriptContext:
    of_service = SERVICE_VARIABLES if script.kind in ("service", "ready") else ()
    env = {**context.env, **dict.fromkeys((*outputs.known, *of_service)), **script.env}
    unset = {name for name, value in {**linted.job.work.env, **script.env}.items() if value is None}
    unset -= {*outputs.known, *linted.job.secrets}
    return replace(
        context,
        env={name: value for name, value in env.items() if name not in unset},
        in_image=linted.in_image(script),
        more_variables=outputs.more,
        perhaps_more_variables=outputs.perhaps_more,
    )
