"""Drivers on agents that have no minion yet, that share a host, or whose framework ends."""

import pytest

from cluster import find_mesos, wait_for
from cluster.commands import run
from cluster.debian_images import POSTGRESQL
from cluster.kubelet import Kubelet
from pod_files import kill_minion, wait_for_new_task
from pods import container, pod, wait_until_ready
from scheduling import executor_on, wait_for_refusal

from .postgresql import assert_keeps_every_row, create_database
from .system import (DRIVER, STEPS, STORAGE_API, StorageSystem, remains_on, shell, start_cluster,
                     user, wait_for_warning)

# Mesos then deletes a dead minion's sandbox at once.
EAGER_COLLECTION = ["--gc_delay=1secs"] if find_mesos().real else []


@pytest.fixture
def new_storage(new_cluster):
    made = []

    def make(**settings):
        made.append(StorageSystem(new_cluster))
        made[0].declare(**settings)
        return made[0], new_cluster.control_plane.new_namespace()

    yield make
    for system in made:
        system.detach_loop_devices()


def test_the_first_pod_reaches_a_driver_that_starts_no_minion_and_gets_a_block_device(
        new_cluster, new_storage):
    start_cluster(new_cluster, agents=1)
    [node] = new_cluster.nodes
    storage, kube = new_storage()
    storage.start_service(node)
    handle = storage.create_claim(kube, "raw", disk="Block")
    assert executor_on(new_cluster, node.name) is None

    def with_device(name, read_only):
        source = {"claimName": "raw", "readOnly": read_only}
        return pod(name, container(volumeDevices=[{"name": "raw", "devicePath": "/dev/xvda"}]),
                   volumes=[{"name": "raw", "persistentVolumeClaim": source}])

    kube.create(with_device("writer", False))
    wait_until_ready(kube, "writer")
    shell(kube, "writer", "test -b /dev/xvda && printf sector | dd of=/dev/xvda conv=fsync")
    assert storage.calls(handle)[0]["capability"]["block"] == {}
    kube.create(with_device("reader", True))
    kube.create(user("confused", "raw"))
    wait_until_ready(kube, "reader")
    assert shell(kube, "reader", "head -c6 /dev/xvda") == "sector"
    assert "not permitted" in shell(kube, "reader", "echo x >/dev/xvda", check=False)
    wait_for_warning(kube, "confused", "Failed", "Block, but is specified in volumeMounts")

    # The same device serves as a local volume.
    device = run("losetup", "--associated", storage.files(f"{handle}.img")).stdout.partition(":")[0]
    storage.create_claim(kube, "local", volumeMode="Block", local={"path": device}, nodeAffinity={
        "required": {"nodeSelectorTerms": [{"matchExpressions": [
            {"key": "kubernetes.io/hostname", "operator": "Exists"}]}]}})
    local = with_device("local", True)
    local["spec"]["volumes"][0]["persistentVolumeClaim"]["claimName"] = "local"
    kube.create(local)
    wait_until_ready(kube, "local")
    assert shell(kube, "local", "head -c6 /dev/xvda") == "sector"

    kube.delete("pods", grace=1)
    storage.wait_until_released()
    assert storage.files(f"{handle}.img").open("rb").read(6) == b"sector"


def test_a_daemonsets_driver_leaves_a_kubelets_directory_alone_and_ends_after_its_pods(
        new_cluster, new_storage):
    start_cluster(new_cluster, agents=1, agent_flags=EAGER_COLLECTION)
    [node] = new_cluster.nodes
    storage, kube = new_storage()
    node.run("sh", "-c", "mkdir /var/lib/kubelet && touch /var/lib/kubelet/cpu_manager_state")
    handle = storage.create_claim(kube, "data")
    kube.create(user("app", "data"))
    wait_for_refusal(kube, "app", f"didn't have the CSI driver {DRIVER} registered")
    storage.deploy(private=True)
    before = wait_until_ready(kube, "app")
    shell(kube, "app", "echo kept >/data/file")
    # Only the pods of drivers get the private directory.
    for name, path, seen in (("sidecar", "/var/lib/kubelet/plugins_registry", f"{DRIVER}-reg.sock"),
                             ("monitor", "/var/lib/kubelet", "cpu_manager_state")):
        kube.create(user(name, {"hostPath": {"path": path}}))
        wait_until_ready(kube, name)
        assert shell(kube, name, "ls /data").split() == [seen]

    [sandbox] = new_cluster.agents[node.name].sandboxes()
    kill_minion(node)
    if EAGER_COLLECTION:
        wait_for("Mesos to delete the sandbox", lambda: not sandbox.exists())
    wait_for_new_task(kube, before)
    wait_for("the file", lambda: shell(kube, "app", "cat /data/file", False), until="kept\n".__eq__)

    new_cluster.scheduler.stop()
    [framework] = new_cluster.master.frameworks()
    new_cluster.master.call("TEARDOWN",
                            teardown={"framework_id": framework["framework_info"]["id"]})
    wait_for("the driver to stop", storage.calls, until=lambda calls: calls[-1]["method"] == "stop")
    assert [call["method"] for call in storage.calls()[-5:]] == [*STEPS, "stop"]
    wait_for("the volume to be reported unused", lambda: storage.in_use(node), until=[].__eq__)
    assert remains_on(node) == []
    assert (storage.files(handle) / "file").read_text() == "kept\n"
    assert node.run("ls", "-A", "/var/lib/kubelet").stdout == "cpu_manager_state\n"


