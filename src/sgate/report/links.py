"""Where pages link to."""

from __future__ import annotations

from functools import lru_cache
from urllib.parse import quote, urlencode


@lru_cache(maxsize=4096)
def _quoted(job: str) -> str:
    return quote(job, safe="@+=")


class PageLinks:
    """Between the server's pages."""

    served = True

    def __init__(self, prefix: str = "") -> None:
        self._prefix = prefix

    def page(self, path: str, /, **query: object) -> str:
        given = {name: value for name, value in query.items() if value not in (None, "")}
        return f"{self._prefix}/{path}{'?' * bool(given)}{urlencode(given, errors='replace')}"

    def run(self, run: int) -> str:
        return f"{self._prefix}/runs/{run}"

    def job(self, run: int, job: str) -> str:
        return f"{self._prefix}/runs/{run}/jobs/{_quoted(job)}"

    def log(self, run: int, job: str, attempt: int, line: int | None = None) -> str:
        """A server never sees what follows the #, so the line is named twice."""
        return f"{self.job(run, job)}/attempts/{attempt}/log" + (f"?line={line}#L{line}" if line else "")


class Anchors(PageLinks):
    """Within one file."""

    served = False

    def job(self, run: int, job: str) -> str:
        return f"#job:{job}"

    def log(self, run: int, job: str, attempt: int, line: int | None = None) -> str:
        return f"#log:{job}:{attempt}" + (f":L{line}" if line else "")
