"""Pods on two subnets, against namespaces on a VXLAN link that was made by hand beside them."""

import json
from collections.abc import Iterator, Sequence
from functools import partial

from cluster import Cluster, Kube, Node, is_ready, wait_for
from cluster.commands import Argument, require_program

from . import objects
from .figures import Figure, Series

# A host with one namespace behind a veth pair.
_BY_HAND = """\
echo 1 >/proc/sys/net/ipv4/ip_forward
ip link add vx type vxlan id 1 local {local} remote {remote} dstport 4789 dev eth0
ip address add 10.90.0.{own}/24 dev vx
ip link set vx up
ip route add 10.90.{other}.0/24 via 10.90.0.{other}
ip netns add pod
ip link add outer mtu 1450 type veth peer name inner mtu 1450 netns pod
ip address add 10.90.{own}.1/24 dev outer
ip link set outer up
ip -n pod address add 10.90.{own}.2/24 dev inner
ip -n pod link set inner up
ip -n pod route add default via 10.90.{own}.1
"""


class _End:
    def __init__(self, node: Node, address: str, enter: Sequence[Argument]) -> None:
        self.node, self.address = node, address
        self.iperf = ["nsenter", *enter, require_program("iperf3", "iperf3")]

    def serve(self) -> None:
        server = self.node.start("iperf3", *self.iperf, "--server", "--forceflush")
        wait_for("iperf3 to listen", server.output)

    def gigabits_to(self, server: "_End", seconds: int) -> float:
        shown = self.node.run(*self.iperf, "--json", f"--client={server.address}",
                              f"--time={seconds}").stdout
        return float(json.loads(shown)["end"]["sum_received"]["bits_per_second"]) / 1e9


def _pod_on(kube: Kube, node: Node) -> _End:
    kube.create(objects.pod(node.name, nodeSelector={"kubernetes.io/hostname": node.name}))
    status = wait_for("a pod", partial(kube.get, "pods", node.name), until=is_ready)["status"]
    container = status["containerStatuses"][0]["containerID"].removeprefix("docker://")
    return _End(node, status["podIP"],
                ["--net", f"--target={node.docker.inspect(container)['State']['Pid']}"])


def _by_hand(cluster: Cluster, name: str, docker: bool) -> list[_End]:
    """An agent has Docker's firewall and connection tracking, with or without Minion."""
    nodes = {1: cluster.add_node(f"{name}-1"), 2: cluster.add_node(f"{name}-2", far=True)}
    for own, node in nodes.items():
        if docker:
            node.start_docker()
            for direction in ("-i", "-o"):
                node.run("iptables", "-A", "FORWARD", direction, "outer", "-j", "ACCEPT")
        node.run("sh", "-ec", _BY_HAND.format(own=own, other=3 - own, local=node.address,
                                              remote=nodes[3 - own].address))
    return [_End(node, f"10.90.{own}.2", ["--net=/run/netns/pod"]) for own, node in nodes.items()]


def throughput(quick: bool) -> Iterator[Figure]:
    seconds, rounds = (1, 1) if quick else (2, 15)
    with Cluster() as cluster:
        cluster.start_infrastructure(agents=2, far_agents=1)
        cluster.start_scheduler()
        kube = cluster.control_plane.new_namespace()
        pairs = {"Minion": [_pod_on(kube, node) for node in cluster.nodes],
                 "VXLAN by hand, beside Docker": _by_hand(cluster, "docker", docker=True),
                 "VXLAN by hand, no firewall": _by_hand(cluster, "bare", docker=False)}
        samples: dict[str, list[float]] = {name: [] for name in pairs}
        for _, server in pairs.values():
            server.serve()
        for _ in range(rounds):
            for name, (client, server) in pairs.items():
                samples[name].append(client.gigabits_to(server, seconds))
    ours, *peers = (Series(name, values) for name, values in samples.items())
    for peer in peers:
        yield Figure("One TCP stream between pods on two subnets", "Gbit/s", ours, peer, 0.9, True)
