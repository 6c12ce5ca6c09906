"""The scheduler's EndpointSlices, with host-port endpoints. No agent runs most of these pods."""

import pytest

from cluster import Cluster, wait_for
from pods import wait_until_ready
from scheduling import PREFIX, create_pod, executor_on, wait_for_event

MIXED = PREFIX + "mixedNetworks"


@pytest.fixture(scope="module")
def cluster(cluster_host):
    with Cluster() as cluster:
        cluster.start_infrastructure(agents=1)
        cluster.start_scheduler("--pod-network=bridge")
        yield cluster


@pytest.fixture
def kube(cluster):
    client = cluster.control_plane.new_namespace()
    # Kubernetes would soon delete pods whose Node does not exist.
    client.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "elsewhere"}})
    yield client
    client.delete("services")
    client.delete("pods", grace=0)
    client.delete("nodes", "elsewhere")


def create_service(kube, name, **spec):
    return kube.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
                        "spec": {"selector": {"app": name}, "ports": [{"port": 80}], **spec}})


def create_backend(kube, service, name, host_port, address="192.0.2.1"):
    create_pod(kube, name, {"ports": [{"containerPort": 80, "hostPort": host_port}]},
               labels={"app": service}, nodeName="elsewhere")
    kube.patch("pods", f"{name}/status", {"status": {"hostIP": address}})


def slices_of(kube, service):
    return kube.list("endpointslices", labels=(
        "endpointslice.kubernetes.io/managed-by=k8s.mesosphere.io,"
        f"kubernetes.io/service-name={service}"))


def wait_for_backends(kube, service, *wanted):
    def backends():
        return {f"{endpoint['addresses'][0]}:{each['ports'][0]['port']}"
                for each in slices_of(kube, service) for endpoint in each["endpoints"]}

    wait_for(f"the backends {wanted}", backends, until=lambda seen: seen == set(wanted))


def test_slices_serve_both_networks_while_a_minion_without_mesos_has_another(cluster, kube):
    create_service(kube, "web")
    create_backend(kube, "web", "mapped", 31000)
    create_pod(kube, "plain", labels={"app": "web"}, nodeName="elsewhere")
    for name, address in (("mapped", "10.9.0.2"), ("plain", "10.9.0.3")):
        status = {"hostIP": "192.0.2.1", "podIP": address, "podIPs": [{"ip": address}]}
        kube.patch("pods", f"{name}/status", {"status": status})
    wait_for_backends(kube, "web", "192.0.2.1:31000")

    kube.kubectl("annotate", "node", "elsewhere", PREFIX + "podNetwork=routed")
    kube.patch("nodes", "elsewhere/status", {"status": {
        "nodeInfo": {"kubeletVersion": "v1.34.0+minion.0.1.0"},
        "conditions": [{"type": "Ready", "status": "True"}]}})
    wait_for_backends(kube, "web", "192.0.2.1:31000", "10.9.0.3:80")
    described = {key: value for each in slices_of(kube, "web")
                 for part in ("labels", "annotations")
                 for key, value in each["metadata"].get(part, {}).items()}
    assert described[MIXED] == "true"
    assert described[PREFIX + "podAddress_TCP_192.0.2.1_31000"] == "flat 10.9.0.2:80"

    kube.kubectl("annotate", "node", "elsewhere", PREFIX + "podNetwork-")
    wait_for("the label to go", lambda: slices_of(kube, "web"),
             until=lambda found: len(found) == 1 and MIXED not in found[0]["metadata"]["labels"])


def test_a_node_port_starts_a_minion_on_an_idle_agent(cluster, kube):
    node = cluster.nodes[0]
    create_service(kube, "web", type="NodePort")
    wait_for("a minion", lambda: executor_on(cluster, node.name))
    wait_for("its network to be named", lambda: kube.get("nodes", node.name)["metadata"],
             until=lambda meta: meta["annotations"][PREFIX + "podNetwork"] == "bridge")


