"""What the views say of a bisection."""

from dataclasses import replace

from markdown_it import MarkdownIt

from sgate.cli.support.progress import exit_code
from sgate.model.bisection import Bisection, BisectOutcome, BisectRequest, BisectResult, CommitProbe
from sgate.model.revision import Snapshot
from sgate.model.run import Run, RunView, State
from sgate.report.bisection import bisection_news
from sgate.report.run.html import run_html
from sgate.report.run.json import run_json
from sgate.report.run.markdown import run_markdown
from sgate.report.run.text import run_text

NASTY = "<x-bad> ``` \x1b[2J @all"
COMMITS = tuple(letter * 40 for letter in "abcde")
A, B, C, D, E = COMMITS
SEARCHING = Bisection(
    BisectRequest(A, E),
    COMMITS,
    subjects=(NASTY,) * 5,
    authors=(NASTY,) * 5,
    probes=(
        CommitProbe(E, "unit", ("n1",), failed=2),
        CommitProbe(A, "unit", ("n1",), passed=2),
        CommitProbe(E, "unit", ("n1",), passed=1, failed=3),
        CommitProbe(B, "unit", passed_over=NASTY),
    ),
    range=(C, D),
    purpose="narrowing the range",
)
FOUND = BisectResult(BisectOutcome.CULPRIT, NASTY, C, (C,), "unit", (NASTY,), ("n1",), (NASTY,))
UNDECIDED = BisectResult(BisectOutcome.UNDECIDED, "The budget ended.", None, (C, D), "unit")


def view_of(result, state=State.FAILED, **fields):
    bisection = replace(SEARCHING, result=result, **fields)
    return RunView(
        Run("demo", "sgate.yml", Snapshot("", "", "", E), 0, state=state, bisection=bisection), (), {}
    )


def test_the_report_sums_each_commits_trials_and_says_how_to_revert():
    text = run_text(view_of(FOUND), 0, colour=False)
    assert [line[:10] for line in text.split("\n")[1:4]] == [A[:10], B[:10], E[:10]]
    assert "5 failed, 1 passed" in text and f"git revert {C}" in text and "(4 probes, 8 trials)" in text
    assert run_json(view_of(FOUND, merges=(C,)))["revert"] == f"git revert -m 1 {C}"


def test_an_undecided_one_names_the_ends_with_which_to_go_on():
    text = run_text(view_of(UNDECIDED), 0, colour=False)
    assert f"--good {B[:10]} --bad {D[:10]}" in text and "revert" not in text


def test_the_exit_code_follows_the_outcome():
    flaky = replace(UNDECIDED, outcome=BisectOutcome.FLAKY)
    views = (
        view_of(FOUND),
        view_of(flaky),
        view_of(UNDECIDED, State.PASSED),
        view_of(UNDECIDED, State.CANCELLED),
    )
    assert [exit_code(view.run) for view in views] == [0, 0, 3, 130]


def test_one_that_has_not_ended_shows_how_far_it_is():
    view = view_of(None, State.RUNNING)
    assert (run_json(view)["outcome"], run_json(view)["range"], exit_code(view.run)) == (None, [C, D], 3)
    for shown in (run_text(view, 0, colour=False), run_html(view, {}, {}, 0)):
        assert "2 commits suspected; narrowing the range" in shown


def test_progress_tells_each_probe_once():
    before = replace(SEARCHING, probes=SEARCHING.probes[:1])
    now = replace(SEARCHING, probes=SEARCHING.probes[:2])
    assert bisection_news(before, now) == [f"{A[:10]} unit on n1: 2 passed"]
    assert bisection_news(now, now) == []


def test_users_text_stays_text():
    view = view_of(FOUND)
    page = run_html(view, {}, {}, 0)
    assert "<x-bad" not in page and "&lt;x-bad&gt;" in page and f"git revert {C}" in page
    assert "\x1b" not in run_text(view, 0, colour=False)
    blocks = MarkdownIt().parse(run_markdown(view, 0))
    assert [block.type for block in blocks if "x-bad" in block.content] == ["fence"]
