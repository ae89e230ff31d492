"""How two versions of a job or a pipeline differ, in the words of the pipeline file. Pure."""

from __future__ import annotations

import dataclasses
from collections.abc import Iterator
from typing import Any

from sgate.model.job import ALL_GPUS, Job, Need, Pipeline
from sgate.model.preview import ChangedValue
from sgate.protocol.durations import format_duration, parse_duration

_UNWRITTEN_LEVELS = ("work", "resources")
_NOT_SETTINGS = ("name", "line", "path", "jobs")
_KEYS = {
    "partitions": "partition",
    "memory_mb": "memory",
    "flaky_passes": "flaky",
    "all_devices": "devices",
    "list_file": "list",
    "list_run": "list.run",
}
_WORDS = {("gpus", ALL_GPUS): "all", ("flaky_passes", True): "pass", ("flaky_passes", False): "fail"}


def job_differences(before: Job, after: Job) -> tuple[ChangedValue, ...]:
    return () if dataclasses.replace(before, line=after.line) == after else _differences(before, after)


def pipeline_differences(before: Pipeline, after: Pipeline) -> tuple[ChangedValue, ...]:
    renamed = (ChangedValue("name", before.name, after.name),) if before.name != after.name else ()
    return renamed + _differences(before, after)


def _differences(before: Job | Pipeline, after: Job | Pipeline) -> tuple[ChangedValue, ...]:
    old, new = dict(_fields(before, "")), dict(_fields(after, ""))
    return tuple(
        ChangedValue(key, old.get(key), new.get(key)) for key in old | new if old.get(key) != new.get(key)
    )


def _fields(record: Any, prefix: str) -> Iterator[tuple[str, str]]:
    """Every field that is not at its default, so that one added to the model is never overlooked."""
    for field in dataclasses.fields(record):
        name, value = field.name, getattr(record, field.name)
        if name in _UNWRITTEN_LEVELS:
            yield from _fields(value, prefix)
        elif name not in _NOT_SETTINGS and value is not None and not (prefix and value == field.default):
            yield from _settings(prefix + _KEYS.get(name, name.removesuffix("_s")), name, value)


def _settings(key: str, field: str, value: Any) -> Iterator[tuple[str, str]]:
    if dataclasses.is_dataclass(value):
        yield from _fields(value, f"{key}.")
    elif isinstance(value, dict):
        yield from ((f"{key}.{name}", "null" if text is None else text) for name, text in value.items())
    elif isinstance(value, tuple):
        if value or field == "preflight":  # an empty one turns the built-in checks off
            yield key, f"[{', '.join(map(_label, value))}]"
        for item in value:
            if hasattr(item, "name"):
                yield from _fields(item, f"{key}.{item.name}.")
    elif field.endswith("_s"):
        yield key, _exact_duration(value)
    else:
        text = str(value).lower() if isinstance(value, bool) else f"{value}{'M' * field.endswith('_mb')}"
        yield key, _WORDS.get((field, value), text)


def _label(item: Any) -> str:
    if isinstance(item, Need):
        return f"{item.job} into {item.into}" if item.into else item.job
    return str(getattr(item, "name", item))


def _exact_duration(seconds: float) -> str:
    text = format_duration(seconds)
    return text if parse_duration(text) == seconds else f"{seconds:.10g}s"
