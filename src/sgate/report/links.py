"""Where pages link to."""

from __future__ import annotations

import hashlib
from collections.abc import Mapping
from functools import lru_cache
from urllib.parse import quote, urlencode

from sgate.model.log_excerpt import LogWindow
from sgate.model.stored_names import stored_name

# Of a test in an address, once quoted. Proxies refuse long ones, and comments have a limit.
_LONGEST_NAME = 300
_NAME_START = 24  # characters
_LONGEST_SEARCH = 200


def name_digest(test: str) -> str:
    return hashlib.sha256(stored_name(test).encode()).hexdigest()[:16]


@lru_cache(maxsize=4096)
def _quoted(job: str) -> str:
    return quote(job, safe="@+=")


class PageLinks:
    """The addresses of the server's pages, below `prefix`."""

    served = True

    def __init__(self, prefix: str = "", to_tests: bool = True) -> None:
        self._prefix, self._to_tests = prefix, to_tests

    def without_tests(self) -> PageLinks:
        """The same addresses, but none for tests."""
        return PageLinks(self._prefix, to_tests=False)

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

    def reaches(self, job: str, attempt: int, line: int) -> bool:
        """Whether a link to this line of a log leads anywhere."""
        return True

    def log(self, run: int, job: str, attempt: int, line: int | None = None) -> str:
        """The address of a log, at a line. That is named twice, since a server never sees the `#` part."""
        return f"{self.job(run, job)}/attempts/{attempt}/log" + (f"?line={line}#L{line}" if line else "")

    def log_search(self, run: int, job: str, attempt: int, text: str) -> str:
        """The address of the search of a log for the start of a text's first line."""
        start = text.strip()[:_LONGEST_SEARCH].splitlines()[:1]
        return f"{self.log(run, job, attempt)}?{urlencode({'q': ''.join(start)})}"

    def test(
        self, test: str, job: str, run: int | None = None, pipeline: str | None = None, **query: object
    ) -> str:
        """The address of a test's history in a job of a pipeline, or of a run's. Empty if there is none.

        The name goes in the query, since browsers and proxies rewrite a path with `//` or `/../`.
        """
        if not (self.served and self._to_tests):
            return ""
        name, digest = stored_name(test), None
        if len(quote(name, safe="")) > _LONGEST_NAME:
            name, digest = name[:_NAME_START], name_digest(name)
        return self.page(
            "tests/history", run=run, pipeline=pipeline, job=job, name=name, digest=digest, **query
        )


class Anchors(PageLinks):
    """Links within the one-file HTML report, in place of the server's pages."""

    served = False

    def __init__(self, excerpts: Mapping[tuple[str, int], LogWindow]) -> None:
        """`excerpts` are the report's lines, by job and attempt."""
        super().__init__()
        self._excerpts = excerpts

    def reaches(self, job: str, attempt: int, line: int) -> bool:
        return any(each.number == line for each in self._excerpts.get((job, attempt), LogWindow()).lines)

    def job(self, run: int, job: str) -> str:
        return f"#job:{job}"

    def log(self, run: int, job: str, attempt: int, line: int | None = None) -> str:
        return f"#log:{job}:{attempt}" + (f":L{line}" if line else "")
