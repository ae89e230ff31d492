"""An allocation's batch script: the real dispatcher and the real options for srun, around simulated steps."""

from sgate.protocol import codec
from sgate.protocol.allocation import Claim, Offers, Size, Start, take
from sgate.protocol.layout import AllocationDir
from sgate.runner.grant import Grant
from sgate.runner.worker.dispatch import Dispatcher
from sgate.runner.worker.job_steps import srun_options
from tests.simulation.runner import Runner


class Worker:
    def __init__(self, world, job):
        self._world, self._job = world, job
        self._clock, self._weather = world.clock, world.weather
        self._folder = AllocationDir(job.folder)
        self.runners = {}  # by key, while their processes live
        self._ended, self._dispatcher, self._alive, self._wakes = [], None, True, 0
        self._idle_since = None
        self._clock.after(self._weather.seconds(0.05, 3), self._begin)

    def terminate(self):
        if not self._dispatcher:
            self._exit(143)
            return
        self._dispatcher.is_interrupted = True
        for runner in list(self.runners.values()):
            runner.terminate()
        self._wake(0)

    def kill(self):
        self._alive = False
        for runner in list(self.runners.values()):
            runner.kill()
        self.runners.clear()

    def crash(self):
        self.kill()
        self._world.slurm.exited(self._job, 137)

    def start(self, offers, offer, left_s, borrowed):
        self._idle_since, step = None, None
        if not offer.in_batch:
            if "no-srun" in self._weather:
                self._ended.append((offer.key, 1))
                self._wake(0.1)
                return
            step = self._world.slurm.add_step(self._job, srun_options(offer, self._start, left_s, {}))
        folder, grant = (
            self._folder.attempt(offer.job, offer.number),
            step and Grant(left_s, borrowed),
        )
        self.runners[offer.key] = Runner(self._world, self._job, step, folder, grant, self._exited)

    def stop(self, offer, at_once):
        if runner := self.runners.get(offer.key):
            runner.terminate()

    def is_preempted(self):
        return self._job.ending == "PREEMPTED" or self._job.has_notice

    def give_notice(self):
        """A preemption with a grace time: the runners hear of it, and the job ends by itself."""
        self._job.has_notice = True
        for runner in list(self.runners.values()):
            runner.terminate()

    def collect(self):
        ended, self._ended = self._ended, []
        return ended

    def _begin(self):
        if not self._alive:
            return
        job, offers = self._job, codec.loads(Offers, self._folder.offers.read_bytes())
        if not take(self._folder.claim, Claim(offers.allocation, f"{job.id}-{self._clock.now}")):
            self._exit(0)
            return
        capacity = Size(job.cpus, job.memory_mb, offers.gpus)
        self._start = Start(job.id, self._clock.now, job.nodes, job.partitions[0], capacity)
        self._world.disk.write(self._folder.progress, codec.dumps(self._start))
        self._dispatcher = Dispatcher(self._folder, offers, self._start, self, self._clock.time)
        self._wake(0)

    def _exited(self, key, code):
        step = self.runners.pop(key).step
        if step and code and self._dispatcher.is_interrupted and self._job.ending == "NODE_FAIL":
            code = 0  # as srun does before Slurm 23.02
        self._ended.append((key, code))
        self._wake(0)

    def _wake(self, delay_s):
        self._wakes += 1
        self._clock.after(delay_s, self._poll, self._wakes)

    def _poll(self, wake):
        is_in_batch = any(not runner.step for runner in self.runners.values())
        if wake != self._wakes or not self._alive or is_in_batch:
            return
        pause_s = self._dispatcher.poll()
        if not self.runners:
            self._idle_since = self._idle_since or self._clock.now
            self._world.ledger.idled(self._job, self._clock.now - self._idle_since)
        if pause_s is None:
            self._exit(self._dispatcher.finish())
        elif wake == self._wakes:
            self._wake(max(pause_s * 3, 0.4))  # coarser than the real one, which would take most of the time

    def _exit(self, code):
        if self._alive:
            self._alive = False
            self._world.slurm.exited(self._job, code)
