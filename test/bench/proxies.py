"""A node with no pods on which proxies take turns, and backends that say which they are."""

import contextlib
import socket
import threading
from collections.abc import Iterator

from cluster import Cluster, Daemon, binary
from cluster.kubelet import kube_proxy_command

Address = tuple[str, int]


class ProxyHost:
    """The cluster has a bare control plane."""

    def __init__(self, cluster: Cluster, name: str = "proxy") -> None:
        self._credentials = cluster.credentials
        self.kube = cluster.control_plane.admin
        self.node = cluster.add_node(name)
        self.kube.create({
            "apiVersion": "v1", "kind": "Node", "metadata": {"name": self.node.name},
            "status": {"addresses": [{"type": "InternalIP", "address": self.node.address}]}})

    def minion(self, mode: str) -> contextlib.AbstractContextManager[Daemon]:
        return self._running([
            str(binary("minion")), "proxy", f"--proxy-mode={mode}",
            f"--hostname-override={self.node.name}", f"--root-dir={self.node.directory}",
            f"--kubeconfig={self._credentials.node_kubeconfig(self.node.name)}",
            f"--runtime-dir={self.node.runtime_dir}", f"--node-ip={self.node.address}"])

    def kube_proxy(self) -> contextlib.AbstractContextManager[Daemon]:
        return self._running([*kube_proxy_command(self.node, self._credentials),
                              "--kube-api-qps=1000", "--kube-api-burst=1000"])

    def start_backend(self) -> int:
        """Returns its port, which is also its answer."""
        server = self.node.open_socket()
        server.bind((self.node.address, 0))
        server.listen(128)
        port: int = server.getsockname()[1]

        def serve() -> None:
            while True:
                with server.accept()[0] as connection, contextlib.suppress(OSError):
                    connection.sendall(b"%d" % port)

        threading.Thread(target=serve, daemon=True).start()
        return port

    def backend_of(self, address: Address) -> int | None:
        """The backend that answers within 20 ms, or None. A SYN that matches no rule times out."""
        with self.node.open_socket(socket.SOCK_STREAM) as client, contextlib.suppress(OSError):
            client.settimeout(0.02)
            client.connect(address)
            return int(client.recv(16) or 0)
        return None

    @contextlib.contextmanager
    def _running(self, command: list[str]) -> Iterator[Daemon]:
        proxy = self.node.start("proxy", *command)
        yield proxy
        proxy.stop()
        self.node.run("nft", "flush ruleset", timeout=600)
