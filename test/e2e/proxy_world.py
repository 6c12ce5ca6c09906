"""Two nodes with pods and proxies, and a host outside the cluster, for the proxy's tests.

The pods are real containers with published ports. Their servers and clients are sockets that this
process opens in their networks, so that a test sees both ends of a connection.
"""

import contextlib
import functools
import ipaddress
import itertools
import json
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from typing import Union

from cluster import Cluster, Daemon, Host, Json, Kube, Node, Process
from cluster import binary, in_parallel, scaled, wait_for
from cluster.commands import merge_flags
from cluster.host import open_socket_beside
from cluster.kubelet import kube_proxy_command

TCP, UDP = socket.SOCK_STREAM, socket.SOCK_DGRAM
HOST_PORT_MANAGER = "k8s.mesosphere.io"
SERVER_PORT = 8080
# Some node ports lie in Mesos's ranges. They are the lowest, which Kubernetes gives only to a
# Service that names them.
MESOS_PORTS = "30000-30009,31000-32000"
POD_RANGE = "10.78.0.0/16"
DRAINING = {"ready": False, "serving": True, "terminating": True}
# The outside host sends this range to the first node, as a router would.
EXTERNAL_RANGE = "192.0.2.0/24"

Address = tuple[str, int]
Client = Union[Host, "Pod"]


class Pod:
    """Greets with its name and the client's address. Over TCP it then echoes, and ends with bye."""

    def __init__(self, name: str, node: Node, host_port: int) -> None:
        self.host_port = host_port
        ports = [f"{SERVER_PORT}/tcp", f"{SERVER_PORT}/udp"]
        details = self._start(
            name, node, ExposedPorts={port: {} for port in ports},
            HostConfig={"PortBindings": {port: [{"HostPort": str(host_port)}] for port in ports}})
        self.address: str = details["NetworkSettings"]["IPAddress"]
        self.endpoint: Address = (node.address, host_port)

    def _start(self, name: str, node: Node, **config: Json) -> Json:
        self.name = name
        self.node = node
        self.datagrams: list[bytes] = []
        details = node.docker.inspect(
            node.docker.start_container("sleep", "inf", StopSignal="SIGKILL", **config))
        process = Process.find(details["State"]["Pid"])
        assert process is not None
        self._process = process
        for kind, serve in ((TCP, self._accept), (UDP, self._answer)):
            server = self.open_socket(kind)
            server.bind(("0.0.0.0", SERVER_PORT))
            if kind == TCP:
                server.listen(1024)
            threading.Thread(target=serve, args=[server], daemon=True).start()
        return details

    def open_socket(self, kind: int = TCP, protocol: int = 0) -> socket.socket:
        return open_socket_beside(self._process, self.name, kind, protocol=protocol)

    def _accept(self, server: socket.socket) -> None:
        while True:
            threading.Thread(target=self._echo, args=server.accept(), daemon=True).start()

    def _echo(self, connection: socket.socket, peer: Address) -> None:
        with connection, contextlib.suppress(ConnectionError):
            connection.sendall(f"{self.name} {peer[0]}\n".encode())
            while data := connection.recv(1 << 16):
                connection.sendall(data)
            connection.sendall(b"bye")

    def _answer(self, server: socket.socket) -> None:
        while True:
            data, peer = server.recvfrom(1 << 16)
            self.datagrams.append(data)
            server.sendto(f"{self.name} {peer[0]}\n".encode(), peer)


class LinkedPod(Pod):
    """Has a routed link of its own to its node, as a pod on a flat network does."""

    GATEWAY = "10.79.0.1"

    def __init__(self, name: str, node: Node, number: int) -> None:
        self._start(name, node, HostConfig={"NetworkMode": "none"})
        self.address = f"10.79.0.{number + 1}"
        self.endpoint = (self.address, SERVER_PORT)
        link, pid = f"minion_{number:08x}", self._process.pid
        node.run("ip", "-batch", "-", input=f"""
            link add {link} up type veth peer name eth0 netns {pid}
            address add {self.GATEWAY}/32 dev {link}
            route add {self.address} dev {link}""")
        node.run("nsenter", f"--target={pid}", "--net", "ip", "-batch", "-", input=f"""
            link set eth0 up
            address add {self.address}/32 dev eth0
            route add default via {self.GATEWAY} dev eth0 onlink""")


def dial(client: Client, address: Address, kind: int = TCP, timeout: float = 10) -> socket.socket:
    with contextlib.ExitStack() as on_failure:
        connection = on_failure.enter_context(client.open_socket(kind))
        connection.settimeout(scaled(timeout))
        connection.connect(address)
        on_failure.pop_all()
    return connection


