"""A driver or a volume that misbehaves holds up only its own pods, and loses no data."""

import subprocess
import sys

from cluster import minion_status, wait_for
from pod_files import directories_of
from pods import docker_containers, wait_until_ready
from scheduling import tasks_of
from usage import summary_of

from .system import (DRIVER, STEPS, kill_container, remains_on, shell, user, wait_for_restarts,
                     wait_for_warning)

STAGE, PUBLISH, UNPUBLISH, UNSTAGE = STEPS
PASSWORD = "correct-horse-battery-staple"

# Mounts a FUSE file system whose server never answers, as one whose network has gone does.
DEAD_MOUNT = """
import ctypes, os, signal, sys
options = f"fd={os.open('/dev/fuse', os.O_RDWR)},rootmode=40000,user_id=0,group_id=0"
assert ctypes.CDLL(None).mount(b"dead", sys.argv[1].encode(), b"fuse", 0, options.encode()) == 0
print("mounted", flush=True)
signal.pause()
"""


def test_each_failure_to_mount_is_told_in_the_drivers_words_and_holds_up_no_other(storage, kube):
    kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"},
                 "stringData": {"password": PASSWORD + "\n"}})
    login = {"namespace": kube.namespace, "name": "login"}
    cases = {"hangs": (STAGE, "hang-before", f"still waiting for the driver {DRIVER} to answer"),
             "fails": (STAGE, "INTERNAL the array is full", "Internal desc = the array is full"),
             "lies": (PUBLISH, "lie", "the host has nothing mounted at"),
             "blabs": (PUBLISH, "echo", "'password': '***")}
    for name, (method, fault, _) in cases.items():
        handle = storage.create_claim(kube, name, csi={"nodePublishSecretRef": login})
        storage.inject(handle, method, fault)
        kube.create(user(name, name, on="agent-1"))
    storage.create_claim(kube, "works", csi={"nodePublishSecretRef": login})
    kube.create(user("works", "works", on="agent-1"))
    kube.create(user("driverless", {"csi": {"driver": "absent.test"}}, nodeName="agent-1"))
    wait_until_ready(kube, "works")
    for name, (_, _, words) in cases.items():
        wait_for_warning(kube, name, "FailedMount", words)
        assert kube.get("pods", name)["status"]["phase"] == "Pending"
    wait_for_warning(kube, "driverless", "FailedMount", "absent.test not found in the list")

    node = storage.cluster.nodes[0]
    assert minion_status(node)[0]["healthy"]
    places = [storage.cluster.agents[node.name].work_dir, node.host_dir, node.runtime_dir,
              node.directory / "logs"]
    assert subprocess.run(["grep", "-rlF", PASSWORD, *places], capture_output=True).stdout == b""
    assert PASSWORD not in str(kube.list("events"))

    # A driver that has refused a volume may refuse to undo that too.
    storage.inject(f"{kube.namespace}-fails", UNSTAGE, "INTERNAL the array is full")
    for name in ("fails", "driverless"):
        kube.delete("pods", name)
        kube.wait_until_gone("pods", name)
    storage.mend()
    for name in cases.keys() - {"fails"}:
        wait_until_ready(kube, name)


def test_a_pod_that_goes_while_its_volume_is_staged_does_not_have_it_published(storage, kube):
    handle = storage.create_claim(kube, "late")
    storage.inject(handle, STAGE, "hang-after")
    kube.create(user("late", "late", on="agent-1"))
    storage.wait_until_hanging(handle, STAGE)
    manifest = kube.delete("pods", "late", grace=0)
    wait_for("its task to go", lambda: tasks_of(storage.cluster, manifest),
             until=lambda left: not left)
    storage.mend()
    storage.wait_until_released()
    assert set(storage.steps(handle)) - {UNPUBLISH} == {STAGE, UNSTAGE}


