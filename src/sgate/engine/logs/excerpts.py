"""Reads parts of an attempt's log on its cluster, for pages and reports."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Concatenate

from sgate.cluster.transport.interface import NoAnswer, P
from sgate.engine.clusters import Clusters
from sgate.host import log_lines, own_files
from sgate.host.log_lines import Index, NumberedLines, Span
from sgate.host.scan.markup import printable
from sgate.model.errors import InputError
from sgate.model.log_excerpt import LogLine, LogWindow
from sgate.model.run import Attempt
from sgate.protocol.log_format import PREFIX_PATTERN

LOGS_REMOVED = LogWindow(missing="sgate gc has removed this run's logs.")
_STAMPED = re.compile(PREFIX_PATTERN)
_SEARCH_BUDGET_S = 0.12
_BLOCK_BYTES = 4 << 20
_Reader = Callable[Concatenate[Path, Index, P], NumberedLines]


class LogReader:
    """Reads one attempt's log by line number, by search, or whole.

    `spans` and `search` do not raise if the log cannot be read: their result says why it is missing.
    """

    def __init__(self, clusters: Clusters, cluster: str, attempt: Attempt) -> None:
        self._clusters, self._cluster, self._attempt = clusters, cluster, attempt
        self._path = attempt.paths.log

    def spans(self, spans: Sequence[Span]) -> LogWindow:
        """The lines in these ranges."""
        return self._excerpt(log_lines.read_spans, list(spans), not self._attempt.live)

    def search(self, text: str, first: int, most: int) -> LogWindow:
        """Up to `most` lines that contain `text`, from line `first` on.

        It stops after a moment, so that a long log holds up nobody; `resume_at` says where.
        """
        wanted, finished = text.encode(errors="replace"), not self._attempt.live
        return self._excerpt(log_lines.search, wanted, first, most, _SEARCH_BUDGET_S, finished)

    def blocks(self, size_bytes: int) -> Iterator[bytes]:
        """The log's first `size_bytes` as they are, for a download. Raises NoAnswer or OSError."""
        cluster = self._clusters[self._cluster]
        for offset in range(0, size_bytes, _BLOCK_BYTES):
            most = min(_BLOCK_BYTES, size_bytes - offset)
            yield cluster.call(own_files.read_own, self._path, own_files.IN_ATTEMPT, offset, most)

    def _excerpt(self, read: _Reader[P], *args: P.args, **kwargs: P.kwargs) -> LogWindow:
        """Call `read` on the cluster with the log's path, its index and these arguments."""
        unstarted = "It has not started yet." if self._attempt.live else "It never started, so it has no log."
        if not self._attempt.folder:
            return LogWindow(missing=unstarted)
        cached = _cached_index(self._cluster, self._path)
        try:
            found = self._clusters[self._cluster].call(read, self._path, cached[0], *args, **kwargs)
        except FileNotFoundError:
            gone = self._attempt.job_id and not self._attempt.live
            return LogWindow(missing="The log is no longer in the work directory." if gone else unstarted)
        except OSError as error:
            return LogWindow(missing=f"The log cannot be shown: {error.strerror or error}.")
        except (NoAnswer, InputError) as error:
            reason = str(error).rstrip(".")
            return LogWindow(missing=f"Cluster {self._cluster} does not answer: {reason}.", may_return=True)
        cached[0] = found.index
        lines = tuple(_line(*each) for each in found.lines)
        return LogWindow(lines, found.total, found.size_bytes, found.resume_at)


@lru_cache(maxsize=256)
def _cached_index(cluster: str, path: Path) -> list[Index]:
    """The line index of a log that was read lately, in a list of one so that it can be replaced."""
    return [Index()]


def _line(number: int, data: bytes, cut_bytes: int) -> LogLine:
    text = printable(data.decode(errors="replace"))
    if stamp := _STAMPED.match(text):
        return LogLine(number, text[stamp.end() :], stamp[1], stamp[2], cut_bytes)
    return LogLine(number, text, cut_bytes=cut_bytes)
