"""The queries behind the page of GPU hours: what was spent, by whom and on what, and what was saved."""

from __future__ import annotations

from dataclasses import astuple

from sgate.model.page_rows import Savings, Spent, UsageFilter
from sgate.store.database import Tables
from sgate.store.summaries import DAY_S

_CONDITIONS = ("day >= ?", "pipeline = ?", "name = ?", "run = ?")  # for the fields of UsageFilter
_SUMS = "count(*), total(gpu_s), total(node_s), total(wait_s)"


class Spending(Tables):
    """Adds up the attempts that have ended. All breakdowns come from the same rows, so their totals agree."""

    def by_partition(self, wanted: UsageFilter) -> list[Spent]:
        """The totals for each cluster and partition, in parts by outcome."""
        where, values = _where(wanted)
        is_whole = len(values) == 1  # then the daily totals will do
        sums = _SUMS.replace("count(*)", "sum(attempts)") if is_whole else _SUMS
        return self._spent(
            f"""SELECT cluster, partition, outcome, {sums} FROM {"usage" if is_whole else "counted_attempts"}
            WHERE {where} GROUP BY 1, 2, 3 {"HAVING sum(attempts)" * is_whole}""",
            values,
        )

    def by_job(self, wanted: UsageFilter) -> list[Spent]:
        """The totals for each pipeline and job, in parts by purpose."""
        where, values = _where(wanted)
        sql = f"SELECT pipeline, name, purpose, {_SUMS} FROM counted_attempts WHERE {where} GROUP BY 1, 2, 3"
        return self._spent(sql, values)

    def by_run(self, wanted: UsageFilter, most: int) -> list[Spent]:
        """The totals for the pipeline and number of each of the costliest runs, in parts by purpose."""
        where, values = _where(wanted)
        return self._spent(
            f"""SELECT pipeline, run, purpose, {_SUMS} FROM counted_attempts NOT INDEXED
            WHERE {where.replace("day", "+day")} AND run IN (
                SELECT run FROM counted_attempts WHERE {where}
                GROUP BY +run ORDER BY total(gpu_s) DESC, total(node_s) DESC, run DESC LIMIT ?)
            GROUP BY 2, 1, 3 ORDER BY run DESC""",
            [*values, *values, most],
        )

    def savings(self, wanted: UsageFilter) -> Savings:
        """What the runs that have ended saved."""
        where, values = _where(wanted)
        sums = ", ".join(f"coalesce(sum({field}), 0)" for field in Savings._fields)
        return Savings(*self._database.execute(f"SELECT {sums} FROM savings WHERE {where}", *values)[0])

    def _spent(self, sql: str, values: list[object]) -> list[Spent]:
        return [Spent((row[0], row[1]), *row[2:]) for row in self._database.execute(sql, *values)]


def _where(wanted: UsageFilter) -> tuple[str, list[object]]:
    since, *others = astuple(wanted)
    pairs = zip(_CONDITIONS, (since // DAY_S, *others), strict=True)
    given = {sql: value for sql, value in pairs if value is not None}
    return " AND ".join(given), list(given.values())
