"""The minion task, and the resources that are not a container's CPU and memory."""

import pytest

from cluster import cgroups, wait_for
from pods import wait_until_ready
from scheduling import (HOSTNAME, NEVER_MOUNTED, amounts, create_pod, executor_on, tasks_of,
                        wait_for_event, wait_for_node_of, wait_for_refusal)

NODE = "agent-1"
ON_NODE = {HOSTNAME: NODE}
DONGLE = "example.com/dongle"


def minion_tasks(cluster):
    return [task for task in cluster.master.tasks(everything=True)
            if task["task_id"]["value"].startswith("minion.") and task["state"] == "TASK_RUNNING"
            and task["agent_id"]["value"] == cluster.agents[NODE].id]


def assert_unlimited(cluster, task):
    container = task["statuses"][-1]["container_status"]["container_id"]["value"]
    cgroup = cluster.agents[NODE].cgroup / container
    if cgroups.is_v2():
        for name in ("memory.max", "cpu.max"):
            assert (cgroup.directory(cgroups.MOUNT) / name).read_text().startswith("max")
    else:
        memory, cpu = (cgroup.directory(cgroups.MOUNT / name) for name in ("memory", "cpu"))
        assert int((memory / "memory.limit_in_bytes").read_text()) > 1 << 60
        assert int((cpu / "cpu.cfs_quota_us").read_text()) == -1


def test_the_minion_task_keeps_the_executors_cgroup_unlimited(mesos_cluster, mesos_kube):
    cluster, kube = mesos_cluster, mesos_kube
    create_pod(kube, "small", {"resources": {"limits": {"cpu": "100m", "memory": "32Mi"}}},
               nodeSelector=ON_NODE)
    pod = wait_until_ready(kube, "small")
    [task] = wait_for("the minion task", lambda: minion_tasks(cluster))
    assert amounts(task) == {"cpus": 0.01, "mem": 1}
    assert amounts(executor_on(cluster, NODE))["cpus"] == 0.24
    assert_unlimited(cluster, task)

    cluster.scheduler.restart()
    kube.delete("pods", "small")
    wait_for("the pod's task to end", lambda: not tasks_of(cluster, pod))
    assert [each["task_id"] for each in minion_tasks(cluster)] == [task["task_id"]]
    assert_unlimited(cluster, task)


def test_a_pods_own_resources_and_its_overhead_size_its_task(mesos_cluster, mesos_kube):
    kube = mesos_kube
    kube.create({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "runc",
                 "metadata": {"name": kube.namespace},
                 "overhead": {"podFixed": {"cpu": "100m", "memory": "20Mi"}}})
    create_pod(kube, "whole", resources={"requests": {"cpu": "2", "memory": "100Mi"}},
               runtimeClassName=kube.namespace, volumes=NEVER_MOUNTED)
    wait_for_node_of(kube, "whole")
    ended = mesos_cluster.master.call("GET_TASKS")["get_tasks"].get("completed_tasks", [])
    uid = kube.get("pods", "whole")["metadata"]["uid"]
    assert [amounts(task) for task in mesos_cluster.master.tasks() + ended
            if uid in task["task_id"]["value"]][:1] == [{"cpus": 2.1, "mem": 124}]


@pytest.fixture
def one_dongle(mesos_kube):
    """Advertises it as Kubernetes' manual says, in the capacity alone."""
    def advertise(count):
        mesos_kube.patch("nodes", f"{NODE}/status", {"status": {"capacity": {DONGLE: count}}})
        wait_for(f"{count} to be allocatable", lambda: mesos_kube.get("nodes", NODE)["status"],
                 until=lambda status: status["allocatable"].get(DONGLE) == count)

    wait_for("the Node", lambda: mesos_kube.get("nodes", NODE))
    advertise("1")
    yield
    advertise(None)


def test_a_nodes_extended_resource_is_shared_out_and_preempted_for(mesos_kube, one_dongle):
    kube = mesos_kube
    needs = {"resources": {"limits": {DONGLE: "1"}}}
    create_pod(kube, "low", needs)
    assert wait_until_ready(kube, "low")["spec"]["nodeName"] == NODE
    create_pod(kube, "equal", needs)
    wait_for_refusal(kube, "equal", f"needs 1 of {DONGLE}, and other pods leave less")

    kube.create({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass",
                 "metadata": {"name": kube.namespace}, "value": 1000})
    create_pod(kube, "high", needs, priorityClassName=kube.namespace)
    wait_for_event(kube, "low", "Preempted")
    assert wait_for_node_of(kube, "high") == NODE
    assert "nodeName" not in kube.get("pods", "equal")["spec"]
