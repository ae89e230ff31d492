"""Small random pipelines, and what each of their jobs really does."""

from dataclasses import dataclass

from sgate.model.job import Job, Need, Resources
from sgate.protocol.testing.records import TestSettings
from sgate.protocol.work import Step, Work
from tests.simulation.runner import TESTS


@dataclass(frozen=True)
class Truth:
    seconds: float
    fault: str | None  # "step", "memory" or a test's name. It shows every time

    @property
    def silent(self):
        """Half the steps that are killed for memory hide what srun says of it."""
        return self.fault == "memory" and int(self.seconds * 10) % 2 == 1


def random_jobs(weather, most):
    """Pairs of a job and its truth. Most ask for the same, so that they can share."""
    random, pairs = weather.random, []
    usual = _random_resources(random)
    for name in "pqrstu"[: max(random.randint(1, most), random.randint(1, most))]:
        tests = (
            TestSettings("pytest", "tests", shards=random.randint(1, 3)) if random.random() < 0.25 else None
        )
        experiments = random.random() < 0.35
        time_s = 60 if not tests and not experiments and random.random() < 0.4 else None
        job = Job(
            name,
            name,
            Work((Step("step", "work"),), tests=tests),
            needs=tuple(Need(other.name) for other, _ in pairs if random.random() < 0.5),
            resources=usual if random.random() < 0.75 else _random_resources(random),
            lock="fabric" if random.random() < 0.1 else None,
            share=random.random() < 0.9,
            time_s=time_s,
            queue_timeout_s=weather.seconds(1, 60) if weather.strikes("timeouts", 0.5) else None,
            retries=random.choice((0, 1, 2, 2)),
            experiments=experiments,
            reuse=False,
        )
        faults = ("step", "memory", *(TESTS if tests else ()))
        seconds = random.uniform(5, 48) if time_s else weather.seconds(0.2, 30)
        pairs.append((job, Truth(seconds, random.choice(faults) if random.random() < 0.1 else None)))
    return pairs


def _random_resources(random):
    return Resources(
        random.choice(((), (), ("a",), ("a", "b"))),
        exclusive=random.random() < 0.08,
        nodes=random.choice((1, 1, 1, 1, 1, 2)),
        cpus=random.choice((None, None, 2)),
        memory_mb=random.choice((None, None, None, 500)),
        gpus=random.choice((0, 0, 0, 1, 2)),
        sbatch=("--exclude=n3",) if random.random() < 0.1 else (),
    )
