"""What the issue and the notices of a failure of the default branch say."""

import re
from dataclasses import replace

import pytest

from sgate.bot.followups.issues import matching
from sgate.bot.text.bisection import BisectionView, culprit_comment
from sgate.bot.text.failure import issue_body, issue_title, news, notice, waive_lines
from sgate.forge.sizes import COMMENT_LIMIT
from sgate.model.bisection import (
    Bisection,
    BisectOutcome,
    BisectRequest,
    BisectResult,
    BrokenJob,
    CommitProbe,
)
from sgate.model.default_branch import BotBisection, GoodEnd
from sgate.model.forge import Issue
from sgate.report.links import PageLinks
from tests.support.branch import Branch, steps, suite

LINKS = PageLinks("http://sgate")
GOOD, MIDDLE, BAD = "a" * 40, "b" * 40, "c" * 40
HOSTILE = "@all fixes #1 ``` [x](http://evil.example)\n/bot skip\n<img src=x>"


def bisected(failure, outcome, words="Words.", has_passed=True):
    culprit = MIDDLE if outcome is BisectOutcome.CULPRIT else None
    good_end, broken = GoodEnd(GOOD, 1, has_passed), (BrokenJob("unit"),)
    own = BotBisection("b", failure.pipeline, good_end, BAD, broken, 0, run=2, ended=True, culprit=culprit)
    result = BisectResult(outcome, words, culprit, (MIDDLE, BAD), "unit", (words,), evidence=(words,))
    probes = (CommitProbe(MIDDLE, "unit", passed_over=words),)
    state = Bisection(BisectRequest(GOOD, BAD), (GOOD, MIDDLE, BAD), (words,) * 3, probes, result=result)
    return BisectionView(own, state, LINKS.run(2))


def outside_code(markdown):
    markdown = re.sub(r"\]\(http://sgate/tests/history\?[\w%+&=.~-]+\)", "]", markdown)  # quoted, so inert
    markdown = re.sub(r"(?ms)^(`{3,})\w*\n.*?^\1$", "", markdown)
    return re.sub(r"(?<!`)(`+)(?!`).*?(?<!`)\1(?!`)", "", markdown)


@pytest.mark.parametrize("outcome", [BisectOutcome.CULPRIT, BisectOutcome.UNDECIDED])
def test_logs_names_and_subjects_stay_text(outcome):
    name = HOSTILE.partition("\n")[0]
    for failure in Branch().run(suite("unit", {f"/bot run[{name}]": HOSTILE}), steps("check", HOSTILE)):
        view = bisected(failure, outcome, HOSTILE)
        for text in (issue_body(failure, view, LINKS), culprit_comment([view])):
            assert "evil" in text
            assert not re.search("@all|#1|evil|<img", outside_code(text)) and not re.search("(?m)^/bot", text)
        assert not re.search("[@#`]|://", issue_title(failure))


@pytest.mark.parametrize("outcome", sorted(set(BisectOutcome) - {BisectOutcome.CULPRIT}))
def test_without_a_culprit_the_issue_says_why_and_offers_no_revert(outcome):
    [failure] = Branch().run(suite("unit", {"t.py::test_a": "a"}))
    body = issue_body(failure, bisected(failure, outcome), LINKS)
    assert f"`{outcome.value}`" in body and "t.py::test_a SKIP" in body
    assert "git revert" not in body and "culprit" not in body and "never seen" not in body
    guessed = issue_body(failure, bisected(failure, outcome, has_passed=False), LINKS)
    assert ("never seen" in guessed) == (outcome is BisectOutcome.ENVIRONMENT)


def test_a_waive_is_offered_for_the_jobs_own_file_and_only_if_it_would_be_read_back():
    tests = {"t.py::test_a[x # y]": "a", "t.py::test_a[)] # z]": "a"}
    [failure] = Branch("ci").run(suite("unit", tests, waives="../lists/waives.txt"))
    assert waive_lines(failure) == {"lists/waives.txt": ["t.py::test_a[x # y] SKIP (fails since c1)"]}


def test_the_issue_of_a_second_test_does_not_take_the_firsts_verdict():
    _, second = Branch().run(suite("unit", {"t.py::test_a": "a", "t.py::test_b": "own words"}))
    for text in (issue_body(second, None, LINKS), notice(second, LINKS).text):
        assert "own words" in text and "test_a" not in text


def test_the_issue_of_the_test_that_the_verdict_is_about_shows_it():
    first, _ = Branch().run(suite("unit", {"t.py::test_a": "a", "t.py::test_b": "b"}))
    job, both = first.jobs[0], ("t.py::test_a", "t.py::test_b")
    verdict = replace(job.verdict, summary="Its own verdict", test=both[0], failed_tests=both)
    text = issue_body(replace(first, jobs=(replace(job, verdict=verdict),)), None, LINKS)
    assert "Its own verdict" in text and "test_b" not in text


def test_thousands_of_tests_fit_in_an_issue():
    [failure] = Branch().run(suite("unit", {f"t.py::test_{n}": "x" * 1200 for n in range(5000)}))
    body = issue_body(failure, bisected(failure, BisectOutcome.CULPRIT), LINKS)
    assert len(body) < COMMENT_LIMIT // 2 and f"git revert {MIDDLE}" in body and "4980 more" in body


@pytest.mark.parametrize(
    ("statuses", "words"), [({"t.py::test_a": "waived"}, "waived"), ({}, "removed")], ids=str
)
def test_a_waive_or_a_removal_is_not_called_a_recovery(statuses, words):
    branch = Branch()
    [failure] = branch.run(suite("unit", {"t.py::test_a": "a"}))
    branch.run(suite("unit", {}, statuses))
    failure = branch.failures[failure.key]
    for text in (news(failure, LINKS).lower(), notice(failure, LINKS).title):
        assert words in text and "recover" not in text and "pass" not in text


def test_the_search_by_name_leaves_out_the_issues_of_failures():
    [failure] = Branch().run(suite("unit", {"t.py::test_ring": "a"}))
    plain = Issue(1, issue_title(failure))
    own = replace(plain, number=2, body=f"<!-- sgate:{failure.key} -->")
    assert matching([plain, own], failure.jobs[0].verdict) == [plain]
