"""A job under lint: what it became, where it was written, and where it would run."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from sgate.cluster.slurm.layout import Partition
from sgate.lint.knowledge import ClusterFacts, Knowledge
from sgate.lint.shell.script import Script, script_at
from sgate.model.finding import Finding, Severity
from sgate.model.job import ALL_GPUS, Job
from sgate.model.site import PartitionSettings
from sgate.pipeline.expressions import filled_in
from sgate.pipeline.names import job_name
from sgate.pipeline.stage import with_defaults
from sgate.protocol.work import HOST_IMAGE
from sgate.yamlfile.node import Table, YamlNode

_MOST_READ_BYTES = 2 << 20  # the server lints strangers' files


class ScriptPart(NamedTuple):
    """A check, service, step or test command."""

    kind: str
    script: Script
    env: Mapping[str, str | None] = {}
    env_place: YamlNode | None = None
    image: str | None = None
    node: int = 0
    ranks: str | None = None


@dataclass(frozen=True)
class Subject:
    job: Job
    written: YamlNode  # its stage
    place: YamlNode  # the same with the defaults
    cluster: ClusterFacts
    reads_scripts: bool

    def line(self, *keys: str) -> int:
        """Of the first of these that the stage itself has, else of the stage."""
        return next((self.written.at(key).line for key in keys if key in self.written.value), self.job.line)

    def finding(self, rule: str, severity: Severity, line: int, message: str, fix: str) -> Finding:
        return Finding(rule, severity, line, message, fix, subject=f"stage {self.job.stage}")

    def has_sbatch(self, pattern: str) -> bool:
        return any(re.match(pattern, word) for word in self.job.resources.sbatch)

    @property
    def whole_node(self) -> bool:
        wanted = self.job.resources
        return wanted.exclusive or wanted.gpus == ALL_GPUS or self.has_sbatch("--exclusive")

    @property
    def is_local(self) -> bool:
        return self.cluster.settings.scheduler == "local"

    @cached_property
    def partition_names(self) -> tuple[str, ...]:
        wanted, site = self.job.resources, self.cluster.settings.partitions
        kind = (wanted.gpu_type or "").casefold()
        typed = [name for name, each in site.items() if kind and (each.gpu_type or "").casefold() == kind]
        default = [name for name, each in self.cluster.partitions.items() if each.default]
        return tuple(wanted.partitions or typed or default)

    @property
    def partitions(self) -> list[Partition]:
        return [each for name in self.partition_names if (each := self.cluster.partitions.get(name))]

    def site(self, partition: str) -> PartitionSettings:
        return self.cluster.settings.partitions.get(partition, PartitionSettings())

    def in_image(self, part: ScriptPart) -> bool:
        return (part.image or self.job.work.image or HOST_IMAGE) != HOST_IMAGE

    @cached_property
    def parts(self) -> list[ScriptPart]:
        """In the order in which they run."""
        if not self.reads_scripts:
            return []
        work, at = self.job.work, self.place.at
        parts = [
            ScriptPart("check", self._script(at("preflight", index, "run")), image=HOST_IMAGE)
            for index, check in enumerate(work.preflight or ())
            if check.run
        ]
        for service in work.services:
            here = at("services", service.name)
            script = self._script(here.at("run"))
            parts.append(
                ScriptPart("service", script, service.env, here.at("env"), service.image, service.node)
            )
            if service.ready and service.ready.run:
                parts.append(parts[-1]._replace(kind="ready", script=self._script(here.at("ready", "run"))))
        steps = [self._step(index) for index, step in enumerate(work.steps) if step.run]
        always = [step.always for step in work.steps if step.run]
        tests_at = max((index + 1 for index, is_always in enumerate(always) if not is_always), default=0)
        return [*parts, *steps[:tests_at], *self._tests(), *steps[tests_at:]]

    def step_place(self, index: int) -> YamlNode:
        return self.place.at("steps", index) if self.place.value.get("steps") else self.place.at("run")

    def _step(self, index: int) -> ScriptPart:
        step, here = self.job.work.steps[index], self.step_place(index)
        script = self._script(here.at("run"))
        return ScriptPart("step", script, step.env, here.at("env"), step.image, step.node, step.ranks)

    def _tests(self) -> Iterator[ScriptPart]:
        if not (tests := self.job.work.tests):
            return
        here = self.place.at("tests")
        if tests.list_run:
            yield ScriptPart("list", self._script(here.at("list", "run")))
        launcher = f"{tests.launcher.strip()} " if tests.launcher else ""
        program = "" if tests.runner == "gtest" else f"{tests.runner} "
        starts = [(0, here.at("launcher").line)] * bool(launcher)
        starts.append((len(launcher.encode()), here.at(tests.runner).line))
        yield ScriptPart("tests", Script(launcher + program + tests.args, tuple(starts)), ranks=tests.ranks)

    def _script(self, place: YamlNode) -> Script:
        return script_at(place, lambda text: filled_in(text, self.job.matrix))


def subjects_of(jobs: Iterable[Job], document: YamlNode, known: Knowledge) -> Iterator[Subject]:
    """To keep a large matrix quick, scripts are read only in cells that bring a new value of an axis."""
    defaults = document.value.get("defaults") or Table()
    stages = {job_name(name): document.at("stages", name) for name in document.value["stages"]}
    merged = {name: each.holding(with_defaults(each.value, defaults)) for name, each in stages.items()}
    seen: set[tuple[str, ...]] = set()
    size = 0
    for job in jobs:
        values = {(job.stage,), *((job.stage, *pair) for pair in job.matrix.items())}
        if is_new := not values <= seen and size < _MOST_READ_BYTES:
            seen |= values
            size += len(repr(job.work)) + len(job.work.env) * len(job.work.steps)
        is_read = is_new and size < _MOST_READ_BYTES
        yield Subject(job, stages[job.stage], merged[job.stage], known.cluster(job.cluster), is_read)
