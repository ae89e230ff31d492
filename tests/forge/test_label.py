import pytest

from sgate.bot.followups.label import is_approved
from sgate.bot.round_robin import RoundRobin
from sgate.model.forge import Pull, Review, Role


@pytest.mark.parametrize(
    ("reviews", "approved"),
    [
        ("first:approved second:approved", True),
        ("first:approved First:approved", False),
        ("first:approved author:approved", False),
        ("first:approved outsider:approved", False),
        ("first:approved second:approved second:comment outsider:changes", True),
        ("first:approved second:approved second:dismissed", False),
        ("first:approved second:approved third:changes", False),
        ("first:approved second:changes second:approved", True),
        ("first:approved second:approved:old", False),
        ("first:approved second:approved third:changes:old", False),
    ],
)
def test_which_reviews_make_two_approvals(reviews, approved):
    given = [Review(*f"{each}:head".split(":")[:3]) for each in reviews.split()]

    def role(login):
        return Role.READ if login == "outsider" else Role.WRITE

    assert is_approved(Pull(1, "head", "author"), given, 2, role) == approved


def test_a_poll_is_bounded_and_everyone_gets_a_turn():
    round_robin = RoundRobin()
    pulls = [Pull(number, "head", "author", updated=number) for number in range(100)]
    polls = [[each.number for each in round_robin.due(pulls)] for _ in range(7)]
    assert max(map(len, polls)) == 20 and polls[0][0] == 99
    assert {number for poll in polls for number in poll} == set(range(100))

    pulls[50] = Pull(50, "new", "author", updated=50)
    polls = [[each.number for each in round_robin.due(pulls)] for _ in range(6)]
    assert polls[0][0] == 50 and len({number for poll in polls for number in poll}) == 100
