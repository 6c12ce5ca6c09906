"""The scheduler's EndpointSlices, when something is in their way. No agent runs these pods."""

import pytest

from cluster import wait_for
from scheduling import create_pod, wait_for_event


@pytest.fixture
def kube(mesos_kube):
    # Kubernetes would soon delete pods whose Node does not exist.
    mesos_kube.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "elsewhere"}})
    yield mesos_kube
    mesos_kube.delete("pods", grace=0)
    mesos_kube.delete("nodes", "elsewhere")


def create_service(kube, name):
    kube.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
                 "spec": {"selector": {"app": name}, "ports": [{"port": 80}]}})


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


def test_a_node_with_an_unusable_address_hides_no_other(kube):
    for name, address in (("good", "192.0.2.1"), ("loopback", "127.0.1.1"), ("six", "2001:db8::1")):
        create_backend(kube, "web", name, 31000, address)
    create_service(kube, "web")
    wait_for_backends(kube, "web", "192.0.2.1:31000")
    assert "are left out" in wait_for_event(kube, "web", "NoHostPortEndpoints")


def test_a_stale_slice_goes_although_a_new_one_is_refused(mesos_cluster, kube):
    create_service(kube, "web")
    create_backend(kube, "web", "old", 31000)
    wait_for_backends(kube, "web", "192.0.2.1:31000")
    kube.create({"apiVersion": "v1", "kind": "ResourceQuota", "metadata": {"name": "full"},
                 "spec": {"hard": {"count/endpointslices.discovery.k8s.io": "0"}}})
    used = {"count/endpointslices.discovery.k8s.io": "0"}
    kube.patch("resourcequotas", "full/status", {"status": {"hard": used, "used": used}})
    create_backend(kube, "web", "new", 31001)
    wait_for("the refusal", mesos_cluster.scheduler.output, until=lambda log: "quota: full" in log)
    kube.delete("pods", "old")
    wait_for_backends(kube, "web")
    kube.delete("resourcequotas", "full")
    wait_for_backends(kube, "web", "192.0.2.1:31001")


def test_a_service_with_many_slices_holds_up_no_other(mesos_cluster, kube):
    ports = range(31000, 31025)
    for port in ports:
        create_backend(kube, "large", f"large-{port}", port)
    create_backend(kube, "small", "small", 31100)
    mesos_cluster.scheduler.stop()
    try:
        for name in ("large", "small"):
            create_service(kube, name)
    finally:
        mesos_cluster.scheduler.start()
    wait_for_backends(kube, "large", *(f"192.0.2.1:{port}" for port in ports))
    wait_for_backends(kube, "small", "192.0.2.1:31100")
    large, small = (max(int(each["metadata"]["resourceVersion"]) for each in slices_of(kube, name))
                    for name in ("large", "small"))
    assert small < large
