import time

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from sgate.forge.http import rest
from sgate.forge.http.rate_limits import RateLimits
from sgate.forge.sizes import markdown

PIECES = ["Prose.", "`@someone` and more", "```text\n@someone\n~~~\n```", "````\n```\n@someone\n````"]


@given(st.lists(st.sampled_from(PIECES), min_size=10, max_size=30), st.integers(80, 300))
def test_a_cut_comment_fits_and_wakes_no_quoted_text(pieces, limit):
    cut = markdown("\n\n".join([*pieces, "<!-- sgate:7 -->"]), limit)

    tokens = MarkdownIt().parse(cut)
    prose = [each.content for token in tokens for each in token.children or [] if each.type == "text"]
    assert len(cut) <= limit and "@" not in "".join(prose)
    assert (tokens[-1].type, tokens[-1].content) == ("html_block", "<!-- sgate:7 -->")


def test_pauses_grow_while_writes_stay_limited():
    limits = RateLimits()

    def pause_s():
        limits.paused_until = 0
        assert limits.note(403, {}, "You have exceeded a secondary rate limit", write=True)
        limits.note(200, {}, "", write=False)
        return round((limits.paused_until - time.time()) / 60)

    assert [pause_s() for _ in range(3)] == [1, 2, 4]
    limits.note(201, {}, "", write=True)
    assert pause_s() == 1


def test_spare_writes_leave_a_reserve_in_each_minute_and_hour(monkeypatch):
    limits, now, sent = RateLimits(limits_writes=True), 1e9, []
    monkeypatch.setattr("sgate.protocol.steady.now", lambda: now)
    for _ in range(700):
        sent.append(now := max(now + 0.1, limits.spare_writes_at()))
        limits.note(201, {}, "", write=True)

    def most_in(span_s):
        return max(sum(start <= each < start + span_s - 0.01 for each in sent) for start in sent)

    assert (most_in(60), most_in(3600)) == (50, 300)


def test_another_server_is_spared_only_once_it_has_refused():
    limits = RateLimits()
    limits.note(403, {"retry-after": "5"}, "", write=True)
    assert limits.spare_writes_at() == pytest.approx(limits.paused_until + 5)

    limits = RateLimits()
    for _ in range(400):
        limits.note(201, {}, "", write=True)
    assert limits.spare_writes_at() == 0
    limits.note(403, {"retry-after": "5"}, "", write=True)
    assert limits.spare_writes_at() > time.time() + 3000


def test_retry_after_may_be_a_date_and_is_bounded():
    limits = RateLimits()
    dates = {"date": "Mon, 02 Mar 2026 10:00:00 GMT", "retry-after": "Mon, 02 Mar 2026 10:05:00 GMT"}
    limits.note(503, dates, "", write=False)
    assert 240 < limits.paused_until - time.time() <= 300
    limits.note(429, {"retry-after": "99999999", "date": "soon"}, "", write=False)
    assert limits.paused_until - time.time() < 7200


def test_the_cache_drops_what_was_used_longest_ago():
    kept, big = rest.ResponseCache(), rest.CachedResponse("tag", bytes(30 << 20), None)
    for address in ("a", "b", "a", "c"):
        kept.put(address, big)
    assert [kept.get(address) is big for address in "abc"] == [True, False, True]
