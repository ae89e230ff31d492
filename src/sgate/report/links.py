"""Where pages link to."""

from __future__ import annotations

from functools import lru_cache
from urllib.parse import quote, urlencode


@lru_cache(maxsize=4096)
def _quoted(job: str) -> str:
    return quote(job, safe="@+=")


class PageLinks:
    """The addresses of the server's pages, below `prefix`."""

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

    def artifacts(self, run: int, job: str, ending: str = "", **query: object) -> str:
        """The address of a job's list of artifacts. The `ending` is `.tar` for all, or `/PATH` for one."""
        return self.page(f"runs/{run}/jobs/{_quoted(job)}/artifacts{quote(ending)}", **query)

    def log(self, run: int, job: str, attempt: int, line: int | None = None) -> str:
        """The address of a log, at a line. That is named twice, since a server never sees the `#` part."""
        return f"{self.job(run, job)}/attempts/{attempt}/log" + (f"?line={line}#L{line}" if line else "")


class Anchors(PageLinks):
    """Links within the one-file HTML report, in place of the server's pages."""

    served = False

    def job(self, run: int, job: str) -> str:
        return f"#job:{job}"

    def log(self, run: int, job: str, attempt: int, line: int | None = None) -> str:
        return f"#log:{job}:{attempt}" + (f":L{line}" if line else "")
