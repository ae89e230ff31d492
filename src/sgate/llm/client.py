"""Sends one question to an OpenAI-compatible server, with limits on the time and the answer's size."""

from __future__ import annotations

import asyncio
import json
import os
import threading
from concurrent import futures
from typing import Any

import httpx

from sgate.llm.answers import LlmError, TimedOut
from sgate.model.site import LlmSettings
from sgate.protocol.durations import format_duration

_MOST_BYTES = 256 << 10
_MOST_TOKENS = 4000  # a reasoning model spends most of them before it answers
_REFUSED_AN_OPTION = (400, 422, 500, 501)
_THIS_HOST = ("localhost", "127.0.0.1", "::1")
# Some servers know only the first name, and ignore the second. OpenAI's reasoning models refuse the first.
_SUCCESSORS = {"max_tokens": "max_completion_tokens"}
_OTHER_WORDS = {"response_format": ("schema", "grammar")}  # by which an error may name an option
_refused: dict[tuple[str, str], frozenset[str]] = {}  # by server and model, the options to send no more


def ask(settings: LlmSettings, instructions: str, material: str, schema: dict[str, Any]) -> str:
    """The LLM's answer as text. Raises LlmError if there is none."""
    question = {
        "model": settings.name,
        "messages": [{"role": "system", "content": instructions}, {"role": "user", "content": material}],
    }
    options = {
        "temperature": 0,
        "max_tokens": _MOST_TOKENS,
        "response_format": {"type": "json_schema", "json_schema": {"name": "answer", "schema": schema}},
    }
    outcome: futures.Future[bytes] = futures.Future()

    def converse() -> None:
        try:
            exchange = _exchange(settings, question, options)
            outcome.set_result(asyncio.run(asyncio.wait_for(exchange, settings.timeout_s)))
        except Exception as error:
            outcome.set_exception(error)

    # httpx limits only each read, and asyncio cannot abandon a name look-up: hence both.
    threading.Thread(target=converse, daemon=True).start()
    try:
        return _text_of(outcome.result(settings.timeout_s))
    except (futures.TimeoutError, asyncio.TimeoutError):
        raise TimedOut(f"The model did not answer within {format_duration(settings.timeout_s)}.") from None
    except (httpx.HTTPError, httpx.InvalidURL, OSError) as error:
        raise LlmError("The model's server cannot be reached.", str(error)) from None


async def _exchange(settings: LlmSettings, question: dict[str, Any], options: dict[str, Any]) -> bytes:
    url = httpx.URL(settings.url)
    path = url.path.rstrip("/").removesuffix("/chat/completions")
    url = url.copy_with(path=f"{path}/chat/completions")
    async with httpx.AsyncClient(
        headers=_headers(settings), timeout=None, follow_redirects=False, trust_env=url.host not in _THIS_HOST
    ) as client:
        refused, plainly = _refused.get((settings.url, settings.name), frozenset()), False
        while True:
            sent = {} if plainly else _without(options, refused)
            status, body = await _post(client, url, question | sent)
            if status not in _REFUSED_AN_OPTION or not sent:
                break
            if named := _named_options(body, sent):
                refused |= named
            elif status < 500:
                plainly = True
            else:
                break
    if status != 200:
        raise LlmError(f"The model's server answered with status {status}.", body.decode(errors="replace"))
    _refused[settings.url, settings.name] = refused
    return body


def _without(options: dict[str, Any], refused: frozenset[str]) -> dict[str, Any]:
    """The options that were not refused. One that was goes by its newer name, if it has one."""
    names = {name: _SUCCESSORS.get(name, name) if name in refused else name for name in options}
    return {new: options[name] for name, new in names.items() if new not in refused}


def _named_options(error_body: bytes, sent: dict[str, Any]) -> set[str]:
    """The options that an error speaks of."""
    words = {name: (name, *_OTHER_WORDS.get(name, ())) for name in sent}
    return {name for name in sent if any(word.encode() in error_body for word in words[name])}


def _headers(settings: LlmSettings) -> dict[str, str]:
    # Uncompressed, so that the limit on its size holds.
    headers = {"Content-Type": "application/json", "Accept-Encoding": "identity"}
    if key := os.environ.get(settings.key_env or "", "").strip():
        if not (key.isascii() and key.isprintable()):
            raise LlmError(f"The variable {settings.key_env} does not hold a key that HTTP can carry.")
        headers["Authorization"] = f"Bearer {key}"
    return headers


async def _post(client: httpx.AsyncClient, url: httpx.URL, request: dict[str, Any]) -> tuple[int, bytes]:
    body = bytearray()
    async with client.stream("POST", url, content=json.dumps(request)) as response:
        async for part in response.aiter_raw():
            body += part
            if len(body) > _MOST_BYTES:
                raise LlmError("The model's answer is too long.")
    return response.status_code, bytes(body)


def _text_of(body: bytes) -> str:
    try:
        choice = json.loads(body.decode(errors="replace"))["choices"][0]
        content = choice["message"]["content"] if "message" in choice else choice["text"]
        if choice.get("finish_reason") in ("length", "content_filter"):
            raise LlmError("The model's answer was cut off.")
        if isinstance(content, list):
            content = "".join(part["text"] for part in content if part.get("type") == "text")
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise LlmError("The server's answer is not a chat completion.") from None
    return content if isinstance(content, str) else ""
