"""What a pod gets of a CSI volume, and what its driver is told."""

import base64
import json

import pytest

from cluster import wait_for
from pods import container, container_status, pod, wait_until_ready
from scheduling import wait_for_node_of, wait_for_refusal
from usage import Scrape, summary_of

from .system import DRIVER, SIZE, STEPS, STORAGE_API, shell, user, wait_for_warning

STAGE, PUBLISH, UNPUBLISH, UNSTAGE = STEPS
INLINE = {"csi": {"driver": DRIVER}}


def create_secret(kube, name, **data):
    kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name},
                 "stringData": data})
    return {"namespace": kube.namespace, "name": name}


def sync(kube, name):
    """As on a kubelet, a change to a pod's annotations spares the wait for its next sync."""
    kube.patch("pods", name, {"metadata": {"annotations": {"sync": kube.get("pods", name)[
        "metadata"]["resourceVersion"]}}})


def remove(kube, name):
    kube.delete("pods", name, grace=1)
    kube.wait_until_gone("pods", name)


@pytest.fixture
def other_driver(storage):
    """Starts another driver on agent-1, and gives its name."""
    node, started = storage.cluster.nodes[0], []

    def start(name, *flags, **settings):
        name = f"{name}.minion.test"
        storage.declare(name, attachRequired=False, **settings)
        started.append(storage.start_service(node, "--without=stage", *flags, name=name))
        storage.wait_until_registered(node, name=name)
        return name

    yield start
    for daemon in started:
        daemon.stop()
    wait_for("the drivers to leave the CSINode",
             lambda: storage.admin.get("csinodes", node.name)["spec"]["drivers"],
             until=lambda drivers: [each["name"] for each in drivers] == [DRIVER])


@pytest.mark.smoke
def test_a_volume_is_attached_staged_and_published_and_then_released_in_reverse(storage, kube):
    node = storage.cluster.nodes[0]
    handle = storage.create_claim(kube, "data", mountOptions=["noexec"], csi={
        "fsType": "ext4", "volumeAttributes": {"pool": "fast"},
        "nodeStageSecretRef": create_secret(kube, "stage", key="for staging"),
        "nodePublishSecretRef": create_secret(kube, "publish", key="for publishing")})
    storage.attaches.clear()
    uid = kube.create(user("writer", "data", on=node.name))["metadata"]["uid"]
    wait_for("the volume to be in use", lambda: storage.in_use(node), until=[handle].__eq__)
    assert storage.steps(handle) == []
    storage.attaches.set()
    wait_until_ready(kube, "writer")
    assert "noexec" in shell(kube, "writer", "echo kept >/data/file; grep ' /data ' /proc/mounts")

    stage, publish = storage.calls(handle)
    capability = {"mount": {"fs_type": "ext4", "mount_flags": ["noexec"]}, "access": {"mode": 7}}
    common = {"node": node.name, "id": handle, "capability": capability,
              "publish_context": {"lun": handle}, "staging": stage["staging"]}
    assert stage == {**common, "method": STAGE, "secrets": {"key": "for staging"},
                     "context": {"pool": "fast"}}
    pod_info = {"pod.name": "writer", "pod.namespace": kube.namespace, "pod.uid": uid,
                "serviceAccount.name": "default", "ephemeral": "false"}
    assert publish == {
        **common, "method": PUBLISH, "secrets": {"key": "for publishing"},
        "target": f"/var/lib/kubelet/pods/{uid}/volumes/kubernetes.io~csi/{handle}/mount",
        "context": {"pool": "fast", **{f"csi.storage.k8s.io/{key}": value
                                       for key, value in pod_info.items()}}}

    remove(kube, "writer")
    assert storage.steps(handle) == list(STEPS)
    kube.create(user("reader", "data", on="agent-2"))
    wait_until_ready(kube, "reader")
    assert shell(kube, "reader", "cat /data/file") == "kept\n"


