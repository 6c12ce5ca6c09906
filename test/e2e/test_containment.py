"""Pods in the cgroup that Mesos assigned, on an agent for each of Docker's drivers."""

import math
import os
import subprocess
from pathlib import Path

import pytest

import pods
from cluster import Cluster, Process, cgroups, in_parallel, minion_status, scaled, wait_for
from cluster.debian_images import JVM, PYTHON
from containment import (DRIVERS, FILL_THE_CACHE, GROW_IN_ONE_CALL, GROW_SLOWLY, IDLE, LIMIT,
                         assert_limited, control_file, executor_pid, held_in, limits_seen,
                         main_process, memory_in_use, memory_limit, ooms_reach_parents, pod,
                         pod_cgroup, replace_executor, running)
from neighbours import Neighbours
from usage import MIB, Scrape, summary_of, writing

# The mount option changes the whole machine, so only in the VM do the tests set it.
MAY_REMOUNT = "MINION_IN_VM" in os.environ and cgroups.is_v2()
MODES = DRIVERS + [f"{driver}-localevents" for driver in DRIVERS if MAY_REMOUNT]

FOR_THE_SANDBOX = 4 << 20  # What a pod may have on top of its containers' limits.

MAKE_A_SEGMENT = """
import ctypes
libc = ctypes.CDLL(None)
libc.shmat.restype = ctypes.c_void_p
ctypes.memset(libc.shmat(libc.shmget(0, 100 << 20, 0o600), None, 0), 1, 100 << 20)
"""


@pytest.fixture(scope="module")
def cluster(cluster_host):
    def start_agents():
        cluster.start_master()
        for driver in DRIVERS:
            node = cluster.add_node(driver)
            node.start_docker(cgroup_driver=driver)
            cluster.start_agent(node, f"--executor_reregistration_timeout={min(scaled(2), 15)}secs",
                                executor_environment={"MINION_RUN_PROXY": "false"})

    with Cluster() as cluster:
        in_parallel(cluster.start_control_plane, start_agents)
        cluster.start_scheduler()
        yield cluster


def set_local_events(cluster, wanted):
    if wanted != ooms_reach_parents():
        return
    options = "remount,nsdelegate" + (",memory_localevents" if wanted else "")
    subprocess.run(["mount", "-t", "cgroup2", "-o", options, "cgroup2", cgroups.MOUNT], check=True)
    # An executor reads the options when it starts, unless it has gone for want of pods.
    for node in cluster.nodes:
        for instance in minion_status(node):
            for process in instance["processes"]:
                if process["name"] == "executor" and (found := Process.find(process["pid"])):
                    found.kill()


@pytest.fixture(scope="module", params=MODES)
def node(cluster, request):
    driver, _, local_events = request.param.partition("-")
    if MAY_REMOUNT:
        set_local_events(cluster, bool(local_events))
    return cluster.node(driver)


@pytest.fixture
def agent(cluster, node):
    return cluster.agents[node.name]


@pytest.fixture
def kube(cluster):
    kube = cluster.control_plane.new_namespace()
    yield kube
    kube.delete("pods", grace=1)
    wait_for("the pods to go", lambda: kube.list("pods"), until=lambda pods: not pods)


@pytest.fixture
def launch(kube, node):
    def launch(name, scripts):
        kube.create(pod(name, scripts, nodeSelector={"kubernetes.io/hostname": node.name}))

    return launch


@pytest.fixture
def create(kube, node):
    def create(name, *containers, **spec):
        kube.create(pods.pod(name, *containers, nodeSelector={"kubernetes.io/hostname": node.name},
                             terminationGracePeriodSeconds=1, **spec))

    return create


@pytest.fixture
def find(kube, node):
    """Returns a container once its pod is ready."""
    def find(name, container="main"):
        return node.docker.inspect(pods.container_id(pods.wait_until_ready(kube, name), container))

    return find


@pytest.fixture
def run(kube, node, launch):
    """Launches a pod with one container, and returns that once the pod runs."""
    def run(name, script=IDLE):
        launch(name, {name: script})
        kube.wait_for_phase(name)
        return running(node, name, f"io.kubernetes.pod.namespace={kube.namespace}")

    return run


