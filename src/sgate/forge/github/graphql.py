"""Asks GitHub's GraphQL API for the few facts that its REST API lacks."""

from __future__ import annotations

from typing import Any

from sgate.forge.errors import RefusedError, UnavailableError
from sgate.forge.http.rest import Rest
from sgate.forge.payloads import at, listed, text

_FINAL = ("NOT_FOUND", "FORBIDDEN", "INSUFFICIENT_SCOPES")


def ask(rest: Rest, query: str, **variables: Any) -> Any:
    """A query's data. What does not exist, or may not be seen, is None."""
    # Enterprise Server has it at /api/graphql, beside /api/v3.
    path = "/../graphql" if rest.server.url.endswith("/api/v3") else "/graphql"
    try:
        answer = rest.send("POST", path, {"query": query, "variables": variables})
    except RefusedError:
        return None
    for error in listed(answer, "errors"):
        # A field that an older server lacks has a code. Rate limits and timeouts come as errors too.
        if text(error, "type") not in _FINAL and text(error, "extensions.code") != "undefinedField":
            raise UnavailableError(f"{rest.server.url}: GraphQL: {text(error, 'message')[:300]}")
    return at(answer, "data")