def test_a_driver_shows_in_the_csinode_and_the_nodes_labels(storage):
    node = wait_for("the annotation", lambda: storage.admin.get("nodes", "agent-2")["metadata"],
                    until=lambda meta: meta["annotations"]["csi.volume.kubernetes.io/nodeid"])
    csi_node = storage.admin.get("csinodes", "agent-2")
    assert csi_node["spec"]["drivers"] == [{
        "name": DRIVER, "nodeID": "id-of-agent-2", "allocatable": {"count": 20},
        "topologyKeys": ["topology.minion.test/node"]}]
    assert [owner["uid"] for owner in csi_node["metadata"]["ownerReferences"]] == [node["uid"]]
    assert node["labels"]["topology.minion.test/node"] == "agent-2"
    assert json.loads(node["annotations"]["csi.volume.kubernetes.io/nodeid"]) == {
        DRIVER: "id-of-agent-2"}


def test_pods_share_a_volume_whole_in_part_and_read_only(storage, kube):
    handle = storage.create_claim(kube, "data", modes=["ReadWriteMany"])
    read_only = {"persistentVolumeClaim": {"claimName": "data", "readOnly": True}}
    kube.create(user("whole", "data", on="agent-1"))
    kube.create(user("part", "data", on="agent-1", mount={"subPath": "a/b"}))
    kube.create(user("reader", read_only, on="agent-2"))
    for name in ("whole", "part", "reader"):
        wait_until_ready(kube, name)
    shell(kube, "part", "echo shared >/data/file")
    assert shell(kube, "reader", "cat /data/a/b/file") == "shared\n"
    assert "Read-only" in shell(kube, "reader", "touch /data/new", check=False)
    assert sorted((call["node"], call.get("read_only", 0), call["capability"]["access"]["mode"])
                  for call in storage.calls(handle, PUBLISH)) == [
        ("agent-1", 0, 5), ("agent-1", 0, 5), ("agent-2", 1, 5)]
    assert len(storage.calls(handle, STAGE)) == 2

    remove(kube, "part")
    assert storage.steps(handle)[-1] == UNPUBLISH
    assert shell(kube, "whole", "cat /data/a/b/file") == "shared\n"


