"""What a page is given, and what it gives back."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from starlette.exceptions import HTTPException

from sgate.engine.clusters import Clusters
from sgate.model.errors import InputError
from sgate.model.run import Run
from sgate.report.links import PageLinks
from sgate.store.store import Store

_DEFAULT_DAYS = 30


@dataclass(frozen=True)
class Page:
    """What a page's function returns: the data, and the template that shows it as HTML."""

    template: str
    data: dict[str, Any]  # its JSON, which the template gets as `data`
    context: dict[str, Any] = field(default_factory=dict)  # further variables, for the template only
    status: int = 200


@dataclass(frozen=True)
class PageRequest:
    """What a page's function is given: the request's parameters, the store and the clusters."""

    params: Mapping[str, str]  # from the path and the query
    store: Store
    clusters: Clusters  # with a deadline
    links: PageLinks
    now: float
    as_json: bool  # a large page makes only the form that is asked for

    def text(self, name: str) -> str | None:
        """A parameter, or None if it is missing or empty."""
        return self.params.get(name) or None

    def number(self, name: str) -> int | None:
        """A parameter as a number from 1 up, or None if it is missing. Anything else gives status 400."""
        text = self.params.get(name, "").strip().removeprefix("#")
        if text and not re.fullmatch("0*[1-9][0-9]{0,14}", text):
            raise HTTPException(400, f"“{name}” takes a number from 1 up, not “{text}”.")
        return int(text[-15:]) if text else None

    def period(self) -> tuple[int, float]:
        """The `days` parameter, and the time at which those days began."""
        days = self.number("days") or _DEFAULT_DAYS
        return days, self.now - days * 86400

    def run(self) -> Run:
        """The run that the path names, by its id or as `latest`. An unknown one gives status 404."""
        name = self.params["run"]
        if name != "latest" and not re.fullmatch("[0-9]{1,15}", name):
            raise HTTPException(404, f"There is no run “{name}”.")
        try:
            return self.store.runs.find(None if name == "latest" else int(name))
        except InputError as error:
            raise HTTPException(404, str(error).replace("`", "")) from None
