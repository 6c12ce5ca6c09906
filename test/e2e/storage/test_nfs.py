"""What a node asks of the host's mount program. test_storage_in_vm.py has a real NFS server."""

import json

import pytest

from cluster import Cluster, wait_for
from pods import wait_until_ready
from usage import summary_of

from .system import SIZE, remains_on, shell, user, wait_for_warning

# mount(8) runs this as "mount.nfs SOURCE TARGET -o OPTIONS". The server is a local directory.
HELPER = """#!/bin/sh
echo "$1 $4" >>{log}
case $1 in
  files.test:*) exec mount --bind -o "${{4%%,*}}" "${{1#*:}}" "$2" ;;
  *) echo "mount.nfs: access denied by server while mounting $1" >&2; exit 32 ;;
esac
"""


@pytest.fixture(scope="module")
def cluster(cluster_host):
    """Its minion has a mount namespace of its own, as under Mesos's filesystem/linux isolator,
    and a --host-dir that is not a real path."""
    with Cluster() as cluster:
        cluster.start_control_plane()
        node = cluster.add_node()
        node.start_docker()
        programs = node.directory / "sbin"
        programs.mkdir()
        (programs / "mount.nfs").write_text(HELPER.format(log=node.directory / "mounts"))
        (programs / "mount.nfs").chmod(0o755)
        node.run("mount", "-t", "overlay", "-o", f"lowerdir={programs}:/sbin/", "overlay", "/sbin/")
        link = node.directory / "link"
        link.symlink_to(node.directory)
        cluster.start_minion(node, "--run-proxy=false", f"--host-dir={link}/minion-host/",
                             joined=True,
                             wrapper=["unshare", "--mount", "--propagation=private"])
        yield cluster


@pytest.fixture
def kube(cluster):
    client = cluster.control_plane.new_namespace()
    yield client
    wait_for("the pods and their mounts to go",
             lambda: [*client.delete("pods", grace=1)["items"], *remains_on(cluster.nodes[0])],
             until=lambda left: not left)


def test_inline_and_claimed_volumes_are_mounted_with_their_options(cluster, kube, tmp_path):
    [node] = cluster.nodes
    export = tmp_path / "an export; $(true)"
    export.mkdir()
    source = {"server": "files.test", "path": str(export)}
    common = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    kube.create({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "files"},
                 "spec": {**common, "capacity": SIZE, "nfs": source,
                          "mountOptions": ["nfsvers=4.1", "hard"]}})
    kube.create({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "files"},
                 "spec": {**common, "volumeName": "files", "resources": {"requests": SIZE}}})
    kube.create(user("writer", "files", nodeName=node.name, mount={"subPath": "part"}))
    kube.create(user("reader", {"nfs": {**source, "readOnly": True}}, nodeName=node.name))
    for name in ("writer", "reader"):
        wait_until_ready(kube, name)
    shell(kube, "writer", "echo shared >/data/file")
    assert shell(kube, "reader", "cat /data/part/file") == "shared\n"
    assert "Read-only" in shell(kube, "reader", "touch /data/new", check=False)
    assert sorted((node.directory / "mounts").read_text().splitlines()[-2:]) == [
        f"files.test:{export} ro,fg,retry=0",
        f"files.test:{export} rw,nfsvers=4.1,hard,fg,retry=0"]
    wait_for("the figures", lambda: summary_of(kube, node.name)[1]["writer"]["volume"],
             until=lambda volumes: any(each["usedBytes"] for each in volumes if "pvcRef" in each))
    kube.delete("pods", grace=1)
    kube.wait_until_gone("pods", "writer")
    assert (export / "part" / "file").read_text() == "shared\n"


def test_a_failure_is_told_in_the_programs_words(cluster, kube):
    cases = {"denied": ("strict.test", "access denied by server while mounting strict.test:/"),
             "option": ("-obind", json.dumps("-obind") + " is not the name or the address")}
    for name, (server, _) in cases.items():
        kube.create(user(name, {"nfs": {"server": server, "path": "/"}},
                         nodeName=cluster.nodes[0].name))
    for name, (_, words) in cases.items():
        wait_for_warning(kube, name, "FailedMount", words)
