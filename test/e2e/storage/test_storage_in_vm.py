"""Privileged containers, the kernel's NFS, and the drivers of the Kubernetes CSI project.

Those drivers are not part of this project, so their tests run only where MINION_CSI_DIR has their
programs in bin/, beside checkouts of the repositories that MANIFESTS names. The manifests are
applied as they are, but for the containers in LEFT_OUT.
"""

import io
import os
import tarfile
from pathlib import Path

import pytest
import yaml

from cluster import BUSYBOX_IMAGE, Cluster, in_parallel, minion_status, wait_for
from cluster.debian_images import MOUNT_PROGRAMS, POSTGRESQL
from cluster.image import archive_of
from pods import UNTIL_STOPPED, container, pod, wait_until_ready
from usage import summary_of

from .postgresql import assert_keeps_every_row, create_database
from .system import kill_container, remains_on, shell, start_cluster, user, wait_for_warning

pytestmark = pytest.mark.vm

CSI_DIR = Path(os.environ.get("MINION_CSI_DIR", "/nonexistent"))
needs_drivers = pytest.mark.skipif(not CSI_DIR.is_dir(), reason="MINION_CSI_DIR is not set")
MANIFESTS = {
    "host-path": [*(f"external-{name}/deploy/kubernetes/rbac.yaml"
                    for name in ("provisioner", "attacher", "resizer")),
                  *(f"csi-driver-host-path/deploy/kubernetes-1.34/hostpath/csi-hostpath-{name}.yaml"
                    for name in ("driverinfo", "plugin")),
                  "csi-driver-host-path/examples/csi-storageclass.yaml"],
    "nfs": [f"csi-driver-nfs/deploy/{name}.yaml" for name in (
        "rbac-csi-nfs", "csi-nfs-driverinfo", "csi-nfs-controller", "csi-nfs-node")]}
LEFT_OUT = {"csi-snapshotter", "csi-external-health-monitor-controller"}


@pytest.fixture(scope="module")
def cluster(cluster_host):
    """On agent-1 /var/lib is no shared mount, as without systemd. On agent-2 it has a kubelet's."""
    with Cluster() as cluster:
        start_cluster(cluster, "--minion-arg=--allow-privileged")
        cluster.nodes[0].run("mount", "--make-private", "/var/lib")
        cluster.nodes[1].run("mkdir", "-p", "/var/lib/kubelet/pki")
        yield cluster


@pytest.fixture(scope="module")
def export(cluster):
    """A directory that the hub serves as its root, in NFS version 4."""
    path, hub = cluster.directory / "export", cluster.hub
    path.mkdir()
    hub.run("sh", "-ec", "modprobe nfsd; mount -t nfsd nfsd /proc/fs/nfsd")
    hub.run("exportfs", "-i", "-o", "rw,fsid=0,no_root_squash,insecure", f"10.77.0.0/24:{path}")
    hub.start("mountd", "rpc.mountd", "--foreground", "-N", "2", "-N", "3")
    hub.run("rpc.nfsd", "-N", "3", "--grace-time=10", "8")
    yield path
    hub.run("rpc.nfsd", "0")


@pytest.fixture
def kube(cluster):
    client = cluster.control_plane.admin
    yield client

    def remains():
        pods = client.delete("pods", grace=1)["items"]
        return [*(each["metadata"] for each in pods if "ownerReferences" not in each["metadata"]),
                *(left for node in cluster.nodes for left in remains_on(node))]

    wait_for("the pods and their mounts to go", remains, until=lambda left: not left)


def read_manifests(path):
    return list(filter(None, yaml.safe_load_all((CSI_DIR / path).read_text())))


def import_program(node, image):
    """The drivers themselves need the host's kind of mount and losetup."""
    name = image.rpartition("/")[2].partition(":")[0]
    base = MOUNT_PROGRAMS.archive().read_bytes() if name.endswith("plugin") else archive_of({})
    archive = io.BytesIO(base)
    with tarfile.open(fileobj=archive, mode="a") as tar:
        tar.add(CSI_DIR / "bin" / name, name)
    node.docker.import_image(image, archive.getvalue(), f'ENTRYPOINT ["/{name}"]',
                             *MOUNT_PROGRAMS.settings)


