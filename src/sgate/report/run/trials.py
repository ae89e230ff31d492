"""The trials behind a verdict, as a small table of plain text."""

from __future__ import annotations

from collections.abc import Sequence

from sgate.model.experiments import Arm, TrialRow

ARM_LABELS = {Arm.SAME: "same node", Arm.PEER: "other node", Arm.BASE: "base"}


def trials_table(rows: Sequence[TrialRow]) -> list[str]:
    """The table's lines: each test's name, and under it a line for each arm and setting."""
    cells = [(ARM_LABELS[row.arm], ",".join(row.nodes), row.setting, _result(row)) for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    lines, test = [], None
    for row, own in zip(rows, cells, strict=True):
        if row.test != test:
            test = row.test
            lines.append(test or "not tried")
        lines.append("  " + "  ".join(map(str.ljust, own, widths)).rstrip())
    return lines


def _result(row: TrialRow) -> str:
    counts = [f"{row.failed} failed" if row.failed else "", f"{row.passed} passed" if row.passed else ""]
    return ", ".join(filter(None, [*counts, row.note]))
