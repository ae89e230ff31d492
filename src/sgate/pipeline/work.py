"""Turns a stage's steps, services, checks, tests and benchmark into the `Work` that the runner executes."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import PurePosixPath

from sgate.model.suggestions import suggest
from sgate.pipeline.names import name_from_script, unique_step_names
from sgate.pipeline.services import check_services, read_placement
from sgate.pipeline.shapes import (
    BUILT_IN_CHECKS,
    BenchmarkShape,
    CheckShape,
    CommandShape,
    StageShape,
    StepShape,
    TestsShape,
)
from sgate.protocol.benchmarks.records import Benchmark
from sgate.protocol.durations import format_duration
from sgate.protocol.testing.records import TestSettings
from sgate.protocol.work import HOST_IMAGE, Cache, PreflightCheck, Ready, Service, Step, Work
from sgate.yamlfile.node import YamlNode
from sgate.yamlfile.shape import Shape
from sgate.yamlfile.values import SWITCHES

_BUDGET_SHARE = 0.8  # of a short `time`; the rest is for the workspaces and the margin


def read_work(stage: StageShape, node: YamlNode, base_env: Mapping[str, str | None]) -> Work:
    """The stage's work. It records an error for keys that are valid alone but contradict each other.

    `base_env` holds the pipeline's `env` and `params`.
    """
    if stage.run and stage.steps:
        node.at("run").error("A stage takes 'run' or 'steps', not both. Make the command one of the steps.")
    if not (stage.run or stage.steps or stage.tests or stage.benchmark or node.bad_keys):
        node.error("The stage has nothing to run. Add 'run', 'steps', 'tests' or 'benchmark'.")
    services = tuple(_service(name, stage, node) for name in stage.services)
    check_services(services, stage, node)
    return Work(
        setup=_setup(stage.setup, node),
        steps=_steps(stage, node),
        services=services,
        preflight=_checks(stage.preflight, node.at("preflight")),
        tests=_tests(stage.tests, node.at("tests")) if stage.tests else None,
        benchmark=_benchmark(stage.benchmark, stage, node) if stage.benchmark else None,
        env={**base_env, **stage.env},
        image=None if stage.image == HOST_IMAGE else stage.image,
        mounts=tuple(mount.removesuffix(":rw") for mount in stage.mounts),
        workdir=stage.workdir,
        ulimits=stage.ulimits,
        artifacts=tuple(stage.artifacts),
        junit=tuple(stage.junit),
        silence_timeout_s=stage.silence_timeout,
        caches=_caches(stage, node.at("cache")),
    )


def _setup(entries: list[str], stage_node: YamlNode) -> str | None:
    """The stage's `setup`. `false` means none, as on a step; it is not the program of that name."""
    switch = SWITCHES.get((text := setup_text(entries)).lower())
    if switch:
        stage_node.at("setup").error("A stage's 'setup' takes shell lines. To keep the default's, remove it.")
    return text if text and switch is None else None


def setup_text(entries: list[str]) -> str:
    """The entries of a `setup` as one script."""
    return "\n".join(entry.removesuffix("\n") for entry in entries)


def _caches(stage: StageShape, node: YamlNode) -> tuple[Cache, ...]:
    paths: set[str] = set()
    above: dict[str, str] = {}  # each folder that holds a cache, with that cache
    for index, cache in enumerate(stage.cache):
        path = PurePosixPath(cache.path)
        parents = list(map(str, path.parents))
        if other := above.get(cache.path) or next(
            (each for each in (cache.path, *parents) if each in paths), None
        ):
            node.at(index).error(f"The caches {other!r} and {cache.path!r} overlap. Keep one.")
        if cache.key and all(glob.startswith("!") for glob in cache.key):
            node.at(index, "key").error("The key only leaves files out. Name those that it is made of first.")
        paths.add(cache.path)
        above.update(dict.fromkeys(parents, cache.path))
    return tuple(Cache(cache.path, tuple(cache.key)) for cache in stage.cache)


def _steps(stage: StageShape, node: YamlNode) -> tuple[Step, ...]:
    written = stage.steps or ([StepShape.model_construct(run=stage.run)] if stage.run else [])
    for index, step in enumerate(stage.steps):
        _check_step(step, node.at("steps", index), stage, node)
    names = unique_step_names(map(_step_name, written), bool(stage.cache), bool(stage.benchmark))
    return tuple(
        Step(
            name=name,
            run=step.run,
            restart=step.restart,
            env=step.env,
            timeout_s=step.timeout,
            image=step.image,
            node=step.node,
            ranks=step.ranks,
            mpi=step.mpi,
            all_devices=step.devices == "all",
            always=step.always,
            setup=step.setup,
        )
        for step, name in zip(written, names, strict=True)
    )


def _step_name(step: StepShape) -> str:
    return step.name or (f"restart {step.restart}" if step.restart else name_from_script(step.run or ""))


def _check_step(step: StepShape, node: YamlNode, stage: StageShape, stage_node: YamlNode) -> None:
    _only_one(step, ("run", "restart"), "A step", node)
    _check_place(step, node, stage, stage_node)
    if not step.restart or step.run:
        return
    if step.restart not in stage.services and "services" not in stage_node.bad_keys:
        fix = suggest(step.restart, stage.services)
        node.at("restart").error(f"The stage has no service {step.restart!r}. {fix}")
    for key in sorted(step.model_fields_set - {"restart", "name", "timeout", "always"}):
        node.at(key).error(f"{key!r} has no effect on a restart. Remove it, or set it on the service.")


