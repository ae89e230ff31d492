"""A token in a page's address: how it is read, and how it leaves the browser's address bar."""

from __future__ import annotations

import base64
import hashlib
import hmac
from html import escape
from urllib.parse import unquote_to_bytes

from starlette.responses import HTMLResponse, Response

_NEXT_HASH = (
    'location.replace(location.href.includes("#") ? location.href.replace("#", "%23") : document.links[0])'
)


def take_token(query: bytes, token: bytes) -> tuple[bool, bytes | None]:
    """Whether a query holds the token, and the query without any `token`; None for that if it names none.

    People paste a token as it is, so its `+`, `%` and `&` count whether or not they are encoded.
    """
    fields, kept, is_given = query.split(b"&"), [], False
    at = 0
    while at < len(fields):
        if unquote_to_bytes(fields[at].partition(b"=")[0]) != b"token":
            kept.append(fields[at])
            at += 1
            continue
        spans = (1, 1 + token.count(b"&"))
        span = next((each for each in spans if _spells(fields[at : at + each], token)), 0)
        is_given |= span > 0
        at += span or 1
    return is_given, b"&".join(kept) if len(kept) < len(fields) else None


def retry_with_fragment(address: str) -> Response:
    """A page that asks again with the next `#` encoded, and goes to `address` when none is left.

    A browser keeps all that follows a `#` to itself, so only a script can hand over the rest of such a token.
    """
    digest = base64.b64encode(hashlib.sha256(_NEXT_HASH.encode()).digest()).decode()
    policy = f"default-src 'none'; script-src 'sha256-{digest}'; frame-ancestors 'none'"
    text = (
        "<!doctype html><title>sgate</title><p>Write each # of the token as %23, or "
        f'<a href="{escape(address)}">give it as the password</a>.<script>{_NEXT_HASH}</script>'
    )
    return HTMLResponse(text, 403, {"Content-Security-Policy": policy})


def _spells(fields: list[bytes], token: bytes) -> bool:
    written = b"&".join(fields).partition(b"=")[2]
    pasted = unquote_to_bytes(written)
    readings = (
        (pasted, token),
        (pasted, unquote_to_bytes(token)),  # its own % looked like an encoding
        (unquote_to_bytes(written.replace(b"+", b" ")), token),  # as a form encodes it
    )
    return bool(token) and any(hmac.compare_digest(*each) for each in readings)
