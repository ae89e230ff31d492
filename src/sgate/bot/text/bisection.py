"""A bisection as Markdown: for an issue, for the culprit's pull request, and as an answer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from sgate.bot.text.markdown import block, code, fitting, linked_tests, paragraphs, some
from sgate.forge.sizes import COMMENT_LIMIT
from sgate.model.bisection import Bisection, BisectOutcome
from sgate.model.bot import RunRequest
from sgate.model.default_branch import BotBisection, BranchPipeline
from sgate.model.run import RunView, State
from sgate.report.bisection import HEADINGS, probe_rows, revert_command
from sgate.report.formatting import columns, counted, folded
from sgate.report.links import PageLinks

_MOST_SUSPECTS, _MOST_PROBES = 10, 40
_NOBODY = {
    BisectOutcome.FLAKY: "The outcome is `flaky`, so no commit is to blame.",
    BisectOutcome.NODE: "The outcome is `node`, so no commit is to blame. Tell the cluster's admin.",
    BisectOutcome.ENVIRONMENT: (
        "The outcome is `environment`, so no commit is to blame. "
        "Look for what changed around the jobs: modules, images, drivers or services."
    ),
    BisectOutcome.UNDECIDED: "The outcome is `undecided`, so no commit is blamed.",
    BisectOutcome.CULPRIT: (
        "It fails at every commit that has it, so none is blamed: the environment may have changed since."
    ),
}


@dataclass(frozen=True)
class BisectionView:
    """One of the bot's bisections, with all that its texts need."""

    own: BotBisection
    state: Bisection | None = None  # its run's
    url: str = ""  # of that run
    issue: int | None = None  # of its failure
    links: PageLinks | None = None


def where(pipeline: BranchPipeline) -> str:
    """The branch, with the schedule and parameters under which it fails."""
    schedule = f" in the schedule {code(pipeline.schedule)}" if pipeline.schedule else ""
    params = some([f"{name}={value}" for name, value in pipeline.params.items()])
    return f"{code(pipeline.branch)}{schedule}{params and f' with {params}'}"


def outcome(view: BisectionView) -> str:
    """How far a bisection is, or what it has found and on what evidence."""
    own, state = view.own, view.state
    if own.error:
        return paragraphs("There is no bisection, and no commit is blamed.", block(own.error))
    if not own.ended or not state or not state.result:
        if own.ended or not state:
            return "The bisection has no result." if own.ended else "A bisection is starting."
        return f"[Run {own.run}]({view.url}) is bisecting {_range(state)}."
    result = state.result
    if own.unneeded and result.outcome is BisectOutcome.UNDECIDED:
        return "The failure ended before its bisection did, so that was cancelled."
    if own.culprit:
        alone = "merges other commits" if own.culprit in state.merges else "came without a pull request"
        pull = f" of #{own.culprit_pull}" if own.culprit_pull else f", which {alone}"
        opening = f"**The culprit is commit {own.culprit}**{pull}: {code(state.subject_of(own.culprit))}"
    elif result.outcome is BisectOutcome.ENVIRONMENT and not _has_good_end_passed(own, state):
        opening = (
            f"**The outcome is `environment`, but sgate has never seen {state.commits[0][:10]} pass. "
            "So the cause is that commit, an older one, or a change around the jobs.**"
        )
    elif result.outcome is BisectOutcome.FLAKY and result.metrics:
        opening = "**The slowdown did not come back, so no commit is to blame.**"
    else:
        opening = f"**{_NOBODY[result.outcome]}**"
    return paragraphs(opening, _evidence(view, state), _doubts(state))


def _has_good_end_passed(own: BotBisection, state: Bisection) -> bool:
    return own.good_end.has_passed and own.good_end.commit == state.commits[0]


def _range(state: Bisection) -> str:
    return (
        f"{counted(len(state.commits) - 1, 'commit')}, after {state.commits[0]} and up to {state.commits[-1]}"
    )


