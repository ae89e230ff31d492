"""A Slurm controller and its accounts, with the habits that the real one shows."""

import itertools
from dataclasses import dataclass, replace
from pathlib import Path

from tests.simulation.worker import Worker

PARTITIONS = {"all": ("n1", "n2", "n3", "n4"), "a": ("n1", "n2"), "b": ("n3", "n4")}
JOBS_PER_NODE = 2
CPUS, MEMORY_MB, GPUS, MB_PER_CPU, LIMIT_S = 8, 16000, 2, 1000, 3600
ID_REST_S = 300  # MinJobAge: so long after a job's end, no other gets its id
_FIRST_ID = 100


@dataclass(frozen=True)
class Step:
    number: int
    name: str
    cpus: int = 0
    memory_mb: int = 0
    gpus: int = 0
    overlaps: bool = True
    state: str = "RUNNING"


@dataclass(eq=False)
class Job:
    folder: Path
    name: str = "theirs"
    partitions: tuple = ("all",)
    size: int = 1
    usable: tuple = PARTITIONS["all"]
    singleton: bool = False
    stranger: bool = False
    same_user: bool = True
    id: str = ""
    submitted: float = 0
    eligible_at: float = 0
    state: str = "PENDING"
    reason: str = "None"
    nodes: tuple = ()
    exit_code: int = 0
    cpus: int = 1
    memory_mb: int = MB_PER_CPU
    gpus: int = 0
    exclusive: bool = False
    limit_s: float = LIMIT_S
    steps: tuple = ()
    late: bool = False  # it reached the controller after sbatch had given up
    seen: bool = False  # its id has been in an answer that the engine got
    has_notice: bool = False  # of a preemption
    worker: Worker | None = None
    ending: str | None = None  # the state that it is to end in, once signalled

    @property
    def live(self):
        return self.state in ("PENDING", "RUNNING")


