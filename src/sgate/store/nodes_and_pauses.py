"""The tables of failed nodes and of paused jobs."""

from __future__ import annotations

from sgate.model.job import Pause
from sgate.model.node_health import NodeHealth
from sgate.protocol import codec
from sgate.store.database import Tables


class Nodes(Tables):
    """The nodes that have failed or were quarantined, one record each."""

    def all(self, cluster: str | None = None) -> list[NodeHealth]:
        sql = "SELECT 'node', name, record FROM nodes WHERE ?1 IS NULL OR cluster = ?1 ORDER BY cluster, name"
        return self._database.records(NodeHealth, sql, cluster)

    def quarantined(self, cluster: str, now: float) -> set[str]:
        return {node.name for node in self.all(cluster) if node.until > now}

    def save(self, node: NodeHealth) -> None:
        sql = "INSERT OR REPLACE INTO nodes VALUES (?, ?, ?)"
        self._database.execute(sql, node.cluster, node.name, codec.seal(node))


class Pauses(Tables):
    """The pauses that `sgate pause` sets, one for each pipeline and glob."""

    def active(self, now: float) -> list[Pause]:
        pauses = self._database.records(
            Pause, "SELECT 'the pause', glob, record FROM pauses ORDER BY pipeline, glob"
        )
        return [pause for pause in pauses if pause.until > now]

    def add(self, pause: Pause) -> None:
        sql = "INSERT OR REPLACE INTO pauses VALUES (?, ?, ?)"
        self._database.execute(sql, pause.pipeline or "", pause.glob, codec.seal(pause))

    def remove(self, pause: Pause) -> None:
        sql = "DELETE FROM pauses WHERE pipeline = ? AND glob = ?"
        self._database.execute(sql, pause.pipeline or "", pause.glob)