def test_a_volume_that_is_not_unmounted_stays_in_use_and_keeps_its_pod_and_files(storage, kube):
    node = storage.cluster.nodes[0]
    cases = {"lies": (UNPUBLISH, "lie", "it is still mounted at"),
             "fails": (UNSTAGE, "INTERNAL the target is busy", "the target is busy")}
    handles = [storage.create_claim(kube, name) for name in cases]
    for handle, (name, (method, fault, _)) in zip(handles, cases.items()):
        (storage.files(handle) / "file").write_text("kept")
        storage.inject(handle, method, fault)
        kube.create(user(name, name, on=node.name))
    for name, (_, _, words) in cases.items():
        wait_until_ready(kube, name)
        kube.delete("pods", name, grace=1)
        wait_for_warning(kube, name, "FailedUnmount", words)
        assert kube.find("pods", name)
    assert UNSTAGE not in storage.steps(handles[0])

    # A pod that is deleted by force frees its task, but not its volume.
    manifest = kube.delete("pods", "lies", grace=0)
    wait_for("its task and its files to go",
             lambda: [*directories_of(node, manifest), *tasks_of(storage.cluster, manifest)],
             until=lambda left: not left)
    assert sorted(storage.in_use(node)) == sorted(handles)
    storage.mend()
    storage.wait_until_released()
    assert [(storage.files(handle) / "file").read_text() for handle in handles] == ["kept"] * 2


def test_a_container_never_starts_on_the_bare_directory_of_a_mount_that_has_gone(storage, kube):
    node = storage.cluster.nodes[0]
    handle = storage.create_claim(kube, "data")
    kube.create(user("app", "data", on=node.name))
    wait_until_ready(kube, "app")
    [publication] = storage.calls(handle, PUBLISH)
    node.run("umount", publication["target"], publication["staging"])
    kill_container(node, kube.get("pods", "app"))
    wait_for_restarts(kube, "app", 1)
    shell(kube, "app", "echo safe >/data/file")
    assert (storage.files(handle) / "file").read_text() == "safe\n"


def test_a_dead_network_mount_holds_up_only_its_own_pod(storage, kube):
    node = storage.cluster.nodes[0]
    handle = storage.create_claim(kube, "dead")
    kube.create(user("victim", "dead", on=node.name))
    wait_until_ready(kube, "victim")
    target = storage.calls(handle, PUBLISH)[0]["target"]
    node.run("umount", target)
    server = node.start("dead-mount", sys.executable, "-c", DEAD_MOUNT, target, wait=False,
                        ready=lambda: "mounted" in server.output())
    server.wait_ready()
    try:
        kill_container(node, kube.get("pods", "victim"))
        wait_for_warning(kube, "victim", "FailedMount", "has not answered")
        storage.create_claim(kube, "alive")
        kube.create(user("other", "alive", on=node.name))
        wait_until_ready(kube, "other")
        wait_for("the other's figures", lambda: summary_of(kube, node.name)[1]["other"]["volume"],
                 until=lambda volumes: "data" in [each["name"] for each in volumes])
        kube.delete("pods", "other", grace=1)
        kube.wait_until_gone("pods", "other")
        assert minion_status(node)[0]["healthy"] and target in remains_on(node)
    finally:
        server.kill()
    # The mount is now stale, as when a driver's FUSE process has died with its container.
    wait_for_restarts(kube, "victim", 1)
    shell(kube, "victim", "touch /data/back")
    assert (storage.files(handle) / "back").exists()


def test_what_was_mounted_in_an_empty_dir_is_unmounted_and_not_emptied(storage, kube):
    """It does from the host what a container with Bidirectional mounts does."""
    node = storage.cluster.nodes[0]
    precious = node.directory / "precious"
    (precious / "inner").mkdir(parents=True)
    node.run("mount", "-t", "tmpfs", "tmpfs", precious / "inner")
    node.path(precious / "inner" / "file").write_text("kept")
    for name, source in (("disk", {}), ("memory", {"medium": "Memory"})):
        kube.create(user(name, {"emptyDir": source}, on=node.name))
        manifest = wait_until_ready(kube, name)
        [main] = docker_containers(node, manifest, "main")
        [volume] = (each["Source"] for each in main["Mounts"] if each["Destination"] == "/data")
        [directory] = directories_of(node, manifest)
        (directory / "shares-mounts").touch()
        node.run("mount", "--mkdir", "--rbind", precious, f"{volume}/in")
        kube.delete("pods", name, grace=1)
        kube.wait_until_gone("pods", name)
        assert manifest["metadata"]["uid"] not in node.run("cat", "/proc/self/mountinfo").stdout
        assert node.path(precious / "inner" / "file").read_text() == "kept"
