"""Gathers what lint's rules need from a file's clusters, its folder and its earlier runs, and lints it."""

from __future__ import annotations

import contextlib
import os
import re
from collections import defaultdict
from collections.abc import Callable, Collection
from dataclasses import replace
from functools import partial
from pathlib import Path

from sgate.cluster.cluster import open_transport
from sgate.cluster.slurm import hidden, layout
from sgate.cluster.transport.deadline import DeadlineExceeded
from sgate.cluster.transport.interface import NoAnswer
from sgate.engine.clusters import Clusters
from sgate.host import commands
from sgate.importers.cidemo.lint import is_matrix, lint_matrix
from sgate.lint.api import errors_as_findings, lint_text
from sgate.lint.facts import Accounts, ClusterFacts, LintFacts, Sample
from sgate.model.errors import InputError, SgateError
from sgate.model.finding import Finding
from sgate.model.run import Attempt, JobRun, Purpose, State
from sgate.model.site import ClusterSettings, Site
from sgate.model.submodules import MissingSubmodule
from sgate.pipeline.load import pipeline_file
from sgate.protocol.result import Cause
from sgate.site.load import choose_cluster
from sgate.source.linked.missing import missing_submodules
from sgate.source.listing import list_files
from sgate.source.snapshot.take import locate
from sgate.store.store import Store
from sgate.yamlfile.errors import InvalidFile
from sgate.yamlfile.text import read_text

_MOST_RUNS = 30
_LONGEST_SCRIPT_BYTES = 64 << 10
_MOST_SCRIPTS = 50
DEADLINE_S = 10  # for each answer
_QUERIES = {
    "partitions": layout.PARTITIONS_COMMAND,
    "nodes": layout.NODES_COMMAND,
    "config": ["scontrol", "show", "config"],
    "user": ["id", "-un"],
    "associations": ["sacctmgr", "-nP", "show", "assoc", "format=cluster,account,parentname,user,partition"],
}


class Linter:
    """Lints pipeline files and ci-demo matrices, asking each cluster once for all of them.

    Without `site`, or if `offline`, no cluster is asked. Without `store`, no earlier runs are used. `cluster`
    overrides the files' own choice, and `inherited` names the variables that a job on this host would
    inherit.
    """

    def __init__(
        self,
        site: Site | None,
        store: Store | None,
        cluster: str | None = None,
        offline: bool = False,
        inherited: Collection[str] = (),
    ) -> None:
        self.gaps: list[str] = []  # what could not be checked, and why
        self._site, self._store, self._cluster = site, store, cluster
        self._offline, self._inherited = offline, inherited
        self._facts: dict[str | None, ClusterFacts] = {}

    def lint(self, path: Path, *, in_work_tree: bool = True) -> list[Finding]:
        """The findings of a file, or of a folder's sgate.yml. Raises InputError only if it is missing.

        `in_work_tree` says that jobs would get the files as they are, with no submodule fetched for them.
        """
        path = pipeline_file(path)
        try:
            text = read_text(path)
        except InvalidFile as error:
            return [replace(finding, file=str(path)) for finding in errors_as_findings(error)]
        if is_matrix(text):
            return lint_matrix(text, str(path))
        known = LintFacts(self._facts_of, read_file=_script_reader(path.parent.resolve(), ""))
        with contextlib.suppress(SgateError):  # as where git refuses another user's repository
            root, subdir = locate(path)
            reader, lister = _script_reader(root, subdir), partial(list_files, root)
            known = replace(known, read_file=reader, list_files=lister, subdir=subdir)
            if in_work_tree:
                known = replace(known, missing_submodules=partial(_missing_submodules, root))
        if self._store:
            known = replace(known, history=partial(_samples_of, self._store))
        return lint_text(text, path, known)

    def _facts_of(self, name: str | None) -> ClusterFacts:
        name = self._cluster or name
        if name not in self._facts:
            self._facts[name] = self._gather(name)
        return self._facts[name]

    def _gather(self, name: str | None) -> ClusterFacts:
        if not self._site:
            return ClusterFacts(inherited=self._inherited)
        try:
            settings = choose_cluster(self._site, name)
        except InputError as error:  # this machine need not be the one that runs the pipeline
            self.gaps.append(f"Not checked against cluster {name}: {error}")
            return ClusterFacts(inherited=self._inherited)
        if settings.name != name:
            return self._facts_of(settings.name)
        if self._offline or settings.scheduler == "local":
            return ClusterFacts(settings, inherited=() if settings.remote else self._inherited)
        facts, reason = ask_cluster(settings, self._inherited)
        if reason:
            self.gaps.append(f"Not checked against cluster {name}: {reason}")
        return facts


def lint_file(
    path: Path,
    clusters: Clusters | None,
    store: Store | None,
    *,
    cluster: str | None = None,
    shown_as: str | None = None,
) -> list[Finding]:
    """Lint one file for a run that inherits no variables, as the bot's runs do.

    A broken pipeline gives findings; a missing one raises InputError. `shown_as` replaces the path in them.
    """
    findings = Linter(clusters.site if clusters else None, store, cluster).lint(path, in_work_tree=False)
    return [replace(finding, file=shown_as or finding.file) for finding in findings]


