"""Asks a Slurm cluster for the partitions, accounts and variables that lint checks a pipeline against."""

from __future__ import annotations

import contextlib
import re
from collections import defaultdict
from collections.abc import Collection

from sgate.cluster.cluster import open_transport
from sgate.cluster.slurm import layout
from sgate.cluster.transport.deadline import DeadlineExceeded
from sgate.cluster.transport.interface import NoAnswer
from sgate.host import commands
from sgate.lint.facts import Accounts, ClusterFacts
from sgate.model.site import ClusterSettings

DEADLINE_S = 10  # for each answer
_QUERIES = {
    "partitions": layout.PARTITIONS_COMMAND,
    "nodes": layout.NODES_COMMAND,
    "config": ["scontrol", "show", "config"],
    "user": ["id", "-un"],
    "associations": ["sacctmgr", "-nP", "show", "assoc", "format=cluster,account,parentname,user,partition"],
}


def ask_cluster(settings: ClusterSettings, inherited: Collection[str]) -> tuple[ClusterFacts, str | None]:
    """Gather a cluster's facts, and say why if its partitions and nodes are not among them.

    It never prompts for a password, gives up on silence, and leaves no process behind. `inherited` names the
    variables that jobs get on this host; a remote cluster is asked for its own.
    """
    answers = _answers(settings)
    if settings.remote:
        inherited = answers.get("variables", "").split()
    facts = ClusterFacts(settings, inherited=inherited)
    if "nodes" not in answers:
        return facts, answers["error"]
    partitions = layout.parse_layout(answers["partitions"], answers["nodes"])
    return ClusterFacts(settings, partitions, read_accounts(answers), inherited), None


def _answers(settings: ClusterSettings) -> dict[str, str]:
    """Each query's output by name, up to the first that fails, and under "error" why that one did.

    Accounting comes late, so that a silent slurmdbd does not cost the partitions and nodes.
    """
    answers: dict[str, str] = {}
    with contextlib.closing(open_transport(settings, DEADLINE_S, may_prompt=False)) as transport:
        try:
            for name, argv in _QUERIES.items():
                answer = transport.call(commands.run, argv, b"", DEADLINE_S - 1)
                if answer.returncode:
                    raise NoAnswer(answer.error_text.splitlines()[-1])
                answers[name] = answer.text
            if settings.remote:
                answers["variables"] = " ".join(transport.call(commands.login_environment))
        except DeadlineExceeded:
            answers["error"] = f"no answer within {DEADLINE_S:g} s"
        except (NoAnswer, OSError) as error:
            answers["error"] = str(error)
        except Exception:  # such as a crash of the agent: lint goes on without this cluster
            answers["error"] = "asking it failed"
    return answers


def read_accounts(answers: dict[str, str]) -> Accounts:
    """Parse the accounts' tree, the user's own accounts, and those that each partition allows or denies."""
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
