"""A loopback stand-in for the Anthropic Messages API, for the real Claude Code to talk to.

It plays a script of turns, one for each request:

    {"text": "hello"}                   plain text; ends the model's turn
    {"tool": "Read", "input": {...}}    a tool call, which Claude Code really runs
    {"answer": {...}}                   the structured output that --json-schema asks for
    {"status": 429, "headers": {...}, "message": "..."}     an HTTP error
    {"sleep": 2.5}                      wait, then play the next turn
    {"call": function}                  call it with no arguments, then play the next turn

A turn may add "repeat": N, or "repeat": "forever", which lasts until the next `play`. A reply may
add "usage" (token counts), "stop_reason", and "cut": True to hang up half way through. Past the end
of the script a request fails at once.

It also serves the addresses of Bedrock, Vertex and Foundry.
"""

import base64
import contextlib
import json
import re
import struct
import threading
import time
import uuid
import zlib
from collections import deque
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import unquote

from jsonschema import Draft7Validator

from support.quick_tools import QuickTools

TURN_KINDS = {"text", "tool", "answer", "status", "sleep", "call"}
RAN_OUT = {"status": 500, "headers": {"x-should-retry": "false"}, "message": "script ran out"}
ERROR_TYPES = {
    400: "invalid_request_error",
    401: "authentication_error",
    403: "permission_error",
    404: "not_found_error",
    429: "rate_limit_error",
    529: "overloaded_error",
}
_FROM_GOOGLE = {"Metadata-Flavor": "Google"}  # without it, Google's library believes no page
_MESSAGES = re.compile(
    r"(/anthropic)?/v1/messages"
    r"|/model/(?P<bedrock>.+)/invoke(?P<streams>-with-response-stream)?"
    r"|/v1/projects/.+/publishers/anthropic/models/(?P<vertex>.+):(streamR|r)awPredict"
)


class ScriptedModel:
    """Serves at `url` for as long as its `with` block lasts.

    `requests` holds the "path", "headers" and "body" of each request that took a turn. `pages`
    maps the path of any other request, such as one for a cloud's credentials, to its reply.
    """

    def __init__(self, turns=()):
        self.requests, self.pages = [], {}
        self._turns = deque()
        self._errors = []
        self._lock = threading.Lock()
        self._closed = threading.Event()
        self.play(*turns)
        handler = type("Handler", (_Handler,), {"model": self})
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *exc):
        self._closed.set()
        self._server.shutdown()
        self._server.server_close()
        if self._errors:
            raise self._errors[0]

    def play(self, *turns):
        """Add turns to the end of the script."""
        with self._lock:
            self._turns = deque(t for t in self._turns if t.get("repeat") != "forever")
            for turn in turns:
                if len(TURN_KINDS & turn.keys()) != 1:
                    raise ValueError(f"a turn needs exactly one of {sorted(TURN_KINDS)}: {turn}")
                repeat = turn.get("repeat", 1)
                self._turns.extend([turn] * (1 if repeat == "forever" else repeat))

    @property
    def calls(self):
        """How many separate runs of `claude` asked the model, however many requests each made."""
        return len(self._openings())

    @property
    def prompts(self):
        """The prompt of each run, without the reminders that Claude Code puts around it."""
        return [
            "\n".join(
                block["text"]
                for block in _blocks(body["messages"][0])
                if not block["text"].startswith("<system-reminder>")
            )
            for body in self._openings()
        ]

    def tool_results(self):
        """Every tool_result block that Claude Code sent back, once each, in order."""
        results = {
            block["tool_use_id"]: block
            for request in self.requests
            for message in request["body"]["messages"]
            for block in _blocks(message)
            if block["type"] == "tool_result"
        }
        return list(results.values())

    def _openings(self):
        first = {}
        for request in self.requests:
            first.setdefault(request["headers"]["x-claude-code-session-id"], request["body"])
        return list(first.values())

    def take_plain_turns(self, schema, tools):
        """The turns up to the next answer, if that is valid and `tools` can do all before it.

        Otherwise there are none, and the script stays as it is.
        """
        with self._lock:
            turns = []
            for turn in self._turns:
                turns.append(turn)
                kind, forever = turn.keys() - {"repeat"}, turn.get("repeat") == "forever"
                if kind == {"answer"} and _is_valid(turn["answer"], schema):
                    for _ in range(len(turns) - forever):
                        self._turns.popleft()
                    return turns
                if forever or kind != {"tool", "input"} or not tools.plan(turn):
                    break
            return []

    def next_turn(self):
        while True:
            with self._lock:
                if not self._turns or self._closed.is_set():
                    return RAN_OUT
                turn = self._turns[0]
                if turn.get("repeat") != "forever":
                    self._turns.popleft()
            if "sleep" in turn:
                self._closed.wait(turn["sleep"])
            elif "call" in turn:
                try:
                    turn["call"]()
                except BaseException as error:  # noqa: BLE001 - raised again on the test's thread
                    self._errors.append(error)
            else:
                return turn


def _is_valid(answer, schema):
    has_half_a_character = re.search("[\ud800-\udfff]", json.dumps(answer, ensure_ascii=False))
    return not has_half_a_character and Draft7Validator(schema).is_valid(answer)


