"""--pod-network=cni, with Debian's plugins."""

import json
from pathlib import Path

import pytest

from cluster import Cluster, Process, binary, minion_status, wait_for
from networks import create_policy, ingress
from pod_sockets import Place, create_on, create_service, listen, start_on, wait_until_seen_as
from pods import container_id, minion_process, wait_for_event

AGENT = "agent-1"


def write_config(cluster, *plugins):
    bridge = {"type": "bridge", "bridge": "cni0", "isGateway": True, "ipMasq": True,
              "ipam": {"type": "host-local", "subnet": "10.88.0.0/24",
                       "routes": [{"dst": "0.0.0.0/0"}],
                       "dataDir": str(cluster.directory / "ipam")}}
    # As an editor on Windows saves it.
    (cluster.directory / "net.d" / "10-pods.conflist").write_text(
        json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": [bridge, *plugins]},
                   indent=1),
        encoding="utf-8-sig", newline="\r\n")


def leases(cluster):
    return {path.name for path in (cluster.directory / "ipam").glob("pods/10.*")}


@pytest.fixture(scope="module")
def cluster(cluster_host):
    assert Path("/usr/lib/cni/bridge").exists(), "install containernetworking-plugins"
    with Cluster() as cluster:
        (cluster.directory / "net.d").mkdir()
        cluster.start_infrastructure(agents=1)
        cluster.start_scheduler("--pod-network=cni",
                                f"--minion-arg=--cni-conf-dir={cluster.directory}/net.d")
        yield cluster


@pytest.fixture
def kube(cluster):
    write_config(cluster, {"type": "firewall"},
                 {"type": "portmap", "capabilities": {"portMappings": True}})
    client = cluster.control_plane.new_namespace()
    yield client
    client.delete("pods", grace=1)
    wait_for("every address to be given back", lambda: leases(cluster), until=lambda left: not left)


def test_pods_services_and_host_ports_work_and_outlast_the_executor(cluster, kube):
    [node] = cluster.nodes
    client = start_on(cluster, kube, "client", AGENT)
    server = start_on(cluster, kube, "server", AGENT, {"app": "web"},
                      ports=[{"containerPort": 8080, "hostPort": 80}])
    assert leases(cluster) == {client.address, server.address}
    service = create_service(kube, "web", {"app": "web"}, 8080)["clusterIP"]
    Process.find(minion_process(node, "executor")["pid"]).kill()
    later = start_on(cluster, kube, "later", AGENT)
    with listen(server, 8080) as listener:
        for each in (client, later):
            for target in (server.address, service):
                wait_until_seen_as(each.address, each, listener, (target, 8080))
        wait_until_seen_as("10.88.0.1", server, listener, (service, 8080))
        # Docker has FORWARD drop by default, and the firewall plugin lets only replies in.
        node.run("iptables", "-A", "CNI-ADMIN", "-m", "conntrack", "--ctstate=DNAT", "-j", "ACCEPT")
        wait_until_seen_as(cluster.hub.address, cluster.hub, listener, (node.address, 80))
    now = kube.get("pods", "server")
    assert now["status"]["podIP"] == server.address
    assert container_id(now) == container_id(server.seen)

    create_policy(kube, ingress({}), "deny-all")
    assert "--cni-enforces-policies" in wait_for_event(kube, "deny-all", "NotEnforced")["message"]
    kube.delete("networkpolicies")


def test_the_next_minion_gives_back_the_addresses_of_one_that_was_killed(cluster, kube):
    [node] = cluster.nodes
    before = start_on(cluster, kube, "victim", AGENT)
    Process.find(minion_status(node)[0]["pid"]).kill()
    wait_for("its address to be given back", lambda: leases(cluster),
             until=lambda held: before.address not in held)


@pytest.mark.parametrize("plugins, complaint", [
    ([{"type": "missing"}], "the CNI plugin missing: it is not in /opt/cni/bin:/usr/lib/cni"),
    ([{"type": "tuning", "sysctl": {"net.no.such": "1"}}],
     "the CNI plugin tuning: it exited with 1")])
def test_a_pod_says_what_is_wrong_leaks_nothing_and_starts_once_that_is_mended(
        cluster, kube, plugins, complaint):
    write_config(cluster, *plugins)
    create_on(kube, "waiting", AGENT)
    assert complaint in wait_for_event(kube, "waiting", "FailedCreatePodSandBox")["message"]
    write_config(cluster)
    assert {Place(cluster, kube, "waiting").address} == leases(cluster)


def test_a_node_with_a_bad_configuration_says_so_and_gets_no_pod(cluster, kube):
    start_on(cluster, kube, "first", AGENT)
    write_config(cluster, {"type": "../../bin/sh"})
    wait_for("the taint", lambda: str(kube.get("nodes", AGENT)["spec"]),
             until=lambda spec: "no-pod-network" in spec)
    wait_for("the cause", lambda: " ".join(minion_status(cluster.nodes[0])[0]["problems"]),
             until=lambda text: '10-pods.conflist: the type "../../bin/sh" is not the name' in text)
    create_on(kube, "waiting", AGENT)
    wait_for_event(kube, "waiting", "FailedScheduling")
    write_config(cluster)
    Place(cluster, kube, "waiting")


def test_a_host_port_is_refused_if_no_plugin_would_serve_it(cluster, kube):
    write_config(cluster)
    create_on(kube, "server", AGENT, ports=[{"containerPort": 8080, "hostPort": 80}])
    assert "add the plugin portmap" in wait_for_event(
        kube, "server", "FailedCreatePodSandBox")["message"]


def test_the_doctor_reads_the_configuration(cluster, tmp_path):
    shown = cluster.hub.run(binary("minion"), "doctor", "--pod-network=cni",
                            f"--cni-conf-dir={tmp_path}", check=False).stdout
    assert f"{tmp_path} has no .conflist, .conf or .json file" in shown
