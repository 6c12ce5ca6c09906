"""Sockets inside pods' networks, with which a test sees exactly who reaches whom, and as whom."""

import contextlib
import select
import socket

from cluster import Process, scaled, wait_for
from cluster.host import open_socket_beside
from pods import container, container_id, pod, wait_until_ready
from scheduling import HOSTNAME

TCP, UDP = socket.SOCK_STREAM, socket.SOCK_DGRAM


class Place:
    """A running pod. Like a Host, it has an `address` and can open sockets."""

    def __init__(self, cluster, kube, name):
        self.name, self.kube = name, kube
        self.seen = wait_until_ready(kube, name)
        self.node = cluster.node(self.seen["spec"]["nodeName"])
        self.address = self.seen["status"]["podIP"]
        self.process = Process.find(
            self.node.docker.inspect(container_id(self.seen))["State"]["Pid"])

    def open_socket(self, kind=TCP):
        return open_socket_beside(self.process, self.name, kind)

    def run(self, *command):
        """Runs one of the machine's programs, with all its privileges, in the pod's network."""
        return self.node.run("nsenter", f"--target={self.process.pid}", "--net", *command).stdout


def create_on(kube, name, node, labels=None, **fields):
    """`fields` are the container's."""
    return kube.create(pod(name, container(**fields), metadata={"labels": labels},
                           nodeSelector={HOSTNAME: node}))


def start_on(cluster, kube, name, node, labels=None, **fields):
    create_on(kube, name, node, labels, **fields)
    return Place(cluster, kube, name)


def listen(place, port, kind=TCP):
    server = place.open_socket(kind)
    server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    server.bind((place.address, port))
    if kind == TCP:
        server.listen(128)
    server.setblocking(False)
    return server


def source_seen(client, server, target, patience=1):
    """The address that `server`, a socket from `listen`, sees when `client` dials `target`.

    It is None if nothing arrives, or if the reply does not come back.
    """
    with client.open_socket(server.type) as dialler, contextlib.ExitStack() as opened:
        dialler.settimeout(scaled(patience))
        try:
            dialler.connect(target)
            dialler.send(b"?")
            if not select.select([server], [], [], scaled(patience))[0]:
                return None
            if server.type == TCP:
                connection, source = server.accept()
                opened.enter_context(connection).send(b"!")
            else:
                source = server.recvfrom(1)[1]
                server.sendto(b"!", source)
            return source[0] if dialler.recv(1) == b"!" else None
        except OSError:
            return None


def wait_until_seen_as(source, client, server, target):
    wait_for(f"{client.name} to reach {target} as {source}",
             lambda: source_seen(client, server, target), until=lambda seen: seen == source)


def create_service(kube, name, selector, *ports, **spec):
    """Each port is a number, or a whole entry."""
    return kube.create({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
        "spec": {"selector": selector, **spec, "ports": [
            {"name": f"p{number}", **(port if isinstance(port, dict) else {"port": port})}
            for number, port in enumerate(ports)]}})["spec"]
