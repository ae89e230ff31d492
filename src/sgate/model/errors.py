"""Errors that reach the user as a message, never as a traceback."""

from __future__ import annotations


class SgateError(Exception):
    """An error outside the user's input, such as a cluster that is down. It says nothing about the change."""

    exit_code = 3


class InputError(SgateError):
    """Bad input. The message names the file and line, where there is one, and the fix."""

    exit_code = 2


class Interrupted(BaseException):
    """The user stopped the command. Like KeyboardInterrupt, it passes every `except Exception`."""

    exit_code = 130
