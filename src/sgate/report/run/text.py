"""A run as text: a table of its jobs, then each failure explained."""

from __future__ import annotations

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable

from sgate.model.run import Attempt, JobRun, Purpose, Run, RunView, State, TestSummary
from sgate.model.verdict import Verdict
from sgate.protocol.durations import format_duration
from sgate.report.bisection import bisection_lines, range_text
from sgate.report.formatting import columns, counted, indented, listed, local, plain
from sgate.report.run.artifacts import artifacts_note
from sgate.report.run.attempts import Waits, purpose_text
from sgate.report.run.benchmark import benchmark_text, metrics_text, unsettled, with_tables
from sgate.report.run.early_failure import NOT_FINAL, early_failure, early_failures, early_text
from sgate.report.run.json import log_path
from sgate.report.run.rerun import rerun_text
from sgate.report.run.trials import trials_table
from sgate.report.verdict import verdict_text

HEADINGS = ("job", "state", "nodes", "time", "")
NOTHING_REQUIRED = "No required job passed, so it does not vouch for the commit."
_MOST_NAMES = 10
_Row = tuple[str, str, str, str, str]


def headline(view: RunView) -> str:
    """The line that names a run, its commit and its clusters."""
    run, clusters = view.run, dict.fromkeys(job.cluster for job in view.jobs)
    changes = " with local changes" if run.snapshot.dirty else ""
    at = f" at {run.snapshot.commit[:10]}{changes}" if run.snapshot.commit else ""
    at += f" ({base})" if (base := base_text(run)) else ""
    if run.bisection:
        at = f" bisects {range_text(run.bisection)}"
    at += f", for the schedule {run.schedule}" if run.schedule else ""
    at += f", with {shlex.join(assignments(run))}" if run.params else ""
    return plain(f"Run {run.id} of {run.pipeline}{at}, on cluster {' and '.join(clusters)}")


def assignments(run: Run) -> list[str]:
    """The parameters that the run was given, each as NAME=VALUE."""
    return [f"{name}={value}" for name, value in run.params.items()]


def base_text(run: Run) -> str:
    """A phrase for the base that the server tested a change with; empty for other runs."""
    if not run.base or not run.trigger.by_server:
        return ""
    revision, base = run.revision, f"{run.base.ref.removeprefix('origin/')} at {run.base.commit[:10]}"
    return (
        f"on top of {base}"
        if revision.head == revision.tested
        else f"{revision.head[:10]} merged into {base}"
    )


def job_rows(view: RunView, jobs: Iterable[JobRun], now: float) -> list[_Row]:
    """These jobs' cells in the table of jobs, in the order of HEADINGS."""
    waits = Waits(view, now)
    return [_row(view, job, waits, now) for job in jobs]


def _row(view: RunView, job: JobRun, waits: Waits, now: float) -> _Row:
    attempts = view.real_attempts(job)
    live, started = [each for each in attempts if each.live], [each for each in attempts if each.started]
    shown = live or [attempt for attempt in started if not attempt.experiment][-1:]
    nodes = dict.fromkeys(node for attempt in shown for node in attempt.nodes)
    starts = [attempt.started or attempt.created for attempt in started or live]
    ends = [now if attempt.live else attempt.ended or now for attempt in attempts]
    elapsed = format_duration(max(ends) - min(starts)) if starts else ""
    return job.name, view.shown_words(job), ",".join(nodes), elapsed, _remark(view, job, waits)


def run_text(view: RunView, now: float, colour: bool) -> str:
    """The whole report for a terminal: the table of jobs, benchmarks, failures, notes, and the outcome."""
    if view.run.bisection:
        busy = job_rows(view, busy_jobs(view), now)
        lines = bisection_lines(view.run.bisection, _probe_log(view))
        lines += ["", *columns([HEADINGS, *busy])] if busy else []
        return "\n".join([*lines, "", outcome_text(view)])
    lines = columns([HEADINGS, *job_rows(view, view.jobs, now)])
    for job in with_tables(view):
        lines += ["", *benchmark_text(job)]
    for jobs in failed_alike(view):
        lines += ["", *_explanation(view, jobs, colour)]
    waits = Waits(view, now)
    for failure, names in early_failures(view):
        logs = f"sgate logs {view.run.id} {shlex.quote(failure.job.name)} --attempt {failure.attempt.number}"
        lines += ["", *early_text(failure, names, waits)]
        lines += [plain(f"  Log: {path}  ({logs})")] if (path := log_path(failure.attempt)) else []
    if notes := [line for job in view.jobs for line in _notes(view, job, now)] + artifacts_note(view):
        lines += ["", *notes]
    return "\n".join([*lines, "", outcome_text(view)])


