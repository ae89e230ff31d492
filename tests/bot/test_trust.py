from dataclasses import replace

import pytest

from sgate.bot.commands import trust
from sgate.model.bot import BotCommand, SeenHead, SeenPull, Verb
from sgate.model.forge import Comment, Pull, Push, Role
from sgate.model.site import RepoSettings

HEAD, TWIN = "abcdef1" + "0" * 33, "abcdef1" + "9" * 33
REPO = RepoSettings("acme/demo", outsiders_cluster="guest", users=("Guest",), maintainers=("lead",))
PULL = SeenPull(1, SeenHead(HEAD, 100), "main")
PLAIN = trust.Circumstances(REPO, Role.MAINTAIN, PULL, outsider=False, head_is_certain=True)
DOUBT, OUTSIDER = {"head_is_certain": False}, {"outsider": True}


@pytest.mark.parametrize(
    ("command", "changes", "refusal"),
    [
        (BotCommand(Verb.RUN), DOUBT | {"role": Role.WRITE}, None),
        (BotCommand(Verb.RUN, TWIN), {}, "not the head"),
        (BotCommand(Verb.RUN), {"pull": replace(PULL, open=False)}, "closed"),
        (BotCommand(Verb.KILL), {"pull": replace(PULL, open=False)}, None),
        (BotCommand(Verb.RUN), {"repo": replace(REPO, pipelines=())}, "no pipeline"),
        (BotCommand(Verb.RUN), OUTSIDER, "needs approval"),
        (BotCommand(Verb.RUN), OUTSIDER | {"pull": replace(PULL, approved=TWIN)}, "needs approval"),
        (BotCommand(Verb.RUN), OUTSIDER | {"pull": replace(PULL, approved=HEAD)}, None),
        (BotCommand(Verb.SKIP), {}, None),
        (BotCommand(Verb.SKIP), {"role": Role.WRITE}, "maintainers only"),
        (BotCommand(Verb.REUSE), {"role": Role.WRITE}, "maintainers only"),
        (BotCommand(Verb.SKIP), DOUBT, "full SHA"),
        (BotCommand(Verb.REUSE), DOUBT, "full SHA"),
        (BotCommand(Verb.REUSE, HEAD), DOUBT, None),
        (BotCommand(Verb.SKIP, reason=f"docs {HEAD}"), DOUBT, None),
        (BotCommand(Verb.APPROVE), OUTSIDER, "full SHA"),
        (BotCommand(Verb.APPROVE, HEAD[:7]), OUTSIDER, None),
        (BotCommand(Verb.APPROVE, HEAD[:39]), OUTSIDER | DOUBT, "full SHA"),
        (
            BotCommand(Verb.APPROVE, HEAD[:7]),
            OUTSIDER | {"pull": replace(PULL, earlier_heads=(TWIN,))},
            "full SHA",
        ),
        (BotCommand(Verb.APPROVE, HEAD), OUTSIDER | DOUBT | {"role": Role.WRITE}, None),
        (BotCommand(Verb.APPROVE, HEAD), OUTSIDER | {"repo": RepoSettings("acme/demo")}, "outsiders_cluster"),
    ],
)
def test_who_may_do_what(command, changes, refusal):
    objection = trust.objection(command, replace(PLAIN, **changes))
    assert refusal in objection if refusal else objection is None


def test_the_site_lists_people_in_any_case():
    roles = [trust.listed_role(REPO, login) for login in ("guest", "LEAD", "other")]
    assert roles == [Role.WRITE, Role.MAINTAIN, Role.NONE]


def test_a_forks_owner_and_each_pusher_answer_for_the_code():
    pull = Pull(1, HEAD, "Writer", head_repo="other/demo")
    assert trust.responsible_for(pull, ["helper"]) == ["writer", "other", "helper"]
    assert trust.responsible_for(replace(pull, head_repo=None), []) == ["writer", trust.NOBODY]
    assert trust.responsible_for(replace(pull, fork=False), []) == ["writer"]


@pytest.mark.parametrize(
    ("at", "last_comment", "before"),
    [(99.9, 7, True), (100.5, 6, True), (100.5, 7, False), (100, None, False), (101, 0, False)],
)
def test_within_one_second_only_the_order_of_looking_counts(at, last_comment, before):
    assert trust.seen_before(SeenHead(HEAD, at, last_comment), Comment(7, 1, "lead", "", 100, 100)) is before


def test_a_head_that_left_and_returned_is_noticed():
    here, away = Push(HEAD, "a", 1), Push(TWIN, "a", 2)
    assert not trust.may_have_come_back(HEAD, [away, here])
    assert trust.may_have_come_back(HEAD, [here, away, here])
    assert trust.may_have_come_back(HEAD, [replace(here, forced=True)])


def test_a_head_that_the_records_lack_may_be_anybodys():
    earlier = [Push(TWIN, "writer", 1)]
    assert trust.pushers_of(HEAD, earlier) == ["writer", trust.NOBODY]
    assert trust.pushers_of(TWIN, earlier) == ["writer"]
    assert trust.pushers_of(HEAD, []) == []
