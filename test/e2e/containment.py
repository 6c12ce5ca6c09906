"""What the tests of containment share: pods that probe their limits, and the kernel's view."""

import os
import signal
from collections.abc import Mapping
from pathlib import Path

from cluster import (BUSYBOX_IMAGE, Cgroup, Json, Node, Process, cgroups, cgroups_of,
                     memory_cgroup_of, minion_status, wait_for)

# Docker's systemd driver needs a running systemd. test_containment_vm.py provides one.
DRIVERS = ["cgroupfs", "systemd"] if cgroups.systemd_runs() else ["cgroupfs"]

LIMIT = 24 << 20
IDLE = "trap 'exit 7' TERM; sleep 9999 & wait"
# /dev/kmsg is not among the devices that Docker allows. Nothing is written to it.
OPEN_A_DEVICE = "mknod /tmp/device c 1 11; true >/tmp/device; rm /tmp/device"
GROW_SLOWLY = "text=a; while :; do text=$text$text; done"
GROW_IN_ONE_CALL = "exec dd if=/dev/zero of=/dev/null bs=900M count=1"
FILL_THE_CACHE = "for i in $(seq 12); do dd if=/dev/zero of=/tmp/$i bs=1M count=4 conv=fsync; done"


def pod(name: str, scripts: Mapping[str, str], **spec: Json) -> Json:
    """A pod with a container for each script."""
    resources = {"requests": {"cpu": "250m"}, "limits": {"cpu": "500m", "memory": str(LIMIT)}}
    containers = [{"name": container, "image": BUSYBOX_IMAGE, "command": ["sh", "-c", script],
                   "resources": resources} for container, script in scripts.items()]
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name},
            "spec": {"containers": containers, "restartPolicy": "Never",
                     "terminationGracePeriodSeconds": 20, **spec}}


def running(node: Node, name: str, *labels: str) -> Json:
    """Waits for the one running container of that name, and returns Docker's description."""
    def find() -> list[Json]:
        return node.docker.containers(f"io.kubernetes.container.name={name}", *labels,
                                      stopped=False)

    found = wait_for(f"container {name} to run", find, until=lambda found: len(found) == 1)
    return node.docker.inspect(found[0]["Id"])


def main_process(container: Json) -> Process:
    process = Process.find(container["State"]["Pid"])
    assert process is not None
    return process


def held_in(container: Json, parent: Cgroup) -> bool:
    """Whether it is directly beneath `parent` wherever Mesos counts and kills."""
    found = cgroups_of(container["State"]["Pid"])
    controllers = [""] if cgroups.is_v2() else ["cpu", "cpuacct", "memory", "freezer"]
    return {found[name] for name in controllers} == {parent.path / container["Id"]}


def setting(container: Json, name: str) -> str:
    """One of the files of the cgroup that the container's main process is in."""
    cgroup = Cgroup(memory_cgroup_of(container["State"]["Pid"]))
    hierarchy = cgroups.MOUNT if cgroups.is_v2() else cgroups.MOUNT / name.split(".")[0]
    return (cgroup.directory(hierarchy) / name).read_text().strip()


def assert_limited(container: Json, *, throttled: bool = False) -> None:
    """Checks for the limits that `pod` asks for."""
    expected = {"cpu.shares": "256", "cpu.cfs_quota_us": "50000",
                "memory.limit_in_bytes": str(LIMIT)}
    if cgroups.is_v2():
        expected = {"cpu.weight": "10", "cpu.max": "50000 100000",
                    "memory.high": str(LIMIT) if throttled else "max",
                    "memory.max": "max" if throttled else str(LIMIT)}
    assert {name: setting(container, name) for name in expected} == expected


def ooms_reach_parents() -> bool:
    return cgroups.is_v2() and "memory_localevents" not in Path("/proc/mounts").read_text()


def executor_pid(node: Node) -> int:
    """Waits for the executor of the node's only minion."""
    def find() -> int:
        return next((process["pid"] for instance in minion_status(node)
                     for process in instance["processes"] if process["name"] == "executor"), 0)

    return wait_for("the executor to run", find)


def replace_executor(node: Node) -> None:
    old = executor_pid(node)
    os.kill(old, signal.SIGKILL)
    wait_for("a new executor", lambda: executor_pid(node) != old)