def instance_of(container):
    return container["Config"]["Labels"]["minion.instance"]


def limited(memory, cpu="500m"):
    return {"requests": {"cpu": "100m", "memory": "16Mi"}, "limits": {"cpu": cpu, "memory": memory}}


def endings(kube, name):
    statuses = kube.wait_for_phase(name, "Failed")["status"]["containerStatuses"]
    return {status["name"]: status["state"]["terminated"]["reason"] for status in statuses}


def test_a_pod_is_counted_in_the_executors_cgroup(node, agent, run):
    app = run("app")
    assert instance_of(app) in [sandbox.name for sandbox in agent.sandboxes()]
    assigned = agent.cgroup / instance_of(app)
    assert assigned.holds(executor_pid(node))
    assert held_in(app, assigned) and held_in(running(node, "POD"), assigned)
    assert_limited(app, throttled=ooms_reach_parents())
    assert limits_seen(node, app) == (50000, LIMIT)
    assert memory_limit(pod_cgroup(app)) == LIMIT + FOR_THE_SANDBOX

    report = wait_for("the report", lambda: minion_status(node)[0]["cgroup"])
    assert report["contained"] and (report["path"], report["driver"]) == (str(assigned), node.name)
    assert report["memoryBytes"] > 0
    assert report["cpuSeconds"] > 0


def test_an_oom_kills_only_its_own_container(kube, node, launch, run):
    neighbour = main_process(run("neighbour"))
    executor = executor_pid(node)
    launch("hogs", {"slow": GROW_SLOWLY, "sudden": GROW_IN_ONE_CALL, "cache": FILL_THE_CACHE})
    assert endings(kube, "hogs") == {"slow": "OOMKilled", "sudden": "OOMKilled",
                                     "cache": "Completed"}
    assert neighbour.alive and executor_pid(node) == executor


def test_a_pod_and_its_limit_outlive_the_agent_and_the_executor(kube, node, agent, launch, run):
    launch("wide", {name: IDLE for name in "abcd"})
    kube.wait_for_phase("wide")
    wide = [main_process(running(node, name)) for name in "abcd"]
    app = run("app", f"until [ -e /tmp/grow ]; do sleep 0.2; done; {GROW_SLOWLY}")
    process = main_process(app)
    for _ in range(3):
        agent.kill()
        agent.start()
    # It takes a recovered agent, and the same executor, to run another.
    assert instance_of(run("later")) == instance_of(app)
    assert process.alive and all(each.alive for each in wide)

    replace_executor(node)
    Path(f"/proc/{process.pid}/root/tmp/grow").touch()
    assert endings(kube, "app") == {"app": "OOMKilled"}


def test_a_killed_minion_leaves_no_process_and_the_next_clears_up(kube, node, agent, run):
    stranger = node.docker.start_container("true", Labels={"io.kubernetes.pod.name": "app"})
    dead = instance_of(run("app", "trap '' TERM; sleep 9999"))
    remains = f"minion.instance={dead}"
    processes = [main_process(node.docker.inspect(each["Id"]))
                 for each in node.docker.containers(remains, stopped=False)]
    volumes = [node.runtime_dir / "pods" / dead,
               *node.host_dir.glob(f"pods/*/{kube.get('pods', 'app')['metadata']['uid']}")]
    assert len(processes) == 2 and [any(path.iterdir()) for path in volumes] == [True, True]

    supervisor = minion_status(node)[0]["pid"]
    Process.find(supervisor).kill()
    wait_for("the pod's processes to die", lambda: not any(each.alive for each in processes))
    kube.wait_for_phase("app", "Failed")

    assert instance_of(run("next")) != dead
    assert not node.docker.containers(remains)
    assert [path.exists() for path in volumes] == [False, True]
    kube.delete("pods", "app")
    wait_for("its files to go with the pod", lambda: not volumes[1].exists())
    assert not (agent.cgroup / dead).directories()
    assert node.docker.inspect(stranger)


