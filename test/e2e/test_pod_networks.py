"""Pods that are reached at their own addresses: on the routed network, and on a named one."""

import ipaddress
import json

import pytest

from cluster import binary, is_ready, minion_status, wait_for
from docker_firewall import docker_28_firewall
from pods import container, container_id, pod, wait_for_event, wait_until_ready
from service_cluster import ROUTED, service_cluster

DOMAIN = "example.test"
LABELS = {"app": "web"}
# Answers with its name and the client's address.
SERVER = container(
    "mkdir /www/cgi-bin; rm /www/index.html; cd /www/cgi-bin; "
    r"printf '#!/bin/sh\necho; echo $HOSTNAME $REMOTE_ADDR' >index.cgi; chmod +x index.cgi; "
    "trap 'exit 0' TERM; httpd -f -p 0.0.0.0:8080 -h /www & wait",
    startupProbe={"tcpSocket": {"port": 8080}, "periodSeconds": 1, "failureThreshold": 300})


def service(name, **spec):
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
            "spec": {"selector": LABELS, "ports": [{"port": 8080}], **spec}}


def run_in(cluster, client, script):
    code, output = cluster.node(client["spec"]["nodeName"]).docker.exec(
        container_id(client), "sh", "-ec", script)
    assert code == 0, output
    return output


def call(cluster, client, host, times=1):
    """By each server that answered, the address at which it saw the client."""
    script = f"for _ in $(seq {times}); do timeout 5 wget -qO- {host}:8080; done"
    return dict(map(str.split, run_in(cluster, client, script).splitlines()))


def call_all(cluster, client, host, servers):
    return wait_for(f"all of {host} to answer", lambda: call(cluster, client, host, times=15),
                    until=lambda seen: set(seen) == set(servers))


def pod_routes(node):
    listed = json.loads(node.run("ip", "-json", "route", "show", "proto", "78").stdout)
    return {route["dst"]: route["gateway"] for route in listed if "gateway" in route}


def wait_for_problem(node, text):
    def screen():
        status = node.run(binary("minion"), "status", f"--runtime-dir={node.runtime_dir}",
                          check=False)
        return " ".join(status.stdout.split())

    wait_for(f"minion status to say {text!r}", screen, until=lambda shown: text in shown)


def register(kube, name, address, **spec):
    kube.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name},
                 "spec": {"unschedulable": True, **spec},
                 "status": {"addresses": [{"type": "InternalIP", "address": address}]}})
    return wait_for("its range", lambda: kube.get("nodes", name)["spec"]["podCIDR"])


