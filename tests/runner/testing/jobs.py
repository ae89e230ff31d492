"""A job's folder, and the real runner at work in it."""

import json
import os
import sys
import textwrap
from pathlib import Path

from sgate.protocol.blobs import FILE
from sgate.protocol.spec import Private
from sgate.protocol.testing import records
from sgate.protocol.testing.merge import merge
from sgate.protocol.testing.queue import Queue
from sgate.protocol.work import Work
from tests.support.tools import QUICK


class Job:
    def __init__(self, attempts, files, tests=None, env=None, **work):
        """`files` maps a path to its text or to a file to copy; `tests` has the fields of `TestSettings`."""
        self.attempts = attempts
        self.folder = attempts.workdir.attempt("run", "job", 1).job
        self.marks = attempts.workdir.root / "marks"  # a file that the tests may append to, as $MARKS
        self.marks.touch()
        self.files = {
            path: (FILE, 0o755, attempts.blobs.add_file(what))
            if isinstance(what, Path)
            else textwrap.dedent(what)
            for path, what in files.items()
        }
        tests = None if tests is None else records.TestSettings(**{"runner": "pytest", "args": "", **tests})
        self.work = Work(tests=tests, env=QUICK | (env or {}), **work)

    def blob(self, value):
        return self.attempts.blobs.add_bytes(json.dumps(value).encode())

    def make(self, test_spec=None, secrets=None, **spec):
        path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
        # In the usual place, the job's pytest would first clear away what earlier runs of this suite left.
        env = {"PATH": path, "MARKS": str(self.marks), "PYTEST_DEBUG_TEMPROOT": str(self.marks.parents[1])}
        private = Private(env, secrets or {})
        return self.attempts.make(self.work, self.files, private, tests=test_spec, **spec)

    def run(self, *args, **kwargs):
        return self.make(*args, **kwargs).start().finish().result

    def split(self, *tests, **fields):
        """A spec by which these tests are long enough to be split, each longer than the one before."""
        durations = {test: 100 * number for number, test in enumerate(tests, 1)}
        return records.TestSpec(durations=self.blob(durations), **fields)

    def batches(self):
        return [[test.rpartition("::")[2] for test in batch] for batch in Queue(self.folder).plan().batches]

    def merged(self):
        return merge(self.folder)

    def outcomes(self):
        """By the last part of each test's name."""
        return {outcome.test.rpartition("::")[2]: outcome for outcome in self.merged().outcomes}

    def statuses(self):
        """A failure shows as its kind."""
        return {name: each.kind or each.status.value for name, each in self.outcomes().items()}

    def marked(self):
        return self.marks.read_text().split()


MARK = """
import os

def mark(word):
    with open(os.environ["MARKS"], "a") as file:
        file.write(f"{word}\\n")
"""


def module(text):
    """A Python file in which `mark(word)` leaves a word for `Job.marked`."""
    return MARK + textwrap.dedent(text)
