"""Errors that reach the user as a message, never as a traceback."""

from __future__ import annotations

MAKE_ROOM = (
    "Free some room, as with `sgate gc --older-than 1d`; `df -h`, `df -i` and `quota` show what ran out."
)


class SgateError(Exception):
    """An error outside the user's input, such as a cluster that is down. It says nothing about the change."""

    exit_code = 3


class InputError(SgateError):
    """Bad input. The message names the file and line, where there is one, and the fix."""

    exit_code = 2


class StoreFull(SgateError):
    """The state folder's disk has no room for what was to be stored. Nothing of it was stored."""


class DamagedRecord(SgateError):
    """A record in the database cannot be read, and nothing can stand in for it."""


class StoreRepaired(SgateError):
    """The database was found damaged, and has been rebuilt. What was being done can be tried again."""


class Interrupted(BaseException):
    """The user stopped the command. Like KeyboardInterrupt, it passes every `except Exception`."""

    exit_code = 130
