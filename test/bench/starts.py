"""How soon pods run, and how soon a new executor has them back."""

import contextlib
import functools
import os
import random
import signal
import ssl
import statistics
import time
from collections.abc import Iterator

from cluster import Cluster, ClusterError, Docker, HttpError
from cluster import in_parallel, is_ready, minion_status, wait_for

from . import objects
from .figures import Figure, Series, Summary, p99
from .meters import moment_when
from .nodes import MeasuredNode, MesosNode, PlainNode, StockNode, minion_pids

_PODS_BETWEEN_SWEEPS = 10
_SUMMARIES: dict[str, Summary] = {"median": statistics.median, "p99": p99}


@contextlib.contextmanager
def _three_nodes() -> Iterator[tuple[MeasuredNode, MeasuredNode, MeasuredNode]]:
    with Cluster() as cluster:
        cluster.start_control_plane()
        cluster.start_kube_scheduler()
        yield StockNode(cluster, "stock"), PlainNode(cluster, "plain"), MesosNode(cluster, "mesos")


def one_pod(quick: bool) -> Iterator[Figure]:
    with _three_nodes() as nodes:
        seconds: dict[MeasuredNode, list[float]] = {node: [] for node in nodes}
        for number in range(1, 3 if quick else 101):
            # A kubelet looks at its containers once a second. A random delay avoids that rhythm.
            time.sleep(random.random())
            for node in random.sample(nodes, len(nodes)):
                seconds[node].append(node.run_pods(1))
            if number % _PODS_BETWEEN_SWEEPS == 0:
                in_parallel(*(node.remove_pods for node in nodes))
                time.sleep(1)
    stock, plain, mesos = seconds.values()
    for way, ours, target in (("without", plain, 0.55), ("through", mesos, 0.7)):
        for name, summary in _SUMMARIES.items():
            yield Figure(f"Pod until Running {way} Mesos, {name}", "s",
                         Series("Minion", ours, summary), Series("kubelet", stock, summary), target)


def _bare_docker(docker: Docker, count: int) -> float:
    """Starts what that many pods consist of: a holder of namespaces, and a server in them."""
    (pause,) = (tag for image in docker.request("GET", "/images/json").json()
                for tag in image["RepoTags"] or () if "minion-pause" in tag)
    command = objects.pod("")["spec"]["containers"][0]["command"]

    def start() -> None:
        holder = "container:" + docker.start_container(
            "/pause", image=pause, HostConfig={"IpcMode": "shareable"})
        docker.start_container(*command, HostConfig={"NetworkMode": holder, "IpcMode": holder})

    begun = time.monotonic()
    in_parallel(*[start] * count)
    seconds = time.monotonic() - begun
    in_parallel(*(functools.partial(docker.request, "DELETE", f"/containers/{each['Id']}?force=1")
                  for each in docker.containers()))
    return seconds


def burst(quick: bool) -> Iterator[Figure]:
    count, rounds = (2, 1) if quick else (30, 5)
    floor = []
    with _three_nodes() as nodes:
        seconds: dict[MeasuredNode, list[float]] = {node: [] for node in nodes}
        for _ in range(rounds):
            floor.append(_bare_docker(nodes[1].node.docker, count))
            for node in nodes:
                time.sleep(1)
                seconds[node].append(node.run_pods(count))
                node.remove_pods()
            time.sleep(1)
    stock, plain, mesos = seconds.values()
    for way, ours in (("without", plain), ("through", mesos)):
        for peer, target in ((Series("kubelet", stock), 1.0), (Series("bare Docker", floor), 1.1)):
            yield Figure(f"{count} pods at once {way} Mesos", "s", Series("Minion", ours), peer,
                         target)


def _replace_executor(node: MesosNode, tls: ssl.SSLContext, count: int) -> float:
    log = node.agent.sandboxes()[-1] / "executor.log"
    offset = log.stat().st_size

    def has_subscribed() -> bool:
        with log.open() as file:
            file.seek(offset)
            return f"holding {count} tasks" in file.read()

    def has_its_pods() -> bool:
        """It lists none until it has heard from both Docker and the API server."""
        with contextlib.suppress(OSError, HttpError):
            pods = node.node.http(f"https://{node.node.address}:10250/pods", tls=tls).json()
            return sum(map(is_ready, pods["items"])) == count
        return False

    pid = minion_pids(node.node)["executor"]
    begun = time.monotonic()
    os.kill(pid, signal.SIGKILL)
    moment_when("a new executor to subscribe", has_subscribed)
    return moment_when("it to have its pods", has_its_pods, 0.02) - begun


def takeback(quick: bool) -> Iterator[Figure]:
    count, rounds, rest = (2, 1, 0) if quick else (110, 5, 11)
    seconds = []
    with Cluster() as cluster:
        cluster.start_control_plane()
        node = MesosNode(cluster, "mesos")
        tls = cluster.credentials.admin.tls()
        # The node's certificate is self-signed.
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
        node.run_pods(count)
        containers = {each["Id"] for each in node.node.docker.containers(stopped=False)}
        for _ in range(rounds):
            # An executor that dies again at once is restarted only after a delay.
            time.sleep(rest)
            seconds.append(_replace_executor(node, tls, count))
            wait_for("the minion to be healthy", lambda: minion_status(node.node),
                     until=lambda found: bool(found[0]["healthy"]))
        if containers != {each["Id"] for each in node.node.docker.containers(stopped=False)}:
            raise ClusterError("a new executor did not leave the containers as they were")
    yield Figure(f"Executor killed until {count} pods are back", "s", Series("Minion", seconds),
                 Series("Mesos's window", [2]), 0.25)
