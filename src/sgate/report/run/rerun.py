"""How to run one job of a run again."""

from __future__ import annotations

import os
import shlex

from sgate.model.job import PIPELINE_FILE
from sgate.model.run import JobRun, Run, RunView
from sgate.model.trigger import TriggerKind
from sgate.report.formatting import plain


def rerun_text(view: RunView, job: JobRun) -> str:
    """The command that runs only this job again, with the run's options.

    The server's checkouts end with their runs, so for those it is a bot command, or starts from a clone.
    """
    run, trigger = view.run, view.run.trigger
    if not trigger.by_server:
        path = os.path.relpath(run.path)
        path = run.path if path.startswith("..") else path
        return plain(_command(run, job, path, run.cluster_flag, run.base.ref if run.base else None))
    # Only the bot makes a merge again, and keeps an outsider's code from the user's secrets.
    if trigger.pull_request or trigger.outsider or trigger.kind is TriggerKind.MERGE_QUEUE:
        pull = f"{trigger.repo}#{trigger.pull_request}" if trigger.pull_request else "a queued pull request"
        return plain(f"{_bot_command(run, job)}  (as a comment on {pull})")
    commit, clusters = run.snapshot.commit, {each.cluster for each in view.own_jobs}
    path = os.path.relpath(run.path, run.snapshot.root)
    base = run.base.commit if run.base else None
    commands = (
        f"git fetch origin {commit}",
        f"git checkout --recurse-submodules {commit}",
        _command(run, job, path, job.cluster if len(clusters) == 1 else None, base),
    )
    return plain(f"{' && '.join(commands)}  # in a clone of {trigger.repo}")


def _command(run: Run, job: JobRun, path: str, cluster: str | None, base: str | None) -> str:
    words = ["sgate", "run", *([path] if path != PIPELINE_FILE else [])]
    words += ["--cluster", cluster] if cluster else []
    words += ["--base", base] if base else []
    words += ["--schedule", run.schedule] if run.schedule else []
    words += [word for name, value in run.params.items() for word in ("--param", f"{name}={value}")]
    return shlex.join([*words, "--stage-list", job.name])


def _bot_command(run: Run, job: JobRun) -> str:
    params = (f" --param {name}={_quoted(value)}" for name, value in run.params.items())
    return f"/bot run{''.join(params)} --stage-list {job.name}"


def _quoted(value: str) -> str:
    """A value as a bot command takes it, which knows no escapes."""
    if " " not in value and not value.startswith(('"', "'")):
        return value
    return f"'{value}'" if '" ' in value else f'"{value}"'