def test_a_process_that_the_runtime_has_forgotten_ends_with_its_pod(kube, run):
    cgroup = pod_cgroup(run("forgetful"))
    [directory] = [path for path in cgroup.directories()
                   if path.name.startswith("pod") and (path / "memory.stat").exists()]
    (directory / "forgotten").mkdir()
    with subprocess.Popen(["sleep", "600"]) as forgotten:
        try:
            (directory / "forgotten/cgroup.procs").write_text(str(forgotten.pid))
            kube.delete("pods", "forgetful")
            assert wait_for("the process to be killed", forgotten.poll) == -9
        finally:
            forgotten.kill()
    wait_for("the pod's cgroup to go", lambda: not cgroup.directories())


def test_a_process_that_outlives_its_container_ends_before_the_next_attempt(kube, create, find):
    """Docker leaves one if it is killed just as it starts a container."""
    create("twice", pods.container("until [ -e /tmp/end ]; do sleep 0.2; done"))
    pid = find("twice")["State"]["Pid"]
    cgroup = cgroups.memory_cgroup_of(pid).relative_to("/")
    with subprocess.Popen(["sleep", "600"]) as forgotten:
        try:
            for hierarchy in [cgroups.MOUNT] if cgroups.is_v2() else [
                    cgroups.MOUNT / name for name in ("memory", "cpu", "freezer", "pids")]:
                (hierarchy / cgroup / "cgroup.procs").write_text(str(forgotten.pid))
            Path(f"/proc/{pid}/root/tmp/end").touch()
            wait_for("the next attempt", lambda: pods.container_status(kube.get("pods", "twice")),
                     until=lambda status: status["restartCount"] == 1 and status["ready"])
            assert forgotten.poll() == -9
        finally:
            forgotten.kill()


def test_a_pods_own_limit_holds_its_containers_together(kube, node, create, find):
    create("pair", pods.container("dd if=/dev/zero bs=16M count=1 | sleep 9999", "small"),
           pods.container("until [ -e /tmp/grow ]; do sleep 0.2; done; "
                          "exec dd if=/dev/zero of=/dev/null bs=42M", "large"),
           restartPolicy="Never", resources=limited("48Mi"))
    small, large = find("pair", "small"), find("pair", "large")
    assert limits_seen(node, small) == (50000, 48 << 20)
    wait_for("the small one to fill", lambda: memory_in_use(pod_cgroup(small)) > 16 << 20)
    survivor = main_process(small)

    Path(f"/proc/{large['State']['Pid']}/root/tmp/grow").touch()
    ended = wait_for("the large one to end", lambda: pods.container_status(
        kube.get("pods", "pair"), "large")["state"]["terminated"])
    assert ended["reason"] == "OOMKilled" and survivor.alive


def test_files_that_a_container_leaves_count_against_its_pod(kube, create):
    writers = [pods.container(f"exec dd if=/dev/zero of=/dev/shm/{name} bs=64k count=320", name,
                              resources=limited("32Mi")) for name in ("first", "second")]
    create("files", writers[1], initContainers=writers[:1], restartPolicy="Never")
    assert endings(kube, "files") == {"second": "OOMKilled"}


@pytest.mark.full
def test_system_v_segments_harm_only_their_own_pod(cluster, kube, node, create):
    PYTHON.import_into(node.docker)
    with Neighbours(cluster, node):
        create("segments", {"name": "main", "image": PYTHON.name, "resources": limited("128Mi"),
                            "command": ["python3", "-S", "-c", MAKE_A_SEGMENT]})
        reasons = set()

        def third_run_ended():
            status = pods.container_status(kube.get("pods", "segments"))
            last = status["state"].get("terminated") or status["lastState"]["terminated"]
            reasons.add(last["reason"])
            return status["restartCount"] >= 2 and "running" not in status["state"]

        wait_for("its third run to end", third_run_ended, timeout=120)
        assert "OOMKilled" in reasons
        [*_, sandbox] = pods.docker_containers(node, kube.get("pods", "segments"), "POD")
        assert memory_in_use(pod_cgroup(node.docker.inspect(sandbox["Id"]))) < 144 << 20