def install(cluster, driver, nodes):
    """The workloads that are not DaemonSets run on the first of the nodes."""
    objects = [each for path in MANIFESTS[driver] for each in read_manifests(path)]
    workloads = [each for each in objects if "template" in each.get("spec", {})]
    images = {node: set() for node in nodes}
    for workload in workloads:
        spec = workload["spec"]["template"]["spec"]
        spec["containers"] = [each for each in spec["containers"] if each["name"] not in LEFT_OUT]
        for node in nodes if workload["kind"] == "DaemonSet" else nodes[:1]:
            images[node].update(each["image"] for each in spec["containers"])
    for node, names in images.items():
        for name in names:
            if node.docker.request("GET", f"/images/{name}/json", check=False).status == 404:
                import_program(node, name)
    admin = cluster.control_plane.admin
    admin.kubectl("cordon", cluster.nodes[1].name)
    admin.kubectl("apply", "--validate=false", "-f", "-", input=yaml.safe_dump_all(objects))
    for node in nodes:
        wait_for(f"the driver on {node.name}", lambda: admin.get("csinodes", node.name)["spec"],
                 until=lambda spec: driver.replace("-", "") in str(spec["drivers"]))
    admin.kubectl("uncordon", cluster.nodes[1].name)


def create_example(kube, name):
    [manifest] = read_manifests(f"csi-driver-host-path/examples/{name}")
    for each in manifest["spec"].get("containers", ()):
        each.update(image=BUSYBOX_IMAGE, command=["sh", "-c", UNTIL_STOPPED], args=[])
    manifest["spec"].pop("affinity", None)
    return kube.create(manifest)["metadata"]["name"]


def test_a_bidirectional_mount_reaches_the_other_containers_and_is_undone_but_not_emptied(
        cluster, kube):
    node = cluster.nodes[0]
    precious = node.directory / "precious"
    precious.mkdir()
    (precious / "inner").mkdir()
    node.run("mount", "-t", "tmpfs", "tmpfs", precious / "inner")
    file = node.path(precious / "inner" / "file")
    file.write_text("kept")

    def mounts(propagation, names=("disk", "memory")):
        return [{"name": name, "mountPath": f"/{name}", "mountPropagation": propagation}
                for name in names]

    script = "for v in disk memory; do mkdir /$v/in; mount --rbind /precious /$v/in; done; "
    kube.create(pod(
        "app", container(volumeMounts=mounts("HostToContainer")),
        container(script + UNTIL_STOPPED, name="mounter", securityContext={"privileged": True},
                  volumeMounts=[*mounts("Bidirectional"), *mounts("Bidirectional", ["precious"])]),
        nodeName=node.name,
        volumes=[{"name": "disk", "emptyDir": {}},
                 {"name": "memory", "emptyDir": {"medium": "Memory"}},
                 {"name": "precious", "hostPath": {"path": str(precious)}}]))
    uid = wait_until_ready(kube, "app")["metadata"]["uid"]
    wait_for("both mounts", lambda: shell(kube, "app", "cat /*/in/inner/file", False),
             until=lambda seen: seen.startswith("keptkept"))
    kube.delete("pods", "app", grace=1)
    kube.wait_until_gone("pods", "app")
    assert file.read_text() == "kept"
    assert uid not in node.run("cat", "/proc/self/mountinfo").stdout


