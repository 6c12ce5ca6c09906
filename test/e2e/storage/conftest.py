"""`storage` is a StorageSystem on a shared cluster of two agents, and `kube` a client there."""

import pytest

from cluster import Cluster, wait_for

from .system import StorageSystem, start_cluster


@pytest.fixture(scope="module")
def storage_cluster(cluster_host):
    with Cluster() as cluster:
        start_cluster(cluster)
        system = StorageSystem(cluster)
        system.declare(podInfoOnMount=True, volumeLifecycleModes=["Persistent", "Ephemeral"])
        system.deploy("--limit=20")
        system.wait_until_registered()
        yield system


@pytest.fixture
def storage(storage_cluster):
    yield storage_cluster
    storage_cluster.wait_until_released()


@pytest.fixture
def kube(storage):
    client = storage.cluster.control_plane.new_namespace()
    yield client
    storage.mend()
    storage.attaches.set()
    wait_for("the pods to go", lambda: client.delete("pods", grace=1)["items"],
             until=lambda left: not left)
