"""What the site lets a repository's pipeline choose, when `sgate serve` runs it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from sgate.model.errors import InputError
from sgate.model.job import PIPELINE_FILE, Job
from sgate.model.run import JobRun, Origin, State
from sgate.model.site import RepoSettings, Site
from sgate.site.load import choose_cluster


def repo_of(site: Site, origin: Origin) -> RepoSettings:
    for repo in site.repos:
        if repo.name.lower() == origin.repo.lower():
            return repo
    raise InputError(f"{origin.repo} is not under `repos` in the site file. Add it there.")


def granted_secrets(site: Site, origin: Origin) -> tuple[str, ...]:
    return () if origin.outsider else repo_of(site, origin).secrets


def cluster_for(site: Site, origin: Origin, job: Job) -> str:
    repo = repo_of(site, origin)
    if not origin.outsider:
        return job.cluster or choose_cluster(site, repo.cluster).name
    if not repo.outsiders_cluster:
        raise InputError(f"Outsiders' commits do not run: the site gives {repo.name} no `outsiders_cluster`.")
    return repo.outsiders_cluster


def confined(origin: Origin, job: Job) -> Job:
    """An outsider's job runs without secrets, and its lock keeps out only other outsiders."""
    return replace(job, secrets=(), lock=job.lock and f"outsiders+{job.lock}") if origin.outsider else job


def confined_run(origin: Origin, job: JobRun) -> JobRun:
    names = ", ".join(job.definition.secrets) if origin.outsider and job.state is State.PENDING else ""
    warnings = (f"An outsider's commit gets no secrets, so it runs without {names}.",) if names else ()
    return replace(job, definition=confined(origin, job.definition), warnings=warnings)


def check_jobs(site: Site, origin: Origin, path: str, jobs: Iterable[Job]) -> None:
    faults = dict.fromkeys(
        f"{path}:{job.line}: Stage {job.stage} {text}"
        for job in jobs
        for text in _excesses(site, origin, job)
    )
    if faults:
        raise InputError("\n".join(faults))


def check_path(site: Site, origin: Origin, path: Path) -> None:
    """A link in a commit must not make the server read, quote or ship a file of its own."""
    file = path / PIPELINE_FILE if path.is_dir() and not path.is_symlink() else path
    names = [name for name in repo_of(site, origin).pipelines if f"/{file}".endswith(f"/{name}")]
    name = max(names, key=len, default=file.name)
    checkout = file.parents[len(Path(name).parts) - 1]
    if not file.resolve().is_relative_to(checkout.resolve()):
        raise InputError(f"{name} is a link that leads out of the repository. Commit the file itself.")


def _excesses(site: Site, origin: Origin, job: Job) -> Iterator[str]:
    repo, cluster, wanted = repo_of(site, origin), cluster_for(site, origin, job), job.resources

    def refusal(what: str, key: str) -> str:
        return (
            f"asks for {what}, which the site does not allow {repo.name}. "
            f"Remove it, or ask the operator to add it to the repository's `{key}`."
        )

    if not origin.outsider and cluster not in (choose_cluster(site, repo.cluster).name, *repo.allow.clusters):
        yield refusal(f"the cluster {cluster}", "allow.clusters")
        return
    accounts = [each.account for each in choose_cluster(site, cluster).partitions.values()]
    if wanted.account not in (None, *accounts, *repo.allow.accounts):
        yield refusal(f"the account {wanted.account}", "allow.accounts")
    if wanted.qos not in (None, *repo.allow.qos):
        yield refusal(f"the qos {wanted.qos}", "allow.qos")
    for argument in wanted.sbatch:
        # Only the whole long name counts: sbatch would also take an abbreviation, or several short options.
        if not {argument, argument.partition("=")[0]} & set(repo.allow.sbatch):
            yield refusal(f"the sbatch argument {argument}", "allow.sbatch")
    for name in job.secrets:
        if name not in repo.secrets:
            yield refusal(f"the secret {name}", "secrets")
