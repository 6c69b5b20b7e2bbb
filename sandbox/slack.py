"""A stand-in for Slack's Web API on loopback: one channel, one bot, and the methods we call."""

import json
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self
from urllib.parse import parse_qsl

Json = dict[str, Any]
TOKEN, CHANNEL = "token-of-the-stand-in-bot", "C0DEPLOYS1"
BOT, BOT_USER = "B0AGENTS1", "U0AGENTS1"
_READING = {"channel", "cursor", "limit", "oldest", "latest", "inclusive", "include_all_metadata"}
_ARGUMENTS = {
    "auth.test": set(),
    "conversations.history": _READING,
    "conversations.replies": _READING | {"ts"},
    "chat.postMessage": {
        *("channel", "text", "blocks", "metadata", "thread_ts", "reply_broadcast"),
        *("unfurl_links", "unfurl_media"),
    },
}


class _Refusal(Exception):
    """Slack answers these with status 200."""

    def __init__(self, error: str, **more: str) -> None:
        self.body = {"ok": False, "error": error, **more}


@dataclass
class SlackFault:
    """What happens to the next request of one method."""

    method: str
    status: int = 0
    """0 drops the connection. 429 comes with a Retry-After of one second."""
    is_applied: bool = False
    call: Callable[[], object] = lambda: None
    skip: int = 0
    """How many requests of that method pass first."""
    hits: int = 0


