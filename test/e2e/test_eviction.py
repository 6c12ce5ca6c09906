"""Pods that exhaust an agent's disk, inodes, memory or pids, while its neighbours run on.

The agent's work directory, Docker's store and the pods' files share one small file system, which
keeps no blocks for root. Memory and pids run short only in the cgroups of this cluster.
"""

import contextlib
import os
import secrets
import signal

import pytest

from cluster import BUSYBOX_IMAGE, Cluster, cgroups, minion_status, wait_for
from cluster.mesos import AGENT_RESOURCES
from cluster.registry import Registry, docker_config
from neighbours import Neighbours
from pods import (UNTIL_STOPPED, container, docker_containers, minion_process, pod, wait_for_event,
                  wait_until_ready)

MIB = 1 << 20
DISK = 2048 * MIB
AGENT_MEMORY = 1024
CONDITIONS = {"MemoryPressure": "memory-pressure", "DiskPressure": "disk-pressure",
              "PIDPressure": "pid-pressure"}
SETTINGS = {
    # The kubelet's thresholds, but for the machine's own pids, which must not decide a test.
    "MINION_EVICTION_HARD": "memory.available<100Mi,nodefs.available<10%,nodefs.inodesFree<5%,"
                            "imagefs.available<15%,imagefs.inodesFree<5%,pid.available<200",
    "MINION_EVICTION_PRESSURE_TRANSITION_PERIOD": "5s", "MINION_MINIMUM_IMAGE_TTL_DURATION": "0s",
    "MINION_IMAGE_GC_HIGH_THRESHOLD": "70", "MINION_IMAGE_GC_LOW_THRESHOLD": "69"}
WORK = {"volumeMounts": [{"name": "work", "mountPath": "/work"}]}
EMPTY_DIR = [{"name": "work", "emptyDir": {}}]
# It says so if the disk ever refused it, and stays, so that only an eviction ends it.
FILL = "dd if=/dev/zero of={} bs=1M; echo the disk was full >/dev/termination-log; " + UNTIL_STOPPED


class SmallAgent:
    def __init__(self, cluster):
        self.cluster = cluster
        self.admin = cluster.start_control_plane().admin
        cluster.start_master()
        self.node = node = cluster.add_node()
        self.disk = self.mount("disk", DISK, inodes=100_000)
        node.start_docker(f"--data-root={self.disk}/docker")
        self.agent = cluster.start_agent(
            node, f"--work_dir={self.disk}/mesos",
            "--resources=" + AGENT_RESOURCES.replace("mem:16384", f"mem:{AGENT_MEMORY}"),
            executor_environment={**SETTINGS, "MINION_HOST_DIR": f"{self.disk}/minion"})
        cluster.start_scheduler()

    def mount(self, name, size, inodes=1000):
        """Only the node sees it, and it goes with the node."""
        point, image = self.node.directory / name, self.node.directory / f"{name}.img"
        point.mkdir()
        with image.open("wb") as file:
            file.truncate(size)
        self.node.run("mkfs.ext4", "-q", "-m0", f"-N{inodes}", "-O^has_journal", image)
        self.node.run("mount", "-o", "loop,noinit_itable", image, point)
        return point

    def capacity(self):
        found = os.statvfs(self.node.path(self.disk))
        return found.f_blocks * found.f_frsize

    def free(self, directory=None):
        found = os.statvfs(self.node.path(directory or self.disk))
        return found.f_bavail * found.f_frsize

    @contextlib.contextmanager
    def filled(self, leaving):
        """As by another framework."""
        file = self.disk / "foreign"
        self.node.run("fallocate", "-l", str(self.free() - leaving), file)
        try:
            yield
        finally:
            self.node.path(file).unlink()

    def pressures(self):
        """The conditions that hold, and the taints that they have brought."""
        node = self.admin.get("nodes", self.node.name)
        taints = {taint["key"].removeprefix("node.kubernetes.io/")
                  for taint in node["spec"].get("taints", [])}
        return {each["type"] for each in node["status"]["conditions"]
                if each["type"] in CONDITIONS and each["status"] == "True"} | (
            taints & set(CONDITIONS.values()))

    def wait_for_pressure(self, *conditions):
        wanted = {name for each in conditions for name in (each, CONDITIONS[each])}
        wait_for(f"the node to have {wanted or 'no pressure'}", self.pressures,
                 until=lambda found: found == wanted)

    def node_events(self):
        return {event["reason"]
                for event in self.admin.in_namespace("default").events(self.node.name)}


