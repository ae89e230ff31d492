"""Translates Poetry's dependencies into standard requirements."""

from __future__ import annotations

import re
from typing import Any

from sgate.tools.scaffold.python.manifests import Table, items, lines


def requirements_of(dependencies: Table, *, optional: bool = False) -> tuple[str, ...]:
    """A requirement for each dependency. Those that only extras need are left out, unless `optional`."""
    return tuple(
        _requirement(name, choice)
        for name, value in dependencies.items()
        for choice in items(value) or [value]
        if name != "python" and (optional or not (isinstance(choice, dict) and choice.get("optional")))
    )


def specifier_of(constraint: str) -> str:
    """`^1.2` as `>=1.2,<2`. Of alternatives, which a specifier cannot express, it takes the last."""
    parts = re.findall(r"([\^~<>=!]*)\s*(\d[\w.*+!]*)", constraint.rpartition("|")[2])
    return ",".join(_bounds(operator, version) for operator, version in parts)


def _bounds(operator: str, version: str) -> str:
    if operator not in ("^", "~"):
        return f"{operator if operator not in ('', '=') else '=='}{version}"
    numbers = [int(number) for number in re.findall(r"(?:^|\.)(\d{1,9})", version)[:3]]
    place = min(1, len(numbers) - 1)
    if operator == "^":
        place = next((index for index, number in enumerate(numbers) if number), len(numbers) - 1)
    limit = ".".join(map(str, [*numbers[:place], numbers[place] + 1]))
    return f">={version.removesuffix('.*')},<{limit}"


def _requirement(name: str, value: Any) -> str:
    keys = value if isinstance(value, dict) else {"version": value}
    if "path" in keys:
        return f"./{keys['path']}"
    if extras := lines(keys, "extras"):
        name += f"[{','.join(extras)}]"
    revision = next((f"@{keys[key]}" for key in ("rev", "tag", "branch") if key in keys), "")
    url = f"git+{keys['git']}{revision}" if "git" in keys else keys.get("url")
    pythons = re.findall(r"([<>=!~]+)([^,]+)", specifier_of(str(keys.get("python", ""))))
    markers = [
        f'python{"_full" * (version.count(".") > 1)}_version {operator} "{version}"'
        for operator, version in pythons
    ]
    markers += [f'sys_platform == "{platform}"' for platform in lines(keys, "platform")]
    markers += [f"({marker})" for marker in lines(keys, "markers")]
    wanted = f"{name} @ {url} " if url else name + specifier_of(str(keys.get("version", "")))
    return f"{wanted}; {' and '.join(markers)}" if markers else wanted.strip()
