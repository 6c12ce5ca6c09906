"""Claims that wait for their first consumer, with the real controller manager."""

import pytest

from cluster import wait_for
from pods import wait_until_ready
from scheduling import (HOSTNAME, create_pod, scheduler_flags, wait_for_event, wait_for_node_of,
                        wait_for_refusal)

SELECTED_NODE = "volume.kubernetes.io/selected-node"


class Storage:
    """A class, and its claims and volumes. Its name is the namespace's."""

    def __init__(self, kube, directory):
        self.kube, self.directory, self.name = kube, directory, kube.namespace

    def create_class(self, provisioner):
        self.kube.create({"apiVersion": "storage.k8s.io/v1", "kind": "StorageClass",
                          "metadata": {"name": self.name}, "provisioner": provisioner,
                          "volumeBindingMode": "WaitForFirstConsumer"})

    def create_volume(self, node, **spec):
        (self.directory / node).mkdir()
        on_node = {"matchExpressions": [{"key": HOSTNAME, "operator": "In", "values": [node]}]}
        self.kube.create({
            "apiVersion": "v1", "kind": "PersistentVolume",
            "metadata": {"name": f"{self.name}-{node}"},
            "spec": {"storageClassName": self.name, "accessModes": ["ReadWriteOnce"],
                     "capacity": {"storage": "1Gi"}, "local": {"path": str(self.directory / node)},
                     "nodeAffinity": {"required": {"nodeSelectorTerms": [on_node]}}, **spec}})

    def create_user(self, name):
        """A pod with a claim of the same name, to which it writes that name."""
        self.kube.create({
            "apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": name},
            "spec": {"storageClassName": self.name, "accessModes": ["ReadWriteOnce"],
                     "resources": {"requests": {"storage": "1Gi"}}}})
        create_pod(self.kube, name,
                   {"command": ["sh", "-c", f"touch /data/{name}; exec sleep 3600"],
                    "volumeMounts": [{"name": "data", "mountPath": "/data"}]},
                   volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": name}}])

    def wait_for_selection(self, name):
        """Returns the claim's metadata."""
        return wait_for("a node to be selected",
                        lambda: self.kube.get("persistentvolumeclaims", name)["metadata"],
                        until=lambda meta: meta["annotations"][SELECTED_NODE])

    def files_on(self, node):
        return [path.name for path in (self.directory / node).iterdir()]


@pytest.fixture
def storage(mesos_kube, tmp_path):
    return Storage(mesos_kube, tmp_path)


def test_three_pods_share_out_two_local_volumes(storage, mesos_kube):
    storage.create_class("kubernetes.io/no-provisioner")
    names = {"one", "two", "three"}
    for name in names:
        storage.create_user(name)
    for node in ("agent-1", "agent-2"):
        storage.create_volume(node)
    for node in ("agent-1", "agent-2"):
        [name] = wait_for(f"a pod to write on {node}", lambda: storage.files_on(node))
        assert wait_for_node_of(mesos_kube, name) == node
        names.remove(name)
    wait_for_refusal(mesos_kube, names.pop(), "didn't find available persistent volumes to bind")


def test_a_pod_waits_for_its_provisioner_and_holds_up_nobody(storage, mesos_cluster, mesos_kube):
    kube = mesos_kube
    storage.create_class("example.com/by-hand")
    storage.create_user("db")
    storage.wait_for_selection("db")
    create_pod(kube, "other")
    wait_for_node_of(kube, "other")
    wait_for_refusal(kube, "db", 'for persistentvolumeclaim "db" to be provisioned')
    wait_for("no offer to be held", mesos_cluster.master.frameworks,
             until=lambda frameworks: not any(each.get("offers") for each in frameworks))

    kube.patch("persistentvolumeclaims", "db", {"metadata": {"annotations": {SELECTED_NODE: None}}})
    claim = storage.wait_for_selection("db")
    node = claim["annotations"][SELECTED_NODE]
    storage.create_volume(node, claimRef={key: claim[key] for key in ("namespace", "name", "uid")})
    assert wait_until_ready(kube, "db")["spec"]["nodeName"] == node
    wait_for("the pod to write", lambda: storage.files_on(node))


@pytest.mark.full
def test_the_request_is_withdrawn_after_the_bind_timeout(storage, mesos_cluster, mesos_kube):
    with scheduler_flags(mesos_cluster, "--bind-timeout=2s", "--initial-pod-backoff=1m"):
        storage.create_class("example.com/absent")
        storage.create_user("db")
        wait_for_refusal(mesos_kube, "db", "--bind-timeout is 2s")
        assert wait_for_event(mesos_kube, "db", "ExternalProvisioning")
        wait_for("the selection to be undone",
                 lambda: mesos_kube.get("persistentvolumeclaims", "db")["metadata"]["annotations"],
                 until=lambda annotations: SELECTED_NODE not in annotations)