@pytest.fixture(scope="module")
def small_agent(cluster_host):
    with Cluster() as cluster:
        yield SmallAgent(cluster)


@pytest.fixture
def kube(small_agent):
    client = small_agent.cluster.control_plane.new_namespace()
    yield client
    wait_for("the pods to go", lambda: client.delete("pods", grace=1)["items"],
             until=lambda pods: not pods)
    small_agent.wait_for_pressure()


@pytest.fixture
def host(small_agent, kube):
    with Neighbours(small_agent.cluster, small_agent.node):
        yield small_agent


def run_until_ready(kube, name, script, **spec):
    """The pod is ready once the script has ended."""
    probe = {"exec": {"command": ["test", "-e", "/dev/shm/done"]}, "periodSeconds": 1}
    kube.create(pod(name, container(f"{script}; touch /dev/shm/done; {UNTIL_STOPPED}", **WORK,
                                    readinessProbe=probe), **{"volumes": EMPTY_DIR, **spec}))
    return wait_until_ready(kube, name)


def wait_for_eviction(kube, name, message):
    evicted = kube.wait_for_phase(name, "Failed")
    status = evicted["status"]
    assert status["reason"] == "Evicted" and status["message"].startswith(message), status
    assert wait_for_event(kube, name, "Evicted")["message"] == status["message"]
    assert "the disk was full" not in str(status)
    disruptions = [each["reason"] for each in status["conditions"]
                   if each["type"] == "DisruptionTarget"]
    assert disruptions == ["TerminationByKubelet"] * message.startswith("The node was low")
    return evicted


def assert_running(kube, *names):
    for name in names:
        status = kube.get("pods", name)["status"]
        assert (status["phase"], status["containerStatuses"][0]["restartCount"]) == ("Running", 0)


@pytest.mark.parametrize("script", [
    pytest.param(FILL.format("/work/data"), id="emptyDir"),
    pytest.param(FILL.format("/data"), id="layer", marks=pytest.mark.full),
    pytest.param("exec 3>/data; rm /data; " + FILL.format("/proc/self/fd/3"), id="deleted-file",
                 marks=pytest.mark.full)])
def test_a_pod_that_writes_at_full_speed_is_stopped_before_the_agent_suffers(host, kube, script):
    # By a kubelet's order alone, this pod would go first.
    run_until_ready(kube, "hoarder", "fallocate -l 950M /work/data")
    before = host.free()
    kube.create(pod("writer", container(script, **WORK), volumes=EMPTY_DIR))
    host.wait_for_pressure("DiskPressure")
    evicted = wait_for_eviction(kube, "writer", "The node was low on resource: ephemeral-storage. ")
    wait_for("its disk to be freed", host.free, until=lambda free: free > before - 20 * MIB)
    wait_for("its containers to go", lambda: not docker_containers(host.node, evicted))
    host.wait_for_pressure()
    assert {"EvictionThresholdMet", "NodeHasDiskPressure",
            "NodeHasNoDiskPressure"} <= host.node_events()

    assert host.agent.running
    host.agent.restart()
    kube.create(pod("next"))
    wait_until_ready(kube, "next")
    assert_running(kube, "hoarder")


