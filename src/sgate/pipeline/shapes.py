"""The keys of sgate.yml, and the values that each takes.

A file is validated in three passes: the top level, each stage's matrix, and the stage once for each cell,
with the cell's values filled in.
"""

# ruff: noqa: RUF012 (pydantic copies the defaults)
from __future__ import annotations

import posixpath
import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, WithJsonSchema, model_validator

from sgate.model.job import ALL_GPUS, OCCASIONS
from sgate.pipeline.cron import checked_cron
from sgate.protocol.benchmarks.records import FORMATS, Benchmark
from sgate.yamlfile.shape import Shape
from sgate.yamlfile.values import (
    ANY_SCALAR,
    DURATION_PATTERN,
    SWITCHES,
    VARIABLE_NAME,
    Count,
    Limit,
    Line,
    Megabytes,
    Name,
    Number,
    OneOrMore,
    Switch,
    Text,
    Variable,
    Word,
    any_case,
    matching,
    one_of,
    parse_number,
    parse_seconds,
    parsed,
    schema,
    short_for,
    text_schema,
)

ULIMITS = (
    *("as", "core", "cpu", "data", "fsize", "memlock", "msgqueue", "nice"),
    *("nofile", "nproc", "rss", "rtprio", "sigpending", "stack"),
)
BUILT_IN_CHECKS = ("gpu-healthy", "gpu-idle", "ib-active")
MAX_THRESHOLD_PERCENT = 1000
_PERCENT = r"([0-9]+\.?[0-9]*|\.[0-9]+) ?%"
_BUILT_IN_CHECK = text_schema("|".join(BUILT_IN_CHECKS), examples=list(BUILT_IN_CHECKS))


def _inside_workspace(path: str) -> str:
    if path.startswith(("/", "~/", "$SGATE_WORKSPACE", "${SGATE_WORKSPACE")) or ".." in path.split("/"):
        raise ValueError(f"{path!r} must stay inside the workspace. Use a relative path without '..'.")
    return path


def _without_braces(glob: str) -> str:
    if re.search(r"\{.*,.*\}", glob):
        raise ValueError(f"globs have no {{a,b}}. Write {glob!r} as a list of globs.")
    return glob


def _parse_ulimit(text: str) -> str | None:
    if text in ("unlimited", "-1"):
        return "unlimited"
    return text if re.fullmatch("[0-9]{1,15}", text) else None


def _parse_folder(path: str) -> str:
    return "" if (normal := posixpath.normpath(_inside_workspace(path))) == "." else normal


def _parse_cache_path(path: str) -> str:
    folder = _parse_folder(path)
    if not folder or ".git" in folder.split("/") or re.search(r"^~$|[*?[$]", folder):
        fix = "Name one folder in the workspace, such as .ccache, without wildcards or variables."
        raise ValueError(f"{path!r} cannot be a cache. {fix}")
    return folder


def _parse_result_file(path: str) -> str:
    file = _parse_folder(path)
    if file in ("", "-") or path.endswith("/") or re.search(r"[*?$]", file):
        fix = "Name one file without wildcards or variables, or leave 'file' out for the standard output."
        raise ValueError(f"{path!r} cannot hold the results. {fix}")
    return file


def _parse_threshold(text: str) -> float | None:
    """The share that a percentage stands for. A bare number could be either, so it is refused."""
    if re.fullmatch(_PERCENT, f"{text}%") and 0 < (number := float(text)) <= MAX_THRESHOLD_PERCENT:
        meant = f"{number * 100:g}% or {number:g}%" if number < 1 else f"{number:g}%"
        raise ValueError(f"{text} lacks a percent sign. Write {meant}.")
    match = re.fullmatch(_PERCENT, text)
    return float(match[1]) / 100 if match and 0 < float(match[1]) <= MAX_THRESHOLD_PERCENT else None


def _parse_gpus(text: str) -> int | None:
    return ALL_GPUS if text.lower() == "all" else parse_number(text)


def _parse_experiments(text: str) -> bool | float | None:
    return SWITCHES.get(text.lower(), parse_seconds(text) or None)


def _parse_port(text: str) -> str | None:
    is_variable = re.fullmatch(rf"\${VARIABLE_NAME}|\$\{{{VARIABLE_NAME}\}}", text)
    return text if is_variable or 0 < (parse_number(text) or 0) < 65536 else None


def _axis_value(given: Any) -> Any:
    if isinstance(given, dict):
        raise ValueError("an axis takes plain values. Mappings go under 'include' or 'exclude'.")
    return given


def _split_at_commas(given: Any) -> Any:
    return given.split(",") if isinstance(given, str) else given


