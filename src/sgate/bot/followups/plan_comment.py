"""Comments on a pull request that changes a pipeline, with the new plan and the lint findings."""

from __future__ import annotations

from collections.abc import Sequence

from sgate.bot.context import RepoContext
from sgate.bot.requests.checkout import Checkout
from sgate.bot.requests.plan import check_files
from sgate.bot.requests.weakening import weakenings
from sgate.bot.text import replies
from sgate.bot.text.markdown import code, error_block, fitting, paragraphs
from sgate.bot.text.merge import conflict_markdown
from sgate.bot.text.request import weakenings_markdown
from sgate.forge.sizes import COMMENT_LIMIT
from sgate.model.bot import Followup
from sgate.model.errors import InputError
from sgate.model.trigger import Trigger, TriggerKind
from sgate.report.lint import findings_markdown
from sgate.tools.lint import lint_file
from sgate.tools.preview import plan_markdown_for


def preview(context: RepoContext, followup: Followup, checkout: Checkout, changed: Sequence[str]) -> None:
    """Post or edit the plan's comment, on the `changed` pipelines.

    An outsider's goes below the greeting, so that a stranger's pull request draws one comment only.
    """
    with context.reading() as store:
        pull = store.pulls.get(followup.pull)
    may_ask = not followup.outsider or (pull is not None and pull.approved == followup.head)
    sections = [_section(context, followup, checkout, path, may_ask) for path in changed]
    key = replies.greeting_key(followup.pull) if followup.outsider else f"plan-{followup.pull}"
    with context.writing() as store:
        now = store.pulls.get(followup.pull)
        if now != pull and now and (now.head.commit != followup.head or not may_ask):
            return  # another preview is on its way
        if followup.outsider:
            context.comment(key, followup.pull, paragraphs(replies.greeting(context.repo), *sections))
        elif sections or store.outbox.has(key):
            text = paragraphs(*sections) or "This pull request changes no pipeline any more."
            context.comment(key, followup.pull, text)


def changed_pipelines(checkout: Checkout, paths: Sequence[str]) -> list[str]:
    """Those of the pipeline files that differ from the base's."""
    base, tested = checkout.revision.base, checkout.revision.tested
    return [path for path in paths if base and checkout.read(base, path) != checkout.read(tested, path)]


def _section(context: RepoContext, followup: Followup, checkout: Checkout, path: str, may_ask: bool) -> str:
    """The Markdown for one changed pipeline. Without `may_ask`, nothing is sent to a cluster."""
    branch, base = followup.base_branch, checkout.revision.base or ""
    heading = f"### This pull request changes {code(path)}"
    if checkout.conflicts:
        return paragraphs(
            heading, f"It has no plan. {conflict_markdown(checkout.conflicts[0], branch, base)}"
        )
    heading += f"\n\nAs of commit {followup.head[:10]}, merged into {code(branch)} at {base[:10]}."
    checkout.fill_to_read()
    try:
        check_files(checkout, path)
    except InputError as error:
        return paragraphs(heading, error_block(str(error)))
    shared, repo, outsider = context.shared, context.repo, followup.outsider
    trigger = Trigger(TriggerKind.PULL_REQUEST, repo.name, followup.key, "", followup.pull, outsider=outsider)
    options = checkout.options(path, trigger)
    with shared.server.clusters() as clusters:
        try:
            # This asks no cluster, and refuses whatever the site does not allow before one is asked.
            weakened = weakenings_markdown(weakenings(checkout, path, shared.server.plan(options)))
            plan = "The plan follows `/ok to test`."
            if may_ask:
                plan = plan_markdown_for(options, clusters, shared.store)
        except InputError as error:
            weakened, may_ask = "", False
            plan = f"It cannot run:\n\n{error_block(checkout.relative(error))}"
        store, cluster = (None, repo.outsiders_cluster) if outsider else (shared.store, repo.cluster)
        asked = clusters if may_ask else None
        findings = lint_file(options.path, asked, store, cluster=cluster, shown_as=path)
    # Whole blocks are left out, since after a cut inside a code block its text would act as Markdown.
    room = (COMMENT_LIMIT - 2000) // len(repo.pipelines)
    blocks = [heading, weakened, findings_markdown(findings), plan]
    return checkout.relative(paragraphs(*fitting(blocks, room, "The rest is too long for a comment.")))