def _probe_log(view: RunView) -> str | None:
    """The command that shows a bisection's last failed probe: at its culprit, or else at the bad commit."""
    bisection = view.run.bisection
    if not bisection or not (result := bisection.result):
        return None
    wanted = result.job, result.culprit or bisection.commits[-1]
    probes = [job for job in view.jobs if job.probe and (job.probe.job, job.probe.commit) == wanted]
    failed = [job.name for job in probes if job.state is State.FAILED]
    return f"sgate logs {view.run.id} {shlex.quote(failed[-1])}" if failed else None


def busy_jobs(view: RunView) -> list[JobRun]:
    """The jobs with an attempt that waits or runs."""
    return [job for job in view.jobs if any(attempt.live for attempt in view.attempts[job.name])]


def failed_alike(view: RunView) -> list[list[JobRun]]:
    """The jobs with a verdict, in groups that one explanation serves."""
    alike = defaultdict(list)
    for job in view.own_jobs:
        if job.verdict:
            alike[job.state_words, job.verdict.fingerprint, job.verdict.summary].append(job)
    return sorted(alike.values(), key=lambda jobs: jobs[0].is_allowed_failure)


def _remark(view: RunView, job: JobRun, waits: Waits) -> str:
    attempts = view.attempts[job.name]
    if live := [attempt for attempt in attempts if attempt.live]:
        attempt = max(live, key=lambda each: each.started is not None)
        doing = waits.doing(attempt)
        if attempt.purpose is not Purpose.FIRST:
            doing = f"{purpose_text(attempt, attempts)}: {doing}"
        return f"{NOT_FINAL}; {doing}" if early_failure(view, job) else doing
    cause = job.verdict.category.value if job.verdict else ""
    if cause and job.state is State.PASSED:
        cause = f"after {'an' if cause[0] in 'iu' else 'a'} {cause} failure"
    note = job.note if job.state not in (State.PASSED, State.FAILED, State.ERROR) else ""
    return "; ".join(filter(None, [note, cause, results_text(job)]))


def results_text(job: JobRun) -> str:
    """The counts of a job's tests and metrics; empty if it has neither."""
    tests = tests_text(job.tests) if job.tests else ""
    metrics = metrics_text(job.benchmark) if job.benchmark and job.benchmark.metrics else ""
    return "; ".join(filter(None, [tests, metrics]))


def tests_text(tests: TestSummary) -> str:
    counts = {
        "passed": tests.passed - tests.reused,
        "reused": tests.reused,
        "failed": len(tests.failed),
        "flaky": len(tests.flaky),
        "waived": len(tests.waived),
        "skipped": tests.skipped,
        "unrun": tests.unrun,
    }
    return "tests: " + (", ".join(f"{count} {name}" for name, count in counts.items() if count) or "none")


def _explanation(view: RunView, jobs: list[JobRun], colour: bool) -> list[str]:
    """The lines that explain a group of jobs that failed alike: verdict, trials, log and rerun command."""
    job = jobs[0]
    assert job.verdict
    failed = attempt_behind(job.verdict, view.attempts[job.name])
    where = f" on {','.join(failed.nodes)}" if failed and len(jobs) == 1 else ""
    ending = f"passed after a failure{where}" if job.state is State.PASSED else f"{job.state_words}{where}"
    names = some_names([job.name for job in jobs])
    lines = [f"{names}: {ending}", *indented(verdict_text(job.verdict, colour))]
    lines += indented("\n".join(map(plain, trials_table(job.trials)))) if job.trials else []
    if failed:
        logs = f"sgate logs {view.run.id} {shlex.quote(job.name)}"
        if any(each.shard != failed.shard for each in view.attempts[job.name] if not each.experiment):
            logs += f" --attempt {failed.number}"
        lines.append(plain(f"  Log: {log_path(failed)}  ({logs})"))
    if job.state is not State.PASSED:
        lines.append(f"  Rerun: {rerun_text(view, job)}")
    return lines


