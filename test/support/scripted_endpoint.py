"""A loopback stand-in for an OpenAI-compatible server. It plays one turn for each request:

    {"text": "hello"}, {"answer": {...}}    the reply's content, as it is or as JSON
    {"calls": [(name, arguments), ...]}     tool calls; arguments that are text go as they are
    {"status": 429, "headers": {...}, "message": "..."}     an HTTP error
    {"body": {...}}                         the whole reply
    {"events": [...]}                       the whole stream
    {"trickle": True}                       headers that never end

A reply may add "finish" and "usage"; "cut": True to hang up half way through; "stall": True to fall
silent there; and "pace", the seconds between its pieces. An error may add "page", its whole text.
The last turn may add "repeat": True.

These are refused, and take no turn: a request of more than `holds` bytes, one that holds a text
which `refuses` maps to an error, and one that `service` (see services.py) would not take.
"""

import contextlib
import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.services import Service

USAGE = {"prompt_tokens": 1000, "completion_tokens": 50}


class ScriptedEndpoint:
    def __init__(self):
        self.requests, self.keys, self.turns = [], [], deque()
        self.prefix, self.holds = "/v1", 10**9
        self.models = [{"id": "small", "max_model_len": 32768}]
        self.refuses, self.service = {}, Service()
        self.closed = threading.Event()
        handler = type("Handler", (_Handler,), {"endpoint": self})
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exc):
        self.closed.set()
        self._server.shutdown()
        self._server.server_close()

    def play(self, *turns):
        """Start a new script, and forget the requests so far."""
        self.requests, self.keys, self.turns = [], [], deque(turns)

    def next_turn(self, request):
        if not self.turns:
            return {"status": 418, "message": "script ran out"}
        return self.turns[0] if self.turns[0].get("repeat") else self.turns.popleft()

    def results(self):
        """What the tools returned, as the last request has it."""
        return [m["content"] for m in self.requests[-1]["messages"] if m["role"] == "tool"]

    def tools(self):
        return [tool["function"]["name"] for tool in self.requests[0]["tools"]]


def use_endpoint(world):
    """Put every agent on a new endpoint, with neither Claude Code nor a credential for it."""
    endpoint = world.enter_context(ScriptedEndpoint())
    world.env |= {"LLM_BASE_URL": endpoint.url, "LLM_MODEL": "small", "ANTHROPIC_API_KEY": None}
    world.env["CLAUDE_BIN"] = world.folder / "no-claude"
    return endpoint


def calls(*pairs, **more):
    return {"calls": pairs, **more}


def skip_pauses(world):
    """Make `agent` skip its pauses between tries. Returns a function that takes them off a list."""
    folder = world.folder / "no-pauses"
    folder.mkdir()
    (folder / "sitecustomize.py").write_text(_NO_PAUSES.format(record=str(folder / "pauses")))
    (folder / "pauses").touch()
    world.env["PYTHONPATH"] = folder

    def taken():
        pauses = [*map(float, (folder / "pauses").read_text().split())]
        (folder / "pauses").write_text("")
        return pauses

    return taken


_NO_PAUSES = """
import sys
from lib.base import stopping

def sleep(seconds, really=stopping.sleep):
    if not sys._getframe(1).f_globals["__name__"].startswith("lib.model"):
        return really(seconds)
    with open({record!r}, "a") as record:
        print(seconds, file=record)

stopping.sleep = sleep
"""


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        endpoint = self.endpoint
        if refusal := endpoint.service.admit(self.path, self.headers):
            self._reply(refusal)
        elif self.path.partition("?")[0] != endpoint.service.models_path(endpoint.prefix):
            self._reply({"status": 404})
        else:
            self._reply({"body": {"data": endpoint.models}})

    def do_POST(self):
        endpoint, raw = self.endpoint, self.rfile.read(int(self.headers["Content-Length"]))
        service, request = endpoint.service, json.loads(raw)
        path = self.path.partition("?")[0].removeprefix(endpoint.prefix)
        if not self.path.startswith(endpoint.prefix) or path not in service.paths:
            return self._reply({"status": 404})
        endpoint.requests.append(request)
        endpoint.keys.append(self.headers["Authorization"])
        if len(raw) > endpoint.holds:
            return self._reply({"status": 400, "message": "over the maximum context length"})
        refusals = [error for text, error in endpoint.refuses.items() if text in raw.decode()]
        refusals += [service.admit(self.path, self.headers), service.refuse(request)]
        if refusal := next(filter(None, refusals), None):
            return self._reply(refusal)
        return self._reply(endpoint.next_turn(request), request)

    def _reply(self, turn, request=None):
        kind, service = "application/json", self.endpoint.service
        if "status" in turn:
            pieces = [turn.get("page") or json.dumps(service.error(turn))]
        elif "body" in turn:
            pieces = [json.dumps(turn["body"])]
        elif request.get("stream"):
            events = turn.get("events") or service.events({"usage": USAGE, **turn}, request)
            kind, pieces = "text/event-stream", [*map(_server_sent, events)]
        else:
            pieces = [json.dumps(service.whole({"usage": USAGE, **turn}, request))]
        with contextlib.suppress(ConnectionError):
            self.send_response(turn.get("status", 200))
            while "trickle" in turn and not self.endpoint.closed.wait(0.1):
                self.flush_headers()
                self.wfile.write(b"x")
            for name, value in {"Content-Type": kind, **turn.get("headers", {})}.items():
                self.send_header(name, str(value))
            self.end_headers()
            is_half = turn.get("cut") or turn.get("stall")
            for piece in pieces[: len(pieces) // 2] if is_half else pieces:
                self.wfile.write(piece.encode())
                self.endpoint.closed.wait(turn.get("pace", 0))
            if turn.get("stall"):
                self.endpoint.closed.wait()

    def log_message(self, *args):
        pass


def _server_sent(event):
    """Text goes as it is, such as a comment or `data: [DONE]`."""
    line = event if isinstance(event, str) else f"data: {json.dumps(event, ensure_ascii=False)}"
    return f"{line}\n\n"