Env = dict[Variable, str | None]
Glob = Annotated[Line, AfterValidator(_inside_workspace), AfterValidator(_without_braces)]
Ranks = Annotated[
    str,
    matching("[1-9][0-9]{0,5}|per-node|per-gpu", "a number, per-node or per-gpu"),
    schema(r"\d+|per-node|per-gpu", "integer", minimum=1, examples=["per-node", "per-gpu"]),
]
Port = Annotated[
    str,
    parsed(_parse_port, "a port from 1 to 65535, or a variable such as $PORT"),
    schema(r"\d+|\$.+", "integer", minimum=1, maximum=65535),
]
Mount = Annotated[
    str, matching(r"[^:,\n]+(:[^:,\n]+(:r[ow])?)?", "SOURCE, SOURCE:TARGET or SOURCE:TARGET:ro")
]
Ulimit = Annotated[
    str,
    parsed(_parse_ulimit, "a number or unlimited"),
    schema(r"\d+|-1|unlimited", "integer", minimum=-1, examples=["unlimited"]),
]
Experiments = Annotated[
    bool | float,
    parsed(_parse_experiments, "true, false or a duration such as 30m"),
    schema(f"{any_case(*SWITCHES)}|{DURATION_PATTERN}", "boolean", "integer"),
]
Threshold = Annotated[
    float,
    parsed(_parse_threshold, f"a percentage such as 5%, above 0% and at most {MAX_THRESHOLD_PERCENT}%"),
    schema(_PERCENT, examples=["5%"]),
]
Folder = Annotated[str, parsed(_parse_folder, "a folder")]
Partitions = Annotated[
    OneOrMore[Word],
    BeforeValidator(_split_at_commas),
    WithJsonSchema({"anyOf": [ANY_SCALAR, {"type": "array", "items": ANY_SCALAR}]}),
]
Gpus = Annotated[
    int,
    parsed(_parse_gpus, "a whole number, or all"),
    schema(rf"\d+|{any_case('all')}", "integer", minimum=0, examples=[1, "all"]),
]
OwnSetup = Annotated[
    bool,
    parsed(lambda text: SWITCHES.get(text.lower()), "true or false (shell lines go in the stage's 'setup')"),
    schema(any_case(*SWITCHES), "boolean"),
]
UlimitName = Annotated[str, one_of(*ULIMITS)]
Occasion = Annotated[Line, schema(r"(?!(pre|post)_?merge\s*$)\w[\w.-]*", "number", examples=list(OCCASIONS))]
ScheduleName = Annotated[str, matching(r"\w[\w.-]{0,49}", "a name of up to 50 letters, digits, - and _")]
Cron = Annotated[str, AfterValidator(checked_cron), schema(r"@\w+|\S+(\s+\S+){4}", examples=["0 2 * * *"])]
AxisValue = Annotated[str, BeforeValidator(_axis_value)]


class CommandShape(Shape):
    """Where and how a step or a benchmark runs."""

    env: Env = {}
    timeout: Limit | None = None
    image: Line | None = None
    node: Number = 0
    ranks: Ranks | None = None
    mpi: Word | None = None
    devices: Annotated[str, one_of("all")] | None = None


class StepShape(CommandShape):
    """An entry of a stage's `steps`."""

    name: Text | None = None
    run: Text | None = None
    restart: Line | None = None
    always: Switch = False
    setup: OwnSetup = True


class BenchmarkShape(CommandShape):
    """A stage's `benchmark`."""

    run: Text
    format: Annotated[str, one_of(*FORMATS)]
    file: Annotated[Line, AfterValidator(_parse_result_file)] | None = None
    threshold: Threshold = Benchmark.threshold
    budget: Limit | None = None
    metrics: OneOrMore[Annotated[Line, AfterValidator(_without_braces)]] = []


class ReadyShape(Shape):
    """A service's `ready`: how to tell that it has started."""

    log: Text | None = None
    port: Port | None = None
    http: Line | None = None
    run: Text | None = None
    timeout: Limit | None = None


class ServiceShape(Shape):
    """An entry of a stage's `services`."""

    run: Text
    node: Number = 0
    nodes: OneOrMore[Number] = []
    ranks: Ranks | None = None
    mpi: Word | None = None
    gpus: Number | None = None
    devices: Annotated[str, one_of("all")] | None = None
    setup: OwnSetup = True
    env: Env = {}
    image: Line | None = None
    ready: ReadyShape | None = None


class CheckShape(Shape):
    """An entry of a stage's `preflight`: a built-in check's name, or a command."""

    name: Line | None = None
    run: Text | None = None
    timeout: Limit | None = None


class ListShape(Shape):
    """The `list` of a stage's `tests`: the file or command that names the tests to run."""

    file: Line | None = None
    run: Text | None = None


class TestsShape(Shape):
    """A stage's `tests`."""

    pytest: str | None = None
    gtest: Text | None = None
    ctest: Text | None = None
    meson: Text | None = None
    automake: Text | None = None
    shards: Count = 1
    list: Annotated[ListShape, short_for("file")] | None = None
    waives: Line | None = None
    durations: Line | None = None
    timeout: Limit | None = None
    launcher: Text | None = None
    ranks: Ranks | None = None
    mpi: Word | None = None

    @model_validator(mode="before")
    @classmethod
    def _let_pytest_go_without_arguments(cls, data: Any) -> Any:
        return data | {"pytest": ""} if isinstance(data, dict) and data.get("pytest", "") is None else data


