"""The nftables proxy and kube-proxy, with very many Services."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from cluster import Cluster

from . import objects
from .binding import start_bare_control_plane
from .figures import Figure, Series
from .meters import moment_when, pss_mebibytes
from .proxies import Address, ProxyHost


def create_services(host: ProxyHost, numbers: range, port: int) -> list[Address]:
    """Each has one endpoint, and its slice has its name."""
    names = [f"s-{number}" for number in numbers]
    made = objects.create_all(host.kube, map(objects.service, names))
    objects.create_all(host.kube, (objects.endpoint_slice(name, name, [host.node.address], port)
                                   for name in names))
    return [(each["spec"]["clusterIP"], 80) for each in made]


def moment_when_served(host: ProxyHost, addresses: Sequence[Address]) -> float:
    """Tries twenty Services from all over the list, as a proxy may write rules in parts."""
    for address in addresses[::-max(len(addresses) // 20, 1)]:
        moment = moment_when(f"{address} to answer", lambda: host.backend_of(address), 0.02)
    return moment


def _move_endpoint(host: ProxyHost, address: Address, port: int) -> float:
    change = [(host.kube.path("endpointslices", "s-0"), {"ports": [{"name": "", "port": port}]})]
    begun = time.monotonic()
    objects.write_all(host.kube, "PATCH", change)
    return moment_when("traffic to follow", lambda: host.backend_of(address) == port) - begun


def nftables(quick: bool) -> Iterator[Figure]:
    count, rounds, changes = (20, 1, 1) if quick else (10_000, 2, 3)
    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    with Cluster() as cluster:
        start_bare_control_plane(cluster)
        host = ProxyHost(cluster)
        addresses = create_services(host, range(count), host.start_backend())
        for _ in range(rounds):
            for name, proxy in (("Minion", host.minion("nftables")),
                                ("kube-proxy", host.kube_proxy())):
                begun = time.monotonic()
                with proxy as daemon:
                    samples[name, "sync"].append(moment_when_served(host, addresses) - begun)
                    for _ in range(changes):
                        time.sleep(1)
                        samples[name, "change"].append(
                            1000 * _move_endpoint(host, addresses[0], host.start_backend()))
                    samples[name, "memory"].append(pss_mebibytes([daemon.pid]))
    for key, measure, unit, target in (("sync", "First sync of", "s", 0.5),
                                       ("change", "One change among", "ms", 0.5),
                                       ("memory", "Proxy's memory at", "MiB", 0.25)):
        yield Figure(f"{measure} {count:,} Services", unit,
                     Series("Minion", samples["Minion", key]),
                     Series("kube-proxy", samples["kube-proxy", key]), target)
