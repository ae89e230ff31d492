"""The steps that sgate adds for the workspace: the checkout, keeping artifacts, and the clean-up."""

from __future__ import annotations

from collections.abc import Sequence

from sgate.protocol.files import remove_tree
from sgate.runner.failure import Failed, storage_failure
from sgate.runner.session import Session
from sgate.runner.workspace import artifacts, checkout


def fill(session: Session) -> None:
    """Writes the source and the inputs into the workspace, and points the paths in them at it."""
    spec, paths = session.spec, session.paths
    try:
        with session.limits.termination.interrupts(checkout.TAG):
            session.exchange.mkdir(mode=0o700)
            paths.file_times = checkout.check_out(paths.blobs, spec, paths.root)
            confinement = session.launcher.confinement
            confinement.redirect_links()
            if spec.inputs:
                from sgate.runner.workspace.relocation import relocate

                paths.originals = relocate(spec, paths, confinement.source)
    except (OSError, ValueError) as error:
        raise Failed(storage_failure(error, checkout.TAG)) from error


def keep_artifacts(session: Session) -> tuple[str, list[str]]:
    """Stores the job's artifacts. Returns their tree, and the patterns that match nothing."""
    workspace = session.workspace
    with session.limits.termination.interrupts(artifacts.TAG):
        names, unmatched = artifacts.find(workspace, session.spec.work.artifacts)
        for name in sorted(name for name in names if session.mask(name) != name):
            session.note(artifacts.TAG, f"warning: {name} is not kept, because its name holds a secret")
            names.remove(name)
        paths, seen_as = session.paths, session.inside(workspace)
        tree = artifacts.store(paths.blobs, workspace, seen_as, names, paths.file_times, paths.originals)
        return tree, unmatched


def check_artifacts(session: Session, unmatched: Sequence[str]) -> None:
    """Fails for a plain artifact path that matches nothing, and warns for a wildcard."""
    tests = session.spec.work.tests
    if not (tests and tests.shards > 1):  # a shard may get no test; the engine looks at all of them together
        artifacts.require_named(unmatched)
    for pattern in unmatched:
        session.note(artifacts.TAG, f"warning: nothing matches {pattern}")


def clean_up(session: Session) -> None:
    """Removes the workspace of an attempt that passed, unless the job has artifacts."""
    if not session.spec.work.artifacts:  # else later jobs may load libraries from here
        remove_tree(session.folder.workspace)
