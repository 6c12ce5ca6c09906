"""Lets programs on the machine reach a port inside the cluster, which has no link to it.

The listening socket is made in the machine's network, and handed as standard input to a process
in the cluster's. That process is this module.
"""

import contextlib
import socket
import sys
import threading

from .commands import REPOSITORY
from .daemon import Daemon
from .host import Host


def start_relay(host: Host, address: str, port: int) -> int:
    """Returns a port on the machine's 127.0.0.1 that leads to `address` as `host` sees it."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        host.launch(Daemon(
            f"the relay to {address}:{port}",
            [sys.executable, "-P", "-m", "cluster.relay", address, str(port)],
            host.new_log("relay"), wrapper=host.wrapper(),
            env={"PYTHONPATH": str(REPOSITORY / "test")}, stdin=listener.fileno()))
        return int(listener.getsockname()[1])


def _copy(source: socket.socket, target: socket.socket) -> None:
    try:
        while block := source.recv(64 * 1024):
            target.sendall(block)
        target.shutdown(socket.SHUT_WR)
    except OSError:
        # Wakes the other direction.
        for end in (source, target):
            with contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)


def _serve(client: socket.socket, destination: tuple[str, int]) -> None:
    try:
        with client, socket.create_connection(destination) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            replies = threading.Thread(target=_copy, args=(server, client))
            replies.start()
            _copy(client, server)
            replies.join()
    except OSError as error:
        print(f"cannot reach {destination}: {error}", flush=True)


def _main(address: str, port: str) -> None:
    listener = socket.socket(fileno=sys.stdin.fileno())
    while True:
        client, _ = listener.accept()
        threading.Thread(target=_serve, args=(client, (address, int(port)))).start()


if __name__ == "__main__":
    _main(*sys.argv[1:])
