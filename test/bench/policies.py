"""How soon a node follows a change, when all of 1,000 policies over 10,000 pods select its pods.

The node runs one server in each namespace. The other pods exist only in the API server.
"""

import contextlib
import functools
import itertools
import socket
import time
from collections.abc import Callable, Iterator

from cluster import (Cluster, Json, Kube, Node, Process, in_parallel, is_ready, memory_cgroup_of,
                     wait_for)
from cluster.cgroups import MOUNT
from cluster.host import open_socket_beside

from . import objects
from .figures import Figure, Series
from .meters import anonymous_mebibytes, moment_when
from .nodes import minion_pids

_POLICIES_OF_A_NAMESPACE = 20
_SMALL = {"resources": {"requests": {"cpu": "10m", "memory": "8Mi"}}}
_SERVER = {"role": "server"}
_PORT = 9000
# network::kPolicyMemory
_BOUND_MEBIBYTES = 32


def _policy(name: str, peer: Json, port: int) -> Json:
    return {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy",
            "metadata": {"name": name},
            "spec": {"podSelector": {"matchLabels": _SERVER}, "ingress": [
                {"from": [peer], "ports": [{"protocol": "UDP", "port": port}]}]}}


def _labelled(**labels: str) -> Json:
    return {"podSelector": {"matchLabels": labels}}


def _policies() -> list[Json]:
    """One lets in every pod of the cluster, and each of the others one application."""
    return [_policy("app-0", {"namespaceSelector": {}}, 1),
            *(_policy(f"app-{app}", _labelled(app=str(app)), _PORT + app - 1)
              for app in range(1, _POLICIES_OF_A_NAMESPACE))]


def _create_absent_pods(kube: Kube, count: int, numbers: Iterator[int]) -> None:
    made = objects.create_all(kube, (
        objects.pod(f"absent-{each}", labels={"app": str(each % _POLICIES_OF_A_NAMESPACE)},
                    schedulerName="nobody") for each in range(count)))
    objects.write_all(kube, "PATCH", [
        (kube.path("pods", each["metadata"]["name"]) + "/status",
         {"status": {"podIP": "10.200.{}.{}".format(*divmod(next(numbers), 250))}})
        for each in made])


def _open_socket_in(node: Node, kube: Kube, name: str) -> Callable[[], socket.socket]:
    status = kube.get("pods", name)["status"]["containerStatuses"][0]
    container = node.docker.inspect(status["containerID"].removeprefix("docker://"))
    process = Process.find(container["State"]["Pid"])
    assert process is not None
    return functools.partial(open_socket_beside, process, name, socket.SOCK_DGRAM)


def _mebibytes_held(node: Node) -> float:
    """The executor's own, and the kernel's that is charged to its cgroup, such as the rules."""
    executor = minion_pids(node)["executor"]
    cgroup = memory_cgroup_of(executor).relative_to("/")
    if (v1 := MOUNT / "memory" / cgroup / "memory.kmem.usage_in_bytes").exists():
        kernel = int(v1.read_text())
    else:
        kernel = int(dict(map(str.split, (MOUNT / cgroup / "memory.stat").open()))["slab"])
    return anonymous_mebibytes(executor) + kernel / (1 << 20)


def policies(quick: bool) -> Iterator[Figure]:
    namespaces, pods_of_each, rounds = (2, 20, 1) if quick else (50, 200, 20)
    with Cluster() as cluster, contextlib.ExitStack() as opened:
        cluster.start_infrastructure(agents=1)
        cluster.start_scheduler()
        [node] = cluster.nodes
        kubes = in_parallel(*[cluster.control_plane.new_namespace] * namespaces)
        kube, numbers = kubes[0], itertools.count()
        kube.create(objects.pod("client", _SMALL))
        for each in kubes:
            each.create(objects.pod("server", _SMALL, _SERVER))
            _create_absent_pods(each, pods_of_each, numbers)
        for each, name in [*zip(kubes, itertools.repeat("server")), (kube, "client")]:
            wait_for("a pod", functools.partial(each.get, "pods", name), until=is_ready)
        target = (kube.get("pods", "server")["status"]["podIP"], _PORT)
        dial = _open_socket_in(node, kube, "client")
        server = opened.enter_context(_open_socket_in(node, kube, "server")())
        server.bind(target)
        server.settimeout(0.005)

        def is_allowed() -> bool:
            with dial() as client, contextlib.suppress(TimeoutError):
                client.sendto(b"?", target)
                return server.recv(1) == b"?"
            return False

        def seconds_until(allowed: bool, change: Callable[[], object]) -> float:
            assert is_allowed() != allowed
            begun = time.monotonic()
            change()
            return moment_when("the change to apply", lambda: is_allowed() == allowed) - begun

        def label(app: str | None) -> Callable[[], object]:
            return lambda: kube.patch("pods", "client", {"metadata": {"labels": {"app": app}}})

        def edit(peer: Json) -> Callable[[], object]:
            return lambda: kube.patch("networkpolicies", "app-1", _policy("app-1", peer, _PORT),
                                      style="merge")

        before = _mebibytes_held(node)
        for each in reversed(kubes):
            objects.create_all(each, _policies())
        wait_for("all groups",
                 lambda: node.run("nft", "--terse", "list", "sets").stdout.count("set pods"),
                 until=lambda count: count == namespaces * (_POLICIES_OF_A_NAMESPACE - 1) + 1)
        wait_for("the client to be kept out", lambda: not is_allowed())
        times: dict[str, list[float]] = {"A pod's label": [], "A policy's selector": []}
        for number in range(rounds):
            times["A pod's label"] += [seconds_until(True, label("1")),
                                       seconds_until(False, label(None))]
            # A selector that no policy has had, so that the node must ask for its group.
            others = {"podSelector": {"matchExpressions": [
                {"key": "app", "operator": "NotIn", "values": [f"none-{number}"]}]}}
            times["A policy's selector"] += [seconds_until(True, edit(others)),
                                             seconds_until(False, edit(_labelled(app="1")))]
        held = _mebibytes_held(node) - before

    scale = (f"{namespaces * _POLICIES_OF_A_NAMESPACE:,} policies, "
             f"{namespaces * pods_of_each:,} pods")
    for what, seconds in times.items():
        yield Figure(f"{what} changes, the slowest, {scale}", "s", Series("Minion", seconds, max),
                     Series("limit", [1]), 1.0)
        print(f"{what}: {Series('the median is', seconds)} s")
    yield Figure(f"The node's memory for {scale}", "MiB", Series("Minion", [max(held, 0.01)]),
                 Series("bound", [_BOUND_MEBIBYTES]), 1.0)
