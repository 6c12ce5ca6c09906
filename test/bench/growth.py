"""The CPU for one thing, among the usual number and among ten times as many.

Work that is quadratic shows as a ratio near ten.
"""

import contextlib
import itertools
import json
import time
from collections.abc import Iterator
from functools import partial

from cluster import Cluster, ClusterError, Json, Kube, is_ready, wait_for

from . import nftables, objects, placement
from .binding import start_bare_control_plane, start_minion_scheduler
from .figures import Figure, Series
from .hollow import HollowMaster
from .meters import cpu_seconds
from .nodes import minion_pids
from .proxies import ProxyHost

# Each item: what was measured, how many there were, and the CPU seconds beyond those for none.
Costs = Iterator[tuple[str, int, float]]


def _static_pods(usual: int) -> Costs:
    with Cluster() as cluster:
        kube = cluster.start_control_plane().admin
        node = cluster.add_node()
        node.start_docker()
        manifests = node.directory / "manifests"
        manifests.mkdir()
        mirrors = objects.Arrivals(kube, "pods", is_ready)
        cluster.start_minion(node, f"--static-pods-config={manifests}", joined=True)
        wait_for("the node", partial(kube.get, "nodes", node.name), until=is_ready)
        executor = [minion_pids(node)["executor"]]
        idle = cpu_seconds(executor)
        for numbers in (range(usual), range(usual, 10 * usual)):
            for number in numbers:
                (manifests / f"{number}.json").write_text(json.dumps(objects.pod(f"web-{number}")))
            mirrors.last_of(len(numbers))
            yield "a static pod", numbers.stop, cpu_seconds(executor) - idle


def _proxying(usual: int) -> Costs:
    """Both modes watch one Service gain endpoints, ten at a time, and then many Services come."""
    with Cluster() as cluster, contextlib.ExitStack() as stack:
        kube = start_bare_control_plane(cluster)
        hosts = {mode: ProxyHost(cluster, mode) for mode in ("nftables", "userspace")}
        pids = {mode: stack.enter_context(host.minion(mode)).pid for mode, host in hosts.items()}
        home = hosts["nftables"]
        port = home.start_backend()
        markers = itertools.count(10 * usual)

        def cpu_once_caught_up() -> dict[str, float]:
            number = next(markers)
            marker = nftables.create_services(home, range(number, number + 1), port)
            for host in hosts.values():
                nftables.moment_when_served(host, marker)
            return {mode: cpu_seconds([pid]) for mode, pid in pids.items()}

        def add_endpoints(numbers: range) -> None:
            objects.create_all(kube, (objects.endpoint_slice(
                f"wide-{first}", "wide",
                (f"10.81.{n // 250}.{n % 250 + 1}" for n in range(first, first + 10)), port)
                for first in numbers[::10]))

        def add_services(numbers: range) -> None:
            nftables.create_services(home, numbers, port)

        kube.create(objects.service("wide"))
        for name, add in (("an endpoint of one Service", add_endpoints),
                          ("a Service", add_services)):
            before = cpu_once_caught_up()
            for numbers in (range(usual), range(usual, 10 * usual)):
                add(numbers)
                for mode, seconds in cpu_once_caught_up().items():
                    yield f"{name}, in the {mode} proxy", numbers.stop, seconds - before[mode]


def _wait_for_endpoints(kube: Kube, count: int) -> None:
    def published() -> int:
        time.sleep(0.5)
        return sum(len(each["endpoints"] or ()) for each in kube.list(
            "endpointslices", labels="endpointslice.kubernetes.io/managed-by=k8s.mesosphere.io"))

    wait_for(f"{count} endpoints", published, until=lambda seen: seen == count, timeout=600)


def _publishing(usual: int) -> Costs:
    """Pods turn ready behind one Service, and then each gets a Service of its own."""
    for count in (usual, 10 * usual):
        with Cluster() as cluster:
            kube = start_bare_control_plane(cluster)
            agents = max(count // 10, 1)
            master = HollowMaster(cluster.hub, agents)
            scheduler = [start_minion_scheduler(cluster, master, agents,
                                                "--host-port-endpoints").pid]
            kube.create(objects.service("wide", selector={"app": "web"}))
            names = [f"web-{number}" for number in range(count)]
            announced = objects.Arrivals(kube, "events", lambda each: each["reason"] == "Scheduled")
            objects.create_all(kube, (objects.pod(name, {"ports": [{"containerPort": 8080}]},
                                                  {"app": "web", "own": name}) for name in names))
            announced.last_of(count)

            def readiness(pod: Json) -> tuple[str, Json]:
                return kube.path("pods", f"{pod['metadata']['name']}/status"), {"status": {
                    "hostIP": master.ip_of(pod["spec"]["nodeName"]), "phase": "Running",
                    "conditions": [{"type": "Ready", "status": "True"}]}}

            used = cpu_seconds(scheduler)
            objects.write_all(kube, "PATCH", list(map(readiness, kube.list("pods"))))
            _wait_for_endpoints(kube, count)
            before, used = used, cpu_seconds(scheduler)
            yield "an endpoint of one Service, in the scheduler", count, used - before
            objects.create_all(kube, (objects.service(name, selector={"own": name})
                                      for name in names))
            _wait_for_endpoints(kube, 2 * count)
            yield "a Service, in the scheduler", count, cpu_seconds(scheduler) - used


def _misfits(usual: int) -> Costs:
    """They come one at a time, and wait while ten waves of small pods are placed round them."""
    def seconds(agents: int, count: int) -> float:
        result = placement.run_core(agents, 1000, f"--misfits={count}", "--waves=10")
        if result["refused"] < count:
            raise ClusterError(f"only {result['refused']} of {count} pods were told why they wait")
        return float(result["refusing"] + result["placing"] + result["binding"])

    for agents in (usual // 2, 5 * usual):
        without = seconds(agents, 1)
        for count in (usual, 10 * usual):
            extra = seconds(agents, count) - without
            yield f"a pod that fits none of {agents:,} agents", count, extra


def growth(quick: bool) -> Iterator[Figure]:
    measures = ((_static_pods, 10, 1), (_proxying, 500, 10), (_publishing, 200, 2),
                (_misfits, 1000, 100))
    for measure, usual, tiny in measures:
        costs: dict[str, list[Series]] = {}
        for name, count, seconds in measure(tiny if quick else usual):
            costs.setdefault(name, []).append(Series(f"among {count:,}:", [1e6 * seconds / count]))
        for name, (few, many) in costs.items():
            yield Figure(f"CPU for {name}", "µs", many, few, 2.0)
