"""Quantities that Mesos could not apply as they are written."""

import json
import subprocess

import pytest

from cluster import binary, cgroups, is_ready, wait_for
from containment import GROW_IN_ONE_CALL
from pods import container, container_id, pod, wait_until_ready
from scheduling import HOSTNAME, PREFIX, task_id, wait_for_node_of
from test_scheduler_start import KUBECONFIG

NODE = "agent-1"


def sized(name, *, node=NODE, requests=None, limits=None, **spec):
    resources = {"requests": requests or {"cpu": "100m", "memory": "32Mi"}, "limits": limits}
    return pod(name, container(resources=resources), terminationGracePeriodSeconds=1,
               nodeSelector={HOSTNAME: node} if node else None, **spec)


def identity(seen):
    return task_id(seen), container_id(seen)


def tasks_ended_with_their_executor(cluster):
    ended = cluster.master.call("GET_TASKS")["get_tasks"].get("completed_tasks", [])
    return {task["task_id"]["value"]: task["agent_id"]["value"] for task in ended
            if task["state"] == "TASK_GONE"}


def test_pods_with_absurd_limits_run_and_no_other_pod_notices(mesos_cluster, mesos_kube):
    kube = mesos_kube
    ended_before = tasks_ended_with_their_executor(mesos_cluster)
    kube.create(sized("neighbour"))
    neighbour = identity(wait_until_ready(kube, "neighbour"))

    huge = {"requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"cpu": "8E", "memory": "8Ei"}}
    odd = {"cpu": "1140m", "memory": "32Mi"}
    manifests = [
        sized("typo", limits={"cpu": "500M"}),
        # The kernel takes each of these quotas, but not their sum.
        sized("half-1", limits={"cpu": "100M", "memory": "8Ei"}),
        sized("half-2", limits={"cpu": "100M", "memory": "8Ei"},
              initContainers=[container(name="sidecar", restartPolicy="Always", resources=huge),
                              container("true", name="init", resources=huge)],
              volumes=[{"name": "memory", "emptyDir": {"medium": "Memory", "sizeLimit": "8Ei"}}]),
        # To Mesos, a limit of 1.14 is less than a request of 1.14.
        sized("odd", requests=odd, limits=odd)]
    names = [kube.create(manifest)["metadata"]["name"] for manifest in manifests]
    wait_for("them all to be ready", lambda: [kube.get("pods", name) for name in names],
             until=lambda pods: all(map(is_ready, pods))
             or tasks_ended_with_their_executor(mesos_cluster) != ended_before)
    assert tasks_ended_with_their_executor(mesos_cluster) == ended_before

    # Mesos writes the cgroup again as each task ends.
    for name in names:
        kube.delete("pods", name)
    wait_for("only the neighbour's task to be left", mesos_cluster.master.tasks,
             until=lambda tasks: [task["task_id"]["value"] for task in tasks] == [neighbour[0]])
    assert identity(kube.get("pods", "neighbour")) == neighbour
    assert kube.get("nodes", NODE)["metadata"]["labels"][PREFIX + "cgroupVersion"] == (
        "v2" if cgroups.is_v2() else "v1")


def test_a_pod_with_a_large_cpu_limit_runs_out_of_memory_unnoticed(mesos_cluster, mesos_kube):
    """On v1 the executor's CPU quota cannot go below the pod's until the kernel has freed the
    process that it killed."""
    kube = mesos_kube
    kube.create(sized("neighbour"))
    neighbour = identity(wait_until_ready(kube, "neighbour"))
    hog = sized("hog", limits={"cpu": "8", "memory": "32Mi"}, restartPolicy="Never")
    hog["spec"]["containers"][0]["command"] = ["sh", "-c", GROW_IN_ONE_CALL]
    kube.create(hog)
    kube.wait_for_phase("hog", "Failed")
    wait_for("its task to end", mesos_cluster.master.tasks, until=lambda tasks: len(tasks) < 2)
    kube.create(sized("later"))
    wait_until_ready(kube, "later")
    assert identity(kube.get("pods", "neighbour")) == neighbour


def test_a_static_pod_with_an_absurd_limit_is_refused_by_name(tmp_path):
    (tmp_path / "pods").mkdir()
    (tmp_path / "pods/typo.json").write_text(
        json.dumps(pod("typo", container(resources={"limits": {"cpu": "500M"}}))))
    (tmp_path / "kubeconfig").write_text(KUBECONFIG)
    result = subprocess.run(
        [binary("minion-scheduler"), "--kubeconfig=kubeconfig", "--minion-path=/bin/true",
         "--address=127.0.0.1", "--static-pods-config=pods"],
        cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert result.returncode == 78
    assert "static pod typo.json, line 1: it requests more than any agent has" in result.stderr


@pytest.mark.skipif(cgroups.is_v2(), reason="only v1 refuses a quota above the parent's")
def test_a_limit_above_the_quota_of_the_agents_cgroup_ends_no_minion(mesos_cluster, mesos_kube):
    cluster, kube = mesos_cluster, mesos_kube
    quota = cluster.agents[NODE].cgroup.directory(cgroups.MOUNT / "cpu") / "cpu.cfs_quota_us"
    kube.create(sized("old", limits={"cpu": "4"}))
    before = identity(wait_until_ready(kube, "old"))
    try:
        quota.write_text(str(8 * 100_000))
        kube.create(sized("sum", limits={"cpu": "6"}))
        wait_until_ready(kube, "sum")
        kube.create(sized("alone", limits={"cpu": "500"}))
        wait_for_node_of(kube, "alone")
        assert identity(kube.get("pods", "old")) == before
    finally:
        quota.write_text("-1")


@pytest.mark.full
def test_short_pods_with_large_cpu_limits_come_and_go_unnoticed(mesos_cluster, mesos_kube):
    """On v1 Mesos cannot lower the executor's quota until the kernel has let go of the pod's."""
    kube = mesos_kube
    kube.create(sized("neighbour"))
    neighbour = identity(wait_until_ready(kube, "neighbour"))
    for number in range(20):
        manifest = sized(f"short-{number}", limits={"cpu": "8"}, restartPolicy="Never")
        manifest["spec"]["containers"][0]["command"] = ["true"]
        kube.create(manifest)
        kube.wait_for_phase(f"short-{number}", "Succeeded")
        wait_for("its task to end", mesos_cluster.master.tasks, until=lambda tasks: len(tasks) == 1)
    assert identity(kube.get("pods", "neighbour")) == neighbour


@pytest.mark.full
def test_an_agents_own_static_pod_does_not_hold_the_executors_quota_up(new_cluster, tmp_path):
    cluster = new_cluster
    (tmp_path / "local.json").write_text(
        json.dumps(pod("local", container(resources={"limits": {"cpu": "4"}}))))
    cluster.start_control_plane()
    cluster.start_master()
    node = cluster.add_node(NODE)
    node.start_docker()
    cluster.start_agent(node, executor_environment={"MINION_STATIC_PODS_CONFIG": str(tmp_path)})
    cluster.start_scheduler()
    kube = cluster.control_plane.admin
    kube.create(sized("large", limits={"cpu": "8"}))
    wait_until_ready(kube, f"local-{NODE}")
    kube.create(sized("neighbour"))
    neighbour = identity(wait_until_ready(kube, "neighbour"))

    kube.delete("pods", "large")
    wait_for("its task to end", cluster.master.tasks, until=lambda tasks: len(tasks) < 2)
    kube.create(sized("later"))
    wait_until_ready(kube, "later")
    assert not tasks_ended_with_their_executor(cluster)
    assert identity(kube.get("pods", "neighbour")) == neighbour
