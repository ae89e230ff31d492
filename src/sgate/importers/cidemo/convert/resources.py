"""Converts what a branch asks for, in an allocation's options or its Kubernetes pod, to a stage's keys."""

from __future__ import annotations

import math
import re

from sgate.importers.cidemo.branches import Branch
from sgate.importers.cidemo.convert.notes import Notes
from sgate.importers.cidemo.convert.output import Keys, duration, is_valid
from sgate.importers.cidemo.convert.variables import is_fixed
from sgate.importers.cidemo.steps import MatrixStep
from sgate.importers.cidemo.values import child, items, resolve, seconds, text, texts
from sgate.protocol.durations import parse_duration
from sgate.yamlfile.node import YamlNode

_UNITS_MB = {"Mi": 1, "M": 1, "Gi": 1024, "G": 1000, "Ti": 1024 * 1024}
_KEYS = {
    **{name: name for name in ("partition", "nodes", "account", "qos", "constraint")},
    "mincpus": "cpus",
    "cpus-per-task": "cpus",
    "mem": "memory",
}
# sgate finds its own way to the cluster, and keeps its own track of jobs and containers.
BOOKKEEPING = (
    *("head-node", "head-user", "credentialsId"),
    *("job-name", "job-file", "jobid", "container-name", "ref", "no-shell"),
)
TASKS = ("ntasks", "ntasks-per-node")
_DECIDE_THE_HARDWARE = ("partition", "nodes", "gres", "gpus", "gpus-per-node", "constraint")


def allocation_keys(request: MatrixStep, notes: Notes) -> tuple[Keys, list[Keys]]:
    """The stage's keys for an allocation's options, and the steps that must come first.

    Those steps fail: each stands for an option without which the job would run on other hardware.
    """
    keys, sbatch, failing = Keys(), list[str](), []
    for name, (written, line) in request.options.items():
        value = request.option(name)
        if name == "head-node":
            notes.add(line, f"Put the way to {value}, and its login, in the site file as `ssh` or `command`.")
        if name in BOOKKEEPING or name in TASKS or (written and not value):
            continue
        own = _translated(name, value, request) if is_fixed(value) else None
        if own and is_valid(own):
            sbatch += own.pop("sbatch", ())
            keys |= own
            continue
        why = "has no equal in sgate" if is_fixed(value) else "is known only to Jenkins"
        reason = f"The allocation's {name}, {value!r}, {why}."
        if name in _DECIDE_THE_HARDWARE:
            failing.append(notes.failing_step(line, f"set {name}", reason))
        else:
            notes.add(line, reason)
    unseen = [name for name in ("partition", "nodes", "time") if name not in request.options]
    if unseen and request.program not in (None, "salloc"):
        notes.add(request.yaml.line, f"Copy from {request.program} what it asks for: {', '.join(unseen)}.")
    if "gpus" not in keys:
        notes.add(request.yaml.line, "This allocation names no GPUs. If its steps use some, set `gpus`.")
    if request.timeout_s:
        keys.setdefault("queue_timeout", duration(request.timeout_s))
    if keys.get("nodes") == "1":
        del keys["nodes"]
    return keys | {"sbatch": sbatch}, failing


def _translated(name: str, value: str, request: MatrixStep) -> Keys | None:
    """The stage's keys for one option; None if sgate has no equal."""
    if name == "time":
        return {"time": duration(limit_s)} if (limit_s := parse_duration(value)) else None
    if name == "immediate":
        return {"queue_timeout": duration(wait_s)} if (wait_s := seconds(value or "1", 1)) else None
    if name == "partition" and "," in value:
        return {"partition": value.split(",")}
    if name == "exclusive" and not value:
        return {"exclusive": "true"}
    if name in _KEYS and (name, value) != ("mem", "0"):
        return {_KEYS[name]: value}
    if name in ("gres", "gpus", "gpus-per-node"):
        nodes = request.option("nodes") if name == "gpus" else ""
        return _devices(value if name == "gres" else f"gpu:{value}", int(nodes) if nodes.isdecimal() else 1)
    if not re.fullmatch("[a-z][a-z-]+", name):
        return None  # an argument of slurmCI or of a script, not of Slurm
    return {"sbatch": [f"--{name}={value}" if value else f"--{name}"]}


def _devices(gres: str, shared_by_nodes: int) -> Keys:
    keys, others = Keys(), []
    for each in gres.split(","):
        if match := re.fullmatch(r"(?:gres/)?gpu(?::(?!\d+$)([^:]+))?(?::(\d{1,6}))?", each):
            keys["gpus"] = str(math.ceil(int(match[2] or 1) / max(shared_by_nodes, 1)))
            keys |= {"gpu_type": match[1]} if match[1] else {}
        else:
            others.append(each)
    return keys | ({"sbatch": [f"--gres={','.join(others)}"]} if others else {})


def pod_keys(matrix: YamlNode, branch: Branch, notes: Notes) -> Keys:
    """The stage's keys for a pod's limits and volumes. A branch on an agent has neither."""
    if not branch.image:
        return {}
    keys, limits = Keys(), _limits(matrix, branch)
    for name, value in _pairs(limits).items():
        own = _pod_limit(name, resolve(value, branch.variables))
        if own and is_valid(own):
            keys |= own
        else:
            fix = "Choose a `partition` that has it."
            notes.add(limits.line, f"The pod's limit {name} has no equal in sgate. {fix}")
    for volume in items(matrix, "volumes"):
        target = resolve(text(volume, "mountPath"), branch.variables)
        mount = f"{resolve(text(volume, 'hostPath'), branch.variables) or target}:{target}"
        if is_fixed(mount) and is_valid({"image": "image", "mounts": [mount]}):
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


def note_pod_left_behind(matrix: YamlNode, branch: Branch, notes: Notes) -> None:
    """Notes the limits and volumes of a pod that only made an allocation and started steps in it."""
    if not branch.image:
        return
    for what, node in (("limits", _limits(matrix, branch)), ("volumes", child(matrix, "volumes"))):
        if node.value:
            notes.add(node.line, f"These {what} were the pod's. An allocation's stage lacks them.")


def hardware(branch: Branch) -> tuple[str, ...]:
    """What chose the branch's machine in Jenkins. In sgate, a stage's `partition` has to choose it."""
    devices = sorted(_pairs(child(branch.target, "limits")).keys() - {"cpu", "memory"})
    labels = (resolve(text(branch.target, key), branch.variables) for key in ("nodeLabel", "nodeSelector"))
    return branch.cell["arch"], *labels, *devices


def _limits(matrix: YamlNode, branch: Branch) -> YamlNode:
    own = child(branch.target, "limits")
    return own if own.value else child(matrix, "kubernetes", "limits")


def _pairs(limits: YamlNode) -> dict[str, str]:
    """A pod's limits by name, whether they are written as a YAML mapping or as a Groovy map."""
    return texts(limits) or dict(re.findall(r"([\w./-]+)['\"]?\s*:\s*['\"]?([^\s,}'\"]+)", text(limits)))
