"""An attempt's workspace: filling it, keeping its artifacts, and leaving it."""

from __future__ import annotations

from collections.abc import Sequence

from sgate.protocol.files import remove_tree
from sgate.runner.failure import Failed, storage_failure
from sgate.runner.session import Session
from sgate.runner.workspace import artifacts, checkout


def fill(session: Session) -> None:
    try:
        with session.limits.termination.interrupts(checkout.TAG):
            session.exchange.mkdir(mode=0o700)
            session.paths.timeline = checkout.check_out(
                session.paths.blobs, session.spec, session.folder.workspace
            )
            confinement = session.launcher.confinement
            confinement.redirect_links()
            if session.spec.inputs:
                from sgate.runner.workspace.relocation import relocate

                session.paths.originals = relocate(session.spec, session.paths, confinement.source)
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
        paths, seen_as = session.paths, session.inside(workspace)
        return artifacts.store(
            paths.blobs, workspace, seen_as, names, paths.timeline, paths.originals
        ), unmatched


def check_artifacts(session: Session, unmatched: Sequence[str]) -> None:
    tests = session.spec.work.tests
    if not (tests and tests.shards > 1):  # a shard may get no test; the engine looks at all of them together
        artifacts.require_named(unmatched)
    for pattern in unmatched:
        session.note(artifacts.TAG, f"warning: nothing matches {pattern}")


def leave(session: Session) -> None:
    """Clears up after an attempt that passed."""
    if not session.spec.work.artifacts:  # libraries that are no artifacts are loaded from here
        remove_tree(session.folder.workspace)
