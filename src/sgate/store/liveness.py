"""What an unfinished run's stored state does not tell: whether it is driven, and whether it only waits."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from sgate.model.run import Run, State, is_all_waiting
from sgate.store.lease import is_leased
from sgate.store.store import Store


@dataclass(frozen=True)
class Liveness:
    """How a run stands, for a list that cannot afford to read each run whole."""

    run: Run
    shown_state: State
    undriven: bool = False
    job_states: dict[str, int] = field(default_factory=dict)  # as shown; empty once the run has ended


def is_undriven(store: Store, run: Run) -> bool:
    """Whether a run has not ended, and no process drives it."""
    if run.state.ended or is_leased(store.home.run_folder(run.id)):
        return False
    return not store.runs.find(run.id).state.ended  # its driver may have finished it meanwhile


def liveness(store: Store, run: Run) -> Liveness:
    """Reads only the attempts of running jobs, and agrees with `RunView.shown_run_state`."""
    if run.state.ended:
        return Liveness(run, run.state)
    shown: list[tuple[str, bool]] = []
    with store.transaction(write=False):
        sql = "SELECT name, state || '', for_base FROM jobs WHERE run = ?"
        for name, state, for_base in store.database.execute(sql, run.id):
            waits = state == State.RUNNING and not any(a.started for a in store.runs.attempts(run.id, name))
            shown.append((State.PENDING.value if waits else state, for_base))
    is_pending = is_all_waiting([state for state, _ in shown])
    counts = Counter(state for state, for_base in shown if not for_base)
    return Liveness(run, State.PENDING if is_pending else run.state, is_undriven(store, run), dict(counts))
