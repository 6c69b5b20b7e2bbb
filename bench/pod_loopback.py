"""Let pods reach the stand-ins, which listen only on the node's loopback.

Each new pod gets the same ports on its own loopback, relayed from outside it. So its spec stays as
the chart wrote it, and every address that it is given is 127.0.0.1.
"""

import select
import socket
import socketserver
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress

from node import enter_network
from support.kubernetes import HOST


@contextmanager
def relayed_into_pods(node, ports):
    """A pod's network exists seconds before its container starts, so polling is quick enough."""
    done, served = threading.Event(), set()

    def watch():
        while not done.wait(0.1):
            for network in node.path("/run/netns").glob("*"):
                for port in ports:
                    if (network, port) not in served and (relay := _listen(network, port)):
                        served.add((network, port))
                        relays.enter_context(relay)
                        threading.Thread(target=relay.serve_forever, daemon=True).start()
                        relays.callback(relay.shutdown)

    with ExitStack() as relays, ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch)
        try:
            yield
        finally:
            done.set()
            watching.result()


def _listen(network, port):
    """None if the pod's network is not up yet. A socket stays in the network where it was made."""

    def inside():
        with suppress(OSError):
            enter_network(network)
            return _Relay((HOST, port), _Handler)

    with ThreadPoolExecutor(1) as thread:
        return thread.submit(inside).result()


class _Relay(socketserver.ThreadingTCPServer):
    daemon_threads, request_queue_size = True, 128


class _Handler(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError), socket.create_connection(self.server.server_address) as server:
            other_end = {self.request: server, server: self.request}
            while True:
                source = select.select(list(other_end), [], [])[0][0]
                if not (data := source.recv(1 << 16)):
                    return
                other_end[source].sendall(data)
