"""`/bot review`: the site's model reads a pull request's diff."""

from __future__ import annotations

import logging
from pathlib import Path

from sgate.model.llm import LlmReview
from sgate.model.site import Site
from sgate.report.llm import review_comment
from sgate.source.excerpts import Excerpts
from sgate.tools.llm.material import Secrets
from sgate.tools.llm.review import review_change

_log = logging.getLogger("sgate.model")


def review_markdown(site: Site, checkout: Path, base: str) -> str:
    """Blocks while the model works, and never raises."""
    if not site.model:
        return "There is no model to review with. The operator can add `model` to the site file."
    try:
        review = review_change(site.model, Excerpts(checkout, base), Secrets(site))
    except Exception:  # the command must be answered whatever happens here
        _log.exception("The review of %s failed.", checkout)
        review = LlmReview(site.model.name, trouble="The diff could not be read; the server's log says why.")
    return review_comment(review)