@pytest.mark.full
def test_a_pod_that_leaks_processes_starves_nobody(cluster, node, create, find, run):
    most = control_file(node.cgroup, "pids.max")
    most.write_text("2000")
    try:
        with Neighbours(cluster, node):
            create("leak", pods.container(
                "(for i in $(seq 2500); do sleep 9999 & done); exec sleep 9999",
                resources=limited("512Mi", "1")))
            leak = find("leak")
            wait_for("a fork to fail", lambda: "can't fork" in node.docker.logs(leak["Id"]))
            assert 390 < int(control_file(pod_cgroup(leak), "pids.current").read_text()) <= 400
            run("later")
    finally:
        most.write_text("max")


def test_a_resize_reaches_the_pod_and_its_container_and_outlives_the_executor(
        kube, node, create, find):
    def resize(memory, cpu):
        kube.patch("pods", "app/resize",
                   {"spec": {"containers": [{"name": "main", "resources": limited(memory, cpu)}]}})

    def wait_for_limits(memory, quota):
        wait_for("the new limits", lambda: (*limits_seen(node, app), memory_limit(pod_cgroup(app))),
                 until=lambda seen: seen == (quota, memory, memory + FOR_THE_SANDBOX))

    create("app", pods.container(
        "until [ -e /tmp/grow ]; do sleep 0.2; done; "
        f"dd if=/dev/zero of=/dev/shm/file bs=1M count=40; echo grown; {IDLE}",
        resources=limited("32Mi")))
    app = find("app")
    process = main_process(app)
    resize("64Mi", "800m")
    wait_for_limits(64 << 20, 80000)
    replace_executor(node)
    Path(f"/proc/{process.pid}/root/tmp/grow").touch()
    wait_for("it to grow", lambda: "grown" in node.docker.logs(app["Id"]))

    resize("24Mi", "800m")
    wait_for("the refusal", lambda: [
        each for each in kube.get("pods", "app")["status"]["conditions"]
        if (each["type"], each.get("reason")) == ("PodResizeInProgress", "Error")])
    wait_for_limits(64 << 20, 80000)
    resize("56Mi", "200m")
    wait_for_limits(56 << 20, 20000)
    assert process.alive


@pytest.mark.full
def test_a_jvm_sees_its_own_limit_or_else_its_pods(kube, node, create):
    JVM.import_into(node.docker)
    java = {"image": JVM.name, "command": ["java", "-Xint", "Heap"]}
    create("jvm", {"name": "own", "resources": limited("160Mi", "1"), **java},
           {"name": "pods", **java}, restartPolicy="Never", resources=limited("400Mi", "1"))
    ended = kube.wait_for_phase("jvm", "Succeeded")
    for name, limit in {"own": 160 << 20, "pods": 400 << 20}.items():
        log = node.docker.logs(pods.container_id(ended, name))
        seen = {key: int(value) for key, value in map(str.split, log.splitlines())}
        assert seen["memory"] == limit and seen["heap"] < limit and seen["processors"] == 1


@pytest.mark.full
def test_the_last_pods_end_sets_no_limit_over_what_it_left(cluster, kube, node, agent, create):
    directory = node.run_dir / kube.namespace  # On a tmpfs.
    directory.mkdir()
    try:
        create("writer", pods.container(
            f"dd if=/dev/zero of=/left/file bs=1M count=200; echo written; {IDLE}",
            resources=limited("256Mi", "1"), volumeMounts=[{"name": "left", "mountPath": "/left"}]),
            volumes=[{"name": "left", "hostPath": {"path": str(directory)}}])
        writer = running(node, "main", f"io.kubernetes.pod.namespace={kube.namespace}")
        wait_for("the file", lambda: "written" in node.docker.logs(writer["Id"]))
        assigned, executor = agent.cgroup / instance_of(writer), executor_pid(node)

        kube.delete("pods", "writer")
        wait_for("only the minion's task to be left", lambda: {
            task["task_id"]["value"].split(".")[0] for task in cluster.master.tasks(everything=True)
            if task["agent_id"]["value"] == agent.id}, until=lambda kinds: kinds == {"minion"})
        assert memory_in_use(assigned) > 200 << 20 and memory_limit(assigned) == math.inf
        assert executor_pid(node) == executor
    finally:
        (directory / "file").unlink(missing_ok=True)


