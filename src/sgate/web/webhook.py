"""Receives a forge's webhooks. Their signature is their only credential, and the bot checks it."""

from __future__ import annotations

import asyncio
import re
from collections.abc import Callable, Mapping

from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response

Deliver = Callable[[Mapping[str, str], bytes], tuple[int, str]]  # headers and body to status and text

MOST_BYTES = 25 << 20  # GitHub sends no more
PATHS = re.compile(r"/|/(webhooks?|hooks?)(/.*)?")


async def receive_webhook(request: Request, deliver: Deliver | None) -> Response:
    """Read a webhook's body, up to MOST_BYTES, and answer with the status and text that the bot gives."""
    if deliver is None:
        return PlainTextResponse("The site file names no repository.\n", 404)
    too_large = PlainTextResponse(f"A webhook has at most {MOST_BYTES >> 20} MiB.\n", 413)
    if int(request.headers.get("content-length", 0)) > MOST_BYTES:
        return too_large
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MOST_BYTES:
                return too_large
    except ClientDisconnect:
        return PlainTextResponse("The body was cut short.\n", 400)
    # Not in the pages' pool of threads, which a silent cluster can fill.
    status, text = await asyncio.to_thread(deliver, dict(request.headers), bytes(body))
    return PlainTextResponse(text, status)
