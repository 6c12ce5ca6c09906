"""The Node, what it admits, and what it tells about itself."""

import os
import re

import pytest

from cluster import HttpError, wait_for
from pods import container

from .case import idle_after, verdict


def node_path(case, path):
    return case.kube.path("nodes", f"{case.node_name}/proxy/{path}")


def rejection(pod):
    status = pod.phase("Failed")["status"]
    assert status["message"] == f"Pod was rejected: {pod.warning(status['reason'])}"
    assert not any("containerID" in entry for entry in status.get("containerStatuses", []))
    return status["reason"], status["message"]


def test_the_node_has_its_capacity_addresses_and_labels(case):
    node = case.kube.get("nodes", case.node_name)
    status = node["status"]
    assert {entry["type"]: entry["address"] for entry in status["addresses"]} == {
        "InternalIP": case.node_address, "Hostname": case.node_name}
    assert status["daemonEndpoints"]["kubeletEndpoint"]["Port"] == 10250
    for resources in (status["capacity"], status["allocatable"]):
        assert {"memory", "ephemeral-storage"} <= set(resources)
        assert (resources["cpu"], resources["pods"]) == (str(os.cpu_count()), "110")
    labels, info = node["metadata"]["labels"], status["nodeInfo"]
    assert [labels[f"kubernetes.io/{key}"] for key in ("hostname", "os", "arch")] == [
        case.node_name, "linux", info["architecture"]]
    assert info["kernelVersion"] == os.uname().release


def test_the_nodes_conditions(case):
    # On a stock node, such conditions are the network plugin's to add.
    of_network = ("PodNetworkReady", "NetworkPolicyEnforced")
    node = case.kube.get("nodes", case.node_name)
    assert {entry["type"]: verdict(node, entry["type"])[0]
            for entry in node["status"]["conditions"] if entry["type"] not in of_network} == {
        "Ready": "True", "MemoryPressure": "False", "DiskPressure": "False", "PIDPressure": "False"}


@pytest.mark.patient
def test_the_node_renews_its_lease(case):
    def lease():
        return case.kube.in_namespace("kube-node-lease").get("leases", case.node_name)

    first = wait_for("the Lease", lease)
    later = wait_for("a renewal", lease, until=lambda seen: seen["spec"] != first["spec"])
    assert later["spec"]["renewTime"] > first["spec"]["renewTime"]
    assert (later["spec"]["holderIdentity"], later["spec"]["leaseDurationSeconds"]) == (
        case.node_name, 40)
    assert later["metadata"]["ownerReferences"][0]["uid"] == (
        case.kube.get("nodes", case.node_name)["metadata"]["uid"])


def test_a_pod_is_reached_at_its_address_and_its_host_port(case):
    server = case.serving(ports=[{"containerPort": 8080, "hostPort": 18080}])
    assert case.hub.http(f"http://{case.node_address}:18080").text == "hello\n"
    assert case.output(container(f"wget -qO- {server.now()['status']['podIP']}:8080")) == ["hello"]


def test_a_host_port_has_one_pod_at_a_time(case):
    def wanting(name, protocol="TCP"):
        return case.start(container(ports=[
            {"containerPort": 80, "hostPort": 18081, "protocol": protocol}]), name=name)

    first = wanting("first")
    first.ready()
    reason, message = rejection(wanting("second"))
    assert reason == "NodePorts" and "free ports" in message
    wanting("udp", "UDP").ready()
    first.delete()
    first.gone()
    wanting("third").ready()


@pytest.mark.parametrize("resource, amount", [("cpu", "4000"), ("memory", "900Ti")],
                         ids=["cpu", "memory"])
def test_a_pod_that_does_not_fit_fails(case, resource, amount):
    reason, message = rejection(case.start(container(resources={"requests": {resource: amount}})))
    assert reason == f"OutOf{resource}"
    assert f"Node didn't have enough resource: {resource}, requested: " in message


def test_a_pod_that_names_the_node_must_match_its_labels(case):
    def requiring(system):
        return {"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {
            "nodeSelectorTerms": [{"matchExpressions": [
                {"key": "kubernetes.io/os", "operator": "In", "values": [system]}]}]}}}

    for pod in (case.start(name="selector", nodeSelector={"minion.test/kind": "other"}),
                case.start(name="affinity", affinity=requiring("plan9"))):
        assert rejection(pod) == (
            "NodeAffinity", "Pod was rejected: Predicate NodeAffinity failed: "
                            "node(s) didn't match Pod's node affinity/selector")
    case.start(nodeSelector={"kubernetes.io/hostname": case.node_name},
               affinity=requiring("linux")).ready()


def test_the_node_lists_its_pods(case):
    pod = case.start()
    pod.ready()
    pod.patch({"spec": {"ephemeralContainers": [container("true", "debug")]}},
              "ephemeralcontainers")
    pod.terminated("debug")
    listed = {item["metadata"]["uid"]: item
              for item in case.kube.request("GET", node_path(case, "pods")).json()["items"]}
    assert listed[pod.uid]["spec"]["containers"][0]["name"] == "main"
    assert listed[pod.uid]["spec"]["ephemeralContainers"][0]["name"] == "debug"
    assert case.kube.request("GET", node_path(case, "healthz")).text == "ok"


@pytest.mark.patient
def test_the_node_measures_each_container(case):
    pod = case.start(container(idle_after("dd if=/dev/zero of=/dev/shm/held bs=1M count=20")))
    pod.ready()

    def summary():
        pods = case.kube.request("GET", node_path(case, "stats/summary")).json()["pods"]
        return {entry["podRef"]["uid"]: entry for entry in pods}[pod.uid]["containers"][0]

    used = wait_for("its memory to show", summary,
                    until=lambda used: used["memory"]["workingSetBytes"] >= 20 << 20)
    assert used["name"] == "main" and used["cpu"]["usageCoreNanoSeconds"] > 0
    labels = re.escape(f'{{container="main",namespace="{case.namespace}",pod="test"}}')
    metrics = case.kube.request("GET", node_path(case, "metrics/resource")).text
    values = dict(re.findall(rf"^(\w+){labels} (\S+)", metrics, re.MULTILINE))
    assert 20 << 20 <= float(values["container_memory_working_set_bytes"]) < 40 << 20
    assert float(values["container_cpu_usage_seconds_total"]) > 0


def test_the_nodes_api_wants_an_identity_that_is_allowed(case):
    url = f"https://{case.node_address}:10250/pods"
    for identity, status in ((None, 401), ("stranger", 403)):
        with pytest.raises(HttpError) as refusal:
            case.hub.http(url, tls=case.tls_to_node(identity))
        assert refusal.value.status == status


@pytest.mark.patient
def test_a_containers_log_is_bounded(case):
    pod = case.start(container(idle_after("echo first; yes `seq -s- 2000` | head -n 9000; "
                                          "touch /tmp/done"), readinessProbe={
        "exec": {"command": ["test", "-e", "/tmp/done"]}, "periodSeconds": 2}))
    pod.ready()
    path = case.kube.path("pods", "test/log")
    wait_for("the start of 80 MB to be dropped",
             lambda: case.kube.request("GET", path, query={"limitBytes": 5}).text,
             until=lambda start: start != "first")
