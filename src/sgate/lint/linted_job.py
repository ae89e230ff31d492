"""A job as the rules see it: its definition, its lines in the file, its cluster and its scripts."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sgate.cluster.slurm.layout import Partition
from sgate.lint.facts import ClusterFacts, LintFacts
from sgate.lint.shell.script import Script, script_at
from sgate.model.finding import Finding, Severity
from sgate.model.job import ALL_GPUS, Job
from sgate.model.site import PartitionSettings
from sgate.pipeline.expressions import filled_in
from sgate.pipeline.names import job_name
from sgate.pipeline.stage import with_defaults
from sgate.protocol.work import HOST_IMAGE, Step
from sgate.yamlfile.node import Table, YamlNode

_MAX_READ_BYTES = 2 << 20  # the server lints strangers' files

# What comes before the arguments of each key of `tests`.
_TEST_PROGRAMS = {
    "pytest": "pytest ",
    "gtest": "",
    "ctest": "ctest ",
    "meson": "meson test -C ",
    "automake": "make check -C ",
}


class JobScript(NamedTuple):
    """One of a job's shell scripts, with where and how it runs."""

    kind: str  # check, setup, service, ready, step, list, tests or benchmark
    source: Script
    env: Mapping[str, str | None] = {}
    env_yaml: YamlNode | None = None
    image: str | None = None
    node: int = 0
    ranks: str | None = None
    setup: bool = True  # whether the stage's is sourced before it


