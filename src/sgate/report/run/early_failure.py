"""An early failure: one that is known while its job still runs, so that its verdict is not final."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field, replace

from sgate.model.run import Attempt, JobRun, RunView, State
from sgate.model.verdict import Verdict
from sgate.report.formatting import fenced, listed, markdown_text, plain
from sgate.report.run.attempts import Waits
from sgate.report.run.trials import ARM_LABELS
from sgate.report.verdict import label, numbered

NOT_FINAL = "a failure, not final"
_MOST_NAMES = 10


@dataclass(frozen=True)
class EarlyFailure:
    """What has failed in a running job, and what must end before the job has a verdict."""

    job: JobRun
    attempts: tuple[Attempt, ...]  # those whose failure stands, the first to end first
    verdict: Verdict  # from the log of the first alone
    tests: tuple[str, ...]  # those that failed, in all shards that have ended
    live: tuple[Attempt, ...]
    controls: tuple[Attempt, ...] = ()  # those of `live` that try a suspected cache again
    others: dict[str, str] = field(default_factory=dict)  # by test, the first job that it failed alike in

    @property
    def attempt(self) -> Attempt:
        return self.attempts[0]

    def job_of(self, test: str) -> str:
        return self.others.get(test, self.job.name)

    @property
    def awaits(self) -> str:
        """Why it is not final, as a clause."""
        if self.job.stopping:
            return "the job is being stopped"
        work = [each for each in self.live if not each.experiment]
        clauses = {
            "experiments are under way": len(work) < len(self.live),
            "it is tried again without its cache": any(each.without_cache for each in work),
            "it is tried with its cache again, to tell a bad cache from a flaky job": bool(self.controls),
            "other shards still run": any(not (each.without_cache or each in self.controls) for each in work),
        }
        return " and ".join(clause for clause, holds in clauses.items() if holds) or "it is being judged"

    @property
    def what(self) -> str:
        """The tests that failed, or else the step, in a few words."""
        if self.tests:
            return listed(self.tests, 1)
        return f"step {self.verdict.step}" if self.verdict.step else ""

    def whereabouts(self, waits: Waits) -> list[str]:
        """Where each experiment, and each attempt that looks into a cache, runs or why it waits."""
        found = []
        for attempt in self.live:
            if attempt.experiment or attempt.without_cache or attempt in self.controls:
                name = "without cache" if attempt.without_cache else "with cache"
                name = ARM_LABELS[attempt.experiment.arm] if attempt.experiment else name
                where = f"running on {listed(attempt.nodes, 4)}"
                found.append(f"{name}: {where if attempt.started else f'waiting ({waits.doing(attempt)})'}")
        return list(dict.fromkeys(found))

    def facts(self, waits: Waits) -> list[tuple[str, str]]:
        """What is shown below the evidence, as titles and values. Whom to blame, and the fix, must wait."""
        facts = [
            ("Step", self.verdict.step),
            ("Failed tests", listed(self.tests, _MOST_NAMES)),
            ("File", self.verdict.file),
            *(("Under way", each) for each in self.whereabouts(waits)),
        ]
        return [(title, value) for title, value in facts if value]


def early_failure(view: RunView, job: JobRun) -> EarlyFailure | None:
    """A running job's failure so far. A failure of the cluster is none, since the job is simply retried."""
    attempts = view.attempts[job.name]
    if job.state is not State.RUNNING or job.for_base or not any(each.verdict for each in attempts):
        return None
    tried = {each.experiment.failed_attempt for each in attempts if each.experiment}
    live = tuple(each for each in attempts if each.live)
    tried_cold = {each.shard for each in attempts if each.without_cache}
    controls = tuple(each for each in live if each.shard in tried_cold and not each.without_cache)
    by_shard: dict[int | None, tuple[Attempt, Verdict]] = {}
    for attempt in (each for each in attempts if not each.experiment):
        is_own = not attempt.blames_cluster or attempt.number in tried
        if attempt.state is State.PASSED and not any(each.shard == attempt.shard for each in controls):
            by_shard.pop(attempt.shard, None)
        elif attempt.state is State.FAILED and attempt.verdict and is_own:
            by_shard[attempt.shard] = attempt, attempt.verdict
    if not (failed := sorted(by_shard.values(), key=lambda each: (each[0].ended or 0, each[0].number))):
        return None
    tests = dict.fromkeys(test for each in failed for test in _failed_tests(*each))
    return EarlyFailure(job, tuple(each for each, _ in failed), failed[0][1], tuple(tests), live, controls)


def _failed_tests(attempt: Attempt, verdict: Verdict) -> tuple[str, ...]:
    report = attempt.result.tests if attempt.result else None
    return (report.failed if report else ()) or verdict.failed_tests


def early_failures(view: RunView) -> list[tuple[EarlyFailure, list[str]]]:
    """The run's early failures, each with the names of all jobs that have failed alike."""
    alike: dict[object, list[EarlyFailure]] = {}
    for each in filter(None, (early_failure(view, job) for job in view.jobs)):
        alike.setdefault((each.verdict.fingerprint, each.verdict.summary, each.awaits), []).append(each)
    groups = []
    for group in alike.values():
        tests = dict.fromkeys(test for each in group for test in each.tests)
        live = tuple(attempt for each in group[:_MOST_NAMES] for attempt in each.live)
        others = {test: each.job.name for each in reversed(group) for test in each.tests}
        merged = replace(group[0], tests=tuple(tests), live=live, others=others)
        groups.append((merged, [each.job.name for each in group]))
    return groups


def early_text(failure: EarlyFailure, names: list[str], waits: Waits) -> list[str]:
    """An early failure as lines for a terminal."""
    verdict = failure.verdict
    lines = [
        f"{listed(names, _MOST_NAMES)}: {NOT_FINAL}: {failure.awaits}",
        f"  The log alone suggests {label(verdict)}: {verdict.summary}",
        *(f"    {line}" for line in numbered(verdict.shown)),
        *(f"    {title}: {value}" for title, value in failure.facts(waits)),
    ]
    return [plain(line) for line in lines]


def early_markdown(failure: EarlyFailure, waits: Waits, test: Callable[[str], str] = markdown_text) -> str:
    """An early failure as Markdown, without a heading. `test` makes the Markdown of a test's name."""
    verdict, tests = failure.verdict, listed(failure.tests, _MOST_NAMES, test)
    facts = (
        f"- {title}: {tests if title == 'Failed tests' else markdown_text(value)}"
        for title, value in failure.facts(waits)
    )
    blocks = [
        f"**Not final:** {failure.awaits}. The job's verdict will replace this.",
        f"The log alone suggests {markdown_text(label(verdict))}: {markdown_text(verdict.summary)}",
        fenced(numbered(verdict.shown)) if verdict.evidence else "",
        "\n".join(facts),
    ]
    return "\n\n".join(filter(None, blocks))