def _missing_submodules(root: Path) -> list[MissingSubmodule]:
    with contextlib.suppress(SgateError, OSError):
        return missing_submodules(root)
    return []


def _samples_of(store: Store, pipeline: str) -> dict[str, list[Sample]]:
    """How long each job took in the pipeline's latest runs, outsiders' apart."""
    samples = defaultdict(list)
    sql = "SELECT id FROM runs WHERE pipeline = ? ORDER BY id DESC LIMIT ?"
    for (run_id,) in store.database.execute(sql, pipeline, _MOST_RUNS):
        view = store.runs.view(run_id)
        if view.run.of_outsider:
            continue
        for job in view.jobs:
            attempts = [each for each in view.attempts[job.name] if each.purpose is not Purpose.EXPERIMENT]
            if found := [_sample(job, attempt) for attempt in attempts if attempt.result]:
                samples[job.name].append(max(found, key=lambda each: (each.limit_s, each.total_s or 0)))
    return samples


def _sample(job: JobRun, attempt: Attempt) -> Sample:
    steps, failure = attempt.result.steps if attempt.result else (), attempt.failure
    passed_s = {step.name: step.ended - step.started for step in steps if step.passed}
    is_whole = attempt.state is State.PASSED and steps and not (job.tests and job.tests.reused)
    total_s = steps[-1].ended - steps[0].started if is_whole else None
    # A hang says nothing of how long the work takes.
    is_slow = attempt.verdict and attempt.verdict.kind == "slow"
    if failure and is_slow and failure.cause in (Cause.STEP_TIMEOUT, Cause.TIME_LIMIT):
        return Sample(job.definition, passed_s, None, failure.step, failure.limit_s or 0)
    return Sample(job.definition, passed_s, total_s)


def _script_reader(root: Path, subdir: str) -> Callable[[str], str | None]:
    """A function that reads the scripts which a pipeline calls, up to a limit on their number."""
    texts: dict[str, str] = {}

    def read(name: str) -> str | None:
        if name not in texts and len(texts) < _MOST_SCRIPTS and (text := _read_script(root, subdir, name)):
            texts[name] = text
        return texts.get(name)

    return read


def _read_script(root: Path, subdir: str, name: str) -> str | None:
    """A script's text, if it is a small file of the project: a pull request must not read the server's."""
    try:
        path = Path(os.path.realpath(root / subdir / name))
        if path.is_relative_to(root) and path.is_file() and path.stat().st_size <= _LONGEST_SCRIPT_BYTES:
            return path.read_text(encoding="utf-8")
    except (OSError, ValueError):
        pass
    return None


def ask_cluster(settings: ClusterSettings, inherited: Collection[str]) -> tuple[ClusterFacts, str | None]:
    """Gather a cluster's facts, and say why if its partitions and nodes are not among them.

    It never prompts for a password, gives up on silence, and leaves no process behind. `inherited` names the
    variables that jobs get on this host; a remote cluster is asked for its own.
    """
    answers = _answers(settings)
    if settings.remote:
        inherited = answers.get("variables", "").split()
    if "nodes" not in answers and "hidden" not in answers:
        return ClusterFacts(settings, inherited=inherited), answers["error"]
    partitions = layout.parse_layout(answers.setdefault("partitions", ""), answers.get("nodes"))
    reason = f"it hides its {answers['hidden']}" if "hidden" in answers else None
    return ClusterFacts(settings, partitions, read_accounts(answers), inherited), reason


def _answers(settings: ClusterSettings) -> dict[str, str]:
    """Each query's output by name, up to the first that fails, and under "error" why that one did.

    Accounting comes late, so that a silent slurmdbd does not cost the partitions and nodes. "hidden" names
    the first of those two that the site keeps from this user.
    """
    answers: dict[str, str] = {}
    with contextlib.closing(open_transport(settings, DEADLINE_S, may_prompt=False)) as transport:
        try:
            for name, argv in _QUERIES.items():
                answer = transport.call(commands.run, argv, b"", DEADLINE_S - 1)
                if hidden.is_denied(answer.stderr.decode(errors="replace")):
                    answers.setdefault("hidden", name)
                    continue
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

    def by_partition(key: str) -> dict[str, list[str]]:
        found = re.findall(rf"PartitionName=(\S+).* {key}=(\S+)", answers["partitions"])
        return {name: accounts.lower().split(",") for name, accounts in found if accounts != "ALL"}

    enforced = "assoc" in config.get("AccountingStorageEnforce", "")
    if hidden.hides(answers.get("config", ""), "accounts", "users"):  # the tree shows only the user's leaves
        return Accounts({}, enforced, {}, by_partition("DenyAccounts"), own)
    return Accounts(parents, enforced, by_partition("AllowAccounts"), by_partition("DenyAccounts"), own)
