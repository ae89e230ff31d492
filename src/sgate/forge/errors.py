"""The errors of a request to a forge or a CI server. No message holds a token."""

from __future__ import annotations

from sgate.model.errors import SgateError


class ForgeError(SgateError):
    """A request failed. The subclass says whether to try again."""


class UnavailableError(ForgeError):
    """An outage, a rate limit or a rejected login: try again. A write may have taken effect all the same."""

    def __init__(self, message: str, retry_at: float = 0) -> None:
        super().__init__(message)
        self.retry_at = retry_at  # not before this `steady.now()`; 0 if the server named no time


class RefusedError(ForgeError):
    """The server refused the request, and would refuse it again."""

    def __init__(self, message: str, status: int = 0, words: str = "") -> None:
        super().__init__(message)
        self.status = status
        self.words = words or message  # the server's own, without the request


class MissingError(RefusedError):
    """What was asked for does not exist, or the token may not see it."""
