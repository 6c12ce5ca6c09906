"""The CPU for one thing, among the usual number and among ten times as many.

Work that is quadratic shows as a ratio near ten.
"""

import json
import time
from collections.abc import Callable, Iterator

from cluster import Cluster, Json, Kube, is_ready, wait_for

from . import binding, nftables, objects, placement
from .figures import Figure, Series
from .hollow import HollowMaster
from .meters import cpu_seconds, moment_when
from .nodes import minion_pids
from .proxies import ProxyHost

# For a usual number, gives the name of each measure with its CPU seconds at both sizes.
Measure = Callable[[int], Iterator[tuple[str, int, float]]]


def _static_pods(usual: int) -> Iterator[tuple[str, int, float]]:
    for count in (usual, 10 * usual):
        with Cluster() as cluster:
            kube = cluster.start_control_plane().admin
            node = cluster.add_node()
            node.start_docker()
            manifests = node.directory / "manifests"
            manifests.mkdir()
            for number in range(count):
                (manifests / f"{number}.json").write_text(json.dumps(objects.pod(f"web-{number}")))
            mirrors = objects.Arrivals(kube, "pods", is_ready)
            cluster.start_minion(node, f"--static-pods-config={manifests}", joined=True)
            mirrors.last_of(count)
            yield "a static pod", count, cpu_seconds([minion_pids(node)["executor"]])


def _first_sync(host: ProxyHost, wait: Callable[[], object]) -> float:
    with host.minion("nftables") as proxy:
        wait()
        return cpu_seconds([proxy.pid])


def _services_in_the_proxy(usual: int) -> Iterator[tuple[str, int, float]]:
    with Cluster() as cluster:
        host = ProxyHost(cluster)
        port = host.start_backend()
        for numbers in (range(usual), range(usual, 10 * usual)):
            addresses = nftables.create_services(host, numbers, port)
            yield "a Service, in the proxy", numbers.stop, _first_sync(
                host, lambda: nftables.moment_when_served(host, addresses))


def _endpoints_in_the_proxy(usual: int) -> Iterator[tuple[str, int, float]]:
    with Cluster() as cluster:
        host = ProxyHost(cluster)
        port = host.start_backend()
        host.node.run("ip", "route", "add", "local", "10.81.0.0/16", "dev", "lo")
        address = host.kube.create(objects.service("wide"))["spec"]["clusterIP"], 80
        for parts in (range(1), range(1, 10)):
            objects.create_all(host.kube, (objects.endpoint_slice(
                f"wide-{part}", "wide", (f"10.81.{part * 10 + n // 250}.{n % 250 + 1}"
                                         for n in range(usual)), port) for part in parts))
            yield "an endpoint of one Service, in the proxy", parts.stop * usual, _first_sync(
                host, lambda: moment_when("an answer", lambda: host.backend_of(address), 0.02))


def _wait_for_endpoints(kube: Kube, count: int) -> None:
    def published() -> int:
        time.sleep(0.5)
        return sum(len(each["endpoints"] or ()) for each in kube.list(
            "endpointslices", labels="endpointslice.kubernetes.io/managed-by=k8s.mesosphere.io"))

    wait_for(f"{count} endpoints", published, until=lambda seen: seen == count, timeout=600)


def _publishing(usual: int) -> Iterator[tuple[str, int, float]]:
    """Pods turn ready behind one Service, and then each gets a Service of its own."""
    for count in (usual, 10 * usual):
        with Cluster() as cluster:
            kube = binding.start_bare_control_plane(cluster)
            agents = max(count // 10, 1)
            master = HollowMaster(cluster.hub, agents)
            scheduler = [binding.start_minion_scheduler(cluster, master, agents).pid]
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


def _misfits(usual: int) -> Iterator[tuple[str, int, float]]:
    """They come one at a time, and wait while as many pods again are placed in waves."""
    for count in (usual, 10 * usual):
        result = placement.run_core(500, count, f"--misfits={count}", f"--waves={count // 10}")
        yield "a pod that cannot fit", count, result["refusing"]
        yield "a pod behind those", count, result["placing"] + result["binding"]


def growth(quick: bool) -> Iterator[Figure]:
    measures: list[tuple[Measure, int]] = [
        (_static_pods, 10), (_services_in_the_proxy, 500), (_endpoints_in_the_proxy, 500),
        (_publishing, 200), (_misfits, 1000)]
    for measure, usual in measures:
        costs: dict[str, list[Series]] = {}
        for name, count, seconds in measure(max(usual // 100, 1) if quick else usual):
            costs.setdefault(name, []).append(Series(f"among {count:,}:", [1e6 * seconds / count]))
        for name, (few, many) in costs.items():
            yield Figure(f"CPU for {name}", "µs", many, few, 2.0)
