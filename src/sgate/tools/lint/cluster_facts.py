"""Asking a cluster what lint wants to know, in a process that can be ended if the cluster is silent."""

from __future__ import annotations

import contextlib
import json
import os
import re
import select
import signal
import subprocess
import sys
from collections import defaultdict
from collections.abc import Collection

from sgate.cluster.slurm import layout
from sgate.cluster.transport.interface import NoAnswer, ThisHost, Transport
from sgate.cluster.transport.ssh import Remote
from sgate.host import commands
from sgate.lint.knowledge import Accounts, ClusterFacts
from sgate.model.site import ClusterSettings
from sgate.protocol import codec

PATIENCE_S = 10  # for each answer
_QUESTIONS = {
    "partitions": layout.PARTITIONS_COMMAND,
    "nodes": layout.NODES_COMMAND,
    "config": ["scontrol", "show", "config"],
    "user": ["id", "-un"],
    "associations": ["sacctmgr", "-nP", "show", "assoc", "format=cluster,account,parentname,user,partition"],
}
# With -m, a checkout in the current folder could supply the modules.
_START = f"import sys; sys.path[:] = sys.argv[2:]; from {__name__} import main; main()"


def inquire(settings: ClusterSettings, inherited: Collection[str]) -> tuple[ClusterFacts, str | None]:
    """The facts, and why some are missing. `inherited` holds for a cluster on this host."""
    answers = _answers(settings)
    if settings.remote:
        inherited = answers.get("variables", "").split()
    facts = ClusterFacts(settings, inherited=inherited)
    if "nodes" not in answers:
        return facts, answers["failure"]
    partitions = layout.parse_layout(answers["partitions"], answers["nodes"])
    return ClusterFacts(settings, partitions, read_accounts(answers), inherited), None


def _answers(settings: ClusterSettings) -> dict[str, str]:
    argv = [sys.executable, "-I", "-c", _START, codec.dumps(settings), *filter(None, sys.path)]
    quiet, output = subprocess.DEVNULL, b""
    # Without a terminal, ssh fails where it would ask for a password.
    with subprocess.Popen(
        argv, stdin=quiet, stdout=subprocess.PIPE, stderr=quiet, start_new_session=True
    ) as asker:
        assert asker.stdout
        poller = select.poll()
        poller.register(asker.stdout, select.POLLIN)
        try:
            while poller.poll(PATIENCE_S * 1000) and (block := os.read(asker.stdout.fileno(), 1 << 20)):
                output += block
            silence = f"no answer within {PATIENCE_S:g} s" if asker.poll() is None else "asking it failed"
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(asker.pid, signal.SIGKILL)
    return {"failure": silence} | dict(json.loads(line) for line in output.split(b"\n")[:-1])


def main() -> None:
    """Prints each answer as it comes, so that a silent accounting daemon costs only its own."""
    settings = codec.loads(ClusterSettings, sys.argv[1])
    transport: Transport = Remote(settings) if settings.remote else ThisHost()
    try:
        print(json.dumps(["started", ""]), flush=True)
        for name, argv in _QUESTIONS.items():
            answer = transport.call(commands.run, argv, b"", PATIENCE_S - 1)
            if answer.returncode:
                raise NoAnswer(answer.complaint.splitlines()[-1])
            print(json.dumps([name, answer.text]), flush=True)
        if settings.remote:
            print(json.dumps(["variables", " ".join(transport.call(commands.login_environment))]), flush=True)
    except (NoAnswer, OSError) as error:
        print(json.dumps(["failure", str(error)]), flush=True)
    finally:
        transport.close()


def read_accounts(answers: dict[str, str]) -> Accounts:
    config = dict(re.findall(r"^(\w+) *= *(.*)$", answers.get("config", ""), re.MULTILINE))
    parents: dict[str, str] = {}
    own = defaultdict(list)
    for line in answers.get("associations", "").lower().splitlines():
        cluster, account, parent, user, partition = (*line.split("|"), *[""] * 4)[:5]
        if cluster == config.get("ClusterName", "").lower():
            parents[account] = parent or parents.get(account, "")
            if user == answers["user"].strip().lower():
                own[account].append(partition)
    lists = {
        key: {
            name: accounts.lower().split(",")
            for name, accounts in re.findall(rf"PartitionName=(\S+).* {key}=(\S+)", answers["partitions"])
            if accounts != "ALL"
        }
        for key in ("AllowAccounts", "DenyAccounts")
    }
    enforced = "assoc" in config.get("AccountingStorageEnforce", "")
    return Accounts(parents, enforced, lists["AllowAccounts"], lists["DenyAccounts"], own)
