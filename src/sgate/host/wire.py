"""Turns calls and answers into bytes and back. JSON, not pickle: the other end is trusted with data only."""

from __future__ import annotations

import dataclasses
import importlib
import json
from enum import Enum
from pathlib import Path
from typing import Any

READY = b"\0sgate-ready\n"
MARK = b"\0sgate "  # starts each frame, so that whatever a login script prints is passed over
_PACKAGES = ("sgate.host.", "sgate.protocol.")


def name_of(thing: Any) -> str:
    return f"{thing.__module__}:{thing.__qualname__}"


def named(name: str) -> Any:
    """The function or class with this `name_of`. Only those of `host` and `protocol` can be named."""
    module, _, attribute = name.partition(":")
    if not module.startswith(_PACKAGES):
        raise ValueError(f"{name} does not travel between hosts")
    return getattr(importlib.import_module(module), attribute)


def frame(message: Any) -> bytes:
    """Encode a message: MARK, a line with the sizes of the parts, then the JSON and each bytes value."""
    attached: list[bytes] = []
    parts = [json.dumps(_pack(message, attached)).encode(), *attached]
    return b"".join([MARK, " ".join(str(len(part)) for part in parts).encode(), b"\n", *parts])


def read_frame(stream: Any) -> Any:
    """The next message on a stream with `readline` and `read`. Raises EOFError or ValueError."""
    while MARK not in (header := stream.readline()):
        if not header:
            raise EOFError
    sizes = [int(size) for size in header.rpartition(MARK)[2].split()]
    parts = [stream.read(size) for size in sizes]
    if not header.endswith(b"\n") or [len(part) for part in parts] != sizes:
        raise EOFError
    try:
        return _unpack(json.loads(parts[0]), parts[1:])
    except (LookupError, TypeError, AttributeError, ImportError, RecursionError) as error:
        raise ValueError(f"a damaged message: {error!r}") from None


def _pack(value: Any, attached: list[bytes]) -> Any:
    if isinstance(value, bytes):
        attached.append(value)
        return {"bytes": len(attached) - 1}
    if isinstance(value, Path):
        return {"path": str(value)}
    if isinstance(value, Enum):
        return {"enum": name_of(type(value)), "value": value.value}
    if dataclasses.is_dataclass(value):
        fields = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
        return {"class": name_of(type(value)), "fields": _pack(fields, attached)}
    if isinstance(value, dict):
        return {"dict": {key: _pack(item, attached) for key, item in value.items()}}
    if isinstance(value, (list, tuple)):
        items = [_pack(item, attached) for item in value]
        return items if isinstance(value, list) else {"tuple": items}
    return value


def _unpack(data: Any, attached: list[bytes]) -> Any:
    if isinstance(data, list):
        return [_unpack(item, attached) for item in data]
    if not isinstance(data, dict):
        return data
    if "bytes" in data:
        return attached[data["bytes"]]
    if "path" in data:
        return Path(data["path"])
    if "dict" in data:
        return {key: _unpack(item, attached) for key, item in data["dict"].items()}
    if "tuple" in data:
        return tuple(_unpack(data["tuple"], attached))
    kind = named(data.get("enum") or data["class"])
    if isinstance(kind, type) and issubclass(kind, Enum):
        return kind(data["value"])
    if isinstance(kind, type) and dataclasses.is_dataclass(kind):
        return kind(**_unpack(data["fields"], attached))
    raise ValueError(f"{kind!r} is not data")
