"""`sgate logs`: prints or follows the logs of a run's jobs."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Iterator
from typing import Annotated

from typer import Option

from sgate.cli.support.common import AsJson, JobOrStage, RunOrJob, jobs_named, run_and_job, warn
from sgate.engine.clusters import UNAVAILABLE, Clusters
from sgate.engine.logs.follow import LogFollower
from sgate.model.errors import InputError
from sgate.model.run import Attempt, RunView
from sgate.report.terminal import write_bytes
from sgate.site.load import load_site
from sgate.store.lease import is_leased
from sgate.store.store import Store

Output = Iterator[tuple[Attempt, bytes]]
_FOLLOW_GAP_S = 0.25


def command(
    run: RunOrJob = None,
    job: JobOrStage = None,
    follow: Annotated[bool, Option("--follow", "-f", help="Go on until the jobs end.")] = False,
    attempt: Annotated[int | None, Option("--attempt", metavar="N", help="Only this attempt.")] = None,
    as_json: AsJson = False,
) -> None:
    """Print the logs of a run's jobs."""
    run_id, job = run_and_job("logs", run, job)
    store = Store()
    view = store.runs.view(run_id)
    jobs = jobs_named(view, job) if job else view.jobs
    if store.runs.is_collected(view.run.id):
        raise InputError(f"`sgate gc` has removed the logs of run {view.run.id}.")
    most = max((len(view.attempts[chosen.name]) for chosen in jobs), default=0)
    if attempt is not None and not follow and not 0 < attempt <= most:
        raise InputError(f"There is no attempt {attempt}. `sgate status {view.run.id} --json` lists them.")
    with Clusters(load_site(), store.home).adopt(view.run) as clusters:
        follower = LogFollower(clusters)
        if follow:
            output = _follow(store, follower, view, job, attempt)
        else:
            output = follower.new_output(view, jobs, attempt)
        if as_json:
            _print_json(output, one_document=not follow)
        else:
            _print_text(output, with_job=len(jobs) > 1)


def _follow(
    store: Store, follower: LogFollower, view: RunView, job: str | None, attempt: int | None
) -> Output:
    """New output until the jobs end, or until nothing drives the run and nothing writes their logs."""
    run_id, silent = view.run.id, False
    while True:
        driven = is_leased(store.home.run_folder(run_id))
        view = store.runs.view(run_id)
        jobs = jobs_named(view, job) if job else view.jobs
        try:
            have_ended = all(chosen.state.ended for chosen in jobs)
            last = have_ended or not (driven or follower.is_still_written(view, jobs))
            yield from follower.new_output(view, jobs, attempt)
            if last:
                return
            silent = False
        except UNAVAILABLE as error:
            if not silent:
                warn(f"sgate: {error}. Trying again.")
            silent = True
        time.sleep(_FOLLOW_GAP_S + len(view.jobs) / 500)


def _print_text(output: Output, with_job: bool) -> None:
    numbers: dict[str, int] = {}
    for attempt, data in output:
        if numbers.setdefault(attempt.job, 1) != attempt.number:
            numbers[attempt.job] = attempt.number
            warn(f"--- {attempt.job}, attempt {attempt.number} ({attempt.purpose.value})")
        if with_job:
            prefix = f"{attempt.job} | ".encode()
            data = prefix + data.removesuffix(b"\n").replace(b"\n", b"\n" + prefix) + b"\n"
        write_bytes(sys.stdout, data)


def _print_json(output: Output, one_document: bool) -> None:
    """Print the lines as JSON, piece by piece, since logs may not fit in memory."""
    lines = (
        json.dumps({"schema": 1, "job": attempt.job, "attempt": attempt.number, "text": text})
        for attempt, data in output
        for text in data.decode(errors="replace").removesuffix("\n").split("\n")
    )
    if one_document:
        sys.stdout.write('{"schema": 1, "lines": [')
        sys.stdout.writelines(", " * bool(index) + line for index, line in enumerate(lines))
        print("]}")
    else:
        for line in lines:
            print(line, flush=True)
