"""Gathers what `sgate triage` draws on: the site, the repository, a baseline, reports and past runs."""

from __future__ import annotations

import os
import sys
from pathlib import Path

from sgate.cli.support.common import warn
from sgate.model.errors import InputError, SgateError
from sgate.model.facts import Facts
from sgate.model.llm import Explanation
from sgate.model.verdict import Verdict
from sgate.report.formatting import plain
from sgate.site.load import load_site
from sgate.store.home import Home
from sgate.triage import api

_REPOSITORY_SIGNATURES = ".sgate/signatures.yml"


class TriageInputs:
    """The engine, git and XML are imported only when asked for: most calls need none of them."""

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
        self._site = load_site()
        self._change = None
        self._model_timed_out = False
        if repo or base:
            from sgate.source.blame import Change

            self._change = Change(repo or Path(), base)
        own = [path for path in [(repo or Path()) / _REPOSITORY_SIGNATURES] if os.path.lexists(path)]
        self._catalogue = api.load_catalogue([*map(Path, self._site.signatures), *own, *signatures])
        self._baseline = api.read_baseline(baseline, self._catalogue) if baseline else None
        self._facts = Facts()
        if junit:
            from sgate.triage.parse.junit import read_failed_tests

            self._facts = Facts(
                failed_tests=tuple(name for path in junit for name in read_failed_tests(path))
            )

    def triage_log(self, log: str) -> Verdict:
        if log == "-":
            if sys.stdin is None:
                raise InputError("Standard input is closed. Pipe a log into it, or name a file.")
            verdict = api.triage_stream(
                "standard input", sys.stdin.buffer, self._catalogue, self._facts, self._baseline
            )
        elif self._cluster:
            from sgate.engine.logs.triage import triage_on_cluster

            verdict = triage_on_cluster(
                self._site, self._cluster, log, self._catalogue, self._facts, self._baseline
            )
        else:
            verdict = api.triage_file(Path(log), self._catalogue, self._facts, self._baseline)
        return self._completed(verdict)

    def triage_job(self, job_id: str) -> tuple[str, Verdict]:
        from sgate.engine.logs.triage import triage_slurm_job

        log, verdict = triage_slurm_job(
            self._site, self._cluster, job_id, self._catalogue, self._facts.failed_tests, self._baseline
        )
        return str(log), self._completed(verdict)

    def warn_without_model(self) -> None:
        """It is no error, so that one script can serve sites with and without one."""
        if not self._site.model:
            where = self._site.path or "the site file (~/.config/sgate/config.yml)"
            example = 'model: {url: "http://127.0.0.1:8081/v1", name: local}'
            warn(f"No explanation: {where} names no model. Add '{example}' there.")

    def explain(self, verdict: Verdict) -> Explanation | None:
        from sgate.llm.answers import LlmError, TimedOut
        from sgate.source.excerpts import Excerpts
        from sgate.tools.llm.explain import explain_verdict

        if not (self._site.model and verdict.evidence) or self._model_timed_out:
            return None
        try:
            code = Excerpts(self._repo or Path(), self._base) if self._change else None
            return explain_verdict(self._site, Home.find(), verdict, code)
        except (LlmError, SgateError) as trouble:
            self._model_timed_out = isinstance(trouble, TimedOut)
            detail = trouble.detail if isinstance(trouble, LlmError) else ""
            warn(plain(f"No explanation. {trouble} {detail}").strip())
            return None

    def _completed(self, verdict: Verdict) -> Verdict:
        if self._change:
            verdict = self._change.implicate(verdict)
        if api.is_generic(verdict.fingerprint) or not Home.find().database.exists():
            return verdict
        from sgate.engine.loop.finish_job import with_related

        return with_related(verdict)
