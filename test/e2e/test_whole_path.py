"""From kubectl, through the scheduler and Mesos, into the executor's cgroup, and out again."""

import json

import pytest

from cluster import cgroups_of, is_ready, wait_for
from pods import container, container_id, docker_containers, pod

pytestmark = pytest.mark.smoke

TASK_ID = "k8s.mesosphere.io/taskId"


def tasks_in_master_state(cluster, key="tasks"):
    return {task["id"]: task for framework in cluster.master.state()["frameworks"]
            for task in framework[key] if task["id"].startswith("pod.")}


def test_a_deployment_runs_in_the_executors_cgroup_and_leaves_nothing(mesos_cluster, mesos_kube):
    cluster, kube = mesos_cluster, mesos_kube
    labels = {"app": "web"}
    server = container("trap 'exit 0' TERM; httpd -f -p 8080 -h /www & wait",
                       ports=[{"containerPort": 8080}],
                       resources={"requests": {"cpu": "300m", "memory": "96Mi"}})
    application = {"apiVersion": "v1", "kind": "List", "items": [
        {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
         "spec": {"replicas": 3, "selector": {"matchLabels": labels},
                  "template": {"metadata": {"labels": labels}, "spec": {"containers": [server]}}}},
        {"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"},
         "spec": {"selector": labels, "ports": [{"port": 80, "targetPort": 8080}]}}]}
    kube.kubectl("apply", "-f", "-", input=json.dumps(application))
    pods = wait_for("3 ready pods", lambda: kube.list("pods"),
                    until=lambda pods: len(pods) == 3 and all(map(is_ready, pods)))
    url = f"http://{kube.get('services', 'web')['spec']['clusterIP']}/"

    container_ids = set()
    for seen in pods:
        node = cluster.node(seen["spec"]["nodeName"])
        agent = cluster.agents[node.name]
        executor_cgroup = agent.cgroup.path / agent.sandboxes()[-1].name
        members = docker_containers(node, seen)
        assert len(members) == 2
        for member in members:
            container_ids.add(member["Id"])
            cgroups = cgroups_of(node.docker.inspect(member["Id"])["State"]["Pid"])
            controllers = {"cpu", "memory", "freezer"} if "memory" in cgroups else {""}
            for controller in controllers:
                assert executor_cgroup in cgroups[controller].parents

        task = wait_for("its task to run", lambda: tasks_in_master_state(cluster)[
            seen["metadata"]["annotations"][TASK_ID]],
            until=lambda task: task["state"] == "TASK_RUNNING")
        assert (task["resources"]["cpus"], task["resources"]["mem"]) == (0.3, 100)
        assert "ports" not in task["resources"]

        assert wait_for("a reply on the host", lambda: node.http(url, timeout=2)).text == "hello\n"
        wait_for("a reply in the pod", lambda: node.docker.exec(
            container_id(seen), "timeout", "5", "wget", "-qO-", url),
            until=lambda result: result == (0, "hello\n"))

    kube.kubectl("delete", "deployment/web", "service/web")

    def leftovers():
        uids = {seen["metadata"]["uid"] for seen in pods}
        return [*kube.list("pods"), *tasks_in_master_state(cluster),
                *(found for node in cluster.nodes for seen in pods
                  for found in docker_containers(node, seen)),
                *(directory for directory in cluster.cgroup.directories()
                  if any(id in directory.name for id in container_ids)),
                *(path for node in cluster.nodes for uid in uids
                  for root in (node.runtime_dir, node.host_dir)
                  for path in root.rglob(uid))]

    wait_for("no pod, task, container, cgroup or volume to be left", leftovers,
             until=lambda left: not left)
    ended = tasks_in_master_state(cluster, "completed_tasks")
    assert {ended[seen["metadata"]["annotations"][TASK_ID]]["state"] for seen in pods} == {
        "TASK_KILLED"}


def test_a_finished_pod_ends_its_task_and_keeps_its_output(mesos_cluster, mesos_kube):
    cluster, kube = mesos_cluster, mesos_kube
    cases = [("good", 0, "Succeeded", "TASK_FINISHED"), ("bad", 3, "Failed", "TASK_FAILED")]
    for name, code, _, _ in cases:
        kube.create(pod(name, container(f"echo {name}; exit {code}"), restartPolicy="Never"))
    for name, _, phase, state in cases:
        seen = kube.wait_for_phase(name, phase)
        task = wait_for("its task to end", lambda: tasks_in_master_state(
            cluster, "completed_tasks")[seen["metadata"]["annotations"][TASK_ID]])
        assert task["state"] == state
        node = cluster.node(seen["spec"]["nodeName"])
        assert not docker_containers(node, seen, stopped=False)
        assert node.docker.logs(container_id(seen)) == f"{name}\n"
        assert node.docker.inspect(container_id(seen))["HostConfig"]["Memory"] == 0

        kube.delete("pods", name)
        wait_for("its container to go", lambda: docker_containers(node, seen),
                 until=lambda left: not left)
