"""Every promise of the ledger holds in every history. `python -m tests.simulation SEED` tells one."""

import pytest

from tests.simulation.history import History

pytestmark = pytest.mark.slow

HISTORIES, AT_ONCE = 1000, 100


@pytest.mark.parametrize("first", range(0, HISTORIES, AT_ONCE))
def test_promises_hold(first):
    endings = set()
    for seed in range(first, first + AT_ONCE):
        try:
            endings.update(view.run.state.value for view in History(seed).play().views)
        except Exception as error:
            raise AssertionError(f"replay it with: python -m tests.simulation {seed}") from error
    assert endings == {"passed", "failed", "error", "cancelled"}


@pytest.mark.parametrize("seed", [2190, 2494, 5803, 8418, 12043, 13042, 13086, 14364, 15263, 17625])
def test_promises_hold_when_late_files_meet_late_answers(seed):
    assert all(view.run.state.value != "running" for view in History(seed).play().views)


def test_seed_gives_the_same_history_again():
    for seed in range(10):
        assert History(seed).play().clock.trace == History(seed).play().clock.trace
