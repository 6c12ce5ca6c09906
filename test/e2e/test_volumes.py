"""Volumes where Minion is unlike a kubelet: in a mount namespace of its own, and under Mesos."""

import os
import signal
from pathlib import Path

import pytest

from cluster import is_ready, minion_status, wait_for
from containment import replace_executor
from pods import (UNTIL_STOPPED, container, container_id, container_status, pod, wait_until_ready,
                  wait_until_waiting)

IN_MEMORY = {"name": "work", "emptyDir": {"medium": "Memory", "sizeLimit": "1Mi"}}


@pytest.fixture(scope="module")
def minion(start_minion):
    """No mount passes between this minion and Docker, in either direction."""
    return start_minion(wrapper=["unshare", "--mount", "--propagation=private"])


@pytest.fixture
def run(node, kube):
    return lambda *containers, name="test", **spec: kube.create(
        pod(name, *containers, nodeName=node.name, **spec))


def mount(path, name="work", **fields):
    return {"name": name, "mountPath": path, **fields}


def shell(node, seen, script):
    return node.docker.shell(container_id(seen), script)


def mounts_named(word, *pids):
    return [line for pid in pids for line in Path(f"/proc/{pid}/mountinfo").read_text().splitlines()
            if word in line]


def claim_directory(kube, path, node_name):
    """Binds the claim "data" to a local volume on that node, and returns a pod's volume for it."""
    size = {"storage": "1Gi"}
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    where = {"key": "kubernetes.io/hostname", "operator": "In", "values": [node_name]}
    kube.create({"apiVersion": "v1", "kind": "PersistentVolume",
                 "metadata": {"name": kube.namespace},
                 "spec": {**common, "capacity": size, "local": {"path": str(path)},
                          "claimRef": {"namespace": kube.namespace, "name": "data"},
                          "nodeAffinity": {"required": {"nodeSelectorTerms": [
                              {"matchExpressions": [where]}]}}}})
    kube.create({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"},
                 "spec": {**common, "resources": {"requests": size}, "volumeName": kube.namespace}})
    return {"name": "data", "persistentVolumeClaim": {"claimName": "data"}}


def test_mounts_reach_docker_outlive_the_executor_and_go_with_the_pod(run, node, kube, minion,
                                                                      tmp_path):
    (tmp_path / "kept").mkdir()
    (tmp_path / "kept" / "file").write_text("precious\n")
    mounts = [mount("/work"), mount("/part", subPath="a/b"), mount("/host", "host", subPath="kept")]
    uid = run(container(volumeMounts=mounts), securityContext={"fsGroup": 2000, "runAsUser": 1000},
              volumes=[IN_MEMORY, {"name": "host", "hostPath": {"path": str(tmp_path)}}]
              )["metadata"]["uid"]
    seen = wait_until_ready(kube, "test")
    assert shell(node, seen, "echo saved >/part/note; stat -fc %T /work; stat -c %g /work/a/b/note"
                 ).split() == ["tmpfs", "2000"]
    assert "No space left" in shell(node, seen, "cp /bin/busybox /work/big; rm /work/big")
    assert "No space left" in shell(node, seen, "cd /work; touch $(seq 300); rm -f $(seq 300)")
    before = len(mounts_named(uid, node.holder.pid))
    assert before and not mounts_named(uid, minion.pid)

    replace_executor(node)
    node.docker.request("POST", f"/containers/{container_id(seen)}/kill")
    seen = wait_for("a restart", lambda: kube.get("pods", "test"),
                    until=lambda now: is_ready(now) and container_status(now)["restartCount"] == 1)
    assert shell(node, seen, "cat /part/note /host/file") == "saved\nprecious\n"
    assert len(mounts_named(uid, node.holder.pid)) == before

    # The next minion's namespace begins with a copy of each mount.
    minion.stop()
    kube.delete("pods", "test", grace=0)
    minion.start()
    wait_for("its files to go", lambda: [*node.runtime_dir.rglob(uid), *minion.root_dir.rglob(uid)],
             until=lambda left: not left)
    assert not mounts_named(uid, node.holder.pid, minion.pid)
    assert (tmp_path / "kept" / "file").read_text() == "precious\n"