class NeedShape(Shape):
    """An entry of a stage's `needs`."""

    job: Line
    into: Folder = ""


class CacheShape(Shape):
    """An entry of a stage's `cache`."""

    path: Annotated[Line, AfterValidator(_parse_cache_path)]
    key: OneOrMore[Glob] = []


class StageShape(Shape):
    """An entry of `stages`, with the pipeline's `defaults` applied."""

    run: Text | None = None
    setup: OneOrMore[Text] = []
    steps: OneOrMore[Annotated[StepShape, short_for("run")]] = []
    needs: OneOrMore[Annotated[NeedShape, short_for("job")]] = []
    matrix: Any = None  # read first, by matrix.py
    shards: Count | None = None
    env: Env = {}
    secrets: OneOrMore[Variable] = []
    cluster: Line | None = None
    partition: Partitions = []
    account: Word | None = None
    qos: Word | None = None
    constraint: Line | None = None
    exclusive: Switch | None = None
    share: Switch = True
    nodes: Count = 1
    cpus: Count | None = None
    memory: Megabytes | None = None
    gpus: Gpus = 0
    gpu_type: Line | None = None
    sbatch: OneOrMore[Line] = []
    ulimits: dict[UlimitName, Ulimit] = {}
    time: Limit | None = None
    queue_timeout: Limit | None = None
    silence_timeout: Limit | None = None
    retries: Number = 2
    experiments: Experiments | None = None
    flaky: Annotated[str, one_of("pass", "fail")] = "pass"
    allow_failure: Switch = False
    reuse: Switch = True
    image: Line | None = None
    mounts: OneOrMore[Mount] = []
    workdir: Line | None = None
    artifacts: OneOrMore[Glob] = []
    junit: OneOrMore[Glob] = []
    tests: TestsShape | None = None
    benchmark: BenchmarkShape | None = None
    services: dict[Name, ServiceShape] = {}
    preflight: OneOrMore[Annotated[CheckShape, short_for("name", _BUILT_IN_CHECK)]] | None = None
    lock: Line | None = None
    kind: Annotated[str, one_of("build", "test")] | None = None
    when: OneOrMore[Occasion] = []
    backend: Line | None = None
    paths: OneOrMore[Glob] = []
    inputs: OneOrMore[Glob] = []
    cache: OneOrMore[Annotated[CacheShape, short_for("path")]] = []


class MatrixShape(Shape):
    """A stage's `matrix`, with its axes gathered under one key."""

    matrix: dict[str, OneOrMore[AxisValue]] = {}
    exclude: OneOrMore[dict[str, OneOrMore[str]]] = []
    include: OneOrMore[dict[str, str]] = []


class ScheduleShape(Shape):
    """An entry of `schedules`."""

    cron: Cron
    params: Env = {}
    stages: OneOrMore[Line] = []


class PipelineShape(Shape):
    """The top level of sgate.yml. The stages and their defaults are validated later, as StageShape."""

    name: Line | None = None
    description: str = ""
    env: Env = {}
    params: Env = {}
    schedules: dict[ScheduleName, Annotated[ScheduleShape, short_for("cron")]] = {}
    defaults: dict[str, Any] = {}
    timeout: Limit | None = None
    fail_fast: Switch = True
    stages: dict[str, dict[str, Any]] = {}


# What people call the lines that prepare a shell.
SETUP_KEYS = (
    *("module", "modules", "module_load", "conda", "conda_env", "mamba", "spack", "spack_env", "venv"),
    *("virtualenv", "activate", "source", "before_script", "before", "pre", "prelude", "prolog", "init"),
)
# Keys that people know from other CI systems and Slurm, each with the one to suggest.
HINTS = {
    **dict.fromkeys(("script", "command", "commands", "cmd"), "run"),
    **dict.fromkeys(("depends_on", "dependencies", "depends", "requires", "after"), "needs"),
    **dict.fromkeys(("variables", "environment"), "env"),
    **dict.fromkeys(("timeout", "timeout-minutes", "time_limit", "walltime"), "time"),
    **dict.fromkeys(("runs-on", "queue"), "partition"),
    **dict.fromkeys(SETUP_KEYS, "setup"),
    **dict.fromkeys(("continue-on-error", "soft_fail", "optional", "can_fail"), "allow_failure"),
    "jobs": "stages",
    "container": "image",
    "volumes": "mounts",
    "mem": "memory",
    "gres": "gpus",
    "cores": "cpus",
    "retry": "retries",
    "strategy": "matrix",
    "parameters": "params",
    "cron": "schedules",
    **dict.fromkeys(("bench", "perf", "performance"), "benchmark"),
    **dict.fromkeys(("tolerance", "alert-threshold"), "threshold"),
    **dict.fromkeys(("output", "output-file-path", "path"), "file"),
    **dict.fromkeys(("tool", "parser"), "format"),
    **dict.fromkeys(("time", "duration"), "budget"),
}
