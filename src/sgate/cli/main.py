"""The entry point of `sgate`.

A command's module is imported only when it is called, to keep start-up short.
"""

from __future__ import annotations

import atexit
import errno
import gc
import importlib
import io
import keyword
import os
import sys
import traceback
from typing import Annotated

from typer import Exit, Option, Typer

from sgate import __version__
from sgate.cli.support.common import warn
from sgate.cli.support.locale import as_typed, enter_utf8_mode
from sgate.model.errors import MAKE_ROOM, Interrupted, SgateError, StoreRepaired
from sgate.report.terminal import guarded

# Each has a module of that name here, with a function `command` or, for subcommands, a Typer `app`.
# A module's `PARSER`, if it has one, is the class that parses the arguments of `command`.
COMMANDS = (
    *("init", "run", "plan", "lint"),  # write and start a pipeline
    *("status", "logs", "artifacts", "cancel", "resume", "shell"),  # attend to a run
    *("triage", "bisect", "report", "tests"),  # learn from logs, commits and runs
    *("nodes", "pause", "unpause", "serve"),  # operate a site
    *("import", "schema", "doctor", "gc"),  # set up and clean up
)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"sgate {__version__}")
        raise Exit


def _root(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """CI for Slurm clusters that says why a job failed."""


def build_app(names: tuple[str, ...] = COMMANDS) -> Typer:
    """The application with these commands, whose modules it imports."""
    app = Typer(no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
    app.callback()(_root)
    for name in names:
        module = importlib.import_module(f"sgate.cli.{name}{'_' * keyword.iskeyword(name)}")
        if hasattr(module, "app"):
            app.add_typer(module.app, name=name)
        else:
            app.command(name, cls=getattr(module, "PARSER", None))(module.command)
    return app


def _prepare_output(encoding: str | None) -> None:
    encoding = None if os.environ.get("PYTHONIOENCODING") else encoding
    for name in ("stdout", "stderr"):
        if getattr(sys, name) is None:  # closed, as by `>&-`
            setattr(sys, name, open(os.devnull, "w"))  # noqa: SIM115
        if isinstance(stream := getattr(sys, name), io.TextIOWrapper):
            stream.reconfigure(
                encoding=encoding, errors="backslashreplace"
            )  # names and logs need not fit the locale
            setattr(sys, name, guarded(stream))


def _places_written() -> str:
    """Where a write may have failed, for an error that names no file."""
    from sgate.store.home import Home

    temporary = os.environ.get("TMPDIR") or "/tmp"
    return f"the state folder ({Home.find().root}), in TMPDIR ({temporary}), or where the output goes"


def main() -> None:
    """Run the command in `sys.argv`, and turn any error into a message and an exit code."""
    gc.set_threshold(50_000)  # collections during the imports cost a tenth of the start-up time
    atexit.register(gc.freeze)  # and those at the exit delay every command
    encoding = enter_utf8_mode()
    _prepare_output(encoding)
    arguments = [as_typed(each, encoding) if encoding else each for each in sys.argv[1:]]
    called = tuple(name for name in sys.argv[1:2] if name in COMMANDS)
    try:
        app = build_app(called or COMMANDS)
        try:
            app(list(arguments), prog_name="sgate")
        except StoreRepaired:  # it has said so, and nothing was half done
            app(arguments, prog_name="sgate")
    except KeyboardInterrupt:
        sys.exit(Interrupted.exit_code)
    except (SgateError, Interrupted) as error:
        warn(f"sgate: {error}")
        sys.exit(error.exit_code)
    except OSError as error:
        where = f"{os.fsdecode(error.filename)}: " if isinstance(error.filename, str | bytes) else ""
        cure = ""
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            cure = f". {MAKE_ROOM}" if where else f" in {_places_written()}. {MAKE_ROOM}"
        warn(f"sgate: {where}{error.strerror or error}{cure}")
        sys.exit(SgateError.exit_code)
    except Exception:
        warn(traceback.format_exc().rstrip())
        warn("sgate: this is a bug in sgate. Submitted jobs go on; `sgate resume` picks them up.")
        sys.exit(SgateError.exit_code)  # never 1, which would blame the change