def attempt_behind(verdict: Verdict, attempts: tuple[Attempt, ...]) -> Attempt | None:
    """The attempt whose log a job's verdict cites, or else its last one that failed."""
    failures = [each for each in reversed(attempts) if each.verdict and each.job_id and not each.experiment]
    cited = [each for each in failures if each.number == verdict.attempt] or [
        each for each in failures if each.verdict and each.verdict.evidence == verdict.evidence
    ]
    return next(iter(cited or failures), None)


def verdict_on_log(view: RunView, job: JobRun, attempt: Attempt) -> Verdict | None:
    """The verdict to show with an attempt's log: the job's if that cites this log, else the attempt's own."""
    is_cited = job.verdict and attempt_behind(job.verdict, view.attempts[job.name]) is attempt
    return job.verdict if is_cited else attempt.verdict


def job_notes(job: JobRun) -> list[str]:
    """A job's warnings, a line that names its flaky tests, and why `allow_failure` did not excuse it."""
    flaky = [f"flaky tests: {some_names(list(job.tests.flaky))}"] if job.tests and job.tests.flaky else []
    return [*job.warnings, *flaky, *filter(None, [not_allowed(job)])]


def not_allowed(job: JobRun) -> str:
    """Why a job's failure counts in spite of its `allow_failure`; empty for any other job."""
    counts = job.is_required and job.definition.allow_failure and job.state in (State.FAILED, State.ERROR)
    return "allow_failure does not apply, because a required job needs this one." if counts else ""


def _notes(view: RunView, job: JobRun, now: float) -> list[str]:
    notes = job_notes(job)
    for attempt in view.attempts[job.name]:
        if attempt.held_until > now:
            run_id = view.run.id
            notes.append(
                f"kept until {local(attempt.held_until)}. Enter it with `sgate shell {run_id} {job.name}`; "
                f"free it with `sgate cancel {run_id}`."
            )
    return [plain(f"{job.name}: {note}") for note in notes]


def job_counts(view: RunView) -> str:
    return state_counts(map(view.shown_words, view.own_jobs))


def state_counts(states: Iterable[str]) -> str:
    return ", ".join(f"{count} {state}" for state, count in Counter(states).items())


def shown_outcome(run: Run, shown_state: State) -> str:
    """A run's state in one word. Of a bisection that came to its end, that is what it found."""
    result = run.bisection.result if run.bisection and run.state is not State.CANCELLED else None
    return result.outcome.value if result else shown_state.value


def outcome_of(state: State) -> str:
    """The words that follow "Run 12" for a run in this state."""
    phrases = {State.CANCELLED: "was cancelled", State.ERROR: "ended in error"}
    return phrases.get(state, state.value) if state.ended else f"is {state.value}"


def outcome_text(view: RunView, name: Callable[[str], str] = str) -> str:
    """The sentences that end a report: how the run ended, and what it does not vouch for.

    `name` writes a job's name.
    """
    run, state = view.run, view.shown_run_state
    took = f" in {format_duration(run.ended - run.created)}" if run.ended else ""
    if run.bisection:
        probes = run.bisection.probes
        pairs = sum(probe.metrics[0].pairs for probe in probes if probe.metrics)
        trials = sum(probe.passed + probe.failed for probe in probes)
        work = counted(pairs, "pair") if pairs and not trials else counted(trials, "trial")
        ending = "ended" if state in (State.PASSED, State.FAILED, State.ERROR) else outcome_of(state)
        return f"Run {run.id} {ending}{took} ({counted(len(probes), 'probe')}, {work})."
    outcome = f"Run {run.id} {outcome_of(state)}{took} ({job_counts(view)})."
    if run.damaged:
        return f"{outcome} Its record is damaged, so it does not vouch for the change."
    if view.ended_paused:
        return f"{outcome} Pauses left nothing to test the change. `sgate pause` lists them."
    if run.state is State.ERROR:
        return f"{outcome} {unsettled(view, name) or 'Nothing is known about the change.'}"
    if view.passed_on_allowance:
        return f"{outcome} {NOTHING_REQUIRED}"
    if run.partial and run.state is State.PASSED:
        return f"{outcome} Only partly tested: it does not vouch for the commit."
    return outcome


def some_names(names: list[str]) -> str:
    """The first few names, and the number of the rest."""
    return listed(names, _MOST_NAMES)
