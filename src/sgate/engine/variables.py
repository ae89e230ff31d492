"""What a run's jobs inherit. It never enters the database."""

from __future__ import annotations

import contextlib
import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path

from sgate.cluster.cluster import Cluster
from sgate.engine.credentials import inherited_credentials
from sgate.engine.secrets import logins_of, readable_secrets, secrets_of
from sgate.host.artifacts import texts_in_tree
from sgate.model.errors import InputError
from sgate.model.job import Job
from sgate.model.run import JobRun, Origin
from sgate.model.site import Site
from sgate.protocol.environment import without_slurm_job
from sgate.protocol.files import read_if_there, write_atomically
from sgate.protocol.spec import Private

_FILE = "environment.json"
_SHORTEST_TOKEN = 12  # a shorter one may be a placeholder, which other variables hold by chance


class Variables:
    """A run with an origin inherits nothing, whichever process drives it."""

    def __init__(
        self,
        site: Site,
        run_folder: Path,
        origin: Origin | None,
        find_job: Callable[[str], tuple[JobRun, Cluster]] | None = None,
    ) -> None:
        """`find_job` gives a job of the run by its name, with its cluster. `private` needs it."""
        self._find_job = find_job
        self._site, self._file, self._origin = site, run_folder / _FILE, origin
        self._callers: dict[str, str] = json.loads(read_if_there(self._file) or "null") or dict(os.environ)
        self._inherited: dict[str, dict[str, str]] = {}  # by cluster
        self._credentials: dict[str, set[str]] = {}  # among those
        self._seen_by: dict[str, set[str]] = {}  # by needed job
        self._handed_on: dict[tuple[str, str], set[str]] = {}  # by that and its artifacts

    def remember(self) -> None:
        """Keep the caller's environment until the run ends, for a `resume` from another shell."""
        if not self._origin:
            write_atomically(self._file, json.dumps(self._inheritable(os.environ)), 0o600)

    def forget(self) -> None:
        self._file.unlink(missing_ok=True)

    def private(self, job: Job, cluster: Cluster) -> Private:
        site, origin = self._site, self._origin
        secrets, logins = secrets_of(site, job, origin), logins_of(site, job, origin)
        masked = self._within_reach(job, cluster).difference(secrets.values())
        return Private(self._inherited_on(cluster), secrets, logins, tuple(sorted(masked)))

    def _inherited_on(self, cluster: Cluster) -> dict[str, str]:
        if cluster.name not in self._inherited:
            self._inherited[cluster.name] = self._inheritable(self._environment_on(cluster))
        return self._inherited[cluster.name]

    def _within_reach(self, job: Job, cluster: Cluster) -> set[str]:
        """What a job could print without having asked for it."""
        if cluster.name not in self._credentials:
            known = readable_secrets(self._site)
            self._credentials[cluster.name] = inherited_credentials(self._inherited_on(cluster), known)
        handed_on = (self._from(need.job, cluster) for need in job.needs)
        return self._credentials[cluster.name].union(*handed_on)

    def _from(self, name: str, receiver: Cluster) -> set[str]:
        """What a needed job may hand on. Another account learns only the secrets that it gets anyway."""
        assert self._find_job
        needed, cluster = self._find_job(name)
        if cluster.settings.login == receiver.settings.login:
            return self._seen(name)
        if not (tree := needed.product and needed.product.artifacts) or not (values := self._seen(name)):
            return set()
        if (name, tree) not in self._handed_on:
            held = cluster.call(texts_in_tree, cluster.workdir.blobs, tree, sorted(values))
            self._handed_on[name, tree] = set(held)
        return self._handed_on[name, tree]

    def _seen(self, name: str) -> set[str]:
        """All that a job could have written down. No recursion, since a chain of needs may be long."""
        assert self._find_job
        due = [] if name in self._seen_by else [name]
        while due:
            needed, cluster = self._find_job(due[-1])
            if earlier := [need.job for need in needed.job.needs if need.job not in self._seen_by]:
                due += earlier
                continue
            values = self._within_reach(needed.job, cluster)
            with contextlib.suppress(InputError):  # it has gone since that job ran
                values.update(secrets_of(self._site, needed.job, self._origin).values())
            self._seen_by[due.pop()] = values
        return self._seen_by[name]

    def _environment_on(self, cluster: Cluster) -> Mapping[str, str]:
        if self._origin:
            return cluster.fresh_environment
        return cluster.login_environment if cluster.settings.remote else self._callers

    def _inheritable(self, environment: Mapping[str, str]) -> dict[str, str]:
        """Without secrets, which a job gets only by naming them, and without sgate's own credentials."""
        own = self._site.credential_variables
        hidden = own | {source.env for source in self._site.secrets.values()}
        tokens = [value for name in own if len(value := os.environ.get(name, "")) >= _SHORTEST_TOKEN]
        return {
            name: value
            for name, value in without_slurm_job(environment).items()
            if name not in hidden and not any(token in value for token in tokens)
        }