@dataclass(frozen=True)
class LintedJob:
    """One job of the pipeline, with all that a rule may ask about it."""

    job: Job
    own_yaml: YamlNode  # its stage as it is written
    yaml: YamlNode  # the same with the pipeline's defaults
    cluster: ClusterFacts
    reads_scripts: bool  # else `scripts` is empty

    def line(self, *keys: str) -> int:
        """The line of the first of these keys that the stage itself has, else the stage's line."""
        return next((self.own_yaml.at(key).line for key in keys if key in self.own_yaml.value), self.job.line)

    def finding(self, rule: str, severity: Severity, line: int, message: str, fix: str) -> Finding:
        """A finding that is reported once for the stage, however many of its jobs have it."""
        return Finding(rule, severity, line, message, fix, key=f"stage {self.job.stage}")

    def has_sbatch(self, pattern: str) -> bool:
        return any(re.match(pattern, word) for word in self.job.resources.sbatch)

    @property
    def whole_node(self) -> bool:
        resources = self.job.resources
        return resources.exclusive or resources.gpus == ALL_GPUS or self.has_sbatch("--exclusive")

    @property
    def is_local(self) -> bool:
        return self.cluster.settings.scheduler == "local"

    @cached_property
    def partition_names(self) -> tuple[str, ...]:
        """The partitions where it may run: its own, else those with its GPU type, else the default one."""
        resources, site = self.job.resources, self.cluster.settings.partitions
        kind = (resources.gpu_type or "").casefold()
        typed = [name for name in site if kind and (site[name].gpu_type or "").casefold() == kind]
        default = [name for name, partition in self.cluster.partitions.items() if partition.default]
        return tuple(resources.partitions or typed or default)

    @property
    def partitions(self) -> list[Partition]:
        """Those of `partition_names` that the cluster described."""
        return list(filter(None, map(self.cluster.partitions.get, self.partition_names)))

    def site_settings(self, partition: str) -> PartitionSettings:
        return self.cluster.settings.partitions.get(partition, PartitionSettings())

    def image_of(self, script: JobScript) -> str:
        return script.image or self.job.work.image or HOST_IMAGE

    def in_image(self, script: JobScript) -> bool:
        return self.image_of(script) != HOST_IMAGE

    @cached_property
    def scripts(self) -> list[JobScript]:
        """Its scripts, in the order in which they run."""
        if not self.reads_scripts:
            return []
        work, at = self.job.work, self.yaml.at
        scripts = [
            JobScript("check", self._script(at("preflight", index, "run")), image=HOST_IMAGE, setup=False)
            for index, check in enumerate(work.preflight or ())
            if check.run
        ]
        if work.setup:
            scripts.append(JobScript("setup", self._setup(), setup=False))
        for service in work.services:
            node = at("services", service.name)
            source = self._script(node.at("run"))
            script = JobScript("service", source, service.env, node.at("env"), service.image, service.node)
            script = script._replace(ranks=service.ranks, setup=service.setup)
            scripts.append(script)
            if service.ready and service.ready.run:
                scripts.append(script._replace(kind="ready", source=self._script(node.at("ready", "run"))))
        steps = [self._step(step, self.step_yaml(index)) for index, step in enumerate(work.steps) if step.run]
        always = [step.always for step in work.steps if step.run]
        tests_at = max((index + 1 for index, is_always in enumerate(always) if not is_always), default=0)
        return [*scripts, *steps[:tests_at], *self._tests(), *self._benchmark(), *steps[tests_at:]]

    def step_yaml(self, index: int) -> YamlNode:
        return self.yaml.at("steps", index) if self.yaml.value.get("steps") else self.yaml.at("run")

    def _step(self, step: Step, node: YamlNode, kind: str = "step") -> JobScript:
        script = self._script(node.at("run"))
        return JobScript(
            kind, script, step.env, node.at("env"), step.image, step.node, step.ranks, step.setup
        )

    def _setup(self) -> Script:
        """The stage's `setup` as one script, also where the file has a list."""
        node = self.yaml.at("setup")
        if isinstance(node.value, str):
            return self._script(node)
        text, starts = "", list[tuple[int, int]]()
        for index in range(len(node.value)):
            part, offset = self._script(node.at(index)), len(text.encode())
            starts += ((offset + start, line) for start, line in part.starts)
            text += f"{part.text}\n"
        return Script(text, tuple(starts))

    def _tests(self) -> Iterator[JobScript]:
        """The commands of `tests`: the one that lists them, and the runner's, behind its launcher."""
        if not (tests := self.job.work.tests):
            return
        node = self.yaml.at("tests")
        if tests.list_run:
            yield JobScript("list", self._script(node.at("list", "run")))
        launcher = f"{tests.launcher.strip()} " if tests.launcher else ""
        program = _TEST_PROGRAMS[tests.runner]
        starts = [(0, node.at("launcher").line)] * bool(launcher)
        starts.append((len(launcher.encode()), node.at(tests.runner).line))
        yield JobScript("tests", Script(launcher + program + tests.args, tuple(starts)), ranks=tests.ranks)

    def _benchmark(self) -> Iterator[JobScript]:
        if self.job.work.benchmark:
            yield self._step(self.job.work.all_steps[-1], self.yaml.at("benchmark"), "benchmark")

    def _script(self, node: YamlNode) -> Script:
        return script_at(node, lambda text: filled_in(text, self.job.matrix))


def linted_jobs(jobs: Iterable[Job], document: YamlNode, facts: LintFacts) -> Iterator[LintedJob]:
    """Wraps each of the pipeline's jobs for the rules.

    To keep a large matrix quick, scripts are read only in cells that bring a new value of an axis, and only
    up to _MAX_READ_BYTES.
    """
    defaults = document.value.get("defaults") or Table()
    stages = {job_name(name): document.at("stages", name) for name in document.value["stages"]}
    merged = {name: node.with_value(with_defaults(node.value, defaults)) for name, node in stages.items()}
    seen: set[tuple[str, ...]] = set()
    size = 0
    for job in jobs:
        values = {(job.stage,), *((job.stage, *pair) for pair in job.matrix.items())}
        if is_new := not values <= seen and size < _MAX_READ_BYTES:
            seen |= values
            size += len(repr(job.work)) + len(job.work.env) * len(job.work.steps)
        is_read = is_new and size < _MAX_READ_BYTES
        yield LintedJob(job, stages[job.stage], merged[job.stage], facts.cluster(job.cluster), is_read)
