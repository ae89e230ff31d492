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
    """Pairs of a job and its truth."""
    random, pairs = weather.random, []
    for name in "pqr"[: random.randint(1, most)]:
        tests = (
            TestSettings("pytest", "tests", shards=random.randint(1, 3)) if random.random() < 0.3 else None
        )
        job = Job(
            name,
            name,
            Work((Step("step", "work"),), tests=tests),
            needs=tuple(Need(other.name) for other, _ in pairs if random.random() < 0.35),
            resources=Resources(random.choice(((), ("a",), ("a", "b"))), nodes=random.choice((1, 1, 1, 2))),
            lock="fabric" if random.random() < 0.15 else None,
            queue_timeout_s=weather.seconds(1, 60) if weather.strikes("timeouts", 0.5) else None,
            retries=random.choice((0, 1, 2, 2)),
            experiments=random.random() < 0.4,
            reuse=False,
        )
        faults = ("step", "memory", *(TESTS if tests else ()))
        pairs.append(
            (job, Truth(weather.seconds(0.2, 30), random.choice(faults) if random.random() < 0.2 else None))
        )
    return pairs
