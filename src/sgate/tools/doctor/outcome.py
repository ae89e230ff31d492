"""Says what doctor's probes have shown, from their run and the nodes' reports."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any

from sgate.model.run import RunView, State
from sgate.model.site import ClusterSettings
from sgate.model.verdict import Category
from sgate.protocol.locks import CURE
from sgate.protocol.result import Cause
from sgate.tools.doctor import probes
from sgate.tools.doctor.check import LITTLE_BYTES, DoctorCheck, no_locks, not_checked, sentence

Report = Mapping[str, Any]  # as `host.probe` writes it
FEW_INODES = 100_000
_SHARED = {
    "nfs",
    "nfs4",
    "lustre",
    "gpfs",
    "beegfs",
    "ceph",
    "panfs",
    "wekafs",
    "cifs",
    "dvs",
    "fuse.glusterfs",
}
_LOCAL_DISK = "Set `scratch` to a folder on each node's own disk"
_CURES = {
    probes.LOOK: "Each node must see the same `workdir` as the login node, and have Python 3.9 (`python`).",
    probes.PYTHON: "Set `python` to one of version 3.9 or newer with the whole standard library.",
    probes.RANKS: "The nodes must have srun on the login node's PATH, and be allowed to start job steps.",
    probes.OWN_SRUN: "A step's own srun must be on its PATH, also after the site's `setup`.",
    probes.RUNTIME: "Install it there, load it in the site's `setup`, or set another `container.runtime`.",
    probes.CONTAINER: "Check the image's name, `container` and `registries`. The image must have bash.",
}


class Outcome:
    """The checks that follow from a run of the probes."""

    def __init__(self, settings: ClusterSettings, view: RunView, reports: Mapping[str, Report]) -> None:
        self._settings, self._view, self._reports = settings, view, reports
        self._jobs = {job.name: job for job in view.jobs}
        self._first = "node" if settings.scheduler == "slurm" else "job"
        self._failed: str | None = None  # the check that stopped the first job

    def checks(self) -> Iterator[DoctorCheck]:
        yield from self._on_one_node()
        if probes.TWO in self._jobs:
            yield self._whole(probes.TWO, "two-nodes", "{nodes} run one step together")
        if self._settings.container:
            yield from self._containers(self._settings.container.runtime)
        yield from self._locks()
        if self._settings.scratch and self._failed != "scratch":
            yield self._scratch()

    def _on_one_node(self) -> Iterator[DoctorCheck]:
        """The checks that the first job makes in turn, as far as it came."""
        job, node = probes.ONE, self._nodes(probes.ONE)
        check = self._stopped_at()
        problem = None if self._jobs[job].state is State.PASSED else self._problem(job, check)
        self._failed = check if problem and problem.status == "failed" else None
        passed = {self._first: f"{node} runs a job from the work directory"}
        if self._settings.setup:
            passed["setup"] = f"the site's `setup` runs on {node}"
        if self._settings.scheduler == "slurm":
            passed["srun"] = f"steps start through srun on {node}"
        has_come = check not in ("scratch", "setup")
        for name, message in passed.items():
            if problem and name == check:
                has_come = False
                yield problem
            elif not problem or has_come or (name, check) == (self._first, "setup"):
                yield DoctorCheck(name, "ok", message)
            else:
                yield self._unreached(name)
        if problem and check not in passed:
            yield problem

    def _stopped_at(self) -> str:
        """The check at which the first job failed, if it did."""
        attempts = self._view.attempts[probes.ONE]
        if not (failure := attempts[-1].failure if attempts else None):
            return self._first
        if self._settings.setup and failure.cause is Cause.SETUP:
            return "setup"
        if self._settings.scratch and "scratch folder" in failure.message:
            return "scratch"
        by_step = {probes.RANKS: "srun", probes.OWN_SRUN: "srun", probes.RUNTIME: "container"}
        return by_step.get(failure.step, self._first)

    def _containers(self, runtime: str) -> Iterator[DoctorCheck]:
        if probes.CONTAINER in self._jobs:
            image = str(self._jobs[probes.CONTAINER].definition.work.image)
            runs = f"{runtime} runs {image}".replace("{", "{{").replace("}", "}}") + " on {nodes}"
            yield (on_one := self._whole(probes.CONTAINER, "container", runs))
            if probes.CONTAINERS in self._jobs and on_one.status == "ok":
                has_two = self._jobs[probes.TWO].state is State.PASSED
                is_own = has_two or self._jobs[probes.CONTAINERS].state is State.PASSED
                why = "on two nodes, since no job passed on two."
                yield (
                    self._whole(probes.CONTAINERS, "container", runs)
                    if is_own
                    else not_checked("container", why)
                )
        elif self._jobs[probes.ONE].state is State.PASSED:
            why = f"{runtime} is on {self._nodes(probes.ONE)}, but no image is known to start. Give --image."
            yield not_checked("container", why)
        elif self._failed != "container":
            yield self._unreached("container")

    def _whole(self, job: str, check: str, passed: str) -> DoctorCheck:
        """The check that a whole job makes. A fault that the first job has shown is not told again."""
        if self._jobs[job].state is State.PASSED:
            return DoctorCheck(check, "ok", passed.format(nodes=self._nodes(job)))
        is_told = self._failed and not (self._failed == "container" and job == probes.TWO)
        return self._unreached(check) if is_told else self._problem(job, check)

    def _unreached(self, check: str) -> DoctorCheck:
        return not_checked(check, f"`{self._failed}` failed first." if self._failed else "no job has run.")

    def _problem(self, name: str, check: str) -> DoctorCheck:
        """What to say of a job that has not passed."""
        job, attempts = self._jobs[name], self._view.attempts[name]
        verdict = job.verdict or next((each.verdict for each in attempts if each.verdict), None)
        if not verdict or job.state is State.CANCELLED:
            return not_checked(check, "someone cancelled its job.")
        if verdict.category is Category.CAPACITY:
            return not_checked(check, f"{verdict.summary} Give --wait, such as --wait 2h, or --partition.")
        if verdict.category is Category.CONFIG and not self._nodes(name):
            if job.definition.resources.nodes > 1:
                return not_checked(
                    check, f"no job gets two nodes. {verdict.summary} Try another --partition."
                )
            cure = "Name a partition with --partition, or its `account` in the site file."
            return DoctorCheck(check, "failed", f"{verdict.summary} {cure}")
        failure = attempts[-1].failure if attempts else None
        said = [failure.message] if failure else []
        if verdict.category is not Category.UNKNOWN or not failure:
            said.append(verdict.summary)
        if failure and failure.step == probes.RUNTIME:
            said = [f"{self._nodes(name)} lacks the container runtime."]
        quoted = [each.text for each in verdict.evidence[:2] if "] sgate: " not in each.text]
        said += [f"The log says: {' | '.join(quoted)}"] if quoted and not (failure and failure.fix) else []
        # A verdict's own fix may be about a stage, or send the user here.
        step = probes.CONTAINER if name in (probes.CONTAINER, probes.CONTAINERS) else failure and failure.step
        cures = [failure.fix] if failure and failure.fix else [verdict.fix, _CURES.get(step or probes.LOOK)]
        said += [cure for cure in cures if cure and "sgate doctor" not in cure] or [_CURES[probes.RANKS]]
        return DoctorCheck(check, "failed", " ".join(map(sentence, dict.fromkeys(said))))

    def _nodes(self, job: str) -> str:
        return " and ".join(dict.fromkeys(node for each in self._view.attempts[job] for node in each.nodes))

    def _locks(self) -> Iterator[DoctorCheck]:
        first, second = (self._reports.get(f"{probes.TWO}.{rank}") for rank in (0, 1))
        if broken := next((each for each in self._reports.values() if each["lock_problem"]), None):
            yield no_locks("The work directory", broken["node"], broken["lock_problem"], "`workdir`")
        elif first and second and first["holds_lock"] and second["holds_lock"]:
            problem = (
                f"{first['node']} and {second['node']} held one lock at once, so locks count only on a node"
            )
            harm = "Nodes may import one image side by side, and a state folder must not lie on this disk"
            yield DoctorCheck(
                "locks", "warning", f"{problem}. {harm}. {CURE}, not `localflock` or `local_lock`."
            )
        elif first and second and first["holds_lock"]:
            yield DoctorCheck("locks", "ok", f"a lock on {first['node']} holds for {second['node']}")
        elif probes.TWO in self._jobs:
            yield not_checked("locks", "between nodes, since no job passed on two.")

    def _scratch(self) -> DoctorCheck:
        reports = list(self._reports.values())
        if not reports:
            return self._unreached("scratch")
        for report in reports:
            if problem := self._scratch_problem(report):
                return DoctorCheck(
                    "scratch", "warning", f"{self._settings.scratch} on {report['node']} {problem}"
                )
        nodes = " and ".join(sorted({each["node"] for each in reports}))
        free = min(each["free_bytes"] for each in reports) / (1 << 30)
        return DoctorCheck("scratch", "ok", f"{self._settings.scratch} on {nodes}, with {free:.1f} GB free")

    def _scratch_problem(self, report: Report) -> str | None:
        spares_nothing = f"so it spares the shared disk nothing. {_LOCAL_DISK}."
        if report["file_system"] in _SHARED:
            return f"is on a shared file system ({report['file_system']}), {spares_nothing}"
        if report.get("sees_first"):
            return f"is shared with another node, {spares_nothing}"
        is_alone = f"{probes.TWO}.1" not in self._reports and self._settings.scheduler == "slurm"
        if report["beside_workdir"] and is_alone:  # two nodes would have told for sure
            return f"is on the disk of the work directory, {spares_nothing}"
        if report["free_bytes"] < LITTLE_BYTES:
            return f"has only {report['free_bytes'] >> 20} MB free. Free that disk, or set another `scratch`."
        if report["free_inodes"] is not None and report["free_inodes"] < FEW_INODES:
            return (
                f"has room for only {report['free_inodes']} files. Free that disk, or set another `scratch`."
            )
        if report["file_system"] == "tmpfs":
            return f"is in memory (tmpfs), so workspaces count toward a job's `memory`. {_LOCAL_DISK}."
        return None