def _evidence(view: BisectionView, state: Bisection) -> str:
    assert state.result
    rows = columns([HEADINGS[:-1], *(row[:-1] for row in probe_rows(state)[:_MOST_PROBES])])
    return paragraphs(
        f"[Run {view.own.run}]({view.url}) bisected {_range(state)}:",
        block("\n".join([state.result.summary, *state.result.evidence])),
        folded("Probes", block("\n".join(rows))) if state.probes else None,
    )


def _doubts(state: Bisection) -> str | None:
    """What a bisection without a culprit leaves open."""
    assert state.result
    outcome, suspects = state.result.outcome, state.result.range
    if outcome is BisectOutcome.UNDECIDED and suspects:
        lines = [f"{commit[:10]} {state.subject_of(commit)}" for commit in suspects[:_MOST_SUSPECTS]]
        lines += [f"and {len(suspects) - _MOST_SUSPECTS} more"] * (len(suspects) > _MOST_SUSPECTS)
        return folded(f"Not ruled out: {counted(len(suspects), 'commit')}", block("\n".join(lines)))
    return None


def revert(view: BisectionView) -> str | None:
    """The command that undoes the culprit, if one is blamed."""
    command = revert_command(view.state) if view.state and view.own.culprit else None
    return command and paragraphs("To revert it:", f"```sh\n{command}\n```")


def _broken(view: BisectionView) -> str:
    """The tests and the job that a bisection is about."""
    result, first = view.state.result if view.state else None, view.own.broken[0]
    job, tests = (result.job, result.tests) if result and result.job else (first.job, first.tests)
    are_tests = result and result.job and not result.metrics  # until then they may be metrics
    word = linked_tests(view.links, view.own.run, job) if view.links and are_tests else code
    return f"{some(tests, word)} in {code(job)}" if tests else f"the job {code(job)}"


def _tracked(view: BisectionView) -> str:
    return f" See #{view.issue}." if view.issue else ""


def culprit_comment(views: Sequence[BisectionView]) -> str:
    """The one comment for a pull request or commit that bisections have blamed."""
    by_culprit: dict[str | None, list[BisectionView]] = {}
    for view in views:
        by_culprit.setdefault(view.own.culprit, []).append(view)
    sections = []
    for culprit, blaming in by_culprit.items():
        for view in blaming:
            assert view.state and view.state.result
            verb = "slowed" if view.state.result.metrics else "broke"
            opening = f"**Commit {culprit} {verb} {_broken(view)}** on {where(view.own.pipeline)}."
            sections.append(paragraphs(opening + _tracked(view), _evidence(view, view.state)))
        sections[-1] = paragraphs(sections[-1], revert(blaming[0]))
    kept = fitting(sections, COMMENT_LIMIT - 1000, "It broke {} more.")
    return paragraphs(*kept, "Nothing has been reverted or waived.")


def answer(views: Sequence[BisectionView]) -> str:
    """The answer to a `/bot bisect` that has bisections."""
    sections = (
        paragraphs(
            f"On {where(view.own.pipeline)}, {_broken(view)} fails too.{_tracked(view)}",
            outcome(view),
            revert(view),
        )
        for view in views
    )
    waits = not all(view.own.ended for view in views)
    return paragraphs(*sections, "The result will appear in this comment." if waits else None)


def nothing_to_bisect(request: RunRequest | None, views: Sequence[RunView]) -> str:
    """The answer to a `/bot bisect` on a pull request that has no failure of its base."""
    opening = "`/bot bisect` looks in the base for the cause of a `preexisting` failure"
    failed = [job for view in views for job in view.own_jobs if job.state is State.FAILED and job.verdict]
    if request and request.live:
        return f"{opening}, and the run has found none so far. Ask again when it has ended."
    if not views:
        return f"{opening}, and this head has no run. Comment `/bot run` first."
    if not failed:
        return f"{opening}, and no job has failed in this head's last run."
    verdicts = dict.fromkeys(job.verdict.category.value for job in failed if job.verdict)
    untried = [job.name for job in failed if not job.definition.experiments]
    return paragraphs(
        f"{opening}, and this head has none: the verdict on {some([job.name for job in failed])} is "
        f"{' or '.join(f'`{verdict}`' for verdict in verdicts)}.",
        f"The base was not tried for {some(untried)}. That takes `experiments: true`." if untried else None,
    )
