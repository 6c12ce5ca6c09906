"""Pods for the tests to run, and ways to look at what became of them."""

from cluster import BUSYBOX_IMAGE, is_ready, minion_status, wait_for

# A shell that is process 1 ignores SIGTERM unless it traps it.
UNTIL_STOPPED = "trap 'exit 0' TERM; while :; do sleep 3600 & wait; done"
IGNORING_TERM = "exec sleep 3600"
# Prints the CPU quota and the memory limit that a container sees, on either version of cgroups.
PRINT_LIMITS = ("cd /sys/fs/cgroup; cat cpu.max memory.max cpu/cpu.cfs_quota_us "
                "memory/memory.limit_in_bytes 2>/dev/null | cut -d' ' -f1")


def holding(mebibytes, until="sleep 86400"):
    """A script that takes that much memory, prints "holding", and frees it after a command."""
    return (f"dd if=/dev/zero bs={mebibytes}M count=1 iflag=fullblock 2>/dev/null | "
            f'{{ test "$(head -c1 | wc -c)" = 1 && echo holding && {until}; }}')


def container(script=UNTIL_STOPPED, name="main", **fields):
    return {"name": name, "image": BUSYBOX_IMAGE, "command": ["sh", "-c", script], **fields}


def pod(name, *containers, metadata=None, **spec):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, **(metadata or {})},
            "spec": {"containers": list(containers or [container()]), **spec}}


def parse_limits(printed):
    """The millicpu and MiB in the output of PRINT_LIMITS. None stands for no limit."""
    quota, memory = (None if word == "max" or not 0 < int(word) < 1 << 60 else int(word)
                     for word in printed.split())
    return quota and quota // 100, memory and memory >> 20


def docker_containers(node, manifest, name=None, stopped=True):
    """Docker's containers of a pod that the API server returned, oldest first."""
    labels = [f"io.kubernetes.pod.uid={manifest['metadata']['uid']}"]
    if name:
        labels.append(f"io.kubernetes.container.name={name}")
    return sorted(node.docker.containers(*labels, stopped=stopped),
                  key=lambda found: int(found["Labels"]["minion.attempt"]))


def container_id(manifest, name="main"):
    return container_status(manifest, name)["containerID"].removeprefix("docker://")


def container_status(manifest, name="main"):
    status = manifest["status"]
    return {entry["name"]: entry
            for kind in ("initContainer", "container", "ephemeralContainer")
            for entry in status.get(f"{kind}Statuses", [])}[name]


def wait_until_ready(kube, name):
    return wait_for(f"pod {name} to be ready", lambda: kube.get("pods", name), until=is_ready)


def wait_until_waiting(kube, name, reason, container_name="main"):
    return wait_for(f"pod {name} to wait with {reason}",
                    lambda: container_status(kube.get("pods", name), container_name),
                    until=lambda status: status["state"]["waiting"]["reason"] == reason)


def wait_for_event(kube, name, reason):
    events = wait_for(f"a {reason} event about {name}", lambda: kube.events(name),
                      until=lambda seen: any(event["reason"] == reason for event in seen))
    return next(event for event in events if event["reason"] == reason)


def minion_process(node, name):
    """The entry of `minion status` for a process of the node's one minion."""
    [instance] = minion_status(node)
    return {process["name"]: process for process in instance["processes"]}[name]
