"""The local control plane, and what packaging/rbac.yaml allows in it."""

import ssl

import pytest

from cluster import BUSYBOX_IMAGE, HttpError, wait_for
from cluster.control_plane import API_SERVER


def pod(name, **spec):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name},
            "spec": {"containers": [{"name": "main", "image": BUSYBOX_IMAGE}], **spec}}


@pytest.mark.harness
def test_objects_can_be_created_patched_listed_and_deleted(kube):
    kube.create(pod("web"))
    kube.patch("pods", "web", {"metadata": {"labels": {"app": "web"}}})
    kube.patch("pods", "web/status", {"status": {"phase": "Failed"}})
    assert kube.wait_for_phase("web", "Failed")["metadata"]["labels"] == {"app": "web"}
    assert len(kube.list("Pod", labels="app=web")) == 1 and not kube.list("pods", labels="app=db")
    assert kube.kubectl("get", "pods", "-o", "name").stdout == "pod/web\n"
    with pytest.raises(HttpError, match="409.*already exists"):
        kube.create(pod("web"))
    kube.delete("pods", "web")
    assert kube.find("pods", "web") is None


@pytest.mark.harness
def test_the_controllers_run(kube):
    labels = {"app": "web"}
    kube.create({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
                 "spec": {"replicas": 2, "selector": {"matchLabels": labels}, "template": {
                     "metadata": {"labels": labels}, "spec": pod("web")["spec"]}}})
    pods = wait_for("two pods", lambda: kube.list("pods"), until=lambda found: len(found) == 2)
    assert [found["status"]["phase"] for found in pods] == ["Pending", "Pending"]


@pytest.mark.harness
def test_a_node_port_cannot_be_one_that_mesos_hands_out(kube):
    with pytest.raises(HttpError, match="not in the valid range"):
        kube.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"},
                     "spec": {"type": "NodePort", "ports": [{"port": 80, "nodePort": 31000}]}})


@pytest.mark.harness
def test_a_caller_without_a_certificate_is_refused(control_plane):
    tls = ssl.create_default_context(cafile=control_plane.credentials.authority.certificate)
    assert control_plane.hub.http(f"{API_SERVER}/api/v1/pods", tls=tls, check=False).status == 403


def test_a_node_writes_the_status_of_its_own_pods_only(control_plane, kube):
    kube.create(pod("mine", nodeName="here"))
    kube.create(pod("theirs", nodeName="there"))
    node = control_plane.node_client("here").in_namespace(kube.namespace)
    running = {"status": {"phase": "Running"}}
    assert node.patch("pods", "mine/status", running)["status"]["phase"] == "Running"
    with pytest.raises(HttpError, match="403"):
        node.patch("pods", "theirs/status", running)


@pytest.mark.parametrize("who, verb, resource, namespace, allowed", [
    ("scheduler", "create", "nodes", "", True),
    ("scheduler", "patch", "nodes/status", "", True),
    ("scheduler", "watch", "pods", "", True),
    ("scheduler", "create", "pods/binding", "default", True),
    ("scheduler", "create", "discovery.k8s.io:endpointslices", "default", True),
    ("scheduler", "patch", "coordination.k8s.io:leases", "kube-node-lease", True),
    ("scheduler", "create", "configmaps", "kube-system", True),
    ("scheduler", "create", "pods", "default", False),
    ("scheduler", "create", "pods/exec", "default", False),
    ("scheduler", "get", "secrets", "kube-system", False),
    ("scheduler", "get", "configmaps", "default", False),
    ("scheduler", "get", "configmaps", "kube-system", False),
    ("scheduler", "update", "coordination.k8s.io:leases", "kube-system", False),
    ("scheduler", "create", "certificates.k8s.io:certificatesigningrequests", "", False),
    ("scheduler", "update", "services", "default", False),
    ("scheduler", "update", "coordination.k8s.io:leases", "default", False),
    ("node", "watch", "services", "", True),
    ("node", "watch", "discovery.k8s.io:endpointslices", "", True),
    ("node", "watch", "nodes", "", True),
    ("node", "create", "discovery.k8s.io:endpointslices", "default", False),
    ("node", "create", "pods/binding", "default", False),
    ("node", "list", "pods", "", False),
    ("node", "list", "secrets", "default", False),
])
def test_privileges(control_plane, who, verb, resource, namespace, allowed):
    client = control_plane.node_client("a") if who == "node" else control_plane.scheduler_client()
    group, _, resource = resource.rpartition(":")
    resource, _, subresource = resource.partition("/")
    review = client.create({
        "apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectAccessReview", "metadata": {},
        "spec": {"resourceAttributes": {"verb": verb, "group": group, "resource": resource,
                                        "subresource": subresource, "namespace": namespace}}})
    assert review["status"]["allowed"] == allowed


@pytest.mark.harness
def test_objects_outlive_a_restart_of_etcd_and_the_api_server(new_cluster):
    plane = new_cluster.start_control_plane()
    uid = plane.admin.create(pod("web"))["metadata"]["uid"]
    assert plane.api_server.stop() == 0
    plane.etcd.kill()
    plane.etcd.start()
    plane.api_server.start()
    assert plane.admin.get("pods", "web")["metadata"]["uid"] == uid
