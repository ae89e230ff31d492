"""Runs an attempt's steps, and prints the contamination that it found. Takes RUNNER FOLDER SINCE TREE."""

import json
import sys
from pathlib import Path

from sgate.protocol import codec
from sgate.protocol.layout import AttemptDir
from sgate.protocol.spec import Private, Spec
from sgate.runner.commands.command import Command
from sgate.runner.commands.supervisor import Supervisor
from sgate.runner.experiments.contamination import ContaminationCheck
from sgate.runner.job_environment import read_allocation
from sgate.runner.limits.time_limit import Termination, TimeLimit
from sgate.runner.log.file import LogWriter
from sgate.runner.log.masking import Masker
from sgate.runner.session import Session
from sgate.runner.steps.workspace_keeper import WorkspaceKeeper

if __name__ == "__main__":
    del sys.argv[0]  # a session starts copies of the program that it is in
    folder = AttemptDir(Path(sys.argv[1]))
    spec, private = (
        codec.loads(Spec, folder.spec.read_bytes()),
        codec.loads(Private, folder.private.read_bytes()),
    )
    log = LogWriter(folder.log, Masker([]))
    limits = TimeLimit(spec, Termination())
    session = Session(spec, private, folder, read_allocation(spec), log, Supervisor(limits))
    WorkspaceKeeper(session).fill()
    check, output = (
        ContaminationCheck(session, since=float(sys.argv[2]), other_source=sys.argv[3]),
        bytearray(),
    )
    with check.watching():
        for step in spec.work.steps:
            session.run(Command(step.name, step.run), lambda _, data: output.extend(data))
    session.supervisor.stop_all()
    log.close()
    print(
        json.dumps(
            [check.contaminating_code(), check.contaminating_state([output.decode()]), output.decode()]
        )
    )
