"""Let a WebSocket's threads share their TLS connection safely.

The client reads in one thread while it writes and closes in another. A read that outlives the close
goes on with the same file descriptor, and takes the bytes of whichever connection gets it next.
"""

import select
import threading
from contextlib import suppress

import httpcore2
import httpx2

_PIECE = 16 << 10
_POLL_MILLISECONDS = 200
_READ_SECONDS = 0.001
_WRITE_SECONDS = 30


class Transport(httpx2.HTTPTransport):
    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        response = super().handle_request(request)
        if response.status_code == httpx2.codes.SWITCHING_PROTOCOLS:
            stream = _SharedStream(response.extensions["network_stream"])
            response.extensions["network_stream"] = stream
        return response


class _SharedStream(httpcore2.NetworkStream):
    """One thread at a time uses the connection, and none holds it while waiting for the server."""

    def __init__(self, stream: httpcore2.NetworkStream) -> None:
        self._stream, self._lock, self._is_closed = stream, threading.Lock(), False
        self._descriptor = stream.get_extra_info("socket").fileno()

    def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        while True:
            with self._lock, suppress(httpcore2.ReadTimeout):
                return b"" if self._is_closed else self._stream.read(max_bytes, _READ_SECONDS)
            self._is_ready(select.POLLIN)

    def write(self, buffer: bytes, timeout: float | None = None) -> None:
        for start in range(0, len(buffer), _PIECE):
            while not (self._is_closed or self._is_ready(select.POLLOUT)):
                pass
            with self._lock:
                if self._is_closed:
                    raise httpcore2.WriteError("the connection is closed")
                self._stream.write(buffer[start : start + _PIECE], _WRITE_SECONDS)

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._stream.close()

    def _is_ready(self, event: int) -> bool:
        poll = select.poll()
        poll.register(self._descriptor, event)
        return bool(poll.poll(_POLL_MILLISECONDS))
