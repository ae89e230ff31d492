"""Plays a history through sgate, and each of its sources through a plain pytest."""

import json
import os
import subprocess
import sys
import tempfile
import uuid
from dataclasses import dataclass
from pathlib import Path

from tests.differential.histories import Step
from tests.support.tools import QUICK, wait_for


@dataclass(frozen=True)
class Event:
    """A line of the rig's trace."""

    run: int
    attempt: int
    pid: int
    node: str
    what: str  # "start", "skip", "fault" or "noise"
    subject: str


@dataclass(frozen=True)
class Played:
    step: Step
    exit_code: int
    job: dict
    events: list[Event]  # of the job's shards, without experiments
    found: dict[str, set[str]]  # the state that each node had before the run

    @property
    def green(self):
        return self.exit_code == 0

    @property
    def processes(self):
        """The tests that each ran."""
        tests = {}
        for event in self.events:
            if event.what == "start":
                tests.setdefault(event.pid, []).append(event.subject)
        return list(tests.values())

    def subjects(self, what):
        return {event.subject for event in self.events if event.what == what}


class Player:
    def __init__(self, project, history):
        self._project, self._history = project, history
        self._node_folder = Path(history.node_state_in or project.marks)
        self._node_prefix = f"sgate-differential-{uuid.uuid4().hex}-"
        self._verdicts = {}
        self._written = set()
        project.provide_pytest()
        project.params |= {
            "RIG": str(project.marks),
            "NODE_STATE": str(self._node_folder / self._node_prefix),
        }

    def close(self):
        self._project.close()
        self._reboot()

    def play(self):
        history, project = self._history, self._project
        durations = ", durations: durations.json" * bool(history.seconds)
        project.write("durations.json", json.dumps(history.seconds))
        project.pipeline(
            f"""
            stages:
              unit:
                cpus: {8 if history.on_lab else 1}  # a node of the lab has eight
                experiments: {history.experiments}
                tests: {{pytest: -q, shards: {history.shards}{durations}}}
            """
        )
        self._write(history.base)
        project.commit("base")
        # The first run goes by the durations file alone. Two tests of 20 s are worth a split.
        first = history.base if history.base_ran else history.steps[0].suite
        if sum(history.seconds.get(test, 0) >= 20 for test in first.tests) > 1:
            (project.marks / "meet").touch()
        if history.base_ran:
            yield self._run(Step(history.base))
        project.git("switch", "-q", "-c", "change")
        for step in history.steps:
            self._write(step.suite)
            if step.commit:
                project.commit()
            if step.reboot:
                self._reboot()
            yield self._run(step)

    def plain_passes(self, suite, left=()):
        """The oracle: pytest in a fresh copy, without noise, on a node that has only the state in `left`."""
        key = (str(suite), frozenset(left))
        if key not in self._verdicts:
            scratch = Path(tempfile.mkdtemp(dir=self._project.root.parent))
            (scratch / "copy").mkdir()
            for name, text in self._files(suite).items():
                (scratch / "copy" / name).write_text(text)
            for each in left:
                (scratch / f"plain-{each}").touch()
            env = {"PATH": os.environ["PATH"], "RIG": str(scratch), "NODE_STATE": f"{scratch}/", **QUICK}
            done = subprocess.run(
                [sys.executable, "-m", "pytest", "-q"], cwd=scratch / "copy", env=env, capture_output=True
            )
            assert done.returncode in (0, 1) and not done.stderr, done
            # A test that ends the process with 0 has failed, though only the missing summary tells.
            self._verdicts[key] = done.returncode == 0 and b" passed" in done.stdout
        return self._verdicts[key]

    def _files(self, suite):
        history = self._history
        seconds = history.seconds if history.pace == "long" else {}
        return suite.files() | {
            "rig.json": json.dumps({"same_words": history.same_words, "seconds": seconds})
        }

    def _write(self, suite):
        files = self._files(suite)
        for name in self._written - files.keys():
            (self._project.root / name).unlink()
        for name, text in files.items():
            path = self._project.root / name
            if not path.exists() or path.read_text() != text:  # a file's time counts for reuse
                path.write_text(text)
        self._written = set(files)

    def _node_files(self):
        return list(self._node_folder.glob(f"{self._node_prefix}*"))

    def _reboot(self):
        for path in self._node_files():
            path.unlink()

    def _run(self, step):
        project, found = self._project, {}
        for path in self._node_files():
            node, _, key = path.name.removeprefix(self._node_prefix).rpartition("-")
            found.setdefault(node, set()).add(key)
        hold, held = project.marks / f"hold-{str(step.cancel_at).rpartition('::')[2]}", project.marks / "held"
        hold.touch()
        if step.unlucky:
            (project.marks / "unlucky").touch()
        process = project.start("run", "--json", *step.flags)
        if step.cancel_at:
            wait_for(lambda: held.exists() or process.poll() is not None, 200)
            project.sgate("cancel", expect=None)
        done = project.finish(process, expect=None)
        hold.unlink()
        held.unlink(missing_ok=True)
        for name in ("unlucky", "meet"):
            (project.marks / name).unlink(missing_ok=True)
        assert done.stdout, done.stderr
        run = json.loads(done.stdout)
        (job,) = (job for job in run["jobs"] if job["name"] == "unit")
        shards = {each["number"] for each in job["attempts"] if each["purpose"] != "experiment"}
        events = (Event(*json.loads(line)) for line in project.mark("trace"))
        own = [event for event in events if event.run == run["id"] and event.attempt in shards]
        return Played(step, done.returncode, job, own, found)
