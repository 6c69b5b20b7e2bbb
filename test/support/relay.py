"""A relay on loopback in front of PostgreSQL, which breaks the connection at a chosen commit."""

import contextlib
import select
import socket
import socketserver
import threading
from urllib.parse import urlsplit


class Relay(socketserver.ThreadingTCPServer):
    """`url` leads through it. It breaks once for each of `statements`, at the commit after it.

    With `is_applied` the server gets the commit and only the reply is lost.
    """

    daemon_threads = True

    def __init__(self, server_url, statements, is_applied):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.server_port, self.is_applied = urlsplit(server_url).port, is_applied
        self.url = server_url.replace(f":{self.server_port}/", f":{self.server_address[1]}/")
        self.statements = [statement.encode() for statement in statements]
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def __exit__(self, *exc):
        self.shutdown()
        self.server_close()


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        relay, client, met = self.server, self.request, None
        with (
            contextlib.suppress(ConnectionError),
            socket.create_connection(("127.0.0.1", relay.server_port)) as server,
        ):
            while True:
                source = select.select([client, server], [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                met = met or next((each for each in relay.statements if each in data), None)
                if met and source is client and b"COMMIT;" in data:
                    relay.statements.remove(met)
                    if relay.is_applied:
                        server.sendall(data)
                        server.recv(1 << 16)
                    return
                (server if source is client else client).sendall(data)
