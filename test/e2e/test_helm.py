"""Helm takes the chart in `chart` through a release's life, under Mesos with default flags."""

from pathlib import Path

import pytest

from cluster import is_ready, scaled, wait_for
from cluster.tools import find_helm
from pod_sockets import Place, create_on
from scheduling import HOSTNAME, tasks_of

pytestmark = pytest.mark.full

CHART = Path(__file__).parent / "chart"
SERVERS = ("web-0", "web-1")
# agent-2 has no nft, and so enforces no policy.
ENFORCING = ("agent-1", "agent-3")


def answers(greeting):
    return "".join(f"{greeting} from {name}\n" for name in SERVERS)


def connects(client, address):
    with client.open_socket() as dialler:
        dialler.settimeout(scaled(1))
        return dialler.connect_ex((address, 8080)) == 0


def test_a_chart_is_installed_tested_upgraded_and_removed(two_subnets, subnets_kube, tmp_path):
    cluster, kube = two_subnets, subnets_kube

    def helm(*arguments):
        return cluster.hub.run(find_helm(), f"--kubeconfig={kube.kubeconfig}",
                               f"--namespace={kube.namespace}", f"--timeout={scaled(240):g}s",
                               *arguments, env={"HOME": str(tmp_path)}, timeout=600).stdout

    def seen_by(*hooks):
        return [kube.kubectl("logs", f"job/web-{hook}").stdout for hook in hooks]

    def ready_servers():
        servers = [kube.get("pods", name) for name in SERVERS]
        assert all(is_ready(server) and tasks_of(cluster, server) for server in servers)
        return servers

    def wait_until_only_let_in(role, servers):
        wait_for(f"only the {role} to be let in", lambda: [
            client.name for server in servers for client in clients
            if connects(client, server["status"]["podIP"])],
            until=lambda names: names == [role] * len(servers))

    for role in ("friend", "stranger"):
        create_on(kube, role, "agent-1", {"role": role})
    clients = [Place(cluster, kube, role) for role in ("friend", "stranger")]
    kube.patch("namespaces", kube.namespace, {"metadata": {"labels": {
        "pod-security.kubernetes.io/enforce": "restricted"}}})
    placement = tmp_path / "placement.yaml"
    placement.write_text(f"nodes: {{key: {HOSTNAME}, operator: In, values: {list(ENFORCING)}}}")

    helm("install", "web", CHART, "--wait", f"--values={placement}")
    first = ready_servers()
    assert sorted(server["spec"]["nodeName"] for server in first) == list(ENFORCING)
    assert seen_by("pre-install", "post-install") == ["no server\n", answers("hello")]
    wait_until_only_let_in("friend", first)
    assert answers("hello") in helm("test", "web", "--logs")

    helm("upgrade", "web", CHART, "--wait", "--reuse-values",
         "--set=greeting=welcome,clients.role=stranger")
    second = ready_servers()
    assert seen_by("pre-upgrade", "post-upgrade") == [answers("hello"), answers("welcome")]
    wait_until_only_let_in("stranger", second)

    helm("uninstall", "web", "--wait", "--cascade=foreground")
    assert seen_by("pre-delete", "post-delete") == [answers("welcome"), "no server\n"]
    assert kube.list("pods", labels="app=web") + kube.list("networkpolicies") == []
    wait_for("the servers' tasks to end",
             lambda: not any(tasks_of(cluster, server) for server in first + second))
