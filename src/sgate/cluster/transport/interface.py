"""What a transport is, what it raises, and the one for a cluster on this host."""

from __future__ import annotations

from collections.abc import Callable
from typing import ParamSpec, Protocol, TypeVar

from sgate.model.errors import SgateError

P = ParamSpec("P")
T = TypeVar("T")


class NoAnswer(SgateError):
    """The login node or the scheduler did not answer. What was asked may or may not have happened."""


class Misconfigured(NoAnswer):
    """The cluster's entry in the site file is wrong, so asking again will not help."""


class Transport(Protocol):
    """Calls the functions of `sgate.host` on a cluster's login node.

    Any number of threads may use one at once. `sgate.cluster.cluster.open_transport` makes a cluster's.
    """

    def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run the function there and return its result. Raises NoAnswer, or the function's OSError."""

    def interactive_argv(self, argv: list[str], terminal: bool) -> list[str]:
        """A command for this machine that runs `argv` there, on the user's own input and output."""

    def close(self) -> None: ...


class ThisHost:
    """The transport when this host is the login node: a plain function call."""

    def call(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        return function(*args, **kwargs)

    def interactive_argv(self, argv: list[str], terminal: bool) -> list[str]:
        return argv

    def close(self) -> None:
        pass
