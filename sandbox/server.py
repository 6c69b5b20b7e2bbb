"""An HTTP/1.1 server on a free loopback port that starts and stops at once."""

import contextlib
import gzip
import json
import socket
import socketserver
import ssl
import sys
import threading
import time
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import parse_qsl

from sandbox.messages import Request, Response

HOST = "127.0.0.1"


class Server(ThreadingHTTPServer):
    """Hands each request to `respond`, and hangs up if that returns None."""

    request_queue_size = 128

    def __init__(
        self, respond: Callable[[Request], Response | None], tls: ssl.SSLContext | None
    ) -> None:
        super().__init__((HOST, 0), Handler)
        self.respond = respond
        self.origin = f"{'https' if tls else 'http'}://{HOST}:{self.server_address[1]}"
        self._tls = tls
        self._connections: set[socket.socket] = set()
        self._stopping = False
        self._thread = threading.Thread(target=self._accept, daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._stopping = True
        # A connection wakes the accepting thread; `serve_forever` would wait for its next poll.
        with contextlib.suppress(OSError), socket.socket() as wake:
            wake.connect(self.socket.getsockname())
        self._thread.join()
        self.server_close()
        for connection in self._connections.copy():
            with contextlib.suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def server_bind(self) -> None:
        # HTTPServer's version also looks up the host's name, which can take seconds.
        socketserver.TCPServer.server_bind(self)

    def get_request(self) -> tuple[socket.socket, Any]:
        connection, address = self.socket.accept()
        if self._tls:
            connection = self._tls.wrap_socket(
                connection, server_side=True, do_handshake_on_connect=False
            )
        self._connections.add(connection)
        return connection, address

    def close_request(self, request: Any) -> None:
        self._connections.discard(request)
        super().close_request(request)

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A client that hangs up, or distrusts our certificate, is no error of ours."""
        if not isinstance(sys.exception(), OSError):
            super().handle_error(request, client_address)

    def _accept(self) -> None:
        while not self._stopping:
            self.handle_request()


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: Server

    def serve(self) -> None:
        path, _, query = self.path.partition("?")
        parameters = dict(parse_qsl(query, keep_blank_values=True))
        request = Request(self.command, path, parameters, self.headers, self._read_body())
        response = self.server.respond(request)
        if response is None:
            self.close_connection = True
            return
        body, content_type = response.body, "text/plain"
        if not isinstance(body, bytes):
            body, content_type = json.dumps(body).encode(), "application/json; charset=utf-8"
        headers = {"content-type": content_type, "content-length": str(len(body))}
        headers |= {name.lower(): value for name, value in response.headers.items()}
        phrase = self.responses.get(response.status, ("",))[0]
        lines = [f"{self.protocol_version} {response.status} {phrase}"]
        lines += [f"{name}: {value}" for name, value in headers.items()]
        head = "\r\n".join([*lines, "", ""]).encode("latin-1")
        self._write(head, response.trickle if response.trickle_headers else 0)
        self._write(body, response.trickle)

    do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = serve

    def log_message(self, format: str, *args: Any) -> None:
        """Requests are recorded, not printed."""

    def _write(self, data: bytes, seconds_per_byte: float) -> None:
        if not seconds_per_byte:
            self.wfile.write(data)
            return
        for byte in data:
            time.sleep(seconds_per_byte)
            self.wfile.write(bytes([byte]))

    def _read_body(self) -> bytes:
        if self.headers.get("Transfer-Encoding", "").lower() == "chunked":
            chunks = []
            while size := int(self.rfile.readline().split(b";")[0].strip() or b"0", 16):
                chunks.append(self._read(size))
                self.rfile.readline()
            while self.rfile.readline().strip():
                pass
            body = b"".join(chunks)
        else:
            body = self._read(int(self.headers.get("Content-Length", "0")))
        return gzip.decompress(body) if self.headers.get("Content-Encoding") == "gzip" else body

    def _read(self, size: int) -> bytes:
        data = self.rfile.read(size)
        if len(data) < size:
            raise ConnectionError("the client left in the middle of its request")
        return data