def test_the_fs_group_follows_the_drivers_policy(storage, kube, other_driver):
    always = other_driver("always", fsGroupPolicy="File")
    never = other_driver("never", fsGroupPolicy="None")
    cases = {"typed": ({"fsType": "ext4"}, "ReadWriteOnce", 77),
             "untyped": ({}, "ReadWriteOnce", 0),
             "shared": ({"fsType": "ext4"}, "ReadWriteMany", 0),
             "always": ({"driver": always}, "ReadWriteMany", 77),
             "refuses": ({"driver": always}, "ReadWriteMany", 0),
             "never": ({"driver": never, "fsType": "ext4"}, "ReadWriteOnce", 0)}
    files = {}
    for name, (csi, mode, _) in cases.items():
        files[name] = storage.files(storage.create_claim(kube, name, csi=csi, modes=[mode])) / "old"
        files[name].touch()
    kube.patch("persistentvolumes", f"{kube.namespace}-refuses", {"spec": {"mountOptions": ["ro"]}})
    kube.create(pod(
        "app", container(volumeMounts=[{"name": name, "mountPath": f"/{name}"} for name in cases]),
        securityContext={"fsGroup": 77},
        volumes=[{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in cases]))
    wait_until_ready(kube, "app")
    assert {name: file.stat().st_gid for name, file in files.items()} == {
        name: group for name, (_, _, group) in cases.items()}
    wait_for_warning(kube, "app", "FSGroupNotApplied", "Read-only file system")
    remove(kube, "app")


def test_an_inline_volume_gets_tokens_is_published_again_and_ends_with_its_pod(
        storage, kube, other_driver):
    vault = other_driver("vault", volumeLifecycleModes=["Ephemeral"], requiresRepublish=True,
                         tokenRequests=[{"audience": "vault"}], podInfoOnMount=True)
    create_secret(kube, "login", password="first")
    manifest = kube.create(user("app", {"csi": {
        "driver": vault, "nodePublishSecretRef": {"name": "login"},
        "volumeAttributes": {"csi.storage.k8s.io/pod.name": "somebody-else"}}}))
    handle = storage.inline_handle(manifest)
    wait_until_ready(kube, "app")
    context = storage.calls(handle)[0]["context"]
    assert context["csi.storage.k8s.io/pod.name"] == "app"
    assert context["csi.storage.k8s.io/ephemeral"] == "true"
    token = json.loads(context["csi.storage.k8s.io/serviceAccount.tokens"])["vault"]
    claims = json.loads(base64.urlsafe_b64decode(token["token"].split(".")[1] + "=="))
    assert (claims["aud"], claims["kubernetes.io"]["pod"]["name"]) == (["vault"], "app")
    assert token["expirationTimestamp"].endswith("Z")

    # A failure to publish it again takes nothing from the pod, and gives no token away.
    shell(kube, "app", "echo kept >/data/file")
    storage.inject(handle, PUBLISH, "echo")
    sync(kube, "app")
    assert token["token"][-40:] not in wait_for_warning(kube, "app", "FailedMount", "cannot log in")
    kube.patch("secrets", "login", {"stringData": {"password": "second"}})
    storage.mend()
    wait_for("the new password", lambda: storage.calls(handle)[-1],
             until=lambda call: call["secrets"] == {"password": "second"})
    assert shell(kube, "app", "cat /data/file") == "kept\n"
    assert set(storage.steps(handle)) == {PUBLISH}
    remove(kube, "app")
    assert not storage.files(handle).exists()


def test_a_driver_that_serves_only_claims_gets_no_inline_volume(storage, kube, other_driver):
    source = {"csi": {"driver": other_driver("claims")}}
    handle = storage.inline_handle(kube.create(user("app", source)))
    wait_for_warning(kube, "app", "FailedMount", '"Ephemeral" in its volumeLifecycleModes')
    remove(kube, "app")
    assert storage.calls(handle) == []


def test_a_generic_ephemeral_volume_is_provisioned_for_its_pod_and_only_for_that(storage, kube):
    template = {"spec": {"accessModes": ["ReadWriteOnce"], "storageClassName": DRIVER,
                         "resources": {"requests": SIZE}}}
    storage.create_claim(kube, "thief-data")
    for name in ("app", "thief"):
        kube.create(user(name, {"ephemeral": {"volumeClaimTemplate": template}}))
    wait_until_ready(kube, "app")
    shell(kube, "app", "echo scratch >/data/file")
    claim = kube.get("persistentvolumeclaims", "app-data")
    assert (storage.files(claim["spec"]["volumeName"]) / "file").read_text() == "scratch\n"
    assert claim["metadata"]["annotations"]["volume.kubernetes.io/selected-node"] == (
        wait_for_node_of(kube, "app"))
    wait_for_refusal(kube, "thief", "was not created for pod")


def test_a_mounted_volume_is_expanded(storage, kube):
    def grow(size):
        """As the external resizer does."""
        kube.patch("persistentvolumeclaims", "data",
                   {"spec": {"resources": {"requests": {"storage": size}}}})
        storage.admin.patch("persistentvolumes", handle, {"spec": {"capacity": {"storage": size}}})
        kube.patch("persistentvolumeclaims", "data/status", {"status": {
            "allocatedResourceStatuses": {"storage": "NodeResizePending"},
            "conditions": [{"type": "FileSystemResizePending", "status": "True"}]}})
        sync(kube, "app")

    def wait_for_status(until):
        return wait_for("the claim's status",
                        lambda: kube.get("persistentvolumeclaims", "data")["status"], until=until)

    handle = storage.create_claim(kube, "data", csi={
        "nodeExpandSecretRef": create_secret(kube, "expand", key="for expanding")})
    kube.create(user("app", "data"))
    wait_until_ready(kube, "app")
    grow("1Gi")
    assert wait_for_status(lambda status: status["capacity"] == {"storage": "1Gi"}).keys() == {
        "phase", "accessModes", "capacity"}
    [call] = storage.calls(handle, "NodeExpandVolume")
    assert (call["range"], call["secrets"]) == ({"size": 1 << 30}, {"key": "for expanding"})
    wait_for_warning(kube, "app", "FileSystemResizeSuccessful", handle)

    storage.inject(handle, "NodeExpandVolume", "OUT_OF_RANGE too large for ext4")
    grow("99Ti")
    status = wait_for_status(
        lambda status: status["allocatedResourceStatuses"] == {"storage": "NodeResizeInfeasible"})
    assert status["capacity"] == {"storage": "1Gi"}
    wait_for_warning(kube, "app", "VolumeResizeFailed", "too large for ext4")
    assert container_status(kube.get("pods", "app"))["restartCount"] == 0


def test_usage_figures_come_from_the_driver_and_a_silent_volume_hides_no_other(storage, kube):
    handles = {name: storage.create_claim(kube, name) for name in ("good", "silent", "garbled")}
    storage.inject(handles["silent"], "NodeGetVolumeStats", "hang-before")
    storage.inject(handles["garbled"], "NodeGetVolumeStats", "garbage")
    (storage.files(handles["good"]) / "file").write_text("x" * 1234)
    volumes = [{"name": name, "persistentVolumeClaim": {"claimName": name}} for name in handles]
    volumes.append({"name": "inline", **INLINE})
    kube.create(pod("app", container(volumeMounts=[
        {"name": each["name"], "mountPath": f"/{each['name']}"} for each in volumes]),
        volumes=volumes, automountServiceAccountToken=False))
    node = wait_until_ready(kube, "app")["spec"]["nodeName"]
    figures = wait_for(
        "the figures",
        lambda: {each["name"]: each for each in summary_of(kube, node)[1]["app"]["volume"]},
        until=lambda found: found.keys() == {"good", "inline"})
    good = figures["good"]
    assert (good["usedBytes"], good["capacityBytes"], good["inodesUsed"]) == (1234, 1 << 30, 1)
    assert good["pvcRef"]["name"] == "good" and "pvcRef" not in figures["inline"]
    wait_for("the metric", lambda: Scrape(kube, node, "metrics").find(
        "kubelet_volume_stats_used_bytes", namespace=kube.namespace),
        until=lambda found: [value for _, value in found] == [1234])
    assert len(storage.calls(handles["silent"], "NodeGetVolumeStats")) == 1


def test_the_scheduler_respects_a_drivers_limit_and_capacity(storage, kube, other_driver):
    small = other_driver("small", "--limit=1", storageCapacity=True)
    for name in ("first", "second"):
        kube.create({"apiVersion": "v1", "kind": "PersistentVolumeClaim",
                     "metadata": {"name": name},
                     "spec": {"accessModes": ["ReadWriteOnce"], "storageClassName": small,
                              "resources": {"requests": SIZE}}})
    kube.create(user("first", "first"))
    wait_for_refusal(kube, "first", "did not have enough free storage")
    kube.create({"apiVersion": STORAGE_API, "kind": "CSIStorageCapacity", "capacity": "1Gi",
                 "metadata": {"name": "everywhere"}, "storageClassName": small, "nodeTopology": {}})
    assert wait_until_ready(kube, "first")["spec"]["nodeName"] == "agent-1"
    kube.create(user("second", "second"))
    wait_for_refusal(kube, "second", "1 node(s) exceed max volume count")
    wait_for_refusal(kube, "second", f"1 node(s) didn't have the CSI driver {small} registered")
    remove(kube, "first")
    wait_until_ready(kube, "second")
    remove(kube, "second")
