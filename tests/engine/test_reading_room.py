import threading
from types import SimpleNamespace

import pytest

from sgate.cluster.transport.interface import NoAnswer
from sgate.engine.logs.reading_room import Desk
from sgate.model.site import ClusterSettings


def desk_of(call, patience_s=60):
    return Desk(SimpleNamespace(settings=ClusterSettings("far", ssh=("login",)), call=call), patience_s)


def test_a_hanging_link_holds_up_nobody_and_is_not_asked_twice():
    released, asked = threading.Event(), []
    desk = desk_of(lambda function: asked.append(function) or released.wait(), patience_s=0.05)
    for _ in range(2):
        with pytest.raises(NoAnswer):
            desk.call(print)
    released.set()
    assert len(asked) <= 1


def test_only_a_link_that_worked_before_is_tried_again():
    answers = iter([None, "first", None, "second", None, None, "unasked"])

    def call(_):
        if answer := next(answers):
            return answer
        raise NoAnswer("lost")

    desk = desk_of(call)
    with pytest.raises(NoAnswer):
        desk.call(print)
    assert [desk.call(print), desk.call(print)] == ["first", "second"]
    with pytest.raises(NoAnswer):
        desk.call(print)
