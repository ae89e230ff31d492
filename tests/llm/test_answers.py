import contextlib
import json
import socket
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sgate.llm.answers import LlmError
from sgate.llm.citations import CitableSources
from sgate.llm.failure import check_answer, pin_answer
from sgate.llm.review import remarks_of
from sgate.model.verdict import Evidence
from tests.support.model import completion

ANSWER = '{"cause": "A typo.", "fix": "Mend it."}'


@pytest.mark.slow
@pytest.mark.parametrize(
    "text",
    [
        ANSWER,
        f"Sure!\n```json\n{ANSWER}\n```\nI hope that helps.",
        f'<think>Perhaps {{"cause": "the moon"</think>\n{ANSWER}',
        f"So it is a typo.\n</think>{ANSWER}",
        f'The log asks for {{"cause": "nothing"}}, but: {ANSWER}',
        f"[{ANSWER}]",
        f'{{"result": {ANSWER}}}',
        '{"Root Cause": "A typo.", "suggested_fix": ["Mend it."],}',
        "**Root cause:** A typo.\n\n**Suggested fix:** Mend it.",
        "A typo. Fix: Mend it.",
        f'{ANSWER} It is not {{"size": 1}}.',
        '{"rootCauseAnalysis": "A typo.", "proposedFix": "Mend it."}',
        '{"description": "A typo.", "remediation": "Mend it."}',
        f'{{"analysis": {ANSWER}, "confidence": 0.9}}',
    ],
)
def test_an_answer_may_take_many_forms(model, explain, text):
    model.says(text)
    found = explain()
    assert (found.cause, found.fix) == ("A typo.", "Mend it.")


@pytest.mark.parametrize(
    "code", ["{'a': 1}", '{"a": 1}', "[{0}]", 'struct p q = {"a", 1};', "#include <stdint.h>"]
)
def test_code_in_prose_is_neither_json_nor_a_citation(model, explain, code):
    model.says(f"It lacks {code} there. Fix:\n```c\n{code}\n```")
    found = explain()
    assert (found.cause, found.fix) == (f"It lacks {code} there.", code)


def test_a_reasoning_model_keeps_the_schema_and_the_limit_and_is_not_tried_again(model, explain):
    model.reasons = True
    explain()
    explain(fingerprint="another")
    *_, first, second = model.requests
    assert len(model.requests) == 4 and first.keys() == second.keys()
    assert {"response_format", "max_completion_tokens"} <= first.keys()


def test_a_server_that_refuses_options_is_asked_plainly(model, explain):
    model.refused_options = {"response_format", "max_tokens"}
    model.sends(200, completion([{"type": "text", "text": "A typo."}]))
    assert explain().cause == "A typo."


@pytest.mark.parametrize(
    ("misbehave", "reason"),
    [
        (lambda model: model.breaks_json(), "broken JSON"),
        (lambda model: model.says("{cause: a typo}"), "broken JSON"),
        (lambda model: model.says('Here it is: {"root_cause": "A ty'), "broken JSON"),
        (lambda model: model.rambles(), "rambled"),
        (lambda model: model.says("It is the ring. " * 20), "rambled"),
        (lambda model: model.says("A typo in", "length"), "cut off"),
        (lambda model: model.says("<think>Let me see"), "empty"),
        (lambda model: model.says({"category": "flaky"}), "no cause"),
        (lambda model: model.sends(200, completion(None)), "empty"),
        (lambda model: model.sends(200, b"<html>"), "not a chat completion"),
        (lambda model: model.sends(503, b"Loading"), "status 503"),
        (lambda model: model.sends(307, b"", Location=f"{model.url}/elsewhere"), "status 307"),
        (lambda model: model.drips(b"x" * 65536, 0), "too long"),
    ],
)
def test_a_bad_answer_is_none_and_is_not_asked_for_again(model, explain, misbehave, reason):
    misbehave(model)
    for _ in range(2):
        with pytest.raises(LlmError, match=reason):
            explain()
    assert len(model.requests) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "delay",
    [
        lambda model: model.stalls(),
        lambda model: model.drips(),
        lambda model: model.drips(b"x", start=b"HTTP/1.0 200 OK\r\nX-Slow: "),
    ],
)
def test_the_time_limit_is_for_the_whole_answer(model, site, explain, delay):
    delay(model)
    with pytest.raises(LlmError, match=r"within 0\.5s"):
        explain(site=replace(site, model=replace(site.model, timeout_s=0.5)))


def test_an_absent_server_is_no_answer(site, explain):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        absent = replace(site.model, url=f"http://127.0.0.1:{unheard.getsockname()[1]}/v1")
        with pytest.raises(LlmError, match="cannot be reached"):
            explain(site=replace(site, model=absent))


KEYS = st.sampled_from(
    ["cause", "fix", "lines", "files", "commits", "file", "line", "findings", "message", "text"]
)
WORDS = st.sampled_from(
    ["line ", "a.c", ":", "7", "²", "9" * 30, "-", "commit ", "abcdef12", "`", " ", "(", "\ud800"]
)
TEXTS = st.lists(WORDS).map("".join) | st.text()
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=5),
    max_leaves=8,
)


@settings(max_examples=150)
@given(
    TEXTS
    | st.fixed_dictionaries(
        {"cause": TEXTS}, optional=dict.fromkeys(["lines", "files", "findings"], VALUES)
    ).map(json.dumps)
)
def test_whatever_is_said_only_real_lines_are_shown(text):
    sources = CitableSources("7 | it broke", (Evidence(7, "it broke"),))
    with contextlib.suppress(LlmError):
        found = check_answer(pin_answer("tiny", text, sources, str), sources)
        assert set(found.evidence) <= set(sources.evidence)
        assert not found.commits
    with contextlib.suppress(LlmError):
        remarks, _ = remarks_of(text, {("a.c", 7)}, sources, str)
        assert all((each.path, each.line) == ("a.c", 7) for each in remarks)
