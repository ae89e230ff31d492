"""Failed and quarantined nodes as text or JSON, in a form to hand to an admin."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from sgate.model.node_health import NodeHealth
from sgate.report.formatting import iso, local, plain
from sgate.report.run.json import optional_verdict


def node_json(node: NodeHealth, now: float) -> dict[str, Any]:
    return {
        "cluster": node.cluster,
        "name": node.name,
        "quarantined": node.until > now,
        "reason": node.reason,
        "since": iso(node.since),
        "until": iso(node.until) if node.until > now else None,
        "strikes": node.strikes,
        "run": node.run,
        "job": node.job,
        "slurm_job": node.slurm_job,
        "log": node.log,
        "passed_on": list(node.passed_on),
        "differences": node.differences,
        "verdict": optional_verdict(node.verdict),
    }


def nodes_text(nodes: Sequence[NodeHealth], now: float) -> str:
    return "\n\n".join("\n".join(map(plain, _lines(node, now))) for node in nodes) or "No node has failed."


def _lines(node: NodeHealth, now: float) -> list[str]:
    state = f"quarantined until {local(node.until)}" if node.until > now else "in use"
    lines = [f"{node.name} on {node.cluster}: {state}", f"  {local(node.since)}: {node.reason}"]
    if node.strikes > 1:
        lines.append(f"  It has been quarantined {node.strikes} times.")
    if node.run:
        job, peers = f"{node.job} of run {node.run}", ",".join(node.passed_on)
        lines.append(f"  {job} failed there, as Slurm job {node.slurm_job}, and passed on {peers}.")
        lines.append(f"  Log: {node.log}")
    if node.verdict:
        best = sorted(node.verdict.evidence[:3], key=lambda cited: cited.line)
        lines += [f"    {cited.line}: {cited.text}" for cited in best]
    lines += [f"  Differs in {fact}: {values}" for fact, values in node.differences.items()]
    return lines
