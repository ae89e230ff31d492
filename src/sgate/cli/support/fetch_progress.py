"""Shows how far a fetch has come, on standard error: a bar on a terminal, and else a line now and then."""

from __future__ import annotations

import contextlib
import sys
import time
from collections.abc import Callable, Iterator

from sgate.cli.support.common import warn
from sgate.report.formatting import size_text
from sgate.report.run.artifacts import amount_text
from sgate.report.terminal import can_redraw, unguarded

_LINE_GAP_S = 5
_REDRAW_S = 0.1


@contextlib.contextmanager
def fetch_progress(count: int, size_bytes: int) -> Iterator[Callable[[int, int], None]]:
    """Yield a function that takes the number of files and of bytes that were just written."""
    done_files = done_bytes = 0
    is_bar = can_redraw(sys.stderr)
    gap_s = _REDRAW_S if is_bar else _LINE_GAP_S
    due = time.monotonic() + gap_s

    def advance(files: int, more_bytes: int) -> None:
        nonlocal done_files, done_bytes, due
        done_files, done_bytes = done_files + files, done_bytes + more_bytes
        if time.monotonic() >= due:
            due = time.monotonic() + gap_s
            text = f"{done_files:,} of {count:,} files, {size_text(done_bytes)} of {size_text(size_bytes)}"
            show(text, done_bytes)

    warn(f"Fetching {amount_text(count, size_bytes)}." if count else "All files are there already.")
    with _bar(size_bytes) if is_bar else contextlib.nullcontext(lambda text, _: warn(text)) as show:
        yield advance


@contextlib.contextmanager
def _bar(size_bytes: int) -> Iterator[Callable[[str, int], None]]:
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TransferSpeedColumn

    console = Console(file=unguarded(sys.stderr))
    with Progress(
        BarColumn(), "{task.description}", TransferSpeedColumn(), console=console, transient=True
    ) as bar:
        task = bar.add_task("", total=size_bytes)
        yield lambda text, done_bytes: bar.update(task, description=text, completed=done_bytes)
