"""Drives a run from a terminal or a pipe, and cancels it on Ctrl-C."""

from __future__ import annotations

import contextlib
import signal
import time
from collections.abc import Iterator

from sgate.cli.support.progress import Display
from sgate.engine.clusters import Clusters
from sgate.engine.logs.follow import LogFollower
from sgate.engine.loop.driver import Driver
from sgate.model.errors import Interrupted, SgateError, StoreRepaired
from sgate.model.run import RunView
from sgate.store.store import Store


def drive(
    store: Store, clusters: Clusters, run_id: int, as_json: bool, detailed_log: bool = False
) -> RunView:
    """Drive a run to its end, and show its progress. The caller must hold the run's lease."""
    with contextlib.closing(Display(as_json, LogFollower(clusters) if detailed_log else None)) as display:
        with contextlib.suppress(StoreRepaired):  # a new driver then takes over, as after a crash
            return _drive(store, clusters, run_id, display)
        try:
            return _drive(store, clusters, run_id, display)
        except StoreRepaired as error:  # `main` would start the run anew
            raise SgateError(f"{error} Check its disk, then go on with `sgate resume {run_id}`.") from None


def _drive(store: Store, clusters: Clusters, run_id: int, display: Display) -> RunView:
    display.show(store.runs.view(run_id))
    driver = Driver(store, clusters, run_id, display)
    with _cancel_on_signals(driver, run_id):
        return driver.drive()


@contextlib.contextmanager
def _cancel_on_signals(driver: Driver, run_id: int) -> Iterator[None]:
    """Make the first Ctrl-C or SIGTERM cancel the jobs and wait. A second Ctrl-C leaves at once."""
    first_at: float | None = None

    def on_signal(number: int, _: object) -> None:
        nonlocal first_at
        driver.interrupt()
        first_at = first_at or time.monotonic()
        # Wrappers such as `uv run` and `timeout` pass on a signal that the whole group already got.
        if number == signal.SIGINT and time.monotonic() > first_at + 1:
            raise Interrupted(f"Left before the jobs were gone. Finish with `sgate cancel {run_id}`.")

    before = {number: signal.signal(number, on_signal) for number in (signal.SIGINT, signal.SIGTERM)}
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
