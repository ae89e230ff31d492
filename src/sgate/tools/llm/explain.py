"""Asks the site's LLM to explain a failure, and stores the explanation with the run."""

from __future__ import annotations

import contextlib
import hashlib
import logging
from pathlib import Path

from sgate.llm.answers import LlmError
from sgate.model.errors import SgateError
from sgate.model.llm import Explanation
from sgate.model.run import JobRun, RunView
from sgate.model.site import Site
from sgate.model.verdict import Category, Verdict
from sgate.protocol import codec
from sgate.protocol.files import write_atomically
from sgate.source.blame import Change
from sgate.source.excerpts import Excerpts
from sgate.store.home import Home

_log = logging.getLogger("sgate.model")


def explain_verdict(
    site: Site, home: Home, verdict: Verdict, code: Excerpts | None, audience: str = ""
) -> Explanation:
    """The LLM's explanation of a verdict, asked once for each fingerprint. Raises LlmError.

    An answer may tell of the code that it was shown, so only one `audience` shares it.
    """
    # Slow to import, and the pages only read what is stored.
    from sgate.llm import cache, client, failure
    from sgate.tools.llm.material import Secrets, failure_sources
    from sgate.triage.fingerprints import is_generic, shape

    settings, secrets = site.model, Secrets(site)
    assert settings
    sources = failure_sources(verdict, code, secrets)

    def ask() -> failure.PinnedAnswer:
        text = client.ask(settings, failure.INSTRUCTIONS, sources.material, failure.SCHEMA)
        return failure.pin_answer(settings.name, text, sources, secrets.prose)

    key = [settings.url, settings.name, audience, verdict.fingerprint]
    if is_generic(verdict.fingerprint):  # unrelated failures share it
        key += [shape(cited.text) for cited in verdict.evidence]
    try:
        pinned = cache.once(home.cache / "model", key, failure.PinnedAnswer, ask, settings.timeout_s + 1)
    except LlmError as error:
        raise type(error)(error.reason, secrets.line(error.detail, 300)) from None
    return failure.check_answer(pinned, sources)


def explain_job(
    site: Site, home: Home, view: RunView, job: JobRun, checkout: Path | None
) -> Explanation | None:
    """Explains a job's failure and stores that; None without an LLM, evidence or an answer.

    It blocks for up to the LLM's timeout, and never raises. `checkout` is at the run's commit.
    """
    verdict = job.verdict
    if not (site.model and verdict and verdict.evidence) or verdict.category is Category.NONE:
        return None
    if known := cached_explanation(home, view, job):
        return known
    try:
        verdict, code = _with_code(view, verdict, checkout)
        explanation = explain_verdict(site, home, verdict, code, _audience(view))
        path = _stored_at(home, view, job)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        write_atomically(path, codec.dumps(explanation))
        return explanation
    except LlmError as error:
        _log.warning("Run %s, job %s: %s %r", view.run.id, job.name, error.reason, error.detail)
    except Exception:  # the verdict must reach its readers whatever happens here
        _log.exception("Run %s, job %s has no explanation.", view.run.id, job.name)
    return None


def cached_explanation(home: Home, view: RunView, job: JobRun) -> Explanation | None:
    """The explanation that `explain_job` stored for this job and verdict. It asks nobody."""
    try:
        return codec.loads(Explanation, _stored_at(home, view, job).read_bytes())
    except (OSError, *codec.DAMAGED):
        return None


def _stored_at(home: Home, view: RunView, job: JobRun) -> Path:
    name = hashlib.sha256(f"{job.name} {codec.dumps(job.verdict)}".encode()).hexdigest()[:32]
    return home.run_folder(view.run.id) / "explanations" / name


def _with_code(view: RunView, verdict: Verdict, checkout: Path | None) -> tuple[Verdict, Excerpts | None]:
    base = view.run.base.commit if view.run.base else None
    with contextlib.suppress(SgateError, OSError):
        if checkout and (code := Excerpts(checkout, base)).head == view.run.snapshot.commit:
            return Change(checkout, base).implicate(verdict), code
    return verdict, None


def _audience(view: RunView) -> str:
    """Who may share an answer: the repository, or for an outsider only the pull request.

    An outsider's log could steer an answer, which must not reach others' pull requests.
    """
    trigger = view.run.trigger
    return f"{trigger.repo} {trigger.pull_request}" if trigger.outsider else trigger.repo or ""
