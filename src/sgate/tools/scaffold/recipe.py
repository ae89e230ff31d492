"""What a detector returns: how to build and test one project, in a single stage."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple


class Step(NamedTuple):
    """A named command."""

    name: str
    run: str
    setup: bool = True  # false for a step that makes what `setup` activates


class Cache(NamedTuple):
    """A folder to keep between runs, and globs of the files whose content names it."""

    path: str
    key: tuple[str, ...] = ()


class Guess(NamedTuple):
    """A choice that the user should check."""

    key: str  # the stage's key that it is about, such as `steps`; its comment stands above that key
    text: str  # one short sentence


@dataclass(frozen=True)
class Needs:
    """What the project asks of a cluster. The numbers are lowered to fit the partition."""

    cpus: int = 4
    gpus: int = 0
    minutes: int = 60


@dataclass(frozen=True)
class Recipe:
    """The keys of the stage, as in the pipeline file.

    The project counts as tested if there are `tests`, `junit` or a step named `test`.
    """

    build_system: str | None
    steps: tuple[Step, ...]
    setup: tuple[str, ...] = ()  # lines
    env: Mapping[str, str | None] = field(default_factory=dict)  # None unsets one
    cache: tuple[Cache, ...] = ()
    tests: Mapping[str, str | int] = field(default_factory=dict)
    junit: tuple[str, ...] = ()
    needs: Needs = Needs()
    guesses: tuple[Guess, ...] = ()
    builds_all: bool = True  # false if compiled code would have to be built by another system

    def with_guess(self, key: str, text: str) -> Recipe:
        return replace(self, guesses=(*self.guesses, Guess(key, text)))

    @property
    def has_tests(self) -> bool:
        return bool(self.tests or self.junit) or any(step.name == "test" for step in self.steps)