@pytest.mark.full
def test_a_writer_that_is_held_up_at_the_threshold_still_goes_first(host, kube):
    run_until_ready(kube, "hoarder", "fallocate -l 950M /work/data")
    margin = (host.free() - host.capacity() * 15 // 100) // MIB
    # The kernel slows a writer in this way once it has too many dirty pages.
    script = (f"for i in $(seq {margin // 4 - 1}); do head -c 4m /dev/zero; sleep 0.01; done; "
              "while head -c 1m /dev/zero; do sleep 0.3; done")
    kube.create(pod("writer", container(f"({script}) >/work/data", **WORK), volumes=EMPTY_DIR))
    wait_for("an eviction", lambda: [each for each in kube.list("pods")
                                     if each["status"]["phase"] == "Failed"])
    assert_running(kube, "hoarder")
    wait_for_eviction(kube, "writer", "The node was low on resource: ephemeral-storage. ")
    host.wait_for_pressure()
    assert_running(kube, "hoarder")


@pytest.mark.full
@pytest.mark.parametrize("kind", ["ext4", "tmpfs"])
def test_a_pod_that_fills_a_host_path_is_stopped(host, kube, kind):
    if kind == "ext4":
        directory = host.mount("volume", 1024 * MIB)
    else:
        directory = host.node.directory / "in-memory"
        directory.mkdir()
        host.node.run("mount", "-t", "tmpfs", "-o", "size=200m", "tmpfs", directory)
    volumes = [{"name": "work", "hostPath": {"path": str(directory)}}]
    run_until_ready(kube, "sharer", "echo >/work/small", volumes=volumes)
    script = "while head -c 2m /dev/zero >>/work/data; do sleep 0.01; done; " + FILL.format(
        "/work/data")
    kube.create(pod("writer", container(script, **WORK), volumes=volumes))
    host.wait_for_pressure("DiskPressure")
    wait_for_eviction(kube, "writer", "The node was low on resource: ephemeral-storage. ")
    assert host.free(directory) > 0
    # The volume stays nearly full, which closes the node to nobody.
    host.wait_for_pressure()
    assert_running(kube, "sharer")
    host.node.path(directory / "data").unlink()


TAKE_INODES = ("n=0; while mkdir /work/$n && cd /work/$n && seq 500 | xargs touch; do "
               "n=$((n + 1)); done; echo the disk was full >/dev/termination-log; " + UNTIL_STOPPED)


@pytest.mark.full
@pytest.mark.parametrize("script", [
    pytest.param(TAKE_INODES, id="emptyDir"),
    pytest.param("mkdir /new; " + TAKE_INODES.replace("/work", "/new"), id="layer")])
def test_a_pod_that_takes_all_inodes_is_evicted(host, kube, script):
    kube.create(pod("maker", container(script, **WORK), volumes=EMPTY_DIR))
    wait_for_eviction(kube, "maker", "The node was low on resource: inodes. ")
    wait_for("its inodes to be freed", lambda: os.statvfs(host.node.path(host.disk)).f_ffree,
             until=lambda free: free > 90_000)


@pytest.mark.full
def test_a_pod_that_takes_the_inodes_of_a_shared_host_path_is_stopped(host, kube):
    directory = host.mount("shared", 1024 * MIB, inodes=200_000)
    volumes = [{"name": "work", "hostPath": {"path": str(directory)}}]
    run_until_ready(kube, "sharer", "echo >/work/small", volumes=volumes)
    kube.create(pod("maker", container(TAKE_INODES, **WORK), volumes=volumes))
    wait_for_eviction(kube, "maker", "The node was low on resource: inodes. ")
    assert os.statvfs(host.node.path(directory)).f_ffree > 0
    assert_running(kube, "sharer")


@pytest.mark.full
def test_a_disk_that_another_fills_costs_only_the_pods_whose_eviction_helps(host, kube):
    run_until_ready(kube, "small", "echo >/work/data")
    run_until_ready(kube, "large", "fallocate -l 200M /work/data")
    with host.filled(leaving=200 * MIB):
        wait_for_eviction(kube, "large", "The node was low on resource: ephemeral-storage. ")
    host.wait_for_pressure()
    with host.filled(leaving=100 * MIB):
        host.wait_for_pressure("DiskPressure")
        kube.create(pod("tolerant", tolerations=[{"operator": "Exists"}]))
        rejected = kube.wait_for_phase("tolerant", "Failed")["status"]
        assert (rejected["reason"], rejected["message"]) == (
            "Evicted", "Pod was rejected: The node had condition: [DiskPressure]. ")
        kube.create(pod("patient"))
        assert "disk-pressure" in wait_for_event(kube, "patient", "FailedScheduling")["message"]
    wait_until_ready(kube, "patient")
    assert_running(kube, "small")


@contextlib.contextmanager
def limited(cgroup, controller, files, amount):
    """`files` are the limit's on cgroup v1 and on v2."""
    hierarchy = cgroups.MOUNT if cgroups.is_v2() else cgroups.MOUNT / controller
    file = cgroup.directory(hierarchy) / files[cgroups.is_v2()]
    before = file.read_text()
    file.write_text(str(amount(file.parent)))
    try:
        yield
    finally:
        file.write_text(before)


# It takes that much as fast as it can, and keeps it, since nothing reads the pipe.
HOG = "dd if=/dev/zero bs=1300M count=1 | sleep 3600"


@pytest.mark.parametrize("bound", ["cgroup", pytest.param("mem", marks=pytest.mark.full)])
def test_a_pod_that_takes_all_memory_is_evicted_before_the_kernel_kills(host, kube, bound):
    within = {"requests": {"memory": "200Mi"}}
    kube.create(pod("modest", container("head -c 50m /dev/zero >/dev/shm/data; " + UNTIL_STOPPED,
                                        resources=within)))
    wait_until_ready(kube, "modest")
    with contextlib.ExitStack() as stack:
        if bound == "cgroup":
            stack.enter_context(limited(host.agent.cgroup, "memory",
                                        ("memory.limit_in_bytes", "memory.max"),
                                        lambda _: 600 * MIB))
        kube.create(pod("hog", container(HOG)))
        host.wait_for_pressure("MemoryPressure")
        status = wait_for_eviction(kube, "hog", "The node was low on resource: memory. ")["status"]
    assert "Container main was using " in status["message"]
    assert status["containerStatuses"][0]["state"]["terminated"]["reason"] != "OOMKilled"
    assert_running(kube, "modest")


@pytest.mark.full
def test_pods_that_take_all_pids_are_evicted(host, kube):
    # No pod alone may have more than a fifth of them.
    script = "for i in $(seq 120); do sleep 3600 & sleep 0.02; done; " + UNTIL_STOPPED
    with limited(host.node.cgroup, "pids", ("pids.max", "pids.max"),
                 lambda directory: int((directory / "pids.current").read_text()) + 700):
        for number in range(5):
            kube.create(pod(f"leaker-{number}", container(script)))
        host.wait_for_pressure("PIDPressure")
        [first, *_] = wait_for("an eviction", lambda: [
            each["metadata"]["name"] for each in kube.list("pods")
            if each["status"].get("message", "").startswith("The node was low")])
        wait_for_eviction(kube, first, "The node was low on resource: pids. ")


def test_limits_of_ephemeral_storage_cover_the_layer_the_log_and_empty_dirs(host, kube):
    def limited_to(size, script, name="main"):
        return container(f"{script}; {UNTIL_STOPPED}", name, **WORK,
                         resources={"limits": {"ephemeral-storage": size}})

    second = limited_to("10Mi", "true", "second")
    scripts = {"layer": "head -c 5m /dev/zero >/data", "log": "yes $(seq 300) | head -c 5m",
               "volume": "head -c 15m /dev/zero >/work/data",
               "within": "head -c 3m /dev/zero >/data; head -c 9m /dev/zero >/work/data"}
    for name in reversed(scripts):
        kube.create(pod(name, limited_to("4Mi", scripts[name]), second, volumes=EMPTY_DIR))
    of_container = 'Container main exceeded its local ephemeral storage limit "4Mi". '
    wait_for_eviction(kube, "layer", of_container)
    wait_for_eviction(kube, "log", of_container)
    wait_for_eviction(kube, "volume", "Pod ephemeral local storage usage exceeds the total limit "
                                      "of containers 14Mi. ")
    assert_running(kube, "within")
    assert not host.pressures()


@pytest.fixture(scope="module")
def registry(small_agent):
    registry = Registry(small_agent.cluster.hub)
    small_agent.node.docker_config.write_text(docker_config(registry.address))
    return registry


@pytest.mark.full
def test_only_unused_images_that_minion_pulled_are_collected_oldest_first(small_agent, kube,
                                                                          registry):
    host, docker = small_agent, small_agent.node.docker

    def present():
        return {tag.removeprefix(f"{registry.address}/").removesuffix(":1")
                for image in docker.request("GET", "/images/json").json()
                for tag in image["RepoTags"] or []}

    def use(name, **fields):
        kube.create(pod(name, container(image=f"{registry.address}/{name}:1", **fields)))
        wait_until_ready(kube, name)

    def use_once(name, **fields):
        use(name, **fields)
        kube.delete("pods", name, grace=1)
        kube.wait_until_gone("pods", name)

    for name in ("reused", "tagged", "borrowed", "oldest", "running", "before"):
        size = 40 * MIB if name in ("reused", "oldest") else 1
        registry.push(name, "1", {"data": secrets.token_bytes(16) + bytes(size)})
    host.node.run("docker", f"--config={login_directory(host)}", "pull",
                  f"{registry.address}/before:1")
    use_once("before", imagePullPolicy="Always")
    use("running")
    for name in ("reused", "tagged", "borrowed", "oldest", "reused"):
        use_once(name)
    docker.request("POST", f"/images/{registry.address}/tagged:1/tag", query={"repo": "keep:1"})
    docker.start_container("true", image=f"{registry.address}/borrowed:1")
    host.admin.in_namespace("default").delete("events")
    # The next executor must know what this one pulled.
    os.kill(minion_process(host.node, "executor")["pid"], signal.SIGKILL)

    kept = {"before", "running", "tagged", "keep", "borrowed", BUSYBOX_IMAGE.removesuffix(":1")}
    with host.filled(leaving=host.capacity() * 295 // 1000):
        wait_for("an image to go", present, until=lambda names: "oldest" not in names)
        assert present() >= kept | {"reused"}
    with host.filled(leaving=host.capacity() * 20 // 100):
        wait_for("the next to go", present, until=lambda names: "reused" not in names)
        wait_for("the collection to fall short", host.node_events,
                 until=lambda reasons: "FreeDiskSpaceFailed" in reasons)
        assert present() >= kept


@pytest.mark.full
def test_a_pull_that_would_fill_the_disk_is_stopped(host, kube, registry):
    registry.push("vast", "1", {"data": bytes(150 * MIB)})
    with host.filled(leaving=310 * MIB):
        kube.create(pod("vast", container(image=f"{registry.address}/vast:1")))
        wait_for("the pull to fail", lambda: str(kube.events("vast")),
                 until=lambda events: "Failed to pull" in events)
        assert "disk is nearly full" in str(kube.events("vast"))
        kube.delete("pods", "vast", grace=1)


def login_directory(host):
    directory = host.node.directory / "login"
    directory.mkdir()
    (directory / "config.json").symlink_to(host.node.docker_config)
    return directory


@pytest.mark.full
def test_a_condition_does_not_outlast_its_minion(small_agent, kube):
    host = small_agent
    kube.create(pod("only", restartPolicy="Never"))
    wait_until_ready(kube, "only")
    host.cluster.scheduler.restart("--executor-suicide-timeout=1s")
    # The disk stays full, so only the end of the minion can end the condition.
    with host.filled(leaving=100 * MIB):
        host.wait_for_pressure("DiskPressure")
        kube.delete("pods", "only", grace=1)
        wait_for("the minion to end", lambda: not minion_status(host.node))
        host.wait_for_pressure()
    kube.create(pod("next"))
    wait_until_ready(kube, "next")
