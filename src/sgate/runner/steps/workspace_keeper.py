"""`WorkspaceKeeper`: fills a job's workspace, and removes it once nothing needs it."""

from __future__ import annotations

import contextlib
import glob

from sgate.protocol.files import remove_tree
from sgate.runner.failure import Failed, storage_failure
from sgate.runner.session import Session
from sgate.runner.workspace import artifacts, checkout


class WorkspaceKeeper:
    """A workspace in scratch always goes. One in the work directory may stay until `gc`."""

    def __init__(self, session: Session) -> None:
        self._session, self._paths = session, session.paths
        self._retired = self._paths.root.with_name("workspace-retired")
        self._is_needed = self._is_retired = False

    def fill(self) -> None:
        """Writes the source and the inputs into the workspace, and points the paths in them at it."""
        paths, node = self._paths, self._session.nodes[0]
        if not paths.scratch:
            try:
                return self._check_out()
            except (OSError, ValueError) as error:
                remove_tree(paths.root)  # at once, since it may have filled the disk that the log is on
                raise Failed(storage_failure(error, checkout.TAG)) from error
        from sgate.runner.workspace import scratch

        try:
            paths.scratch.make()
            paths.root.parent.mkdir(parents=True)
        except OSError as error:
            raise scratch.unusable(paths.scratch.top, error, node) from error
        try:
            self._check_out()
        except (OSError, ValueError) as error:
            raise Failed(scratch.checkout_failure(paths.scratch.top, error, node)) from error

    def provide_for(self, names: set[str]) -> set[str]:
        """Sees to it that later jobs find what these artifacts lead to. Returns the files to add for that."""
        from sgate.runner.workspace.needed import Needs

        session = self._session
        source = (entry.path for entry in session.launcher.confinement.source)
        needs = Needs(session.spec, self._paths, names, source, session.environment.outputs.values())
        first = min(needs.files, default=None)
        if not self._paths.scratch:
            self._is_needed = bool(first or needs.stuck)
            if self._is_needed:
                reason = (
                    f"{first} is needed, and is no artifact" if first else f"{needs.stuck} may lead into it"
                )
                session.note(artifacts.TAG, f"the workspace stays until gc: {reason}")
            return set()
        if needs.stuck:
            session.note(artifacts.TAG, f"{needs.stuck} may lead into this workspace, which will be gone")
        if first:
            session.note(artifacts.TAG, f"{first} is kept too, since an artifact or output leads to it")
        return artifacts.find(session.workspace, list(map(glob.escape, needs.files)))[0]

    def retire(self, is_evidence: bool) -> None:
        """Moves the workspace aside, unless it is to stay.

        Jobs that start on the result then never meet a workspace that is about to go.
        """
        if self._paths.scratch or not (is_evidence or self._is_needed):
            self._is_retired = True
            with contextlib.suppress(OSError):
                self._paths.root.rename(self._retired)

    def remove(self) -> None:
        """Removes a workspace that is retired, or lies in scratch."""
        if self._paths.scratch:
            self._paths.scratch.remove()
        elif self._is_retired:
            remove_tree(self._retired)
            self._paths.aliases.remove()

    def _check_out(self) -> None:
        session, spec, paths = self._session, self._session.spec, self._paths
        with session.limits.termination.interrupts(checkout.TAG):
            session.exchange.mkdir(mode=0o700)
            paths.file_times = checkout.check_out(paths.blobs, spec, paths.root)
        if paths.scratch and len(session.nodes) > 1:
            from sgate.runner.replicas.sync import Replicas

            session.replicas = Replicas(spec, paths, session.launcher)
        with session.limits.termination.interrupts(checkout.TAG):
            confinement = session.launcher.confinement
            confinement.redirect_links()
            if spec.inputs:
                from sgate.runner.workspace.relocation import relocate

                paths.originals = relocate(spec, paths, confinement.source)
