from sgate.protocol.backoff import back_off_s


def test_pauses_grow_up_to_the_longest():
    assert [back_off_s(count, 2, 60, factor=3) for count in (0, 1, 2, 3, 4, 10**9)] == [2, 6, 18, 54, 60, 60]
