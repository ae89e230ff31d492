"""A turn: one source set up afresh within an experiment's allocation, much as an attempt of its own."""

from __future__ import annotations

from sgate.protocol.files import remove_tree
from sgate.protocol.layout import AttemptDir
from sgate.protocol.result import Failure, Progress
from sgate.protocol.spec import Private, Spec
from sgate.protocol.testing.queue import Queue
from sgate.runner.journal import StepJournal
from sgate.runner.processes import family
from sgate.runner.sequence import Sequence
from sgate.runner.session import Session


class Turn:
    def __init__(
        self, attempt: Session, progress: Progress, number: int, spec: Spec, private: Private
    ) -> None:
        folder = AttemptDir(attempt.folder.root / f"turn-{number}")
        folder.root.mkdir(mode=0o700)
        self.session = Session(
            spec, private, folder, attempt.allocation, attempt.limits, attempt.log, attempt.supervisor
        )
        self._journal = StepJournal(attempt.folder, progress, attempt.log)
        self.sequence = Sequence(self.session, self._journal)
        remove_tree(Queue(folder.job).root)  # what an earlier turn read from JUnit files

    @property
    def failure(self) -> Failure | None:
        return self._journal.failure

    def stop(self) -> None:
        """Ends all that it started."""
        supervisor = self.session.supervisor
        supervisor.stop_commands()
        supervisor.stop_containers()
        supervisor.containers.clear()
        family.end(self.session.launcher.marker, grace_s=0)
        self.session.limits.may_use_margin = False
        remove_tree(self.session.exchange)

    def remove(self) -> None:
        remove_tree(self.session.folder.root)
