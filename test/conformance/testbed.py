"""A cluster that the suite can run on: Minion on Mesos, or the stock programs."""

import functools
import shutil
from collections.abc import Sequence
from pathlib import Path

from cluster import Cluster, Node, in_parallel, is_ready, wait_for
from cluster.dns import DNS_ADDRESS, DOMAIN, dns_flags, dns_image, start_dns
from cluster.kubelet import Kubelet, kube_proxy_command
from cluster.logs import log_sizes

from .images import Image
from .registries import ADDRESSES, Registries, public_name


class Testbed:
    """The constructor returns once the cluster's DNS pod is ready.

    The nodes have pulled the public images by then, so that no test's deadline passes while ten
    pods wait for one image.
    """

    def __init__(self, cluster: Cluster, images: Sequence[Image], *, stock: bool, nodes: int,
                 privileged: bool) -> None:
        self.hub = cluster.hub
        self.registries = Registries(cluster.hub, images)
        names = [public_name(image) for image in images]
        if stock:
            _start_stock(cluster, nodes, names)
        else:
            _start_minion(cluster, nodes, names, ["--allow-privileged"] * privileged)
        self.kubeconfig = cluster.control_plane.admin.kubeconfig
        self.kubectl = cluster.control_plane.programs["kubectl"]

        system = cluster.control_plane.admin.in_namespace("kube-system")
        wait_for("the nodes and CoreDNS to be ready",
                 lambda: system.list("nodes") + system.list("pods"), timeout=300,
                 until=lambda found: len(found) > nodes and all(map(is_ready, found)))


def keep_logs(cluster: Cluster, directory: Path) -> None:
    for log in log_sizes(cluster.directory):
        host, *_, folder, name = log.relative_to(cluster.directory).parts
        copy = directory / host / (name if folder == "logs" else f"{folder[:8]}-{name}")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(log, copy)


def _start_minion(cluster: Cluster, nodes: int, images: Sequence[str],
                  flags: Sequence[str]) -> None:
    cluster.start_infrastructure(
        nodes, docker_flags=[f"--insecure-registry={address}" for address in ADDRESSES])
    for image in images:
        in_parallel(*(functools.partial(node.docker.pull_image, image) for node in cluster.nodes))
    cluster.start_scheduler(*dns_flags(), *flags)
    cluster.start_gateway()
    start_dns(cluster)


def _start_stock(cluster: Cluster, nodes: int, images: Sequence[str]) -> None:
    def start_node(node: Node, pod_range: str) -> None:
        kubelet = Kubelet(node, cluster.credentials, insecure_registries=ADDRESSES,
                          pod_range=pod_range, clusterDNS=[DNS_ADDRESS], clusterDomain=DOMAIN)
        kubelet.load_image(dns_image())
        for image in images:
            kubelet.pull_image(image)
        node.start("kube-proxy", *kube_proxy_command(node, cluster.credentials))
        # The hub is the nodes' router, and the API server's host.
        cluster.hub.run("ip", "route", "add", pod_range, "via", node.address)

    cluster.start_control_plane()
    cluster.start_kube_scheduler()
    in_parallel(*(functools.partial(start_node, cluster.add_node(), f"10.79.{number}.0/24")
                  for number in range(nodes)))
    start_dns(cluster, on_docker=False)
