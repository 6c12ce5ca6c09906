"""What the tests of containment share: pods that probe their limits, and the kernel's view."""

import math
import os
import signal
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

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


def pod_cgroup(container: Json) -> Cgroup:
    return Cgroup(PurePosixPath(container["Config"]["Labels"]["minion.pod-cgroup"]))


def held_in(container: Json, parent: Cgroup) -> bool:
    """Whether it is in its pod's cgroup, and that directly beneath `parent`, wherever it counts."""
    found = cgroups_of(container["State"]["Pid"])
    controllers = [""] if cgroups.is_v2() else ["cpu", "cpuacct", "memory", "freezer", "pids"]
    [own, *others] = {found[name] for name in controllers}
    of_pod = pod_cgroup(container).path
    return not others and of_pod in own.parents and of_pod.parent == parent.path


def control_file(cgroup: Cgroup, name: str) -> Path:
    hierarchy = cgroups.MOUNT if cgroups.is_v2() else cgroups.MOUNT / name.split(".")[0]
    return cgroup.directory(hierarchy) / name


def setting(container: Json, name: str) -> str:
    """One of the files of the cgroup that the container's main process is in."""
    cgroup = Cgroup(memory_cgroup_of(container["State"]["Pid"]))
    return control_file(cgroup, name).read_text().strip()


def memory_limit(cgroup: Cgroup) -> float:
    names = ["memory.max", "memory.high"] if cgroups.is_v2() else ["memory.limit_in_bytes"]
    least = min(float(control_file(cgroup, name).read_text().replace("max", "inf"))
                for name in names)
    return least if least < 1 << 62 else math.inf


def memory_in_use(cgroup: Cgroup) -> int:
    name = "memory.current" if cgroups.is_v2() else "memory.usage_in_bytes"
    return int(control_file(cgroup, name).read_text())


def limits_seen(node: Node, container: Json) -> tuple[int, int]:
    """The CPU quota and the memory limit that a program finds at the top of /sys/fs/cgroup."""
    files = ("cpu.max memory.max" if cgroups.is_v2()
             else "cpu/cpu.cfs_quota_us memory/memory.limit_in_bytes")
    _, output = node.docker.exec(container["Id"], "sh", "-c", f"cd /sys/fs/cgroup; cat {files}")
    return int(output.split()[0]), int(output.split()[-1])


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
