"""Follows the logs of a run's attempts as they grow, like `tail -f`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence

from sgate.engine.clusters import Clusters
from sgate.host import folders, log_stream
from sgate.model.run import Attempt, JobRun, RunView


class LogFollower:
    """Reads the new output of attempts from their clusters, and remembers how far it has read each log."""

    def __init__(self, clusters: Clusters) -> None:
        self._clusters = clusters
        self._cursors: dict[str, log_stream.Cursor] = {}
        self._exhausted: set[str] = set()

    def new_output(
        self, view: RunView, jobs: Sequence[JobRun], number: int | None = None
    ) -> Iterator[tuple[Attempt, bytes]]:
        """Whole lines that were not yielded before, of all the jobs' attempts or of attempt `number`.

        After an error, the next call picks up the rest.
        """
        for job in jobs:
            for attempt in view.attempts[job.name]:
                is_wanted = number in (None, attempt.number)
                if is_wanted and attempt.folder and attempt.folder not in self._exhausted:
                    yield from ((attempt, data) for data in self._read(job, attempt))

    def is_still_written(self, view: RunView, jobs: Sequence[JobRun]) -> bool:
        """Whether a submitted attempt of these jobs has no result file yet.

        It is for a run that no process drives, whose stored state therefore stands still.
        """
        for job in jobs:
            if paths := [each.paths for each in view.attempts[job.name] if each.live and each.job_ids]:
                _, found = self._clusters[job.cluster].call(folders.read_folders, [], paths)
                if not all(files.result for files in found):
                    return True
        return False

    def _read(self, job: JobRun, attempt: Attempt) -> Iterator[bytes]:
        cluster, path = self._clusters[job.cluster], attempt.paths.log
        while True:
            cursor = self._cursors.get(attempt.folder, log_stream.Cursor())
            block = cluster.call(log_stream.read_on, path, cursor, not attempt.live)
            self._cursors[attempt.folder] = block.cursor
            if not block.data:
                break
            yield block.data
        if not attempt.live and block.cursor.offset >= (attempt.result.log_bytes if attempt.result else 0):
            self._exhausted.add(attempt.folder)