def _check_place(command: CommandShape, node: YamlNode, stage: StageShape, stage_node: YamlNode) -> None:
    _check_node_number(command.node, node, stage, stage_node)
    if command.ranks and stage.nodes > 1 and "node" in command.model_fields_set:
        fix = "Remove 'node', or start the processes with mpirun or srun in a step without 'ranks'."
        node.at("node").error(f"'ranks' are spread over all the nodes, so 'node' has no effect. {fix}")


def _check_node_number(number: int, node: YamlNode, stage: StageShape, stage_node: YamlNode) -> None:
    """Reports a step or service whose `node` is beyond the allocation."""
    if number >= stage.nodes and "nodes" not in stage_node.bad_keys:
        fix = f"Nodes count from 0, so this needs 'nodes: {number + 1}'."
        node.at("node").error(f"There is no node {number} in an allocation of {stage.nodes}. {fix}")


def _service(name: str, stage: StageShape, stage_node: YamlNode) -> Service:
    service, node = stage.services[name], stage_node.at("services", name)
    _check_node_number(service.node, node, stage, stage_node)
    ready = None
    if given := service.ready:
        _only_one(given, ("log", "port", "http", "run"), "'ready'", node.at("ready"))
        ready = Ready(given.log, given.port, given.http, given.run, given.timeout or Ready.timeout_s)
    first, nodes, ranks = read_placement(service, node, stage, stage_node)
    return Service(
        name=name,
        run=service.run,
        node=first,
        env=service.env,
        image=service.image,
        ready=ready,
        ranks=ranks,
        mpi=service.mpi,
        nodes=nodes,
        gpus=service.gpus,
        all_devices=service.devices == "all",
        setup=service.setup,
    )


def _checks(written: list[CheckShape] | None, node: YamlNode) -> tuple[PreflightCheck, ...] | None:
    if written is None:
        return None
    checks = []
    for index, check in enumerate(written):
        if not check.run and check.name not in BUILT_IN_CHECKS and not node.at(index).bad_keys:
            fix = f"{suggest(check.name or '', BUILT_IN_CHECKS)} Write a check of your own as {{run: CMD}}."
            node.at(index).error(f"{check.name or ''!r} is not a built-in check. {fix}")
        name = check.name or name_from_script(check.run or "")
        checks.append(PreflightCheck(name, check.run, check.timeout or PreflightCheck.timeout_s))
    return tuple(checks)


def _tests(tests: TestsShape, node: YamlNode) -> TestSettings:
    runner = _only_one(tests, ("pytest", "gtest", "ctest", "meson", "automake"), "'tests'", node)
    if tests.list:
        _only_one(tests.list, ("file", "run"), "'list'", node.at("list"))
    if tests.launcher and tests.ranks:
        node.at("launcher").error("'launcher' and 'ranks' both start the processes. Keep one of them.")
    if tests.ranks and runner in ("meson", "automake"):
        fix = "Remove it, and let the tests start their own ranks."
        node.at("ranks").error(f"With 'ranks', each would run '{runner}' in the same build folder. {fix}")
    if tests.shards > 1 and runner == "automake":
        fix = "Remove 'shards'. To run tests side by side, add -j to make's arguments."
        node.at("shards").error(f"Automake's tests may count on their order, so they take one shard. {fix}")
    return TestSettings(
        runner=runner,
        args=getattr(tests, runner) or "",
        shards=tests.shards,
        list_file=tests.list.file if tests.list else None,
        list_run=tests.list.run if tests.list else None,
        waives=tests.waives,
        durations=tests.durations,
        timeout_s=tests.timeout,
        launcher=tests.launcher,
        ranks=tests.ranks,
        mpi=tests.mpi,
    )


def _benchmark(given: BenchmarkShape, stage: StageShape, stage_node: YamlNode) -> Benchmark:
    node = stage_node.at("benchmark")
    _check_place(given, node, stage, stage_node)
    if stage.tests:
        node.error("A stage takes 'tests' or 'benchmark', not both. Give each a stage of its own.")
    if stage.experiments:
        fix = "It is always compared with the base. Remove the key."
        stage_node.at("experiments").error(f"A stage with a 'benchmark' has no 'experiments'. {fix}")
    if given.budget and stage.time and given.budget > stage.time:
        budget, time = format_duration(given.budget), format_duration(stage.time)
        fix = "Raise 'time' or lower 'budget'."
        node.at("budget").error(f"A budget of {budget} does not fit the stage's 'time' of {time}. {fix}")
    for index, glob in enumerate(given.metrics):
        if glob.startswith("!"):
            node.at("metrics", index).error("'metrics' has no '!'. List the metrics that gate.")
    return Benchmark(
        run=given.run,
        format=given.format,
        file=given.file,
        threshold=given.threshold,
        budget_s=given.budget or min(Benchmark.budget_s, (stage.time or math.inf) * _BUDGET_SHARE),
        metrics=tuple(given.metrics),
        env=given.env,
        timeout_s=given.timeout,
        image=given.image,
        node=given.node,
        ranks=given.ranks,
        mpi=given.mpi,
        all_devices=given.devices == "all",
    )


def _only_one(shape: Shape, keys: tuple[str, ...], what: str, node: YamlNode) -> str:
    """Which of `keys` is given. It is an error if there are more, or none."""
    given = [key for key in keys if key in shape.model_fields_set]
    if len(given) > 1:
        node.at(given[1]).error(f"{what} takes only one of {' and '.join(map(repr, given))}. Keep one.")
    elif not given and not node.bad_keys:
        node.error(f"{what} needs a value for {' or '.join(map(repr, keys))}. Add one.")
    return (given or keys)[0]