def greeting(connection: socket.socket) -> tuple[str, str]:
    """The name of the pod that answers, and the address that it sees the client at."""
    if connection.type == UDP:
        connection.send(b"hello")
    words = connection.recv(100).decode().split()
    if not words:
        raise ConnectionResetError("the connection ended without a greeting")
    return words[0], words[1]


def ask(client: Client, address: Address, kind: int = TCP, timeout: float = 10) -> str:
    """The name of the pod that answers."""
    with dial(client, address, kind, timeout) as connection:
        return greeting(connection)[0]


def wait_for_answer(client: Client, address: Address) -> str:
    return wait_for(f"{address} to answer", functools.partial(ask, client, address, timeout=0.1))


def answerers(client: Client, address: Address, kind: int = TCP) -> set[str]:
    """The pods that answer 30 connections, which is enough to reach both of two backends."""
    return {ask(client, address, kind) for _ in range(30)}


def echoes(connection: socket.socket) -> bool:
    connection.sendall(b"?")
    return connection.recv(1) == b"?"


class Service:
    """Serves port 80 over TCP and UDP. Its slices are written as Minion's scheduler writes them."""

    _numbers = itertools.count()

    def __init__(self, kube: Kube, *pods: Pod, **spec: Json) -> None:
        self.kube = kube
        self.name = f"service-{next(self._numbers)}"
        self._slices: set[str] = set()
        ports = [{"name": name, "protocol": name.upper(), "port": 80} for name in ("tcp", "udp")]
        self.spec = kube.create({
            "apiVersion": "v1", "kind": "Service", "metadata": {"name": self.name},
            "spec": {"selector": {"app": self.name}, "ports": ports, **spec}})["spec"]
        self.address: Address = (self.spec["clusterIP"], self.spec["ports"][0]["port"])
        self.add(*pods)

    def node_port(self, node: Node, kind: int = TCP) -> Address:
        return node.address, self.spec["ports"][kind == UDP]["nodePort"]

    def add(self, *pods: Pod, **conditions: bool) -> None:
        """Adds the pods, or changes their conditions."""
        for pod in pods:
            self.write_slice(pod.name, pod.endpoint, nodeName=pod.node.name,
                             conditions=conditions or {"ready": True})

    def remove(self, pod: Pod) -> None:
        self._slices.remove(f"{self.name}-{pod.name}")
        self.kube.delete("endpointslices", f"{self.name}-{pod.name}")

    def write_slice(self, suffix: str, backend: Address, *, manager: str = HOST_PORT_MANAGER,
                    ports: Sequence[str] = ("tcp", "udp"), labels: Json = None,
                    annotations: Json = None, **endpoint: Json) -> None:
        name = f"{self.name}-{suffix}"
        content = {"endpoints": [{"addresses": [backend[0]], **endpoint}],
                   "ports": [{"name": port, "port": backend[1],
                              "protocol": port.upper() if port in ("udp", "sctp") else "TCP"}
                             for port in ports]}
        if name in self._slices:
            self.kube.patch("endpointslices", name, content, style="merge")
            return
        self._slices.add(name)
        labels = {"kubernetes.io/service-name": self.name,
                  "endpointslice.kubernetes.io/managed-by": manager, **(labels or {})}
        self.kube.create({"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice",
                          "metadata": {"name": name, "labels": labels, "annotations": annotations},
                          "addressType": "IPv4", **content})

    def warnings(self) -> str:
        """Leaves out the API server's own, which it gives when its check races a new Service."""
        return "\n".join(event["message"] for event in self.kube.events(self.name)
                         if event["type"] == "Warning"
                         and event["reason"] != "ClusterIPNotAllocated")

    def delete(self) -> None:
        self.kube.delete("services", self.name)


