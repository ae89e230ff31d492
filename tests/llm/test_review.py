import json
from dataclasses import replace

import pytest

from sgate.bot.followups.run import review_markdown

pytestmark = pytest.mark.slow

TYPO = {"file": "src/ring.c", "line": 30, "message": "No such type."}


@pytest.fixture
def review(site, checkout):
    return lambda site=site, base="main": review_markdown(site, checkout.path, base)


@pytest.mark.parametrize(
    "answer",
    [
        {"findings": [TYPO]},
        {"issues": [], "comments": [{"path": "b/src/ring.c", "line": "30", "body": "No such type."}]},
        [TYPO],
        [{"location": {"path": "src/ring.c", "lines": [30]}, "explanation": "No such type."}],
        f"{json.dumps(TYPO)}\n{json.dumps({**TYPO, 'line': 1})}",
        "File: src/ring.c\nLine: 30\nIssue: No such type.",
        "I found this:\n1. `ring.c:30`: No such type.",
    ],
)
def test_a_finding_on_a_changed_line_is_shown(model, review, answer):
    model.says(answer)
    comment = review()
    assert "- `src/ring.c:30`: No such type." in comment
    assert comment.startswith("**Review by a language model**")
    assert len(model.requests) == 1


def test_a_finding_may_name_its_place_in_a_sentence(model, review):
    model.says("- In ring.c at line 30, {'a': 1} is no type.\n- README.md (line 1) is short.")
    comment = review()
    assert (comment.count("\n- "), comment.count("\n- `src/ring.c:30`: In")) == (1, 1)


def test_findings_elsewhere_are_dropped(model, review):
    others = [{**TYPO, "line": 29}, {**TYPO, "file": "README.md", "line": 1}, {**TYPO, "file": "gone.c"}]
    model.says({"findings": [*others, {**TYPO, "message": "As in gone.c:4, @maintainer."}]})
    comment = review()
    assert comment.count("\n- ") == 1
    assert "gone.c" not in comment
    assert "`@maintainer`" in comment
    assert "not on a changed line: 3" in comment


@pytest.mark.parametrize(
    "answer",
    [
        {"findings": []},
        "```json\n[]\n```",
        "No issues found. LGTM!",
        "I reviewed the diff and found no bugs.",
        "It looks fine.",
    ],
)
def test_no_findings_is_one_line(model, review, answer):
    model.says(answer)
    assert review() == "**Review by a language model** (tiny): no findings."


@pytest.mark.parametrize(
    "answer",
    [
        '{"findings": [], "more": "',
        "{}",
        "",
        {"findings": None},
        {"findings": ["It is bad."]},
        {"findings": [{"message": "It is bad."}]},
        "I cannot review this.",
        "No issues in the header, but the type is wrong.",
    ],
)
def test_a_broken_answer_is_not_an_all_clear(model, review, answer):
    model.says(answer)
    comment = review()
    assert "could not be completed" in comment and "no findings" not in comment


def test_asking_again_asks_the_model_again(model, review):
    model.sends(503, b"Loading")
    assert "could not be completed" in review()
    model.says([TYPO])
    assert "No such type." in review()


def test_only_invented_findings_leave_none(model, review):
    model.invents()
    assert review().endswith(": no findings on changed lines. Dropped, as not on a changed line: 1.")


def test_what_was_not_read_is_named(model, review, checkout):
    checkout.commit({"blob.bin": "\0", "z.c": "int filler;\n" * 9000, "zz.c": "int last;\n"})
    assert (
        "no findings in what it read. Not reviewed, or only in part: `blob.bin`, `z.c`, `zz.c`." in review()
    )
    assert len(model.requests) == 6


def test_a_renamed_file_counts_only_with_its_new_lines(model, review, checkout):
    checkout.git("mv", "src/ring.c", "src/a pool.c")
    checkout.commit({})
    model.says([{**TYPO, "file": "src/a pool.c", "line": line} for line in (1, 30)])
    assert review().count("pool.c:") == 1


def test_nothing_is_sent_without_a_model_or_a_diff(model, site, review):
    assert "site file" in review(replace(site, model=None))
    assert "could not be completed" in review(base="no-such-branch")
    assert "no new lines" in review(base="change")
    assert not model.requests
