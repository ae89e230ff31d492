"""What an unfinished run's stored state does not tell: whether it is driven, and whether it only waits."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, field

from sgate.model.run import Run, State, is_all_waiting, is_waiting
from sgate.store.lease import is_leased, suspended_holder
from sgate.store.store import Store


@dataclass(frozen=True)
class Liveness:
    """How a run stands, for a list that cannot afford to read each run whole."""

    run: Run
    shown_state: State
    undriven: str = ""  # what `why_undriven` says
    job_states: dict[str, int] = field(default_factory=dict)  # as shown; empty once the run has ended


def why_undriven(store: Store, run: Run) -> str:
    """What to tell users if no process drives an unfinished run, with the cure. Otherwise empty."""
    if run.state.ended:
        return ""
    folder = store.home.run_folder(run.id)
    if pid := suspended_holder(folder):
        return (
            f"The process that drives run {run.id} is suspended, so this may be out of date. "
            f"Go on with `fg` in its terminal, or `kill -CONT {pid}`."
        )
    if is_leased(folder) or store.runs.find(run.id).state.ended:  # it may have been finished meanwhile
        return ""
    or_bot = ", or start the bot's `sgate serve` again" if run.trigger.by_server else ""
    return (
        f"No process drives run {run.id}, so this may be out of date. "
        f"Go on with `sgate resume {run.id}`{or_bot}."
    )


def liveness(store: Store, run: Run) -> Liveness:
    """Reads only the attempts of running jobs, and agrees with `RunView.shown_run_state`."""
    if run.state.ended:
        return Liveness(run, run.state)
    shown: list[tuple[str, bool]] = []
    with store.transaction(write=False):
        sql = "SELECT name, state || '', for_base FROM jobs WHERE run = ?"
        for name, state, for_base in store.database.execute(sql, run.id):
            waits = state == State.RUNNING and is_waiting(store.runs.attempts(run.id, name))
            shown.append((State.PENDING.value if waits else state, for_base))
    is_pending = is_all_waiting([state for state, _ in shown])
    counts = Counter(state for state, for_base in shown if not for_base)
    return Liveness(run, State.PENDING if is_pending else run.state, why_undriven(store, run), dict(counts))
