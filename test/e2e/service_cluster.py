"""A cluster with DNS, whose two agents each serve Services in one of the proxy's modes."""

import contextlib
from collections.abc import Iterator

from cluster import Cluster
from cluster.dns import DOMAIN, dns_flags, start_dns

MODES = {"agent-1": "nftables", "agent-2": "userspace"}
# Not the default ones, and partly among the node ports.
AGENT_PORTS = "30900-30950,31500-31600"
ROUTED = ("--pod-network=routed", "--host-port-endpoints=false")


@contextlib.contextmanager
def service_cluster(*scheduler_flags: str, domain: str = DOMAIN) -> Iterator[Cluster]:
    with Cluster() as cluster:
        cluster.start_infrastructure(
            agents=2, agent_flags=[f"--resources=cpus:8;mem:4096;ports:[{AGENT_PORTS}]"],
            environments={agent: {"MINION_PROXY_MODE": mode} for agent, mode in MODES.items()})
        cluster.start_scheduler(*dns_flags(domain), *scheduler_flags)
        start_dns(cluster, domain)
        yield cluster
