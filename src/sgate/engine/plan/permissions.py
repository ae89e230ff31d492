"""What a run's jobs may use: clusters, accounts, sbatch arguments and secrets."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from sgate.model.errors import InputError
from sgate.model.job import PIPELINE_FILE, Job
from sgate.model.run import JobRun, State
from sgate.model.site import RepoSettings, Site
from sgate.model.trigger import Trigger
from sgate.site.load import choose_cluster


def permissions_of(site: Site, trigger: Trigger, cluster_flag: str | None = None) -> Permissions:
    """The permissions of a run with this trigger. `--cluster` counts only for a manual run."""
    return RepoPermissions(site, trigger) if trigger.by_server else Permissions(cluster_flag)


class Permissions:
    """What a run may use. A manual run has all that its user has, so this class refuses nothing."""

    def __init__(self, cluster_flag: str | None = None) -> None:
        self._cluster_flag = cluster_flag

    def cluster_for(self, job: Job) -> str | None:
        """The name of the cluster that runs the job; None for the site's default."""
        return self._cluster_flag or job.cluster

    def grants(self, secret: str) -> bool:
        """Whether the run's jobs may have this secret."""
        return True

    def confined(self, job: Job) -> Job:
        """The job's definition, less what the run may not have."""
        return job

    def confined_run(self, job: JobRun) -> JobRun:
        """Confines a planned job, with a warning if it loses its secrets."""
        definition = self.confined(job.definition)
        lost = job.state is State.PENDING and not definition.secrets and ", ".join(job.definition.secrets)
        warnings = (f"An outsider's commit gets no secrets, so it runs without {lost}.",) if lost else ()
        return replace(job, definition=definition, warnings=warnings)

    def check_jobs(self, path: str, jobs: Iterable[Job]) -> None:
        """Raises InputError, with the lines in the pipeline file, if jobs ask for more than they may."""

    def check_path(self, path: Path) -> None:
        """Raises InputError if the pipeline file may not be read."""


class RepoPermissions(Permissions):
    """What the site allows a run of `sgate serve`: its repository's settings, and less for an outsider."""

    def __init__(self, site: Site, trigger: Trigger) -> None:
        self._site, self._name, self._outsider = site, trigger.repo or "", trigger.outsider

    @property
    def _repo(self) -> RepoSettings:
        for repo in self._site.repos:
            if repo.name.lower() == self._name.lower():
                return repo
        raise InputError(f"{self._name} is not under `repos` in the site file. Add it there.")

    def cluster_for(self, job: Job) -> str:
        repo = self._repo
        if not self._outsider:
            return job.cluster or choose_cluster(self._site, repo.cluster).name
        if not repo.outsiders_cluster:
            name = repo.name
            raise InputError(f"Outsiders' commits do not run: the site gives {name} no `outsiders_cluster`.")
        return repo.outsiders_cluster

    def grants(self, secret: str) -> bool:
        return not self._outsider and secret in self._repo.secrets

    def confined(self, job: Job) -> Job:
        """An outsider's job runs without secrets, and its lock keeps out only other outsiders."""
        return replace(job, secrets=(), lock=job.lock and f"outsiders+{job.lock}") if self._outsider else job

    def check_jobs(self, path: str, jobs: Iterable[Job]) -> None:
        errors = dict.fromkeys(
            f"{path}:{job.line}: Stage {job.stage} {text}" for job in jobs for text in self._excesses(job)
        )
        if errors:
            raise InputError("\n".join(errors))

    def check_path(self, path: Path) -> None:
        """Refuses a pipeline file that is a link out of the checkout.

        A link in a commit must not make the server read, quote or ship a file of its own.
        """
        file = path / PIPELINE_FILE if path.is_dir() and not path.is_symlink() else path
        names = [name for name in self._repo.pipelines if f"/{file}".endswith(f"/{name}")]
        name = max(names, key=len, default=file.name)
        checkout = file.parents[len(Path(name).parts) - 1]
        if not file.resolve().is_relative_to(checkout.resolve()):
            raise InputError(f"{name} is a link that leads out of the repository. Commit the file itself.")

    def _excesses(self, job: Job) -> Iterator[str]:
        """A phrase for each thing that the job asks for and may not have."""
        repo, cluster, wanted = self._repo, self.cluster_for(job), job.resources

        def refusal(what: str, key: str) -> str:
            return (
                f"asks for {what}, which the site does not allow {repo.name}. "
                f"Remove it, or ask the operator to add it to the repository's `{key}`."
            )

        is_sites_choice = self._outsider or cluster == choose_cluster(self._site, repo.cluster).name
        if not is_sites_choice and cluster not in repo.allow.clusters:
            yield refusal(f"the cluster {cluster}", "allow.clusters")
            return
        accounts = [each.account for each in choose_cluster(self._site, cluster).partitions.values()]
        if wanted.account not in (None, *accounts, *repo.allow.accounts):
            yield refusal(f"the account {wanted.account}", "allow.accounts")
        if wanted.qos not in (None, *repo.allow.qos):
            yield refusal(f"the qos {wanted.qos}", "allow.qos")
        for argument in wanted.sbatch:
            # Only the whole long name counts: sbatch also takes an abbreviation, or several short options.
            if not {argument, argument.partition("=")[0]} & set(repo.allow.sbatch):
                yield refusal(f"the sbatch argument {argument}", "allow.sbatch")
        for name in job.secrets:
            if name not in repo.secrets:
                yield refusal(f"the secret {name}", "secrets")
