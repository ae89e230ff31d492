"""What pull requests get from the default branch's failures: links to their issues, and `/bot bisect`."""

from __future__ import annotations

from dataclasses import replace

from sgate.bot.context import RepoContext
from sgate.bot.default_branch import bisections
from sgate.bot.default_branch.ends import MOST_TESTS, to_bisect
from sgate.bot.default_branch.history import history_key
from sgate.bot.default_branch.results import JobResult, job_result
from sgate.bot.default_branch.sameness import shared_tests
from sgate.bot.default_branch.stored import BISECTIONS, FAILURES, HISTORIES, open_failures
from sgate.bot.requests.publish import views_of
from sgate.bot.text import bisection as text
from sgate.bot.text.failure import same_way
from sgate.bot.text.markdown import paragraphs
from sgate.bot.text.run import failed_alike
from sgate.model.bisection import BisectOutcome, BrokenJob
from sgate.model.bot import RunRequest
from sgate.model.default_branch import BisectAsk, BotBisection, BranchFailure, BranchPipeline, GoodEnd
from sgate.model.forge import Pull
from sgate.model.run import JobRun, RunView, State
from sgate.model.verdict import Category
from sgate.protocol import steady
from sgate.store.bot import BotStore
from sgate.triage.fingerprints import fingerprint

_MOST_BISECTIONS = 3  # for one command


def link_failures(context: RepoContext, request_id: int) -> None:
    """Link each failure in a request's comment to the issues of the base's failures that are the same."""
    with context.writing() as store:
        request = store.requests.get(request_id)
        views, results = views_of(context, request), []
        for result in request.results:
            additions = dict(result.additions)
            if view := views.get(result.path):
                for job, links in issue_links(store, request.base_branch, result.path, view).items():
                    said = additions.get(job, "")
                    if new := [link for link in links if link not in said]:
                        additions[job] = paragraphs(*new, said)
            results.append(replace(result, additions=additions))
        if tuple(results) != request.results:
            context.update(replace(request, results=tuple(results)))


def issue_links(store: BotStore, branch: str, path: str, view: RunView) -> dict[str, list[str]]:
    """By failed job of a run, the sentences that link to the issues of the branch's same failures."""
    failures = [each for each in open_failures(store, branch, path) if each.issue]
    return {
        job.name: [same_way(each, tests) for each in failures if (tests := shared_tests(each, own))]
        for job, own in (_failed_jobs(view) if failures else ())
    }


def link_open_pulls(context: RepoContext, pipeline: BranchPipeline) -> None:
    """Link the pull requests that failed before the branch's own run had ended."""
    with context.writing() as store:
        for pull in store.pulls.open():
            request = _latest_run(store, pull.number, pull.head.commit, pipeline.branch)
            if request and any(result.state is State.FAILED for result in request.results):
                link_failures(context, request.id)


def _latest_run(store: BotStore, pull: int, head: str, branch: str) -> RunRequest | None:
    """The newest request that tests this head with the parameters that the base's own runs have."""
    requests = (each for each in reversed(store.requests.of_pull(pull)) if each.tests_defaults)
    return next((each for each in requests if (each.head, each.base_branch) == (head, branch)), None)


def _failed_jobs(view: RunView) -> list[tuple[JobRun, JobResult]]:
    """The first job of each kind of failure, as the comment lists them."""
    results = ((jobs[0], job_result(view, jobs[0], lambda _: {})) for jobs in failed_alike(view))
    return [(job, result) for job, result in results if result.failed]


def ask_bisect(context: RepoContext, pull: Pull, key: str) -> None:
    """Execute `/bot bisect`: join or start a bisection for each failure of the base, or answer why not."""
    with context.writing() as store:
        request = _latest_run(store, pull.number, pull.head, pull.base_branch)
        views = views_of(context, request) if request else {}
        wanted = [
            each
            for path, view in views.items()
            for job, result in _failed_jobs(view)
            for each in _bisections_for(
                context, store, BranchPipeline(pull.base_branch, path), view, job, result
            )
        ]
        chosen = list({each.key: each for each in wanted}.values())[:_MOST_BISECTIONS]
        if not chosen:
            context.comment(key, pull.number, text.nothing_to_bisect(request, list(views.values())))
            return
        ask = BisectAsk(pull.number, key, tuple(each.key for each in chosen))
        for own in chosen:
            if not own.ended:
                bisections.save(context, replace(own, asks=(*own.asks, ask)))
            if (failure := store.records(FAILURES).get(own.failure)) and failure.bisection != own.key:
                store.records(FAILURES).save(failure.key, replace(failure, bisection=own.key))
        seen = (bisections.view_of(context, store, each.key) for each in chosen)
        context.comment(key, pull.number, text.answer(list(filter(None, seen))))


def _bisections_for(
    context: RepoContext,
    store: BotStore,
    pipeline: BranchPipeline,
    view: RunView,
    job: JobRun,
    result: JobResult,
) -> list[BotBisection]:
    """The bisections, stored or not, that find what in the base fails a job of a pull request."""
    found, rest = [], dict(result.failed)
    for failure in open_failures(store, pipeline.branch, pipeline.path):
        if not failure.pipeline.params and (tests := shared_tests(failure, result)):
            found.append(_of_failure(context, store, failure))
            rest = {test: symptom for test, symptom in rest.items() if test not in set(tests)}
    base = view.run.revision_of(job).base
    if not (rest and base and job.verdict and job.verdict.category is Category.PREEXISTING):
        return found
    # An outsider's job could report any name, and must not choose what a trusted run does.
    names = tuple(rest)[:MOST_TESTS] if result.about.names_tests and not view.run.of_outsider else ()
    broken = BrokenJob(job.name, names, () if view.run.of_outsider else result.about.nodes)
    history = store.records(HISTORIES).get(history_key(pipeline))
    good_end = history.good_ends.get(job.name, GoodEnd()) if history else GoodEnd()
    key = "bisect-" + fingerprint(pipeline.branch, pipeline.path, base, job.name, *names)
    while (known := store.records(BISECTIONS).get(key)) and not _answers(context, store, known):
        key = "bisect-" + fingerprint(key)
    return [*found, known or BotBisection(key, pipeline, good_end, base, (broken,), steady.now())]


def _of_failure(context: RepoContext, store: BotStore, failure: BranchFailure) -> BotBisection:
    """The failure's bisection, or a new one if that has left the question open."""
    known = store.records(BISECTIONS).get(failure.bisection)
    if known and _answers(context, store, known):
        return known
    good_end, broken = to_bisect(failure)
    if known and known.run and not good_end.has_passed:  # the guess may have been too recent
        good_end = GoodEnd()
    key = "bisect-" + fingerprint(failure.phase, failure.bisection)
    bad = known.bad if known else failure.first.commit
    return BotBisection(key, failure.pipeline, good_end, bad, broken, steady.now(), failure.key)


def _answers(context: RepoContext, store: BotStore, own: BotBisection) -> bool:
    """Whether a bisection is under way, or has ended in a way that another would only repeat."""
    if not own.ended or own.culprit:
        return not own.unneeded or bool(own.culprit)
    view = bisections.view_of(context, store, own.key)
    result = view.state.result if view and view.state else None
    if not result or result.outcome is BisectOutcome.UNDECIDED:
        return False
    return result.outcome is not BisectOutcome.ENVIRONMENT or own.good_end.has_passed or own.is_blind
