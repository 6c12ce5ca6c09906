"""What the tests and the benchmark of upgrades share: new revisions, and ways to see harm."""

import contextlib
import hashlib
import secrets
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .cluster import Cluster
from .commands import Argument, Result
from .errors import ClusterError
from .image import BUSYBOX_IMAGE
from .kube import Kube, is_ready
from .minion import Scheduler, binary, minion_status
from .node import Node
from .waiting import wait_for
from .web import Json

_WEB_PORT, _ECHO_PORT = 8080, 9000
_SERVE = f"httpd -p {_WEB_PORT} -h /www; exec nc -ll -p {_ECHO_PORT} -e cat"
# The flags with which the tests start a scheduler, and which make no revision.
_CONNECTION_FLAGS = ("--kubeconfig=", "--mesos-master=", "--address=", "--port=", "--ha",
                     "--mesos-executor-mem=2Gi")


def write_program(directory: Path, content: bytes) -> Path:
    path = directory / f"minion-{secrets.token_hex(4)}"
    path.write_bytes(content)
    path.chmod(0o755)
    return path


def another_program(directory: Path) -> Path:
    """`minion` with another digest. The kernel ignores the bytes after a program's end."""
    return write_program(directory, binary("minion").read_bytes() + secrets.token_bytes(8))


def digest_of(path: Path) -> str:
    return hashlib.sha256(path.read_bytes()).hexdigest()


def running_programs(node: Node) -> set[str]:
    """The digests of what the supervisor and its children run."""
    [instance] = wait_for(f"the minion of {node.name}", lambda: minion_status(node))
    return {digest_of(Path(f"/proc/{each['pid']}/exe"))
            for each in (instance, *instance["processes"])}


def release(scheduler: Scheduler, *flags: Argument) -> None:
    """Restarts the scheduler with these flags in place of those of its last release."""
    scheduler.stop()
    scheduler.command[1:] = [word for word in scheduler.command
                             if word.startswith(_CONNECTION_FLAGS)]
    scheduler.start(*flags)


def roll(cluster: Cluster, *flags: Argument) -> Result:
    kubeconfig = f"--kubeconfig={cluster.control_plane.admin.kubeconfig}"
    return cluster.hub.run(*cluster.scheduler.command_line("roll", kubeconfig, *flags),
                           check=False, timeout=300)


def lasting_pids(cluster: Cluster, *labels: str) -> dict[str, int]:
    """Of each supervisor and each running container, which no upgrade in place may change."""
    pids = {}
    for node in cluster.nodes:
        [instance] = wait_for(f"the minion of {node.name}", lambda: minion_status(node))
        pids[node.name] = instance["pid"]
        for container in node.docker.containers(*labels, stopped=False):
            pids[container["Id"]] = node.docker.inspect(container["Id"])["State"]["Pid"]
    return pids


def start_servers(cluster: Cluster, kube: Kube, count: int) -> str:
    """Runs that many bare pods, shared out among the nodes. Returns their Service's address."""
    ports = {"web": _WEB_PORT, "echo": _ECHO_PORT}
    container: Json = {"name": "main", "image": BUSYBOX_IMAGE, "command": ["sh", "-c", _SERVE],
                       "ports": [{"containerPort": port} for port in ports.values()]}
    for number in range(count):
        node = cluster.nodes[number % len(cluster.nodes)]
        kube.create({"apiVersion": "v1", "kind": "Pod",
                     "metadata": {"name": f"server-{number}", "labels": {"app": "server"}},
                     "spec": {"containers": [container], "terminationGracePeriodSeconds": 0,
                              "nodeSelector": {"kubernetes.io/hostname": node.name}}})
    service = kube.create({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": "server"},
        "spec": {"selector": {"app": "server"},
                 "ports": [{"name": name, "port": port} for name, port in ports.items()]}})
    wait_for("the servers", lambda: sum(map(is_ready, kube.list("pods", labels="app=server"))),
             until=lambda ready: ready == count, timeout=300)
    for node in cluster.nodes:
        wait_for(f"the proxy of {node.name}", lambda: [
            each["backendCount"] for each in minion_status(node)[0]["proxy"]["services"]
            if each["namespace"] == kube.namespace], until=lambda counts: counts == [count] * 2)
    return str(service["spec"]["clusterIP"])


@contextlib.contextmanager
def steady_traffic(cluster: Cluster, address: str) -> Iterator[list[int]]:
    """Each node keeps making requests to the servers, and talking on one lasting connection.

    The first failure of either is raised when the block ends. The list that it yields then has each
    node's number of requests.
    """
    stop = threading.Event()

    def talk(node: Node) -> int:
        requests = 0
        with node.connect(address, _ECHO_PORT) as lasting:
            while not stop.wait(0.02) or requests == 0:
                node.http(f"http://{address}:{_WEB_PORT}/", timeout=10)
                requests += 1
                lasting.sendall(b"x")
                if lasting.recv(1) != b"x":
                    raise ClusterError(f"the lasting connection from {node.name} was closed")
        return requests

    counts: list[int] = []
    with ThreadPoolExecutor(len(cluster.nodes)) as pool:
        talkers = [pool.submit(talk, node) for node in cluster.nodes]
        try:
            yield counts
        finally:
            stop.set()
        counts.extend(each.result() for each in talkers)
