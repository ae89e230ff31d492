"""Runs a test again if its framework's own timeout counted the time for which the job was suspended."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Collection

from sgate.protocol.log_format import TESTS_TAG
from sgate.protocol.testing.records import TestResult
from sgate.runner.session import Session
from sgate.runner.testing.process import FrameworkProcess

MOST_RERUNS = 2  # of one test


class OwnTimeouts:
    """Judges the timeouts of a framework that has a clock of its own, for one attempt."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._was_unfair = False
        self.reruns: Counter[str] = Counter()

    def excuses(self, process: FrameworkProcess, result: TestResult) -> bool:
        """Whether the result is a timeout that does not count. If so, the test is unfinished again."""
        may_run_again = result.kind == "hang" and self.reruns[result.test] < MOST_RERUNS
        if not (may_run_again and process.tracker.lacked_time(result)):
            return False
        self.reruns[result.test] += 1
        process.tracker.forget(result.test)
        self._was_unfair = True
        return True

    def run(
        self,
        process: FrameworkProcess,
        tests: list[str],
        run_once: Callable[[list[str]], None],
        failure_codes: Collection[int],
    ) -> None:
        """Run the tests, and the unfinished ones again after each excused timeout. Closes the process."""
        while tests:
            self._was_unfair = False
            run_once(tests)
            if not (self._was_unfair and process.exit_code in failure_codes):
                break
            process.record_results()
            if tests := process.unfinished():
                note = "A test timed out while the job was suspended, so it runs again."
                self._session.note(TESTS_TAG, note)
        process.close(failure_codes)
