from sgate.model.trigger import Trigger, TriggerKind
from sgate.store.store import Store
from tests.support.history import add_run, job


def test_a_pass_with_a_schedules_parameters_is_a_base_only_for_runs_with_the_same():
    store, master = Store(), {"REF": "master"}
    kinds = {}, {"schedule": "clean"}, {"schedule": "nightly", "params": master}, {"params": {"REF": "mine"}}
    runs = [add_run(store, [job("unit")], **fields) for fields in kinds]
    passes = [[other.id for other in store.failures.runs_that_passed(run, "unit", 10)] for run in runs]
    assert passes == [[4, 2, 1], [2, 1], [3], [4, 1]]


def test_a_run_with_other_parameters_is_not_the_last_one_of_its_branch():
    store, bot = Store(), Trigger(TriggerKind.PULL_REQUEST, "acme/transport", branch="main")
    first, _, last = (add_run(store, [job("unit")], trigger=bot, params=it) for it in ({}, {"REF": "x"}, {}))
    assert [run.id for run, _ in store.runs.last_on_branch(last, "unit")] == [first.id]
