"""An attempt's workspace: filling it, keeping its artifacts, and leaving it."""

from __future__ import annotations

from collections.abc import Sequence

from sgate.protocol.files import remove_tree
from sgate.runner import artifacts, checkout
from sgate.runner.failure import Failed
from sgate.runner.journal import storage_failure
from sgate.runner.session import Session


def fill(session: Session) -> None:
    try:
        with session.limits.termination.interrupts(checkout.TAG):
            session.exchange.mkdir(mode=0o700)
            session.paths.timeline = checkout.check_out(
                session.paths.blobs, session.spec, session.folder.workspace
            )
            session.launcher.confinement.redirect_links()
    except (OSError, ValueError) as error:
        raise Failed(storage_failure(error, checkout.TAG)) from error


def keep_artifacts(session: Session) -> tuple[str, list[str]]:
    """Their tree, and the patterns that match nothing."""
    workspace = session.workspace
    with session.limits.termination.interrupts(artifacts.TAG):
        names, unmatched = artifacts.find(workspace, session.spec.work.artifacts)
        for name in sorted(name for name in names if session.mask(name) != name):
            session.note(artifacts.TAG, f"warning: {name} is not kept, because its name holds a secret")
            names.remove(name)
        blobs, timeline = session.paths.blobs, session.paths.timeline
        return artifacts.store(blobs, workspace, session.inside(workspace), names, timeline), unmatched


def check_artifacts(session: Session, unmatched: Sequence[str]) -> None:
    artifacts.require_named(unmatched)
    for pattern in unmatched:
        session.note(artifacts.TAG, f"warning: nothing matches {pattern}")


def leave(session: Session) -> None:
    """Clears up after an attempt that passed."""
    if not session.spec.work.artifacts:  # paths that a build baked in lead into its workspace
        remove_tree(session.folder.workspace)
