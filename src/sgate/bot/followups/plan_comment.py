"""The plan and the lint findings, for a pull request that changes a pipeline."""

from __future__ import annotations

from sgate.bot.context import RepoContext
from sgate.bot.requests.checkout import Checkout
from sgate.bot.requests.plan import check_files
from sgate.bot.requests.weakening import weakenings
from sgate.bot.text import replies
from sgate.bot.text.markdown import code, fault_block, fitting, paragraphs
from sgate.bot.text.request import weakenings_markdown
from sgate.engine.clusters import Clusters
from sgate.forge.api import COMMENT_LIMIT
from sgate.model.bot import Followup
from sgate.model.errors import InputError
from sgate.model.trigger import Trigger, TriggerKind
from sgate.report.lint import findings_markdown
from sgate.tools.lint.linter import lint_file
from sgate.tools.preview.comparison import plan_markdown_for


def preview(watch: RepoContext, chore: Followup, checkout: Checkout) -> None:
    """An outsider's goes below the greeting, so that a stranger's pull request draws one comment only."""
    base, tested = checkout.revision.base, checkout.revision.tested
    paths = watch.repo.pipelines
    changed = [path for path in paths if base and checkout.read(base, path) != checkout.read(tested, path)]
    with watch.reading() as memory:
        pull = memory.pulls.get(chore.pull)
    may_ask = not chore.outsider or (pull is not None and pull.approved == chore.commit)
    sections = [_section(watch, chore, checkout, path, may_ask) for path in changed]
    key = replies.greeting_key(chore.pull) if chore.outsider else f"plan-{chore.pull}"
    with watch.writing() as memory:
        now = memory.pulls.get(chore.pull)
        if now != pull and now and (now.head.commit != chore.commit or not may_ask):
            return  # another preview is on its way
        if chore.outsider:
            watch.comment(key, chore.pull, paragraphs(replies.greeting(watch.repo), *sections))
        elif sections or memory.outbox.has(key):
            watch.comment(
                key, chore.pull, paragraphs(*sections) or "This pull request changes no pipeline any more."
            )


def _section(watch: RepoContext, chore: Followup, checkout: Checkout, path: str, may_ask: bool) -> str:
    heading = f"### This pull request changes {code(path)}\n\nAs of commit {chore.commit[:10]}."
    checkout.fill()
    try:
        check_files(checkout, path)
    except InputError as error:
        return paragraphs(heading, fault_block(str(error)))
    shared, repo = watch.shared, watch.repo
    trigger = Trigger(TriggerKind.PULL_REQUEST, repo.name, chore.key, "", chore.pull, outsider=chore.outsider)
    options = checkout.options(path, trigger)
    with Clusters(shared.site, shared.home) as clusters:
        try:
            # This asks no cluster, and refuses whatever the site does not allow before one is asked.
            weakened = weakenings_markdown(weakenings(checkout, path, shared.service.plan(options)))
            plan = (
                plan_markdown_for(options, clusters, shared.store)
                if may_ask
                else "The plan follows `/ok to test`."
            )
        except InputError as error:
            weakened, may_ask = "", False
            plan = f"It cannot run:\n\n{fault_block(checkout.relative(error))}"
        findings = lint_file(
            options.path,
            clusters if may_ask else None,
            None if chore.outsider else shared.store,
            cluster=repo.outsiders_cluster if chore.outsider else repo.cluster,
            shown_as=path,
        )
    # Whole parts are left out, since a cut could end inside a code block and bring its text to life.
    room = (COMMENT_LIMIT - 2000) // len(repo.pipelines)
    parts = [heading, weakened, findings_markdown(findings), plan]
    return checkout.relative(paragraphs(*fitting(parts, room, "The rest is too long for a comment.")))