@pytest.mark.skipif(cgroups.is_v2(), reason="only v1 refuses a quota above the parent's")
def test_a_cpu_limit_above_the_agents_quota_is_held_to_that(node, agent, create, find):
    quota = control_file(agent.cgroup, "cpu.cfs_quota_us")
    quota.write_text("300000")
    try:
        create("app", pods.container(resources=limited("32Mi", "8")))
        assert limits_seen(node, find("app")) == (300000, 32 << 20)
    finally:
        quota.write_text("-1")


def test_an_agent_without_isolation_runs_no_pod_and_says_why(cluster, kube):
    node = cluster.add_node("unfit")
    node.start_docker()
    cluster.start_agent(node, "--launcher=posix", "--isolation=posix/cpu,posix/mem")
    kube.create(pod("app", {"app": IDLE}, nodeSelector={"kubernetes.io/hostname": node.name}))

    wait_for("the remedy", lambda: [event["message"] for event in kube.events("app")],
             until=lambda messages: "--isolation=cgroups/cpu,cgroups/mem" in str(messages))
    assert "nodeName" not in kube.get("pods", "app")["spec"]
    assert not node.docker.containers()


def test_a_pods_usage_figures_outlast_an_oom_kill(kube, node, create, find):
    create("app", pods.container(
        f"until [ -e /tmp/go ]; do sleep 1; done; {GROW_IN_ONE_CALL}", resources=limited("32Mi"),
        volumeMounts=[{"name": "memory", "mountPath": "/memory"}]),
        volumes=[{"name": "memory", "emptyDir": {"medium": "Memory"}}])
    first = find("app")
    kube.kubectl("exec", "app", "--", "sh", "-c", f"{writing('/memory/a', 8)}; "
                 f"{writing('/tmp/a', 4)}; head -c 20m /dev/zero | sha256sum")
    ours = {"namespace": kube.namespace, "pod": "app"}
    of_pod, of_first = {"id": str(pod_cgroup(first)), "image": "", **ours}, {"name": first["Id"]}

    before = Scrape(kube, node.name, "metrics/cadvisor")
    used = before.value("container_cpu_usage_seconds_total", **of_first)
    assert 0 < used <= before.value("container_cpu_usage_seconds_total", **of_pod)
    assert before.value("container_spec_memory_limit_bytes", **of_first) == 32 * MIB
    assert before.value("container_spec_cpu_quota", **of_first) == 50000
    assert before.value("container_cpu_cfs_periods_total", **of_first) > 0
    assert before.value("container_memory_cache", **of_first) >= 8 * MIB
    [(series, kills)] = before.find("container_oom_events_total", **of_first)
    assert kills == 0
    if cgroups.is_v2():  # On v1 it depends on the kernel whether anything is counted.
        for row in (of_first, of_pod):
            written = before.find("container_fs_writes_bytes_total", **row)
            assert sum(count for _, count in written) >= 4 * MIB

    kube.kubectl("exec", "app", "--", "touch", "/tmp/go", check=False)
    wait_for("its restart", lambda: pods.container_status(kube.get("pods", "app")),
             until=lambda status: status["restartCount"] == 1 and status["state"]["running"])
    after = Scrape(kube, node.name, "metrics/cadvisor")
    assert after.value("container_oom_events_total", **series) == 1
    assert not after.find("container_cpu_usage_seconds_total", **of_first)
    entry = summary_of(kube, node.name)[1]["app"]
    resource = Scrape(kube, node.name, "metrics/resource")
    totals = [after.value("container_cpu_usage_seconds_total", **of_pod),
              resource.value("pod_cpu_usage_seconds_total", **ours),
              entry["cpu"]["usageCoreNanoSeconds"] / 1e9]
    assert min(totals) > used
    assert entry["memory"]["workingSetBytes"] > 8 * MIB > (
        entry["containers"][0]["memory"]["workingSetBytes"])
    assert {each["name"]: each["usedBytes"] for each in entry["volume"]}["memory"] == 8 * MIB
