"""Slurm's commands: they read the real arguments, and print what the real parsers read."""

from pathlib import Path

from sgate.cluster.slurm.records import SEPARATOR
from sgate.host.commands import TIMED_OUT, Completed
from tests.simulation.slurm import CPUS, GPUS, LIMIT_S, MB_PER_CPU, MEMORY_MB, PARTITIONS, Job

SUBMIT_LIMIT = 2
_TIMED_OUT = "error: Batch job submission failed: Socket timed out on send/recv operation"
_OVER_LIMIT = (
    "sbatch: error: AssocMaxSubmitJobLimit\nsbatch: error: Batch job submission failed: "
    "Job violates accounting/QOS policy (job submit limit, user's size and/or time limits)"
)


class Commands:
    def __init__(self, world):
        self._world, self._slurm = world, world.slurm
        self._clock, self._weather = world.clock, world.weather
        self.shown = []  # the jobs in the last answer

    def run(self, argv):
        self.shown = []
        if argv[0] != "sacct" and self._weather.is_down("controller"):
            self._clock.sleep(9)
            return _failed(f"{argv[0]}: error: Unable to contact slurm controller (connect failure)")
        options = dict(word[2:].partition("=")[::2] for word in argv if word.startswith("--"))
        return getattr(self, f"_{argv[0]}")(options, argv[1:])

    def _sbatch(self, options, _):
        partitions = tuple(options.get("partition", "all").split(","))
        if "test-only" in options:
            said = f"sbatch: Job 1 to start at {self._clock.now:.0f} in partition {partitions[0]}"
            return Completed(0, stderr=said.encode())
        own = [job for job in self._slurm.jobs.values() if job.live and not job.stranger]
        if "submit-limit" in self._weather and len(own) >= SUBMIT_LIMIT:
            return _failed(_OVER_LIMIT)
        nodes = options["nodelist"].split(",") if "nodelist" in options else PARTITIONS["all"]
        cpus = CPUS if "exclusive" in options else int(options.get("cpus-per-task", 1))
        if "narrow-qos" in self._weather and cpus > 2 and "exclusive" not in options:
            return _failed(_OVER_LIMIT.replace("AssocMaxSubmitJobLimit", "QOSMaxCpuPerJobLimit"))
        job = Job(
            Path(options["chdir"]),
            options["job-name"],
            partitions,
            int(options["nodes"]),
            tuple(node for node in nodes if node not in options.get("exclude", "").split(",")),
            singleton="singleton" in options.get("dependency", ""),
            cpus=cpus,
            memory_mb=int(options["mem"][:-1]) if "mem" in options else cpus * MB_PER_CPU,
            gpus=int(options.get("gres", "0").rpartition(":")[2]),
            exclusive="exclusive" in options,
            limit_s=int(options["time"]) * 60 if "time" in options else LIMIT_S,
        )
        if self._weather.strikes("submit-timeout", 0.3):
            return self._time_out(job)
        self.shown = [self._slurm.submit(job)]
        self._world.ledger.submitted()
        return _printed([[job.id]])

    def _time_out(self, job):
        """The controller may have taken the job, may take it later, or never."""
        waited_s = self._weather.random.choice((10, 60))
        if (
            lands_s := self._weather.random.choice((0, waited_s + self._weather.seconds(0.5, 40), None))
        ) is not None:
            job.late = lands_s > 0
            self._clock.after(lands_s, self._slurm.submit, job)
        self._clock.sleep(waited_s)
        return _failed(f"sbatch: {_TIMED_OUT}") if waited_s < 60 else _failed("sbatch timed out", TIMED_OUT)

    def _squeue(self, options, _):
        jobs = list(self._slurm.jobs.values())
        if "me" not in options:
            return _printed([",".join(job.partitions)] for job in jobs if job.state == "PENDING")
        self.shown = [job for job in jobs if job.same_user]
        return _printed([*_place(job), job.reason, str(job.folder)] for job in self.shown)

    def _sacct(self, options, _):
        if "no-accounting" in self._weather:
            return _failed("Slurm accounting storage is disabled")
        if self._weather.is_down("accounting"):
            return _failed("sacct: error: Problem talking to the database: Connection refused")
        rows = []
        for job in filter(None, map(self._slurm.accounts.get, options["jobs"].split(","))):
            # A short job's end is entered before its start, which carries the folder.
            folder = "" if self._clock.now < job.submitted + 5 else str(job.folder)
            rows.append([*_place(job), f"{job.exit_code}:0", "", f"{job.submitted:.0f}", folder, job.name])
            rows += ([f"{job.id}.{each.number}", each.state, *[""] * 6, each.name] for each in job.steps)
        return _printed(rows)

    def _scancel(self, _, words):
        for job in filter(None, map(self._slurm.jobs.get, words)):
            self._world.ledger.cancelled(job)
            self._slurm.stop(job, "CANCELLED")
        return Completed(0)

    def _scontrol(self, _, words):
        if "config" in words:
            return _printed([["ClusterName = simulated"], [f"DefMemPerCPU = {MB_PER_CPU}"]])
        return _printed(
            [f"PartitionName={name} Default={'YES' if name == 'all' else 'NO'} MaxTime=01:00:00 State=UP"]
            for name in PARTITIONS
        )

    def _sinfo(self, *_):
        return _printed(
            [
                node,
                partition,
                str(CPUS),
                str(MEMORY_MB),
                f"gpu:{GPUS}",
                "(null)",
                "down" if node in self._slurm.down else "mixed",
                f"1:{CPUS}:1",
                f"0/{CPUS}/0/{CPUS}",
            ]
            for partition, nodes in PARTITIONS.items()
            for node in nodes
        )


def _place(job):
    return job.id, job.state, ",".join(job.partitions), ",".join(job.nodes)


def _printed(rows):
    return Completed(0, "".join(f"{SEPARATOR.join(row)}\n" for row in rows).encode())


def _failed(text, code=1):
    return Completed(code, stderr=text.encode())
