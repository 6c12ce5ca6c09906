"""Pods in the cgroup that Mesos assigned, on an agent for each of Docker's drivers."""

import subprocess
from pathlib import Path

import pytest

from cluster import Cluster, Process, cgroups, in_parallel, minion_status, wait_for
from containment import (DRIVERS, FILL_THE_CACHE, GROW_IN_ONE_CALL, GROW_SLOWLY, IDLE, LIMIT,
                         assert_limited, executor_pid, held_in, main_process, ooms_reach_parents,
                         pod, replace_executor, running)


@pytest.fixture(scope="module")
def cluster(cluster_host):
    def start_agents():
        cluster.start_master()
        for driver in DRIVERS:
            node = cluster.add_node(driver)
            node.start_docker(cgroup_driver=driver)
            cluster.start_agent(node, executor_environment={"MINION_RUN_PROXY": "false"})

    with Cluster() as cluster:
        in_parallel(cluster.start_control_plane, start_agents)
        cluster.start_scheduler()
        yield cluster


@pytest.fixture(params=DRIVERS)
def node(cluster, request):
    return cluster.node(request.param)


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
def run(kube, node, launch):
    """Launches a pod with one container, and returns that once the pod runs."""
    def run(name, script=IDLE):
        launch(name, {name: script})
        kube.wait_for_phase(name)
        return running(node, name, f"io.kubernetes.pod.namespace={kube.namespace}")

    return run


def instance_of(container):
    return container["Config"]["Labels"]["minion.instance"]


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

    report = wait_for("the report", lambda: minion_status(node)[0]["cgroup"])
    assert report["contained"] and (report["path"], report["driver"]) == (str(assigned), node.name)
    assert 0 < report["memoryBytes"] < report["memoryLimitBytes"] > LIMIT
    assert report["cpuSeconds"] > 0


def test_an_oom_kills_only_its_own_container(kube, node, launch, run):
    neighbour = main_process(run("neighbour"))
    executor = executor_pid(node)
    launch("hogs", {"slow": GROW_SLOWLY, "sudden": GROW_IN_ONE_CALL, "cache": FILL_THE_CACHE})
    assert endings(kube, "hogs") == {"slow": "OOMKilled", "sudden": "OOMKilled",
                                     "cache": "Completed"}
    assert neighbour.alive and executor_pid(node) == executor


def test_a_pod_and_its_limit_outlive_the_agent_and_the_executor(kube, node, agent, run):
    app = run("app", f"until [ -e /tmp/grow ]; do sleep 0.2; done; {GROW_SLOWLY}")
    process = main_process(app)
    for _ in range(2):
        agent.kill()
        agent.start()
    # It takes a recovered agent, and the same executor, to run another.
    assert instance_of(run("later")) == instance_of(app)
    assert process.alive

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


@pytest.mark.vm
def test_with_local_events_the_kernel_kills_and_mesos_does_not_hear(kube, node, launch, run):
    def remount(options):
        subprocess.run(["mount", "-t", "cgroup2", "-o", f"remount,nsdelegate{options}",
                        "cgroup2", cgroups.MOUNT], check=True)

    run("first")
    remount(",memory_localevents")
    try:
        replace_executor(node)
        neighbour = run("neighbour")
        assert_limited(neighbour, throttled=False)
        process = main_process(neighbour)
        launch("hog", {"hog": GROW_IN_ONE_CALL})
        assert endings(kube, "hog") == {"hog": "OOMKilled"}
        assert process.alive
    finally:
        remount("")
    replace_executor(node)


def test_an_agent_without_isolation_runs_no_pod_and_says_why(cluster, kube):
    node = cluster.add_node("unfit")
    node.start_docker()
    cluster.start_agent(node, "--launcher=posix", "--isolation=posix/cpu,posix/mem")
    kube.create(pod("app", {"app": IDLE}, nodeSelector={"kubernetes.io/hostname": node.name}))

    wait_for("the remedy", lambda: [event["message"] for event in kube.events("app")],
             until=lambda messages: "--isolation=cgroups/cpu,cgroups/mem" in str(messages))
    assert "nodeName" not in kube.get("pods", "app")["spec"]
    assert not node.docker.containers()
