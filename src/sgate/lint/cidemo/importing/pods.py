"""What a stage asks for, from the pod that its branch ran in."""

from __future__ import annotations

import math
import re

from sgate.lint.cidemo.branches import Branch
from sgate.lint.cidemo.importing.notes import Keys, Notes, loads
from sgate.lint.cidemo.importing.variables import is_fixed
from sgate.lint.cidemo.values import child, items, resolve, text, texts
from sgate.yamlfile.node import YamlNode

_UNITS_MB = {"Mi": 1, "M": 1, "Gi": 1024, "G": 1000, "Ti": 1024 * 1024}


def note_pod_left_behind(matrix: YamlNode, branch: Branch, notes: Notes) -> None:
    """For a branch whose pod only made an allocation and started steps in it."""
    if not branch.image:
        return
    for what, place in (("limits", _limits(matrix, branch)), ("volumes", child(matrix, "volumes"))):
        if place.value:
            notes.add(place.line, f"These {what} were the pod's. An allocation's stage lacks them.")


def _limits(matrix: YamlNode, branch: Branch) -> YamlNode:
    own = child(branch.target, "limits")
    return own if own.value else child(matrix, "kubernetes", "limits")


def _pairs(limits: YamlNode) -> dict[str, str]:
    return texts(limits) or dict(re.findall(r"([\w./-]+)['\"]?\s*:\s*['\"]?([^\s,}'\"]+)", text(limits)))


def hardware(branch: Branch) -> tuple[str, ...]:
    """What chose the branch's machine in Jenkins, where a stage's `partition` has to choose it now."""
    devices = sorted(_pairs(child(branch.target, "limits")).keys() - {"cpu", "memory"})
    labels = (resolve(text(branch.target, key), branch.variables) for key in ("nodeLabel", "nodeSelector"))
    return branch.cell["arch"], *labels, *devices


def pod_keys(matrix: YamlNode, branch: Branch, notes: Notes) -> Keys:
    """An agent has neither limits nor volumes."""
    if not branch.image:
        return {}
    keys, limits = Keys(), _limits(matrix, branch)
    for name, value in _pairs(limits).items():
        own = _pod_limit(name, resolve(value, branch.variables))
        if own and loads(own):
            keys |= own
        else:
            notes.add(
                limits.line,
                f"The pod's limit {name} has no equal in sgate. Choose a `partition` that has it.",
            )
    for volume in items(child(matrix, "volumes")):
        target = resolve(text(volume, "mountPath"), branch.variables)
        mount = f"{resolve(text(volume, 'hostPath'), branch.variables) or target}:{target}"
        if is_fixed(mount) and loads({"image": "image", "mounts": [mount]}):
            keys.setdefault("mounts", []).append(mount)
        else:
            notes.add(volume.line, "This volume is not mounted. Add it to `mounts`.")
    return keys


def _pod_limit(name: str, value: str) -> Keys | None:
    if not (match := re.fullmatch(r"(\d{1,9}(?:\.\d+)?)([A-Za-z]*)", value)):
        return None
    amount, unit = float(match[1]), match[2]
    if name == "cpu" and unit in ("", "m"):
        return {"cpus": str(math.ceil(amount / (1000 if unit else 1)))}
    if name == "memory" and unit in _UNITS_MB:
        megabytes = math.ceil(amount * _UNITS_MB[unit])
        return {"memory": f"{megabytes}M" if megabytes % 1024 else f"{megabytes // 1024}G"}
    return {"gpus": value} if name.endswith("/gpu") else None
