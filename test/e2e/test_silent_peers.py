"""Name servers that never answer, and connections that die without a word."""

import contextlib
import select
import socket
import threading
import time
from datetime import datetime

import pytest

from cluster import binary, minion_status, wait_for
from cluster.control_plane import API_PORT, API_SERVER
from cluster.stalls import StallFinder
from pods import minion_process, pod, wait_until_ready
from scheduling import create_pod, timed

BETWEEN_RENEWALS = 10


@pytest.fixture
def name_server(new_cluster):
    """The cluster's name server, which reads no query. A look-up lasts 150 s."""
    with (new_cluster.directory / "resolv.conf").open("a") as config:
        config.write("options timeout:30 attempts:5\n")
    with new_cluster.hub.open_socket(socket.SOCK_DGRAM) as server:
        server.bind((new_cluster.hub.address, 53))
        yield server


def kubeconfig_for(server, original):
    path = original.with_suffix(".elsewhere")
    path.write_text(original.read_text().replace(API_SERVER, server))
    return path


def named_kubeconfig(cluster, node):
    return kubeconfig_for("https://api.minion.test", cluster.credentials.node_kubeconfig(node.name))


def test_cancelling_a_request_does_not_wait_for_the_name_server(new_cluster, name_server):
    node = new_cluster.add_node()
    proxy = node.start("proxy", binary("minion"), "proxy", "--proxy-mode=userspace",
                       f"--kubeconfig={named_kubeconfig(new_cluster, node)}",
                       f"--root-dir={node.directory}", f"--runtime-dir={node.runtime_dir}")
    wait_for("a query", lambda: select.select([name_server], [], [], 0)[0])
    assert proxy.stop(grace=10) == 0


@pytest.mark.full
def test_with_silent_name_servers_the_children_live_and_say_why(new_cluster, name_server):
    node = new_cluster.add_node()
    node.start_docker()
    new_cluster.start_minion(node, f"--kubeconfig={named_kubeconfig(new_cluster, node)}")
    before = {name: minion_process(node, name)["pid"] for name in ("executor", "proxy")}
    wait_for("the cause to be named", lambda: str(minion_status(node)), timeout=40,
             until=lambda status: "Resolving timed out" in status)
    assert {name: minion_process(node, name)["pid"] for name in before} == before


def test_the_suite_finds_each_long_stall_once(tmp_path):
    log, finder = tmp_path / "sample.log", StallFinder()
    short, long = (f"WARN  the event loop has been blocked for {time}" for time in ("2s", "1m4s"))
    for text, expected in ((f"{short}\n{long[:20]}", []), (f"{long[20:]}\n", [long]), ("\n", [])):
        with log.open("a") as file:
            file.write(text)
        finder.read([log, tmp_path / "missing.log"])
        assert finder.take() == [f"{log}: {line}" for line in expected]


class LoadBalancer:
    """Leads to the API server. `freeze` makes it swallow all that its open connections carry.

    Its kernel goes on acknowledging, so TCP's keepalive notices nothing.
    """

    def __init__(self, hub):
        self._hub = hub
        self._listener = hub.open_socket()
        self._listener.bind((hub.address, 0))
        self._listener.listen(128)
        self.url = f"https://{hub.address}:{self._listener.getsockname()[1]}"
        self._ends = []
        self._frozen = set()
        threading.Thread(target=self._accept, daemon=True).start()

    def freeze(self):
        self._frozen.update(self._ends)

    def close(self):
        for end in (self._listener, *self._ends):
            with end, contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self):
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                server = self._hub.connect(self._hub.address, API_PORT)
                server.settimeout(None)
                self._ends += [client, server]
                for ends in ((client, server), (server, client)):
                    threading.Thread(target=self._copy, args=ends, daemon=True).start()

    def _copy(self, source, target):
        with contextlib.suppress(OSError):
            while block := source.recv(1 << 16):
                if source not in self._frozen:
                    target.sendall(block)
            if source not in self._frozen:
                target.shutdown(socket.SHUT_WR)


@pytest.mark.full
def test_leases_and_watches_get_over_dead_connections(new_cluster):
    cluster = new_cluster
    credentials = cluster.credentials
    with contextlib.closing(LoadBalancer(cluster.hub)) as balancer:
        node_config = kubeconfig_for(balancer.url, credentials.node_kubeconfig("agent-1"))
        cluster.start_infrastructure(
            agents=1, environments={"agent-1": {"MINION_KUBECONFIG": str(node_config)}})
        scheduler_config = kubeconfig_for(balancer.url, credentials.scheduler_kubeconfig())
        scheduler = cluster.start_scheduler("--ha", f"--kubeconfig={scheduler_config}")
        kube = cluster.control_plane.new_namespace()
        kube.create(pod("before"))
        wait_until_ready(kube, "before")
        leases = kube.in_namespace("kube-node-lease")

        def next_renewal(after):
            return wait_for("the node's Lease to be renewed", lambda: datetime.fromisoformat(
                leases.get("leases", "agent-1")["spec"]["renewTime"]).timestamp(),
                until=lambda renewed: renewed > after)

        last = next_renewal(time.time())
        balancer.freeze()
        with timed("until a new pod is ready"):
            create_pod(kube, "after")
            with timed("the gap in the node's Lease"):
                # The very next renewal arrives, although it was first sent on a dead connection.
                assert next_renewal(last) - last < 2 * BETWEEN_RENEWALS
            wait_until_ready(kube, "after")
        assert "no answer for 44s" in scheduler.output()
        assert scheduler.output().count("now leads") == 1