class TestRoutedUnderMesos:
    @pytest.fixture(scope="class")
    def cluster(self, cluster_host):
        with service_cluster(*ROUTED, domain=DOMAIN) as cluster:
            yield cluster

    @pytest.fixture(scope="class")
    def web(self, cluster):
        """A StatefulSet with two pods on each agent, by their names."""
        kube = cluster.control_plane.admin
        kube.create(service("peers", clusterIP="None"))
        kube.create(service("web"))
        spread = {"topologyKey": "kubernetes.io/hostname", "whenUnsatisfiable": "DoNotSchedule",
                  "maxSkew": 1, "labelSelector": {"matchLabels": LABELS}}
        kube.create({
            "apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": {"name": "web"},
            "spec": {"replicas": 4, "serviceName": "peers", "podManagementPolicy": "Parallel",
                     "selector": {"matchLabels": LABELS},
                     "template": {"metadata": {"labels": LABELS}, "spec": {
                         "containers": [SERVER], "topologySpreadConstraints": [spread]}}}})
        pods = {f"web-{index}": wait_until_ready(kube, f"web-{index}") for index in range(4)}
        assert sorted(seen["spec"]["nodeName"] for seen in pods.values()) == [
            "agent-1", "agent-1", "agent-2", "agent-2"]
        return pods

    def test_each_pod_reaches_each_by_name_and_keeps_its_address(self, cluster, web):
        for client in web.values():
            address = client["status"]["podIP"]
            node = cluster.control_plane.admin.get("nodes", client["spec"]["nodeName"])
            assert ipaddress.ip_address(address) in ipaddress.ip_network(node["spec"]["podCIDR"])
            for name in web:
                assert wait_for(f"{name} to answer", lambda: call(
                    cluster, client, f"{name}.peers")) == {name: address}

    def test_a_headless_service_names_all_its_pods_in_the_schedulers_domain(self, cluster, web):
        addresses = {seen["status"]["podIP"] for seen in web.values()}
        wait_for("all four addresses", lambda: run_in(
            cluster, web["web-0"], f"nslookup -type=a peers.default.svc.{DOMAIN}").split(),
            until=lambda words: addresses <= set(words))
        assert not cluster.control_plane.admin.events("peers")

    def test_a_pod_reaches_all_backends_and_itself_through_a_service(self, cluster, web):
        for name, client in web.items():
            seen = call_all(cluster, client, "web", web)
            if client["spec"]["nodeName"] == "agent-1":
                del seen[name]
                assert set(seen.values()) == {client["status"]["podIP"]}

    def test_the_outside_sees_the_nodes_address(self, cluster, web):
        client = web["web-0"]
        with cluster.hub.open_socket() as listener:
            listener.bind((cluster.hub.address, 0))
            listener.listen()
            run_in(cluster, client, "timeout 1 nc {} {} || true".format(*listener.getsockname()))
            listener.settimeout(0)
            connection, (address, _) = listener.accept()
            connection.close()
        assert address == client["status"]["hostIP"]

    def test_routes_follow_the_nodes_and_one_bad_node_stops_no_other(self, cluster, web):
        kube, (node, other) = cluster.control_plane.admin, cluster.nodes
        before = {kube.get("nodes", other.name)["spec"]["podCIDR"]: other.address}
        assert pod_routes(node) == before
        register(kube, "far", "192.0.2.7")
        near = register(kube, "near", "10.77.0.200")
        wait_for("a route to the new node", lambda: pod_routes(node),
                 until=lambda routes: routes == {**before, near: "10.77.0.200"})
        wait_for_problem(node, "to 192.0.2.7: that node is not on a link of this host")
        for name in ("far", "near"):
            kube.delete("nodes", name)
        wait_for("its route to go", lambda: pod_routes(node), until=lambda routes: routes == before)

    def test_it_works_beside_the_firewall_of_docker_28(self, cluster, web):
        kube = cluster.control_plane.admin
        kube.create(service("outer", type="NodePort", ports=[{"port": 8080, "nodePort": 30080}]))
        with docker_28_firewall(*cluster.nodes):
            self.test_each_pod_reaches_each_by_name_and_keeps_its_address(cluster, web)
            self.test_a_pod_reaches_all_backends_and_itself_through_a_service(cluster, web)
            for node in cluster.nodes:
                url = f"http://{node.address}:30080/"
                wait_for(f"all pods to answer at {url}", lambda: {
                    cluster.hub.http(url, timeout=1).text.split()[0] for _ in range(20)},
                    until=lambda names: names == set(web))
        kube.delete("services", "outer")
        for name, before in web.items():
            assert container_id(kube.get("pods", name)) == container_id(before)

    @pytest.mark.full
    def test_routes_and_rules_are_restored(self, cluster, web):
        for node in cluster.nodes:
            node.run("ip", "route", "flush", "proto", "78")
            node.run("nft", "delete", "table", "ip", "minion-pods")
            node.run("iptables", "--delete", "FORWARD", "-o", "minion+", "-m", "comment",
                     "--comment", "minion", "-j", "ACCEPT")
        self.test_each_pod_reaches_each_by_name_and_keeps_its_address(cluster, web)
        self.test_the_outside_sees_the_nodes_address(cluster, web)

    @pytest.mark.full
    def test_a_stateful_pods_name_follows_it_to_a_new_address(self, cluster, web):
        kube, old = cluster.control_plane.admin, web["web-3"]
        kube.delete("pods", "web-3")
        web["web-3"] = wait_for("its successor", lambda: kube.get("pods", "web-3"), until=(
            lambda seen: is_ready(seen) and seen["metadata"]["uid"] != old["metadata"]["uid"]))
        self.test_each_pod_reaches_each_by_name_and_keeps_its_address(cluster, web)


