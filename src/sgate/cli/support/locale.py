"""Lets the command work in UTF-8 under any locale, and still speak to the terminal in the locale's own."""

from __future__ import annotations

import contextlib
import os
import sys

from sgate.protocol.locales import UTF8_MODE, restore_locale


def enter_utf8_mode() -> str | None:
    """Start this process anew in UTF-8 mode if need be. Returns the terminal's encoding, if another."""
    if sys.getfilesystemencoding() != "utf-8":
        os.execv(sys.executable, [sys.executable, UTF8_MODE, *sys.orig_argv[1:]])
    restore_locale()
    if not sys.flags.utf8_mode:
        return None
    import codecs
    import locale

    with contextlib.suppress(LookupError):
        encoding = codecs.lookup(locale.nl_langinfo(locale.CODESET)).name
        return None if encoding in ("ascii", "utf-8") else encoding
    return None


def as_typed(argument: str, encoding: str) -> str:
    """An argument as the text that the user typed. Paths and the values of variables keep their bytes."""
    text = argument.partition("=")[2] if argument.startswith("--") else argument
    if "=" in text or "/" in text or os.path.lexists(text):
        return argument
    try:
        return os.fsencode(argument).decode()
    except UnicodeError:
        return os.fsencode(argument).decode(encoding, "surrogateescape")
