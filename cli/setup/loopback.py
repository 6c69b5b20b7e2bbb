"""The page on this machine that sends a browser to GitHub, and takes the code that comes back."""

import json
import queue
import secrets
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib import resources
from typing import Any, Self
from urllib.parse import parse_qsl

from jinja2 import Template

from lib.base.errors import NeedsPerson, TryAgain
from lib.github.records import Json

_HOUR = 3600


def query_of(address: str) -> dict[str, str]:
    return dict(parse_qsl(address.strip().partition("?")[2].partition("#")[0]))


class Loopback:
    """A web server on 127.0.0.1 that runs for as long as its `with` block."""

    def __init__(self, port: int, form_url: str, manifest: Json) -> None:
        try:
            self._server = _Server(("127.0.0.1", port), _Handler)
        except OSError as error:
            raise NeedsPerson(
                f"Port {port} cannot be used ({error.strerror}). Name another with --port."
            ) from None
        self._server.flow = self
        self._state = secrets.token_hex(16)
        self._codes = queue.SimpleQueue[str]()
        self.ended = threading.Event()
        self.next_url = ""
        """Where the browser goes once the key is safe."""
        origin = f"http://127.0.0.1:{self._server.server_port}"
        self.url = f"{origin}/?state={self._state}"
        source = (resources.files("prompts") / "setup.html").read_text(encoding="utf-8")
        self.page: str = Template(source, autoescape=True).render(
            action=f"{form_url}?state={self._state}",
            manifest=json.dumps({**manifest, "redirect_url": f"{origin}/created"}),
        )

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.ended.set()
        self._server.shutdown()
        self._server.server_close()

    def is_ours(self, address: str) -> bool:
        return secrets.compare_digest(
            query_of(address).get("state", "").encode(), self._state.encode()
        )

    def offer(self, address: str) -> bool:
        """Take the code from the address that GitHub sent the browser to.

        Return False if it has none, or belongs to another run of `agent setup`.
        """
        code = query_of(address).get("code") if self.is_ours(address) else None
        if code:
            self._codes.put(code)
        return bool(code)

    def code(self) -> str:
        try:
            return self._codes.get(timeout=_HOUR)
        except queue.Empty:
            raise TryAgain("No App was made within an hour. Run `agent setup` again.") from None


class _Server(ThreadingHTTPServer):
    daemon_threads = False  # the browser gets its answer before we exit
    flow: Loopback


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 2  # browsers open connections that they never use

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        flow = self.server.flow
        if not flow.is_ours(self.path):
            self._send(403, "This address is not from the running <code>agent setup</code>.")
        elif not flow.offer(self.path):
            self._send(200, flow.page)
        elif flow.ended.wait() and flow.next_url:
            self._send(303, "", Location=flow.next_url)
        else:
            self._send(500, "The key was not saved. Keep this tab open, and see the terminal.")

    def _send(self, status: int, page: str, **headers: str) -> None:
        self.send_response(status)
        headers |= {"Content-Type": "text/html; charset=utf-8", "Cache-Control": "no-store"}
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(page.encode())

    def log_message(self, format: str, *args: Any) -> None:
        """Log nothing: a request's address holds the code, which is as good as the key."""