class World:
    """The nodes `one` and `two`, with two pods each, and the host `outside`.

    Docker publishes ports with its userland proxy on `one`, and without it on `two`.
    """

    def __init__(self, cluster: Cluster) -> None:
        self.cluster = cluster
        self.one, self.two, self.outside = (
            cluster.add_node(name) for name in ("proxy-1", "proxy-2", "outside"))
        self.nodes = (self.one, self.two)
        self.outside.run("ip", "route", "add", EXTERNAL_RANGE, "via", self.one.address)
        (self.a1, self.a2), (self.b1, self.b2) = in_parallel(
            functools.partial(self._start_pods, self.one, "a"),
            functools.partial(self._start_pods, self.two, "b", "--userland-proxy=false"))
        self.pods = (self.a1, self.a2, self.b1, self.b2)
        self.clients: tuple[Client, ...] = (self.one, self.two, self.a1, self.b1)
        self.kube = cluster.control_plane.new_namespace("proxy")
        self.proxies: list[Daemon] = []

    @functools.cached_property
    def linked_pods(self) -> list[LinkedPod]:
        """Two more on the first node, which only that node reaches."""
        return [LinkedPod(f"c{number}", self.one, number) for number in (1, 2)]

    def command(self, node: Node, *flags: str) -> list[str]:
        return merge_flags([
            binary("minion"), "proxy", f"--hostname-override={node.name}",
            f"--kubeconfig={self.cluster.credentials.node_kubeconfig(node.name)}",
            f"--root-dir={node.directory}", f"--runtime-dir={node.runtime_dir}",
            "--host-port-endpoints=true", f"--mesos-ports={MESOS_PORTS}"], flags)

    @contextlib.contextmanager
    def serving(self, *flags: str) -> Iterator["World"]:
        """Runs a proxy on each node."""
        with self._running(lambda node: self.command(node, *flags)):
            yield self

    @contextlib.contextmanager
    def serving_with_kube_proxy(self) -> Iterator["World"]:
        """Runs kube-proxy in place of Minion's, to prove that the tests expect the right thing."""
        with contextlib.ExitStack() as undo:
            for node in self.nodes:
                node.run("nft", "add table ip minion; delete table ip minion")
                undo.callback(node.run, "nft", "delete table ip kube-proxy", check=False)
                # kube-proxy does nothing about Docker's FORWARD DROP, which would stop the replies.
                rule = ("DOCKER-USER", "--source", POD_RANGE, "--jump", "ACCEPT")
                node.run("iptables", "--insert", *rule)
                undo.callback(node.run, "iptables", "--delete", *rule)
                self.kube.create({
                    "apiVersion": "v1", "kind": "Node", "metadata": {"name": node.name},
                    "status": {"addresses": [{"type": "InternalIP", "address": node.address}]}})
                undo.callback(self.kube.delete, "nodes", node.name)
            with self._running(lambda node: [*kube_proxy_command(node, self.cluster.credentials),
                                             f"--cluster-cidr={POD_RANGE}"]):
                yield self

    @contextlib.contextmanager
    def routed(self) -> Iterator[None]:
        """Routes pod addresses between the nodes, and makes them the endpoints."""
        with contextlib.ExitStack() as undo:
            for node, far_pod in ((self.one, self.b1), (self.two, self.a1)):
                network = ipaddress.ip_interface(f"{far_pod.address}/24").network
                node.run("ip", "route", "add", str(network), "via", far_pod.node.address)
                undo.callback(node.run, "ip", "route", "delete", str(network))
                rule = ("DOCKER-USER", "--destination", POD_RANGE, "--jump", "ACCEPT")
                node.run("iptables", "--insert", *rule)
                undo.callback(node.run, "iptables", "--delete", *rule)
            # Docker does this itself only where it runs without its userland proxy.
            for port in json.loads(self.one.run("bridge", "-json", "link").stdout):
                hairpin = ("bridge", "link", "set", "dev", port["ifname"], "hairpin")
                self.one.run(*hairpin, "on")
                undo.callback(self.one.run, *hairpin, "off")
            for pod in self.pods:
                undo.callback(setattr, pod, "endpoint", pod.endpoint)
                pod.endpoint = (pod.address, SERVER_PORT)
            yield

    @contextlib.contextmanager
    def _running(self, command: Callable[[Node], list[str]]) -> Iterator[None]:
        self.proxies = [node.start("proxy", *command(node)) for node in self.nodes]
        try:
            self.settle()
            yield
        finally:
            for proxy in self.proxies:
                proxy.stop()
            self.delete_services()

    def delete_services(self) -> None:
        for resource in ("services", "endpointslices"):
            self.kube.delete(resource)

    def service(self, *pods: Pod, **spec: Json) -> Service:
        """A new Service, once both nodes serve it."""
        service = Service(self.kube, *pods, **spec)
        self.settle()
        return service

    def settle(self) -> None:
        """Waits until the proxies have acted on all that was written, which they see in order."""
        marker = Service(self.kube, self.b2, ports=[{"name": "tcp", "port": 80}])
        for node in self.nodes:
            wait_for(f"the proxy on {node.name} to catch up",
                     functools.partial(ask, node, marker.address, timeout=0.05))

    @staticmethod
    def _start_pods(node: Node, letter: str, *docker_flags: str) -> list[Pod]:
        node.start_docker(*docker_flags)
        return [Pod(f"{letter}{number}", node, 31000 + number) for number in (1, 2)]


@functools.cache
def world_in(cluster: Cluster) -> World:
    """The cluster's one World, made at the first call. The cluster must have a control plane."""
    return World(cluster)
