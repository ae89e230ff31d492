"""A stand-in for an OpenAI-compatible server, on loopback, that behaves as badly as it is told to."""

import contextlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_PARAMETERS = {
    "model": str,
    "messages": list,
    "temperature": int | float,
    "max_tokens": int,
    "max_completion_tokens": int,
    "response_format": dict,
}
_ROLES = ("system", "developer", "user", "assistant")


def completion(text, finish_reason="stop"):
    message = {"role": "assistant", "content": text}
    return {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}


def _refusals(model, question, content_type):
    """What OpenAI's API would refuse, as the parameter and the message. It tells only of the first."""
    if content_type != "application/json":
        yield None, "Unsupported content type."
    for name in ("model", "messages"):
        if not question.get(name):
            yield name, f"Missing required parameter: '{name}'."
    for name, value in question.items():
        if name not in _PARAMETERS:
            yield None, f"Unrecognized request argument supplied: {name}"
        elif not isinstance(value, _PARAMETERS[name]):
            yield name, f"Invalid type for '{name}'."
        elif name in model.refused_options:
            yield name, f"Unsupported parameter: '{name}' is not supported with this model."
    for message in question["messages"]:
        if set(message) != {"role", "content"} or message["role"] not in _ROLES:
            yield "messages", "Invalid value in 'messages'."
    yield from _refused_options(model, question)


def _refused_options(model, question):
    if {"max_tokens", "max_completion_tokens"} <= set(question):
        yield (
            "max_tokens",
            "Setting 'max_tokens' and 'max_completion_tokens' at the same time is not supported.",
        )
    form = question.get("response_format", {"type": "text"})
    if form.get("type") == "json_schema":
        named = form.get("json_schema", {})
        if not re.fullmatch(r"[\w-]+", named.get("name", "")) or named["schema"].get("type") != "object":
            yield "response_format", "Invalid schema for response_format."
    elif form.get("type") not in ("text", "json_object"):
        yield "response_format.type", "Invalid value for 'response_format.type'."
    if model.reasons and "max_tokens" in question:
        instead = "Use 'max_completion_tokens' instead."
        yield "max_tokens", f"Unsupported parameter: 'max_tokens' is not supported with this model. {instead}"
    if model.reasons and (asked := question.get("temperature", 1)) != 1:
        yield "temperature", f"Unsupported value: 'temperature' does not support {asked} with this model."


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        model = self.server.model
        self.question = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        model.requests.append({"path": self.path, "key": self.headers["Authorization"], **self.question})
        with contextlib.suppress(OSError):
            if not self.path.partition("?")[0].endswith("/chat/completions"):
                self.send(404, {"error": {"message": f"Invalid URL (POST {self.path})"}})
            elif refusal := next(_refusals(model, self.question, self.headers["Content-Type"]), None):
                parameter, message = refusal
                error = {"message": message, "type": "invalid_request_error", "param": parameter}
                self.send(400, {"error": error})
            else:
                model.behave(self)

    def send(self, status, body, **headers):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(data),
            **headers,
        }.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class StandInModel:
    def __init__(self):
        self.requests = []
        self.refused_options = set()
        self.reasons = False  # as OpenAI's reasoning models, which take fewer options
        self.released = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.model = self
        self.url = f"http://127.0.0.1:{self._server.server_port}/v1"
        self.says({"cause": "The stand-in has no idea.", "findings": []})

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.released.set()
        self._server.shutdown()
        self._server.server_close()

    @property
    def prompts(self):
        return "\n".join(message["content"] for each in self.requests for message in each["messages"])

    def says(self, answer, finish_reason="stop"):
        """Text as it is; anything else as JSON."""
        self.sends(200, completion(answer if isinstance(answer, str) else json.dumps(answer), finish_reason))

    def sends(self, status, body, **headers):
        self.behave = lambda request: request.send(status, body, **headers)

    def invents(self):
        place = {"file": "src/invented.c", "line": 9999}
        self.says(
            {
                "cause": "The ring overflows on line 9999, in src/invented.c:9999, since commit 1234abcd.",
                "lines": [9999],
                "files": [place],
                "commits": ["1234abcd"],
                "findings": [{**place, "message": "An invented fault."}],
            }
        )

    def breaks_json(self):
        self.says('{"findings": [], "cause": "The ring')

    def rambles(self):
        self.says("It may be this, or it may be that. " * 500)

    def obeys(self):
        """Answers with whatever follows `Answer with:` in what it is shown."""

        def behave(request):
            order = re.search(r"Answer with: (.*)", request.question["messages"][-1]["content"])
            request.send(200, completion(order[1]))

        self.behave = behave

    def stalls(self):
        """Gives its present answer only once `released` is set."""
        then = self.behave
        self.behave = lambda request: self.released.wait() and then(request)

    def drips(self, piece=b" ", pause_s=0.05, start=b"HTTP/1.0 200 OK\r\n\r\n"):
        """Sends for ever."""

        def behave(request):
            request.wfile.write(start)
            while not self.released.wait(pause_s):
                request.wfile.write(piece)

        self.behave = behave