class Slack:
    def __init__(self, scopes: list[str]) -> None:
        self.scopes, self.is_member, self.is_private, self.is_down = scopes, True, False, False
        self.page_size = 200
        self.messages: list[Json] = []
        self.calls: list[str] = []
        self.faults: list[SlackFault] = []
        self._lock, self._last = threading.RLock(), 0
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _handler(self))

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._server.shutdown()
        self._server.server_close()

    def env(self) -> dict[str, str]:
        url = f"http://127.0.0.1:{self._server.server_port}/api"
        return {"SLACK_BOT_TOKEN": TOKEN, "SLACK_CHANNEL": CHANNEL, "SLACK_API_URL": url}

    def say(self, user: str, text: str, thread: Json | None = None, **more: Any) -> Json:
        """Add a message, to the channel or to the thread that `thread` starts."""
        with self._lock:
            self._last = max(self._last + 1, time.time_ns() // 1000)
            ts = f"{self._last // 10**6}.{self._last % 10**6:06}"
            message = {"type": "message", "user": user, "text": text, "ts": ts, **more}
            if thread:
                message["thread_ts"] = thread["thread_ts"] = thread["ts"]
                thread["reply_count"], thread["latest_reply"] = thread.get("reply_count", 0) + 1, ts
                thread["reply_users"] = [*dict.fromkeys([*thread.get("reply_users", ()), user])][:5]
            self.messages.append(message)
            return message

    def shown(self) -> list[Json]:
        """What the channel itself shows, oldest first."""
        return [
            each
            for each in self.messages
            if each.get("thread_ts", each["ts"]) == each["ts"]
            or each.get("subtype") == "thread_broadcast"
        ]

    def thread(self, ts: str) -> list[Json]:
        return [each for each in self.messages if each.get("thread_ts", each["ts"]) == ts]

    def serve(self, method: str, token: str, arguments: Json) -> tuple[int, Json]:
        with self._lock:
            self.calls.append(method)
            if self.is_down:
                return 503, {}
            fault = next((each for each in self.faults if each.method == method), None)
            if fault and fault.skip:
                fault.skip -= 1
            elif fault:
                self.faults.remove(fault)
                fault.hits += 1
                if fault.is_applied:
                    self._apply(method, token, arguments)
                fault.call()
                return fault.status, {"ok": False, "error": "ratelimited"}
            try:
                return 200, {"ok": True, **self._apply(method, token, arguments)}
            except _Refusal as refusal:
                return 200, refusal.body

    def _apply(self, method: str, token: str, arguments: Json) -> Json:
        if method not in _ARGUMENTS:
            raise _Refusal("unknown_method")
        if token != TOKEN:
            raise _Refusal("invalid_auth" if token else "not_authed")
        if arguments.keys() - _ARGUMENTS[method]:
            raise _Refusal("invalid_arguments")
        if method == "auth.test":
            return {"user": "tick-agents", "user_id": BOT_USER, "bot_id": BOT, "team_id": "T0ACME1"}
        if arguments.get("channel") != CHANNEL or (self.is_private and not self.is_member):
            raise _Refusal("channel_not_found")
        reading = "groups:history" if self.is_private else "channels:history"
        if (scope := "chat:write" if method == "chat.postMessage" else reading) not in self.scopes:
            raise _Refusal("missing_scope", needed=scope, provided=",".join(self.scopes))
        if not self.is_member:
            raise _Refusal("not_in_channel")
        if method == "chat.postMessage":
            return self._post(arguments)
        if method == "conversations.history":
            return self._page(self.shown()[::-1], arguments)
        if not (thread := self.thread(arguments.get("ts", ""))):
            raise _Refusal("thread_not_found")
        return self._page(thread, arguments)

    def _post(self, arguments: Json) -> Json:
        more = {k: _parsed(v) for k, v in arguments.items() if k in {"blocks", "metadata"}}
        if not arguments.get("text") and not more.get("blocks"):
            raise _Refusal("no_text")
        if any(not 0 < len(each["text"]["text"]) <= 3000 for each in more.get("blocks", ())):
            raise _Refusal("invalid_blocks")
        if "metadata" in more and more["metadata"].keys() != {"event_type", "event_payload"}:
            raise _Refusal("invalid_metadata_format")
        thread = next((m for m in self.messages if m["ts"] == arguments.get("thread_ts")), None)
        if thread and _is_true(arguments.get("reply_broadcast")):
            more["subtype"] = "thread_broadcast"
        message = self.say(BOT_USER, arguments.get("text", ""), thread, bot_id=BOT, **more)
        return {"channel": CHANNEL, "ts": message["ts"], "message": message}

    def _page(self, messages: list[Json], arguments: Json) -> Json:
        found = [each for each in messages if float(each["ts"]) > float(arguments.get("oldest", 0))]
        start = int(arguments.get("cursor") or 0)
        end = start + min(int(arguments.get("limit", 100)), self.page_size)
        page = json.loads(json.dumps(found[start:end]))
        if not _is_true(arguments.get("include_all_metadata")):
            for each in page:
                each.get("metadata", {}).pop("event_payload", None)
        cursor = str(end) if end < len(found) else ""
        more = {"has_more": bool(cursor), "response_metadata": {"next_cursor": cursor}}
        return {"messages": page, **more}


def _is_true(value: object) -> bool:
    return value in (True, "1", "true")


def _parsed(value: Any) -> Any:
    """A form holds as JSON text what a JSON body holds as it is."""
    return json.loads(value) if isinstance(value, str) else value


def _handler(slack: Slack) -> type[BaseHTTPRequestHandler]:
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            path, _, query = self.path.partition("?")
            body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
            is_json = self.headers.get("Content-Type", "").startswith("application/json")
            given = json.loads(body) if is_json and body else dict(parse_qsl(body))
            token = self.headers.get("Authorization", "").removeprefix("Bearer ")
            method = path.removeprefix("/api/")
            status, answer = slack.serve(method, token, dict(parse_qsl(query)) | given)
            if not status:
                return
            content = b"Service Unavailable" if status >= 500 else json.dumps(answer).encode()
            with suppress(ConnectionError):
                self.send_response(status)
                self.send_header("Content-Type", "application/json; charset=utf-8")
                self.send_header("x-oauth-scopes", ",".join(slack.scopes))
                if status == 429:
                    self.send_header("retry-after", "1")
                self.end_headers()
                self.wfile.write(content)

        do_GET = do_POST

        def log_message(self, *_: Any) -> None:
            pass

    return Handler