def test_drivers_that_are_gone_or_whose_topology_collides_are_not_published(
        new_cluster, new_storage):
    admin = new_cluster.start_control_plane().admin
    node = new_cluster.add_node()
    node.hide_var()
    node.start_docker()
    admin.create({"apiVersion": "v1", "kind": "Node", "metadata": {
        "name": node.name, "labels": {"topology.minion.test/node": "elsewhere"},
        "annotations": {"csi.volume.kubernetes.io/nodeid": '{"old.test": "a"}'}}})
    admin.create({"apiVersion": STORAGE_API, "kind": "CSINode", "metadata": {"name": node.name},
                  "spec": {"drivers": [{"name": "old.test", "nodeID": "a"}]}})
    new_cluster.start_minion(node, "--run-proxy=false", joined=True)

    def wait_for_limits(expected):
        wait_for("the CSINode", lambda: admin.get("csinodes", node.name)["spec"]["drivers"] or [],
                 until=lambda found: [each["allocatable"]["count"] for each in found] == expected)

    wait_for_limits([])
    storage, _ = new_storage()
    driver = storage.start_service(node, "--limit=3")
    wait_for_warning(admin, node.name, "FailedCSIRegistration", "the Node has the label topology.")
    wait_for_limits([])
    admin.kubectl("label", "node", node.name, "topology.minion.test/node-")
    wait_for_limits([3])
    # It leaves its socket, and comes back with a limit that the CSINode cannot be changed to.
    driver.kill()
    driver.start("--limit=5")
    wait_for_limits([5])


@pytest.mark.full
def test_a_real_kubelet_and_a_minion_each_have_a_driver_of_one_name(new_cluster, new_storage):
    cluster = new_cluster
    cluster.start_control_plane()
    node = cluster.add_node()
    kubelet = Kubelet(node, cluster.credentials, insecure_registries=[], port=10350, flags=[
        "--root-dir=/var/lib/kubelet", "--hostname-override=stock",
        f"--kubeconfig={cluster.credentials.node_kubeconfig('stock')}",
        "--register-with-taints=stock=true:NoSchedule"])
    node.start_docker()
    cluster.start_master()
    cluster.start_agent(node)
    cluster.start_scheduler()
    storage, kube = new_storage()
    storage.start_service(node, "--limit=3")
    storage.deploy("--limit=7", private=True, on=node.name)
    handle = storage.create_claim(kube, "data")
    kube.create(user("app", "data"))
    wait_until_ready(kube, "app")

    def limits():
        return {each["metadata"]["name"]: [driver["allocatable"]["count"]
                                           for driver in each["spec"]["drivers"] or []]
                for each in storage.admin.list("csinodes")}

    wait_for("each to have its own", limits, until={"stock": [3], node.name: [7]}.__eq__)
    # A new kubelet unmounts and removes all in its directory that belongs to no pod of its own.
    orphan = node.path("/var/lib/kubelet/pods/00000000-0000-0000-0000-000000000000")
    orphan.mkdir()
    kubelet.daemon.restart()
    wait_for("the kubelet to clear up", lambda: not orphan.exists())
    shell(kube, "app", "echo kept >/data/file")
    assert (storage.files(handle) / "file").read_text() == "kept\n"
    assert storage.steps(handle) == list(STEPS[:2])
    wait_for("each to have its own", limits, until={"stock": [3], node.name: [7]}.__eq__)


@pytest.mark.full
def test_postgresql_keeps_every_row_on_a_disk_that_moves_between_agents(new_cluster, new_storage):
    start_cluster(new_cluster)
    storage, kube = new_storage(fsGroupPolicy="File")
    for node in new_cluster.nodes:
        POSTGRESQL.import_into(node.docker)
        storage.start_service(node)
    storage.create_claim(kube, "data-db-0", disk="ext4")
    create_database(kube, DRIVER)
    assert_keeps_every_row(new_cluster, kube)
    storage.wait_until_released()