class Slurm:
    def __init__(self, world):
        self._world, self._clock, self._weather = world, world.clock, world.weather
        self.jobs, self.down, self.accounts = {}, set(), {}
        self.all_jobs, self.events = [], 0
        self._free_at = {}  # by id
        self._lag_s = self._weather.seconds(2, 200) if "accounting-lag" in self._weather else 0.3
        self._forget_s = self._weather.random.choice((5, ID_REST_S))
        self.submit(Job(Path("/home/user/their/own/job"), stranger=True))
        if "reused-ids" in self._weather:
            for number in map(str, range(_FIRST_ID, _FIRST_ID + 12)):
                older = Job(Path("/home/user/some/old/job"), id=number, submitted=self._clock.now - 86400)
                older.state = self._weather.random.choice(("COMPLETED", "FAILED", "NODE_FAIL", "RUNNING"))
                self.accounts[number] = older

    def submit(self, job):
        ids = map(str, itertools.count(_FIRST_ID))
        job.id = next(each for each in ids if self._free_at.get(each, 0) <= self._clock.now)
        job.submitted, self._free_at[job.id] = self._clock.now, float("inf")
        self.jobs[job.id] = job
        self.all_jobs.append(job)
        self._enter(job, "RUNNING" if job.stranger else "PENDING")
        # In a busy queue each job waits by itself, so an allocation that runs gets the chance to take more.
        wait_s = self._weather.seconds(3, 90) if "busy" in self._weather else 0
        job.eligible_at = self._clock.now + wait_s
        self._clock.after(wait_s, self._schedule_soon)
        return job

    def stop(self, job, state):
        """As scancel does: a signal, and the runner's last moments."""
        if job.state == "PENDING":
            self._end(job, state)
        elif job.state == "RUNNING":
            job.ending = state
            self._enter(job, "COMPLETING")
            job.worker.terminate()

    def exited(self, job, code):
        job.exit_code = 0 if job.ending else code
        state = job.ending or ("FAILED" if code else "COMPLETED")
        self._enter(job, "COMPLETING")
        self._clock.after(self._weather.seconds(0.01, 3), self._end, job, state)

    def add_step(self, job, words):
        """As srun does. Without words, it is a step that an attempt starts itself."""
        options = dict(word[2:].partition("=")[::2] for word in words)
        step = Step(len(job.steps), options.get("job-name", "own"))
        if words:
            gpus = job.gpus if "gres" not in options else int(options["gres"].partition(":")[2] or 0)
            sizes = {
                "cpus": int(options["cpus-per-task"]),
                "memory_mb": int(options["mem"][:-1]),
                "gpus": gpus,
            }
            step = replace(step, **sizes, overlaps="overlap" in options)
            self._world.ledger.stepped(job, step)
        job.steps += (step,)
        self._account(job)
        return step

    def end_step(self, job, step, state):
        job.steps = tuple(
            replace(each, state=state) if each.number == step.number else each for each in job.steps
        )
        self.events += 1
        self._account(job)

    def _account(self, job):
        if job.state not in ("COMPLETING", "FORGOTTEN"):
            self._clock.after(self._lag_s, self.accounts.__setitem__, job.id, Job(**vars(job)))

    def _schedule_soon(self):
        self._clock.after(self._weather.seconds(0.05, 2), self._schedule)

    def _schedule(self):
        names = set()
        for job in [each for each in self.jobs.values() if each.live or each.state == "COMPLETING"]:
            if job.state == "PENDING":
                job.reason = "Dependency" if job.singleton and job.name in names else "Resources"
                if job.reason == "Resources" and self._clock.now >= job.eligible_at:
                    self._start_if_possible(job)
            names.add(job.name)

    def _start_if_possible(self, job):
        taken = [node for each in self.jobs.values() if each.state == "RUNNING" for node in each.nodes]
        for partition in job.partitions:
            usable = (node for node in PARTITIONS[partition] if node in job.usable and node not in self.down)
            free = [node for node in usable if taken.count(node) < JOBS_PER_NODE]
            if len(free) >= job.size:
                job.partitions, job.nodes, job.reason = (partition,), tuple(free[: job.size]), "None"
                self._enter(job, "RUNNING")
                job.worker = Worker(self._world, job)
                self._clock.after(job.limit_s + 20, self._if_running, job, lambda: self.stop(job, "TIMEOUT"))
                self._threaten(job)
                return

    def _threaten(self, job):
        for kind, action in {
            "node-failure": lambda: self._fail_node(job.nodes[-1]),
            "preemption": lambda: self._preempt(job),
            "requeue": lambda: self.stop(job, "REQUEUED"),  # a site's filter can undo --no-requeue
            "scancel": lambda: self.stop(job, "CANCELLED"),
            "lost-state": self._lose_state,
            "kills": lambda: self._kill_a_process(job),
        }.items():
            if self._weather.strikes(kind, 0.25):
                self._clock.after(self._weather.seconds(0.1, 30), self._if_running, job, action)

    def _if_running(self, job, action):
        if job.state == "RUNNING":
            action()

    def _preempt(self, job):
        grace_s = self._weather.random.choice((0, 20))
        if grace_s:
            job.worker.give_notice()
        self._clock.after(grace_s, self._if_running, job, lambda: self.stop(job, "PREEMPTED"))

    def _kill_a_process(self, job):
        steps = [runner for runner in job.worker.runners.values() if runner.step]
        self._weather.random.choice([job.worker, *steps, *steps]).crash()

    def _fail_node(self, node):
        self.down.add(node)
        for job in [each for each in self.jobs.values() if each.state == "RUNNING" and node in each.nodes]:
            if self._weather.random.random() < 0.5:  # it was only set down, and still passes signals on
                self.stop(job, "NODE_FAIL")
            else:
                job.worker.kill()
                self._end(job, "NODE_FAIL")
        self._clock.after(self._weather.seconds(10, 600), self._resume, node)

    def _resume(self, node):
        self.down.discard(node)
        self._schedule_soon()

    def _lose_state(self):
        """A restart with -c. Accounting goes on saying what it last heard."""
        for job in list(self.jobs.values()):
            if job.worker:
                job.worker.kill()
            job.state = "FORGOTTEN"
            self._release_id(job)
        self.jobs.clear()

    def _end(self, job, state):
        if job.state == "FORGOTTEN":
            return
        job.steps = tuple(
            replace(each, state="CANCELLED") if each.state == "RUNNING" else each for each in job.steps
        )
        self._enter(job, state)
        self._schedule_soon()
        if state == "REQUEUED":
            job.state, job.nodes, job.ending = "PENDING", (), None
        else:
            self._clock.after(self._forget_s, self.jobs.pop, job.id, None)
            self._release_id(job)

    def _release_id(self, job):
        if "reused-ids" in self._weather and not job.stranger:
            self._free_at[job.id] = self._clock.now + ID_REST_S + 1
            if self._weather.strikes("reused-ids", 0.6):
                same_user = self._weather.random.random() < 0.5
                stranger = Job(Path("/home/user/their/own/job"), stranger=True, same_user=same_user)
                self._clock.after(ID_REST_S + 2, self.submit, stranger)

    def _enter(self, job, state):
        job.state = state
        self.events += 1
        self._clock.note(f"job {job.id} {'/'.join(job.folder.parts[-2:])} {state} {','.join(job.nodes)}")
        self._account(job)
