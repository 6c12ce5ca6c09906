"""A relay in front of the Mesos master, which records the scheduler's calls and can fail them."""

import contextlib
import json
import socket
import socketserver
import threading
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler

from cluster import Cluster, Json


class MasterRelay(socketserver.ThreadingTCPServer):
    """Passes calls on to the master and keeps them. `intercept` may answer one in its place,
    with a status or a body."""

    daemon_threads = True

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(("", 0), _RelayedCall, bind_and_activate=False)
        self.socket.close()
        self.socket = cluster.hub.open_socket()
        self.socket.bind((cluster.hub.address, 0))
        self.socket.listen(64)
        self.cluster = cluster
        self.address = f"{cluster.hub.address}:{self.socket.getsockname()[1]}"
        self.calls: list[Json] = []
        self.intercept: Callable[[Json], int | dict[str, Json] | None] = lambda call: None

    def of_type(self, kind: str) -> list[Json]:
        return [call for call in self.calls if call["type"] == kind]

    def answer_next(self, kind: str, status: int) -> None:
        """The next call of that type gets this status, and never reaches the master."""
        statuses = [status]
        self.intercept = lambda call: statuses.pop() if call["type"] == kind and statuses else None


class _RelayedCall(BaseHTTPRequestHandler):
    server: MasterRelay

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        call = json.loads(body)
        self.server.calls.append(call)
        if answer := self.server.intercept(call):
            status, text = (answer, "") if isinstance(answer, int) else (200, json.dumps(answer))
            self.wfile.write(f"HTTP/1.1 {status} -\r\nContent-Length: {len(text)}\r\n"
                             f"Connection: close\r\n\r\n{text}".encode())
            return
        hub = self.server.cluster.hub
        head = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        with contextlib.suppress(OSError), hub.connect(hub.address, 5050) as master:
            master.settimeout(None)
            master.sendall(f"POST {self.path} HTTP/1.1\r\n{head}\r\n".encode() + body)
            threading.Thread(target=self._end_with_client, args=(master,), daemon=True).start()
            # One call to a connection keeps this simple.
            block = master.recv(65536).replace(b"\r\n", b"\r\nConnection: close\r\n", 1)
            while block:
                self.wfile.write(block)
                block = master.recv(65536)

    def _end_with_client(self, master: socket.socket) -> None:
        with contextlib.suppress(OSError):
            self.connection.recv(1)
        with contextlib.suppress(OSError):
            master.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def master_relay(cluster: Cluster) -> Iterator[MasterRelay]:
    with MasterRelay(cluster) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
