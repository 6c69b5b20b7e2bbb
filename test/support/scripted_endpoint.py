"""A loopback stand-in for an OpenAI-compatible server. It plays one turn for each request:

    {"text": "hello"}, {"answer": {...}}    the reply's content, as it is or as JSON
    {"calls": [(name, arguments), ...]}     tool calls; arguments that are text go as they are
    {"status": 429, "headers": {...}, "message": "..."}     an HTTP error
    {"body": {...}}                         the whole reply
    {"trickle": True}                       headers that never end

A reply may add "finish" and "usage". The last turn may add "repeat": True. A request of more than
`holds` bytes is refused as too long, and takes no turn.
"""

import contextlib
import json
import threading
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

USAGE = {"prompt_tokens": 1000, "completion_tokens": 50}


class ScriptedEndpoint:
    def __init__(self):
        self.requests, self.keys, self.turns = [], [], deque()
        self.prefix, self.holds = "/v1", 10**9
        self.models = [{"id": "small", "max_model_len": 32768}]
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


def _completion(turn):
    message = {"content": json.dumps(turn["answer"]) if "answer" in turn else turn.get("text")}
    message["tool_calls"] = [
        {"function": {"name": name, "arguments": a if isinstance(a, str) else json.dumps(a)}}
        for name, a in turn.get("calls", ())
    ]
    choice = {"message": message, "finish_reason": turn.get("finish", "stop")}
    return {"choices": [choice], "usage": turn.get("usage", USAGE)}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.path != f"{self.endpoint.prefix}/models":
            self._reply({"status": 404})
        else:
            self._reply({"body": {"data": self.endpoint.models}})

    def do_POST(self):
        endpoint, raw = self.endpoint, self.rfile.read(int(self.headers["Content-Length"]))
        if self.path != f"{endpoint.prefix}/chat/completions":
            return self._reply({"status": 404})
        endpoint.requests.append(json.loads(raw))
        endpoint.keys.append(self.headers["Authorization"])
        if len(raw) > endpoint.holds:
            return self._reply({"status": 400, "message": "over the maximum context length"})
        if not endpoint.turns:
            return self._reply({"status": 418, "message": "script ran out"})
        turns = endpoint.turns
        return self._reply(turns[0] if turns[0].get("repeat") else turns.popleft())

    def _reply(self, turn):
        error = "status" in turn and {"error": {"message": turn.get("message", "scripted")}}
        data = json.dumps(error or turn.get("body") or _completion(turn)).encode()
        with contextlib.suppress(ConnectionError):
            self.send_response(turn.get("status", 200))
            while "trickle" in turn and not self.endpoint.closed.wait(0.1):
                self.flush_headers()
                self.wfile.write(b"x")
            for name, value in {"Content-Length": len(data), **turn.get("headers", {})}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *args):
        pass
