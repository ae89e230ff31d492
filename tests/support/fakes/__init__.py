"""Stand-ins for programs that cannot run here, each built from that program's own manual."""

import json
import shlex
import sys
from pathlib import Path


class Fakes:
    """A folder for PATH. A fake reads its settings there, and notes each call."""

    def __init__(self, folder):
        self.folder = folder
        folder.mkdir()

    def install(self, program, **settings):
        source = Path(__file__).with_name(f"{program.replace('-', '_')}.py")
        (file := self.folder / f"{program}.json").write_text(json.dumps(settings))
        self.watch(program, sys.executable, "-I", "-S", source, file)

    def watch(self, program, *argv):
        """Notes each call of `program`, and hands it on to `argv`."""
        script = self.folder / program
        script.write_text(
            f"#!/bin/sh\nprintf '%s\\n' \"$*\" >> {shlex.quote(f'{script}.calls')}\n"
            f'exec {shlex.join(map(str, argv))} "$@"\n'
        )
        script.chmod(0o755)

    def interpose(self, program, lines):
        """Runs lines of shell before each call of a fake or watched program. `go_on` is that call."""
        *start, call = (self.folder / program).read_text().splitlines()
        go_on = f"go_on() {{ {call.removeprefix('exec ')}; }}"
        (self.folder / program).write_text("\n".join([*start, go_on, lines, call, ""]))

    def calls(self, program):
        return (self.folder / f"{program}.calls").read_text().splitlines()
