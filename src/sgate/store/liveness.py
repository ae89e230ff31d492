"""What is true of an unfinished run besides its stored state: whether it is driven, and whether it waits."""

from __future__ import annotations

from sgate.model.run import Run
from sgate.store.lease import is_leased
from sgate.store.store import Store


def is_undriven(store: Store, run: Run) -> bool:
    """Whether a run has not ended, and no process drives it."""
    if run.state.ended or is_leased(store.home.run_folder(run.id)):
        return False
    return not store.runs.find(run.id).state.ended  # its driver may have finished it meanwhile