def _blocks(message):
    content = message["content"]
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _message(turn, model):
    if "text" in turn:
        block, stop = {"type": "text", "text": turn["text"]}, "end_turn"
    else:
        name = turn.get("tool", "StructuredOutput")
        given = turn.get("answer", turn.get("input", {}))
        call_id = f"toolu_{uuid.uuid4().hex}"
        block, stop = {"type": "tool_use", "id": call_id, "name": name, "input": given}, "tool_use"
    return {
        "id": f"msg_{uuid.uuid4().hex}",
        "type": "message",
        "role": "assistant",
        "model": model,
        "content": [block],
        "stop_reason": turn.get("stop_reason", stop),
        "stop_sequence": None,
        "usage": {"input_tokens": 100, "output_tokens": 10, **turn.get("usage", {})},
    }


def _events(message):
    (block,) = message["content"]
    if block["type"] == "text":
        empty, delta = {**block, "text": ""}, {"type": "text_delta", "text": block["text"]}
    else:
        empty = {**block, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(block["input"])}
    stop = {"stop_reason": message["stop_reason"], "stop_sequence": None}
    return [
        {"type": "message_start", "message": {**message, "content": [], "stop_reason": None}},
        {"type": "content_block_start", "index": 0, "content_block": empty},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": message["usage"]},
        {"type": "message_stop"},
    ]


def _server_sent(event):
    return f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode()


def _aws_frame(event):
    """One message of AWS's binary event stream."""
    fields = {":event-type": "chunk", ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        struct.pack(">B", len(name)) + name.encode() + struct.pack(">BH", 7, len(v)) + v.encode()
        for name, v in fields.items()
    )
    payload = json.dumps({"bytes": base64.b64encode(json.dumps(event).encode()).decode()}).encode()
    lengths = struct.pack(">II", 16 + len(headers) + len(payload), len(headers))
    frame = lengths + struct.pack(">I", zlib.crc32(lengths)) + headers + payload
    return frame + struct.pack(">I", zlib.crc32(frame))


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        page = self.model.pages.get(self.path.partition("?")[0])
        if page is None:
            self._reply({"status": 404}, {})
        elif isinstance(page, str):
            self._send(200, page.encode(), {"content-type": "text/xml", **_FROM_GOOGLE})
        else:
            self._send(200, json.dumps(page).encode(), _FROM_GOOGLE)

    def do_POST(self):
        raw = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        path = unquote(self.path.partition("?")[0])
        if "count_tokens" in path or "count-tokens" in path:
            return self._send(200, json.dumps({"input_tokens": len(raw) // 4}).encode())
        if path == "/plain-answer":
            return self._answer_quick_claude(json.loads(raw))
        if not (route := _MESSAGES.fullmatch(path)):
            return self.do_GET()
        body = json.loads(raw)
        if model := route["bedrock"] or route["vertex"]:  # these name it in the address
            body = {"model": model, "stream": bool(route["streams"]), **body}
        turn = {"text": "ok"}
        if body.get("tools"):  # Claude Code's own side requests offer no tools, and take no turn
            self._record(path, body)
            turn = self.model.next_turn()
        return self._reply(turn, body, is_bedrock=bool(route["bedrock"]))

    def _answer_quick_claude(self, body):
        tools = QuickTools(**body.pop("run"))
        turns = self.model.take_plain_turns(body["tools"][-1]["input_schema"], tools)
        replies, messages = [_message(turn, body["model"]) for turn in turns], body["messages"]
        if replies:
            tools.write_files()
            self._record("/v1/messages", body)
        for reply, said in zip(replies, tools.results, strict=False):
            (call,) = reply["content"]
            result = {"tool_use_id": call["id"], "type": "tool_result", "content": said}
            messages = [*messages, {"role": "assistant", "content": [call]}]
            messages.append({"role": "user", "content": [result]})
            self._record("/v1/messages", body | {"messages": messages})
        self._send(200, json.dumps(replies).encode())

    def _record(self, path, body):
        headers = {name.lower(): value for name, value in self.headers.items()}
        self.model.requests.append({"path": path, "headers": headers, "body": body})

    def _reply(self, turn, body, is_bedrock=False):
        headers = turn.get("headers", {})
        if "status" in turn:
            kind = ERROR_TYPES.get(turn["status"], "api_error")
            error = {"type": kind, "message": turn.get("message", f"scripted {kind}")}
            said = (
                {"message": error["message"]} if is_bedrock else {"type": "error", "error": error}
            )
            return self._send(turn["status"], json.dumps(said).encode(), headers)
        message = _message(turn, body["model"])
        if not body.get("stream"):
            pieces = [json.dumps(message).encode()[:-1], b"}"]
        elif is_bedrock:
            pieces = [*map(_aws_frame, _events(message))]
            headers = {"content-type": "application/vnd.amazon.eventstream", **headers}
        else:
            pieces = [*map(_server_sent, _events(message))]
            headers = {"content-type": "text/event-stream", **headers}
        sent = pieces[: len(pieces) // 2] if turn.get("cut") else pieces
        self._send(200, b"".join(sent), {"content-length": sum(map(len, pieces)), **headers})
        return turn.get("cut") and time.sleep(1)  # or the hang-up could overtake the first half

    def _send(self, status, data, headers=None):
        defaults = {"content-type": "application/json", "content-length": len(data)}
        with contextlib.suppress(ConnectionError):  # Claude Code may have been stopped meanwhile
            self.send_response(status)
            for name, value in {**defaults, **(headers or {})}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(data)

    def log_message(self, *args):
        pass