def test_an_nfs_server_that_has_gone_holds_up_only_its_own_pods(cluster, kube, export):
    node, hub = cluster.nodes[0], cluster.hub
    source = {"nfs": {"server": hub.address, "path": "/"}}
    kube.create(user("app", source, on=node.name))
    manifest = wait_until_ready(kube, "app")
    shell(kube, "app", "echo kept >/data/file")
    assert (export / "file").read_text() == "kept\n"

    hub.run("nft", "add table ip cut; add chain ip cut in { type filter hook input priority 0; }; "
                   "add rule ip cut in tcp dport 2049 drop")
    try:
        kube.create(user("late", {"nfs": {"server": hub.address, "path": "/."}}, on=node.name))
        wait_for_warning(kube, "late", "FailedMount", "the NFS server to answer")
        kube.create(pod("other", nodeName=node.name))
        wait_until_ready(kube, "other")
        assert "app" in summary_of(kube, node.name)[1] and minion_status(node)[0]["healthy"]
        kill_container(node, manifest)
        kube.delete("pods", "other", grace=1)
        kube.wait_until_gone("pods", "other")
    finally:
        hub.run("nft", "delete table ip cut")
    for name in ("app", "late"):
        wait_for(f"{name} to read", lambda: shell(kube, name, "cat /data/file", False),
                 until="kept\n".__eq__)


@needs_drivers
def test_the_host_path_driver_serves_its_own_examples(cluster, kube):
    node = cluster.nodes[0]
    install(cluster, "host-path", [node])
    claim, app, _, raw, inline = (create_example(kube, name) for name in (
        "csi-pvc.yaml", "csi-app.yaml", "csi-pvc-block.yaml", "csi-pod-block.yaml",
        "csi-app-inline.yaml"))
    for name in (app, raw, inline):
        assert wait_until_ready(kube, name)["spec"]["nodeName"] == node.name
    shell(kube, app, "echo kept >/data/file")
    shell(kube, inline, "echo scratch >/data/file")
    device = kube.get("pods", raw)["spec"]["containers"][0]["volumeDevices"][0]["devicePath"]
    assert shell(kube, raw, f"printf sector >{device}; head -c6 {device}") == "sector"
    assert [each["status"]["attached"] for each in kube.list("volumeattachments")] == [True] * 2
    assert len(kube.get("nodes", node.name)["status"]["volumesInUse"]) == 2
    wait_for("the figures", lambda: summary_of(kube, node.name)[1][app]["volume"],
             until=lambda found: any(each["capacityBytes"] for each in found if "pvcRef" in each))

    kube.patch("persistentvolumeclaims", claim,
               {"spec": {"resources": {"requests": {"storage": "2Gi"}}}})
    wait_for("the expansion", lambda: kube.get("persistentvolumeclaims", claim)["status"],
             until=lambda status: status["capacity"] == {"storage": "2Gi"})
    wait_for_warning(kube, app, "FileSystemResizeSuccessful", "succeeded")

    for name in (app, raw, inline):
        kube.delete("pods", name, grace=1)
    wait_for("the volumes to be detached", lambda: kube.list("volumeattachments"), until=[].__eq__)
    kube.wait_until_gone("pods", app)
    wait_until_ready(kube, create_example(kube, "csi-app.yaml"))
    assert shell(kube, app, "cat /data/file") == "kept\n"
    kube.delete("pods", app, grace=1)
    kube.delete("persistentvolumeclaims")
    wait_for("every volume to be deleted",
             lambda: [each.name for each in node.path("/var/lib/csi-hostpath-data").iterdir()],
             until=["state.json"].__eq__)
    kube.delete("statefulsets", "csi-hostpathplugin")


@needs_drivers
def test_postgresql_keeps_every_row_on_the_nfs_driver(cluster, kube, export):
    in_parallel(*(lambda node=node: POSTGRESQL.import_into(node.docker) for node in cluster.nodes))
    install(cluster, "nfs", cluster.nodes)
    [storage_class] = read_manifests("csi-driver-nfs/deploy/storageclass.yaml")
    storage_class["parameters"]["server"] = cluster.hub.address
    kube.create(storage_class)
    create_database(kube, storage_class["metadata"]["name"])
    assert_keeps_every_row(cluster, kube)
    assert [path.name for path in export.glob("pvc-*/*")] == ["db"]
    assert cluster.nodes[1].run("ls", "-A", "/var/lib/kubelet").stdout == "pki\n"
