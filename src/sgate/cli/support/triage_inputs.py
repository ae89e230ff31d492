"""Gathers what `sgate triage` draws on: the site, the repository, a baseline, reports and past runs."""

from __future__ import annotations

import contextlib
import os
import sys
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from sgate.cli.support.common import warn
from sgate.model.errors import InputError, SgateError
from sgate.model.failure_facts import Facts
from sgate.model.verdict import Verdict
from sgate.report.formatting import plain
from sgate.site.location import find_site_file
from sgate.store.home import Home
from sgate.triage import api

if TYPE_CHECKING:
    from sgate.model.llm import Explanation
    from sgate.model.site import Site

_REPOSITORY_SIGNATURES = ".sgate/signatures.yml"


class TriageInputs:
    """Loads the inputs of one `sgate triage` call once, and triages each log or Slurm job with them.

    The engine, the site, git and XML are imported only when asked for: most calls need none of them.
    """

    def __init__(
        self,
        cluster: str | None,
        baseline: Path | None,
        junit: list[Path],
        repo: Path | None,
        base: str | None,
        signatures: list[Path],
    ) -> None:
        self._cluster, self._repo, self._base = cluster, repo, base
        of_site = self._site.signatures if find_site_file() else ()
        self._change = None
        self._llm_timed_out = False
        if repo or base:
            from sgate.source.blame import Change

            self._change = Change(repo or Path(), base)
        own = [path for path in [(repo or Path()) / _REPOSITORY_SIGNATURES] if os.path.lexists(path)]
        self._catalogue = api.load_catalogue([*map(Path, of_site), *own, *signatures])
        self._baseline = api.read_baseline(baseline, self._catalogue) if baseline else None
        self._facts = Facts(failed_tests=tuple(name for path in junit for name in read_failed_tests(path)))

    @cached_property
    def _site(self) -> Site:
        from sgate.site.load import load_site

        return load_site()

    def triage_log(self, log: str) -> Verdict:
        """The verdict on a local file, a file on the cluster, or `-` for standard input."""
        inputs = self._catalogue, self._facts, self._baseline
        if log == "-":
            if sys.stdin is None:
                raise InputError("Standard input is closed. Pipe a log into it, or name a file.")
            verdict = api.triage_stream("standard input", sys.stdin.buffer, *inputs)
        elif self._cluster:
            from sgate.engine.logs.triage import triage_on_cluster

            verdict = triage_on_cluster(self._site, self._cluster, log, *inputs)
        else:
            verdict = api.triage_file(Path(log), *inputs)
        return self._with_source_and_history(verdict)

    def triage_job(self, job_id: str) -> tuple[str, Verdict]:
        """The path of a Slurm job's log, and the verdict on the job."""
        from sgate.engine.logs.triage import triage_slurm_job

        log, verdict = triage_slurm_job(
            self._site, self._cluster, job_id, self._catalogue, self._facts.failed_tests, self._baseline
        )
        return str(log), self._with_source_and_history(verdict)

    def warn_without_llm(self) -> None:
        """Warn if the site file names no LLM.

        It is no error, so that one script can serve sites with and without one.
        """
        if not self._site.model:
            where = self._site.path or "the site file (~/.config/sgate/config.yml)"
            example = 'model: {url: "http://127.0.0.1:8081/v1", name: local}'
            warn(f"No explanation: {where} names no model. Add '{example}' there.")

    def explain(self, verdict: Verdict) -> Explanation | None:
        """Ask the LLM to explain a verdict.

        Its errors are only warnings, and after a timeout it is asked no more.
        """
        from sgate.llm.answers import LlmError, TimedOut
        from sgate.source.excerpts import Excerpts
        from sgate.tools.llm.explain import explain_verdict

        if not (self._site.model and verdict.evidence) or self._llm_timed_out:
            return None
        try:
            code = Excerpts(self._repo or Path(), self._base) if self._change else None
            return explain_verdict(self._site, Home.find(), verdict, code)
        except (LlmError, SgateError) as error:
            self._llm_timed_out = isinstance(error, TimedOut)
            detail = error.detail if isinstance(error, LlmError) else ""
            warn(plain(f"No explanation. {error} {detail}").strip())
            return None

    def _with_source_and_history(self, verdict: Verdict) -> Verdict:
        """Add the file and commit to blame, and the related failures of past runs."""
        if self._change:
            verdict = self._change.implicate(verdict)
        if api.is_generic(verdict.fingerprint) or not (home := Home.find()).database.exists():
            return verdict
        from sgate.store.fingerprints import is_stored

        with contextlib.suppress(SgateError, OSError):  # a verdict does not depend on the store
            if is_stored(home, verdict.fingerprint):
                from sgate.engine.related import with_related
                from sgate.store.store import Store

                return with_related(verdict, Store(home))
        return verdict


def read_failed_tests(path: Path) -> list[str]:
    """The names of the failed tests in a report that `--junit` names, by the same rules as in a job."""
    from sgate.protocol.junit import read_results
    from sgate.protocol.junit_stream import InvalidXml, NotJunit
    from sgate.protocol.testing.records import TestStatus
    from sgate.protocol.testing.sizes import TooLarge, short_name

    try:
        results = read_results(path, str(path), lambda *parts: ".".join(dict.fromkeys(filter(None, parts))))
        return [short_name(result.test) for result in results if result.status is TestStatus.FAILED]
    except OSError as error:
        problem = f"cannot read this JUnit report: {error.strerror}"
    except InvalidXml as error:
        problem = f"not valid XML ({error}); give --junit a JUnit report"
    except TooLarge as error:
        problem = f"this JUnit report {error}. {error.fix}"
    except NotJunit:
        problem = "not a JUnit report, which starts with <testsuites> or <testsuite>"
    raise InputError(f"{path}: {problem}")
