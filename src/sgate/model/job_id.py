"""A scheduler's job id: "57", or "57;NAME" on another cluster of a federation."""

from __future__ import annotations

from typing import NamedTuple


class JobId(NamedTuple):
    """A scheduler's job id, split into its number and the federation's cluster, if it names one."""

    number: str
    cluster: str = ""

    @staticmethod
    def parse(text: str) -> JobId:
        number, _, cluster = text.partition(";")
        return JobId(number, cluster)

    def __str__(self) -> str:
        return f"{self.number};{self.cluster}" if self.cluster else self.number
