"""Makes all of doctor's checks, in turn."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator

from sgate.cluster.cluster import Cluster
from sgate.engine.clusters import UNAVAILABLE, Clusters
from sgate.host import probe
from sgate.model.errors import SgateError
from sgate.protocol.durations import format_duration
from sgate.protocol.files import remove_tree
from sgate.store.store import Store
from sgate.tools.doctor.check import DoctorCheck, not_checked
from sgate.tools.doctor.login import check_login
from sgate.tools.doctor.outcome import Outcome
from sgate.tools.doctor.probe_run import run_probes
from sgate.tools.doctor.probes import DoctorOptions, probe_jobs


def examine(
    clusters: Clusters, cluster: Cluster, store: Store, options: DoctorOptions, notify: Callable[[str], None]
) -> Iterator[DoctorCheck]:
    """Checks the login node and then, if jobs can be submitted there, the nodes. It only reads `store`."""
    first = "node" if cluster.settings.scheduler == "slurm" else "job"
    harmless = ("partition", "locks") if first == "node" else ()  # to the probes
    failed = []
    for check in check_login(clusters.site, cluster, store.home):
        failed += [check.check] if check.status == "failed" and check.check not in harmless else []
        yield check
    if failed:
        yield not_checked(first, f"no job was submitted, since `{failed[0]}` failed.")
        return
    try:
        yield from _on_nodes(clusters, cluster, store, options, notify)
    except (SgateError, *UNAVAILABLE) as error:
        yield DoctorCheck(first, "failed", str(error))


def _on_nodes(
    clusters: Clusters, cluster: Cluster, store: Store, options: DoctorOptions, notify: Callable[[str], None]
) -> list[DoctorCheck]:
    meeting = cluster.call(probe.make_folder, cluster.workdir.root)
    try:
        jobs = probe_jobs(clusters, cluster, options, meeting)
        notify(f"Running small jobs, which wait up to {format_duration(options.wait_s)} for nodes.")
        view = run_probes(clusters, cluster, jobs, store.nodes.all(cluster.name), notify)
        return list(Outcome(cluster.settings, view, cluster.call(probe.read_reports, meeting)).checks())
    finally:
        with contextlib.suppress(*UNAVAILABLE):
            cluster.call(remove_tree, meeting)