@pytest.fixture
def node(parts):
    """A node of its own, since networks and routes outlast a minion."""
    node = parts.add_node(f"networks-{len(parts.nodes)}")
    node.start_docker()
    yield node
    for daemon in reversed(node.daemons):
        if daemon is node.docker.daemon:
            node.docker.remove_containers()
        daemon.stop()


@pytest.mark.parametrize("network", ["own", pytest.param("bridge", marks=pytest.mark.full)])
def test_pods_on_an_existing_network_reach_each_other_and_themselves(parts, node, kube, network):
    parts.start_minion(node, f"--pod-network={network}", "--proxy-mode=nftables", joined=True)
    address = kube.create(service("web"))["spec"]["clusterIP"]
    for name in ("a", "b"):
        kube.create(pod(name, SERVER, metadata={"labels": LABELS}, nodeName=node.name))
    if network == "own":
        assert "--pod-network=own: Docker on this node has no such network" in wait_for_event(
            kube, "a", "FailedCreatePodSandBox")["message"]
        node.docker.request("POST", "/networks/create",
                            {"Name": "own", "IPAM": {"Config": [{"Subnet": "10.79.0.0/24"}]}})
    client = wait_until_ready(kube, "a")
    assert client["status"]["podIP"].startswith("10.79." if network == "own" else "10.78.")
    wait_for("b to see a's own address", lambda: call_all(parts, client, address, ["a", "b"]),
             until=lambda seen: seen["b"] == client["status"]["podIP"])


@pytest.mark.full
def test_static_pods_need_the_api_server_only_once_and_move_with_the_nodes_range(
        parts, node, kube, tmp_path):
    def static_pod_address(until):
        return wait_for("the static pod's address", lambda: minion_status(node)[0]["pods"][0]["ip"],
                        until=until)

    register(kube, node.name, node.address, podCIDR="10.244.200.0/24")
    (tmp_path / "static.json").write_text(json.dumps(pod("static")))
    minion = parts.start_minion(node, "--pod-network=routed", f"--static-pods-config={tmp_path}",
                                joined=True)
    static_pod_address(until=lambda address: address.startswith("10.244.200."))

    # As after a reboot.
    minion.stop()
    node.docker.remove_containers()
    node.run("nft", "delete", "table", "ip", "minion-pods")
    node.run("ip", "address", "flush", "dev", "lo", "label", "lo:minion")
    node.run("ip", "route", "add", "unreachable", parts.hub.address)
    minion.start()
    static_pod_address(until=lambda address: address.startswith("10.244.200."))
    assert "masquerade" in node.run("nft", "list", "table", "ip", "minion-pods").stdout
    wait_for_problem(node, "the pod network cannot follow the Nodes")

    minion.stop()
    node.run("ip", "route", "delete", "unreachable", parts.hub.address)
    kube.delete("nodes", node.name)
    register(kube, node.name, node.address, podCIDR="10.244.201.0/24")
    minion.start()
    kube.create(pod("new", nodeName=node.name))
    assert wait_until_ready(kube, "new")["status"]["podIP"].startswith("10.244.201.")
    static_pod_address(until=lambda address: address.startswith("10.244.201."))


@pytest.mark.parametrize("value, exit_code, message", [
    ("routed", 78, "takes its addresses from the Node; give --kubeconfig"),
    ("host", 2, '"host" is no network for pods')])
def test_a_network_that_cannot_work_is_refused(parts, tmp_path, value, exit_code, message):
    result = parts.hub.run(binary("minion"), "executor", f"--pod-network={value}", check=False,
                           *(f"--{flag}={tmp_path}" for flag in ("root-dir", "runtime-dir")))
    assert (result.returncode, message in result.stderr) == (exit_code, True), result.stderr
