"""The site's and the stage's `setup`: shell lines that are sourced before a command, in its shell."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from typing import Callable

from sgate.protocol.result import Cause, Failure
from sgate.protocol.spec import Spec
from sgate.protocol.work import HOST_IMAGE
from sgate.runner.commands import setup_shell
from sgate.runner.commands.command import Command
from sgate.runner.commands.running import OnOutput, Running
from sgate.runner.commands.setup_shell import MARK, SetupFile
from sgate.runner.failure import Failed, describe_exit
from sgate.runner.workspace.paths import Paths

TAG = "setup"
_KEPT_BYTES = 4096  # of a setup's output, for a command that is not logged
_LONGEST_MARK_BYTES = 1 << 18
_PRINT_VARIABLES = 'for name in $(compgen -e); do printf "%s=%s\\0" "$name" "${!name}"; done'
_OWN = re.compile(
    r"SGATE_|S?CCACHE_|CMAKE_\w+_LAUNCHER|LD_DEBUG|(PYTHONPATH|(OLD)?PWD|SHLVL|_)$"
)  # a command's
_FIXES = {
    "site": "Correct the cluster's `setup` in the site file, or ask its operator to.",
    "stage": "Correct `setup`. A step that must run without it, as one that makes the environment, "
    "takes `setup: false`.",
}


class Setups:
    """Writes a job's setups to files, and the code by which a command sources them."""

    def __init__(self, spec: Spec, paths: Paths) -> None:
        self.search_path: str | None = None  # the PATH that the last setup on the host has left
        self._texts = {"site": spec.setup, "stage": spec.work.setup}
        self._paths = paths
        self._names: dict[str, str] = {}  # of the files that are written, by their text

    def texts(self, command: Command) -> dict[str, str]:
        """The setups that precede the command, by owner. The site's is about the host's software."""
        applies = {"site": not self._paths.image(command.image), "stage": command.setup}
        return {owner: text for owner, text in self._texts.items() if text and applies[owner]}

    def script_start(self, command: Command) -> str:
        """Shell code that sources them. It has no line's end, so the script's lines keep their numbers."""
        file = self._caller(command, setup_shell.before_command)
        return f". {shlex.quote(file)}; " if file else ""

    def shell_prefix(self, command: Command) -> tuple[str, ...]:
        """A command prefix that sources them, for `sgate shell`."""
        file = self._caller(command, setup_shell.before_shell)
        return setup_shell.shell_starter(file) if file else ()

    def _caller(self, command: Command, code: Callable[[list[SetupFile], Sequence[str]], str]) -> str | None:
        image = self._paths.image(command.image)
        files = [
            SetupFile(owner, self._file(f"{owner}-setup", setup_shell.as_sourced(text), image), text)
            for owner, text in self.texts(command).items()
        ]
        name = f"setup-{len(self._names)}"
        return self._file(name, code(files, self._paths.library_path(image)), image) if files else None

    def _file(self, name: str, text: str, image: str | None) -> str:
        """The path of a file with this text, as `image` sees it. It is written only once."""
        if text not in self._names:
            self._names[text] = f"{name}.sh"
            (self._paths.exchange / self._names[text]).write_bytes(os.fsencode(text))
        return self._paths.seen(self._paths.exchange / self._names[text], image)


class RunningWithSetup(Running):
    """A command that sources setups first. It follows each rank through them by the marks in its output.

    What they print goes only to the log, so that no test result or `ready` check is read from it.
    """

    def follow(
        self, texts: dict[str, str], on_end: Callable[[str], None], on_failure: Callable[[str], None]
    ) -> None:
        """`on_end` gets the PATH after the setups, and `on_failure` the end of a failed one's output."""
        self._texts, self._on_end, self._on_failure = texts, on_end, on_failure
        self._past: set[int] = set()
        self._within: dict[int, tuple[str, int]] = {}  # the setup that a rank is in, and its failed line
        self._held: dict[int, bytes] = {}
        self._printed = b""
        self._left_early: set[int] = set()

    @property
    def is_set_up(self) -> bool:
        return self._past.union(self.exit_codes) >= set(range(len(self.spec.ranks)))

    def output(self, rank: int | None, data: bytes) -> None:
        while rank is not None and rank not in self._past and data:
            text, found, rest = (self._held.pop(rank, b"") + data).partition(MARK[:1])
            self._before_end(rank, text)
            line, ended, data = (found + rest).partition(b"\n")
            if not ended and len(line) < _LONGEST_MARK_BYTES:
                self._held[rank] = line
            elif line.startswith(MARK):
                self._take_mark(rank, *os.fsdecode(line[len(MARK) :].rstrip(b"\r")).partition(" ")[::2])
            else:
                self._before_end(rank, line[:1])
                data = line[1:] + ended + data
        if data:
            super().output(rank, data)

    def exited(self, rank: int, code: int) -> None:
        if rank in self._within and not code:  # by `exit` or `exec`, so the command has not run
            self._left_early.add(rank)
            code = 1
        if rank in self._within:
            self._on_failure(self._printed.partition(b"\n")[2].decode(errors="replace"))
        super().exited(rank, code)

    def failure(self, cause: Cause, subject: str) -> Failure | None:
        rank, code = next(((rank, code) for rank, code in self.exit_codes.items() if code), (-1, 0))
        if rank not in self._within:
            return super().failure(cause, subject)
        (owner, number), node = self._within[rank], self.spec.ranks[rank].node
        how = "ended the shell" if rank in self._left_early else describe_exit(code)
        lines = self._texts[owner].split("\n")
        where = f" at its line {number}" if 0 < number <= len(lines) else ""
        if where and owner == "stage":  # the site's text is not for every reader of the log
            where += f", `{lines[number - 1].strip()[:100]}`"
        message = f"The {owner}'s `setup` {how}{where}, on {node}, so '{self.tag}' did not start."
        fix = "Leave it with `return`, not `exit` or `exec`." if rank in self._left_early else _FIXES[owner]
        return Failure(Cause.SETUP, self.tag, message, code, nodes=(node,), fix=fix)

    def _before_end(self, rank: int, text: bytes) -> None:
        """Takes output from before the setups' end. What precedes their start is the container runtime's."""
        if not text:
            return
        on_output = self.on_output
        if rank in self._within:
            self.on_output, self._printed = None, (self._printed or b"\n")[-_KEPT_BYTES:] + text
        super().output(rank, text)
        self.on_output = on_output

    def _take_mark(self, rank: int, word: str, value: str) -> None:
        if word == "start" and value in self._texts:
            self._within[rank] = (value, 0)
        elif word == "line" and rank in self._within and value.isdecimal():
            self._within[rank] = (self._within[rank][0], int(value[:9]))
        elif word == "end":
            self._within.pop(rank, None)
            self._past.add(rank)
            if self._streams:
                self._streams[rank].flush()
            self._on_end(value)


def site_variables(
    run: Callable[[Command, OnOutput], Failure | None], before: Mapping[str, str]
) -> dict[str, str]:
    """Sources the site's setup on the host, and returns the variables that it changes, for containers.

    An image has none of the host's software, but the container runtime may be a module.
    """
    output = bytearray()
    command = Command(TAG, _PRINT_VARIABLES, image=HOST_IMAGE, logged=False, in_workdir=False, setup=False)
    if failure := run(command, lambda _, data: output.extend(data)):
        raise Failed(failure)
    after = (entry.partition("=")[::2] for entry in os.fsdecode(bytes(output)).split("\0")[:-1])
    return {name: value for name, value in after if before.get(name) != value and not _OWN.match(name)}