def test_a_sub_path_cannot_be_led_out_of_its_volume(run, node, kube, tmp_path):
    (tmp_path / "file").write_text("the host's\n")
    volumes = [{"name": "work", "emptyDir": {}}]
    user = container(volumeMounts=[mount("/work"), mount("/part", subPath="part")])
    run(user, volumes=volumes)
    run(user, name="planted", volumes=volumes, initContainers=[
        container(f"ln -s {tmp_path} /work/part", "plant", volumeMounts=[mount("/work")])])
    waiting = wait_until_waiting(kube, "planted", "CreateContainerConfigError")["state"]["waiting"]
    assert "leads out of the volume" in waiting["message"]

    # However late a link is swapped in, what Docker was told to mount is the checked directory.
    seen = wait_until_ready(kube, "test")
    shell(node, seen, f"echo own >/part/file; mv /work/part /work/old; ln -s {tmp_path} /work/part")
    told = node.docker.inspect(container_id(seen))["HostConfig"]["Mounts"]
    late = node.docker.start_container("cat", "/part/file", HostConfig={
        "NetworkMode": "none", "Mounts": [each for each in told if each["Target"] == "/part"]})
    assert wait_for("its output", lambda: node.docker.logs(late)) == "own\n"


def test_removing_a_sub_path_unmounts_nothing_of_the_hosts(run, node, kube, tmp_path):
    inner = tmp_path / "part" / "inner"
    inner.mkdir(parents=True)
    run(container(volumeMounts=[mount("/part", subPath="part",
                                      mountPropagation="HostToContainer")]),
        volumes=[{"name": "work", "hostPath": {"path": str(tmp_path)}}])
    seen = wait_until_ready(kube, "test")
    node.run("mount", "-t", "tmpfs", "tmpfs", inner)
    node.path(inner / "file").write_text("later\n")
    assert shell(node, seen, "cat /part/inner/file") == "later\n"

    kube.delete("pods", "test")
    kube.wait_until_gone("pods", "test")
    assert not mounts_named(seen["metadata"]["uid"], node.holder.pid)
    assert node.path(inner / "file").read_text() == "later\n"
    node.run("umount", inner)


def test_secrets_stay_out_of_the_root_directory(run, node, kube, minion):
    kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "keys"},
                 "stringData": {"key": "open-sesame"}})
    run(container(f"cp /key /work/copy; {UNTIL_STOPPED}",
                  volumeMounts=[mount("/work"), mount("/key", "keys", subPath="key")]),
        volumes=[IN_MEMORY, {"name": "keys", "secret": {"secretName": "keys"}}])
    seen = wait_until_ready(kube, "test")
    wait_for("the copy", lambda: shell(node, seen, "cat /work/copy") == "open-sesame")
    for directory, expected in ((minion.root_dir, 1), (node.runtime_dir, 0)):
        assert node.run("grep", "-rq", "open-sesame", directory, check=False).returncode == expected


@pytest.mark.full
def test_a_pod_that_overfills_an_empty_dir_is_evicted(run, kube):
    for name, size in (("modest", 1), ("greedy", 3)):
        run(container(f"dd if=/dev/zero of=/work/file bs=1M count={size}; {UNTIL_STOPPED}",
                      volumeMounts=[mount("/work")]),
            name=name, volumes=[{"name": "work", "emptyDir": {"sizeLimit": "2Mi"}}])
        wait_until_ready(kube, name)
    status = kube.wait_for_phase("greedy", "Failed")["status"]
    assert status["reason"] == "Evicted"
    assert 'volume "work" exceeds the limit "2Mi"' in status["message"]
    assert is_ready(kube.get("pods", "modest"))


def test_a_claim_of_another_node_is_not_mounted(run, kube, tmp_path):
    run(container(volumeMounts=[mount("/data", "data")]),
        volumes=[claim_directory(kube, tmp_path, "elsewhere")])
    wait_for("the reason", lambda: [event for event in kube.events("test")
                                    if "does not match the node affinity" in event["message"]])


def test_under_mesos_a_pod_follows_its_claim_and_a_dead_minions_mounts_are_swept(
        mesos_cluster, mesos_kube, tmp_path):
    kube, node = mesos_kube, mesos_cluster.nodes[-1]
    (tmp_path / "log").mkdir(mode=0o700)
    kube.create(pod("test", container(f"echo ran >>/log/runs; {UNTIL_STOPPED}", volumeMounts=[
        mount("/work"), mount("/log", "data", subPath="log")]),
        securityContext={"runAsUser": 1000, "fsGroup": 2000},
        volumes=[IN_MEMORY, claim_directory(kube, tmp_path, node.name)]))
    seen = wait_until_ready(kube, "test")
    assert seen["spec"]["nodeName"] == node.name
    instance = node.docker.inspect(container_id(seen))["Config"]["Labels"]["minion.instance"]
    assert mounts_named(instance, node.holder.pid)
    wait_for("its first run", (tmp_path / "log" / "runs").read_text)

    [status] = minion_status(node)
    os.kill(status["pid"], signal.SIGKILL)
    wait_for("its second run", lambda: (tmp_path / "log" / "runs").read_text() == "ran\nran\n")
    assert not mounts_named(instance, node.holder.pid)
    assert not (node.runtime_dir / "pods" / instance).exists()
