import pytest

from sgate.model.bot import Message, Urgency
from sgate.store.bot import BotStore
from sgate.store.store import Store


@pytest.fixture
def outbox():
    return BotStore(Store().database, "acme/demo").outbox


def put(outbox, key, text, due=10, urgency=Urgency.COMMENT, **more):
    return outbox.put(key, Message(1, text), urgency, due, **more)


def test_only_the_latest_text_is_sent_and_only_once(outbox):
    put(outbox, "a", "one")
    sending = outbox.next(1, 10)
    put(outbox, "a", "two")
    put(outbox, "a", "three")
    outbox.sent(sending, 55, 11)
    edit = outbox.next(1, 11)
    assert (edit.message.text, edit.comment) == ("three", 55)
    outbox.sent(edit, 55, 12)
    assert put(outbox, "a", "three") is None and outbox.next(1, 99) is None


def test_an_older_run_does_not_overwrite_a_newer(outbox):
    put(outbox, "job", "newer", rank=2)
    put(outbox, "job", "older", rank=1)
    assert outbox.next(1, 10).message.text == "newer"


def test_progress_comes_ever_more_seldom_but_the_outcome_at_once(outbox):
    now = 10
    for edit in range(30):
        put(outbox, "a", str(edit), now, progress=True)
        now = max(now, outbox.next(1, now).due)
        outbox.sent(outbox.next(1, now), 55, now)
    assert now > 3600
    put(outbox, "a", "progress", now, progress=True)
    put(outbox, "a", "outcome", now)
    assert outbox.next(1, now).due == now


def test_a_message_that_keeps_failing_does_not_hold_up_the_gate(outbox):
    put(outbox, "gate", "red", urgency=Urgency.DECIDED_GATE)
    put(outbox, "comment", "why")
    for _ in range(3):
        assert outbox.next(1, 10).key == "comment"
        outbox.failed(outbox.next(1, 10), 10)
    assert outbox.next(1, 10).key == "gate"


def test_while_writes_are_scarce_only_progress_and_jobs_wait(outbox):
    for key in ("progress", "news"):
        put(outbox, key, "first")
        outbox.sent(outbox.next(1, 10), 55, 10)
    put(outbox, "news", "run 7 has started")
    for key in ("progress", "news"):
        put(outbox, key, "one job is done", progress=True)
    put(outbox, "job", "red", urgency=Urgency.JOB)
    put(outbox, "gate", "red", urgency=Urgency.DECIDED_GATE)

    sent = []
    while unsent := outbox.next(1, 20, spare_at=80):
        sent.append((unsent.key, unsent.due))
        outbox.sent(unsent, 55, 20)
    assert sent == [("news", 10), ("gate", 10), ("progress", 80), ("job", 80)]


def test_after_a_restart_whatever_was_unsent_is_in_doubt(outbox):
    put(outbox, "a", "one")
    assert not outbox.next(1, 10).tries
    assert outbox.resume() == [1] and outbox.next(1, 10).tries