def test_a_service_resolves_to_its_pods_host_port(cluster, kube):
    create_service(kube, "web", ports=[{"name": "www", "port": 80, "targetPort": "http"},
                                       {"name": "typo", "port": 81, "targetPort": 9090}])
    create_pod(kube, "web", {"ports": [{"name": "http", "containerPort": 8080}]},
               labels={"app": "web"})
    pod = wait_until_ready(kube, "web")
    port = int(pod["metadata"]["annotations"][PREFIX + "portName_TCP_http"])
    [published] = wait_for("a ready endpoint", lambda: slices_of(kube, "web"),
                           until=lambda found: found[0]["endpoints"][0]["conditions"]["ready"])
    assert published["ports"] == [{"name": "www", "protocol": "TCP", "port": port}]
    [address] = published["endpoints"][0]["addresses"]
    reply = wait_for("a reply", lambda: cluster.hub.http(f"http://{address}:{port}/"))
    assert reply.text == "hello\n"
    assert "targetPort 9090/TCP" in wait_for_event(kube, "web", "NoHostPortEndpoints")
    assert "ingress controller" in wait_for_event(kube, "web", "EndpointsListedTwice")

    kube.delete("endpointslices", published["metadata"]["name"])
    wait_for("the slice to be restored", lambda: slices_of(kube, "web"))
    kube.patch("endpointslices", published["metadata"]["name"],
               {"metadata": {"labels": {"kubernetes.io/service-name": "zzz"}}})
    wait_for("its label to be restored", lambda: slices_of(kube, "web"))
    kube.delete("pods", "web", grace=1)
    wait_for_backends(kube, "web")


def test_hints_follow_the_zone_of_the_node(kube):
    create_service(kube, "web", trafficDistribution="PreferClose")
    create_backend(kube, "web", "web", 31000)
    wait_for_backends(kube, "web", "192.0.2.1:31000")
    kube.kubectl("label", "node", "elsewhere", "topology.kubernetes.io/zone=east")
    endpoint = wait_for("hints", lambda: slices_of(kube, "web")[0]["endpoints"][0],
                        until=lambda found: "hints" in found)
    assert (endpoint["zone"], endpoint["hints"]) == ("east", {"forZones": [{"name": "east"}]})


def test_a_node_with_an_unusable_address_hides_no_other(kube):
    for name, address in (("good", "192.0.2.1"), ("loopback", "127.0.1.1"), ("six", "2001:db8::1")):
        create_backend(kube, "web", name, 31000, address)
    create_service(kube, "web")
    wait_for_backends(kube, "web", "192.0.2.1:31000")
    assert "are left out" in wait_for_event(kube, "web", "NoHostPortEndpoints")


def test_a_stale_slice_goes_although_a_new_one_is_refused(cluster, kube):
    create_service(kube, "web")
    create_backend(kube, "web", "old", 31000)
    wait_for_backends(kube, "web", "192.0.2.1:31000")
    kube.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "full"},
                 "spec": {"hard": {"count/endpointslices.discovery.k8s.io": "0"}}})
    used = {"count/endpointslices.discovery.k8s.io": "0"}
    kube.patch("resourcequotas", "full/status", {"status": {"hard": used, "used": used}})
    create_backend(kube, "web", "new", 31001)
    wait_for("the refusal", cluster.scheduler.output, until=lambda log: "quota: full" in log)
    kube.delete("pods", "old")
    wait_for_backends(kube, "web")
    kube.delete("resourcequotas", "full")
    wait_for_backends(kube, "web", "192.0.2.1:31001")


def test_a_service_with_many_slices_holds_up_no_other(cluster, kube):
    ports = range(31000, 31025)
    for port in ports:
        create_backend(kube, "large", f"large-{port}", port)
    create_backend(kube, "small", "small", 31100)
    cluster.scheduler.stop()
    try:
        for name in ("large", "small"):
            create_service(kube, name)
    finally:
        cluster.scheduler.start()
    wait_for_backends(kube, "large", *(f"192.0.2.1:{port}" for port in ports))
    wait_for_backends(kube, "small", "192.0.2.1:31100")
    large, small = (max(int(each["metadata"]["resourceVersion"]) for each in slices_of(kube, name))
                    for name in ("large", "small"))
    assert small < large
