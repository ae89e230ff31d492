"""Triages logs that lie on a cluster: an attempt's, a path that the user gives, or a Slurm job's."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path

from sgate.cluster.cluster import Cluster
from sgate.cluster.slurm.inspect import inspect_job
from sgate.engine.clusters import Clusters
from sgate.host import log_stream
from sgate.model.errors import InputError
from sgate.model.failure_facts import Facts
from sgate.model.site import Site
from sgate.model.verdict import Category, Confidence, Verdict
from sgate.store.home import Home
from sgate.triage.api import Catalogue, Log, triage_file, triage_remote


def triage_log(
    cluster: Cluster,
    path: Path,
    catalogue: Catalogue,
    facts: Facts,
    baseline: Log | None = None,
    *,
    of_attempt: bool = False,
) -> Verdict:
    """Triage a log on the cluster: in this process if that is this host, else scanned where it lies."""
    if not cluster.settings.remote:
        return triage_file(path, catalogue, facts, baseline, of_attempt=of_attempt)
    return triage_remote(cluster.call, path, catalogue, facts, baseline, of_attempt=of_attempt)


def triage_on_cluster(
    site: Site, cluster_name: str | None, path: str, catalogue: Catalogue, facts: Facts, baseline: Log | None
) -> Verdict:
    """Connect to one of the site's clusters, and triage the log at this path there."""
    with Clusters(site, Home.find()) as clusters:
        return triage_log(clusters[cluster_name], Path(path), catalogue, facts, baseline)


def triage_slurm_job(
    site: Site,
    cluster_name: str | None,
    job_id: str,
    catalogue: Catalogue,
    failed_tests: tuple[str, ...],
    baseline: Log | None,
) -> tuple[str, Verdict]:
    """Triage a Slurm job's output and error files. Returns the one that says most, and its verdict."""
    if not re.fullmatch(r"[0-9]+(_[0-9]+)?", job_id):
        raise InputError(f"--job takes a Slurm job id such as 1234 or 1234_7, not {job_id!r}.")
    with Clusters(site, Home.find()) as clusters:
        cluster = clusters[cluster_name or site.default_cluster or "slurm"]
        if cluster.settings.scheduler != "slurm":
            name = cluster.name
            raise InputError(f"--job needs Slurm, which cluster {name} does not have. Give --cluster.")
        facts, paths = inspect_job(cluster.transport, job_id)
        facts = replace(facts, failed_tests=failed_tests)
        written = [path for path in paths if cluster.call(log_stream.size, path)] or paths[:1]
        if not facts.failed and not cluster.call(log_stream.size, written[0]):
            state = facts.slurm_state
            raise InputError(f"Job {job_id} is {state}, and its log {written[0]} is empty or missing.")
        verdicts = [(str(path), triage_log(cluster, path, catalogue, facts, baseline)) for path in written]
        return min(verdicts, key=lambda found: _sort_key(found[1]))


def _sort_key(verdict: Verdict) -> tuple[bool, ...]:
    """Orders the verdicts on a job's files, the one to report first.

    The lines of two files cannot be put in one order, so a cluster error in one never excuses a failure of
    the code in the other.
    """
    return (
        verdict.category is Category.NONE,
        verdict.category is Category.UNKNOWN,
        verdict.category.blames_cluster,
        verdict.confidence is Confidence.LOW,
        not verdict.evidence,
    )
