"""The rows of docs/failures.md that take a whole cluster. With -s they print how long each took."""

import contextlib
import json
import os
import re
import signal

import pytest

from cluster import Cluster, Process, is_ready, minion_status, wait_for
from pods import (container_id, container_status, docker_containers, minion_process, wait_for_event,
                  wait_until_ready)
from scheduling import (HOSTNAME, PREFIX, controller, create_pod, node_spec, pod_spec, ready_nodes,
                        scheduler_flags, task_id, tasks_of, timed)

WEB = {"ports": [{"containerPort": 8080}]}
ON_FIRST = {HOSTNAME: "agent-1"}


@pytest.fixture(scope="module")
def cluster(cluster_host, tmp_path_factory):
    static_pods = tmp_path_factory.mktemp("static-pods")
    (static_pods / "static.json").write_text(json.dumps(
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "static"}, "spec": pod_spec()}))
    with Cluster() as cluster:
        cluster.start_infrastructure(agents=2, master_flags=["--agent_ping_timeout=2secs"])
        # Host ports and their slices are more that a failure could lose.
        cluster.start_scheduler(f"--static-pods-config={static_pods}", "--host-port-endpoints")
        yield cluster


@pytest.fixture
def kube(cluster):
    client = cluster.control_plane.new_namespace()
    yield client
    client.delete("services")
    wait_for("the pods and their tasks to go",
             lambda: client.delete("pods")["items"] + cluster.master.tasks(),
             until=lambda left: not left)


@pytest.fixture
def node(cluster):
    return cluster.nodes[0]


@pytest.fixture
def kept(cluster, kube):
    """A pod on the first node, behind a Service, beside the static pod."""
    create_pod(kube, "kept", WEB, labels={"app": "kept"}, nodeSelector=ON_FIRST)
    kube.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "kept"},
                 "spec": {"selector": {"app": "kept"}, "ports": [{"port": 8080}]}})
    wait_until_ready(cluster.control_plane.admin, "static-agent-1")
    return wait_until_ready(kube, "kept")


def running(node):
    return {each["Id"]: node.docker.inspect(each["Id"])["State"]["StartedAt"]
            for each in node.docker.containers(stopped=False)}


@contextlib.contextmanager
def unharmed(node, kube, kept):
    """Afterwards the node starts a new pod, and all that ran there still does."""
    before = running(node)
    yield
    with timed("from then until a new pod is ready"):
        create_pod(kube, "later", nodeSelector=ON_FIRST)
        wait_until_ready(kube, "later")
    assert before.items() <= running(node).items()
    assert task_id(wait_until_ready(kube, "kept")) == task_id(kept)


def ready_condition(kube, name):
    return next(each for each in kube.get("nodes", name)["status"]["conditions"]
                if each["type"] == "Ready")


def ready_endpoints(kube):
    return [endpoint for each in kube.list("endpointslices") for endpoint in each["endpoints"] or []
            if endpoint["conditions"]["ready"]]


@pytest.mark.parametrize("part", ["agent", "etcd", *(
    pytest.param(part, marks=pytest.mark.full) for part in ("scheduler", "master", "api-server"))])
def test_killing_one_part_restarts_no_container(cluster, node, kube, kept, part):
    daemon = {"scheduler": cluster.scheduler, "master": cluster.master,
              "agent": cluster.agents[node.name], "etcd": cluster.control_plane.etcd,
              "api-server": cluster.control_plane.api_server}[part]
    with unharmed(node, kube, kept):
        daemon.kill()
        daemon.start()
        wait_for("the API server", lambda: kube.request("GET", "/readyz"))


def test_damaged_checkpoints_are_reported_and_harm_no_pod(cluster, node, kube, kept):
    sandbox = cluster.agents[node.name].sandboxes()[-1]
    wait_for("the task to run", lambda: tasks_of(cluster, kept)[0]["state"] == "TASK_RUNNING")

    def damage(*patterns):
        executor = minion_process(node, "executor")
        os.kill(executor["pid"], signal.SIGSTOP)
        paths = [path for pattern in patterns for root in (sandbox, node.runtime_dir)
                 for path in root.glob(pattern)]
        for path in paths:
            os.truncate(path, path.stat().st_size // 2)
        os.kill(executor["pid"], signal.SIGKILL)
        return paths

    def wait_for_errors(paths):
        executor_log = sandbox / "executor.log"
        wait_for("an error about each file", executor_log.read_text, until=lambda log: all(
            any(" ERROR " in line and path.name in line for line in log.splitlines())
            for path in paths))

    with unharmed(node, kube, kept):
        paths = damage("node.json", "tasks/*.json", "run.json", "static-pods.payload",
                       "pods/*/*/journal.json")
        assert len(paths) >= 6
        wait_for_errors(paths)
        wait_for_event(kube, "kept", "CheckpointDamaged")

    # A new sandbox needs the host ports, which only the damaged record and the pod held.
    [pod_sandbox] = docker_containers(node, kept, "POD")
    node.docker.request("POST", f"/containers/{pod_sandbox['Id']}/kill")
    wait_for("a restart", lambda: container_status(kube.get("pods", "kept"))["restartCount"])
    port = kept["metadata"]["annotations"][PREFIX + "port_TCP_8080"]
    wait_for("a reply", lambda: cluster.hub.http(f"http://{node.address}:{port}/", timeout=2))
    kube.delete("pods", "kept")
    wait_for("the task to end", lambda: not tasks_of(cluster, kept))


@pytest.mark.full
def test_a_launch_and_a_kill_that_the_executor_missed_are_made_good(cluster, node, kube, kept):
    executor = minion_process(node, "executor")["pid"]
    os.kill(executor, signal.SIGSTOP)
    kube.delete("pods", "kept", grace=0)
    missed = create_pod(kube, "missed", nodeSelector=ON_FIRST)
    [lost] = wait_for("its launch", lambda: tasks_of(cluster, missed))
    wait_for("the launch to reach the agent",
             lambda: node.http(f"{cluster.agents[node.name].url}/state").text,
             until=lambda state: lost["task_id"]["value"] in state)
    os.kill(executor, signal.SIGKILL)
    assert task_id(wait_until_ready(kube, "missed")) != lost["task_id"]["value"]
    wait_for("the deleted pod to go",
             lambda: tasks_of(cluster, kept) + docker_containers(node, kept),
             until=lambda left: not left)


@pytest.mark.parametrize("cause", ["stopped", pytest.param("cut off", marks=pytest.mark.full)])
def test_an_unreachable_agents_node_and_endpoints_are_withdrawn(cluster, node, kube, kept, cause):
    agent = cluster.agents[node.name]
    fail, mend = (agent.kill, agent.start) if cause == "stopped" else (node.disconnect,
                                                                       node.reconnect)
    wait_for("both kinds of endpoint", lambda: len(ready_endpoints(kube)) == 2)
    with unharmed(node, kube, kept):
        fail()
        try:
            wait_for("the master to give up", lambda: len(cluster.master.agents()) == 1)
            with timed("from the master's verdict until the endpoints are gone"):
                wait_for("the node", lambda: ready_condition(kube, node.name), until=lambda ready: (
                    ready["status"], ready["reason"]) == ("False", "MesosAgentUnreachable"))
                wait_for("no endpoint", lambda: ready_endpoints(kube), until=lambda left: not left)
        finally:
            mend()
    wait_for("the endpoints to be back", lambda: len(ready_endpoints(kube)) == 2)


@pytest.mark.full
def test_a_vanished_agents_pods_are_replaced_and_killed_if_it_returns(cluster, node, kube):
    with (scheduler_flags(cluster, "--lost-agent-timeout=5s"),
          controller(kube, "Deployment", "web", pod_spec(), replicas=0) as web):
        with node_spec(kube, "agent-2", unschedulable=True):
            kube.patch("deployments", "web", {"spec": {"replicas": 1}})
            wait_for("its pod", lambda: ready_nodes(web()), until=lambda on: on == ["agent-1"])
        [old] = web()
        node.disconnect()
        try:
            kube.wait_until_gone("nodes", node.name)
            with timed("from the Node's deletion until the pod is replaced"):
                wait_for("another", lambda: ready_nodes(web()),
                         until=lambda nodes: nodes == ["agent-2"], timeout=240)
            assert docker_containers(node, old, stopped=False)
        finally:
            node.reconnect()
        with timed("from the agent's return until the old pod is gone"):
            wait_for("the old pod to go", lambda: docker_containers(node, old),
                     until=lambda left: not left, timeout=240)
        wait_for("the node", lambda: is_ready(kube.get("nodes", node.name)))
        wait_for("its task to end", lambda: not tasks_of(cluster, old))


def test_a_docker_restart_is_reported_and_with_live_restore_harms_no_pod(node, kube, kept):
    node.docker.daemon.kill()
    with timed("until the node says that Docker is away"):
        wait_for("the node", lambda: ready_condition(kube, node.name),
                 until=lambda ready: ready["status"] == "False" and "Docker" in ready["message"])
    with timed("until the pod runs again"):
        node.docker.daemon.start()
        again = wait_for("a restart", lambda: kube.get("pods", "kept"), until=lambda pod: (
            is_ready(pod) and container_id(pod) != container_id(kept)))
    assert task_id(again) == task_id(kept)
    wait_for("the static pod too", lambda: len(running(node)) == 4)
    with unharmed(node, kube, kept):
        node.docker.daemon.kill()
        node.docker.daemon.start("--live-restore")


@pytest.mark.full
def test_a_docker_that_hangs_is_reported_and_harms_no_pod(node, kube, kept):
    with unharmed(node, kube, kept):
        node.docker.daemon.send_signal(signal.SIGSTOP)
        try:
            with timed("until the node says that Docker hangs"):
                wait_for("the node", lambda: ready_condition(kube, node.name), until=lambda ready: (
                    ready["status"] == "False" and "Docker" in ready["message"]))
        finally:
            node.docker.daemon.send_signal(signal.SIGCONT)


@pytest.mark.real_mesos
def test_no_pod_runs_in_a_launch_that_the_master_forgot_during_a_partition(cluster, node, kube,
                                                                           kept):
    """TCP delivers the launch when the partition ends, often after the agent has listed its tasks.
    The stand-in's agent drops what was sent before it registered again."""
    node.disconnect()
    try:
        uid = create_pod(kube, "late", WEB, nodeSelector=ON_FIRST)["metadata"]["uid"]
        wait_for("the master to give up on the agent", cluster.scheduler.output,
                 until=re.compile(f"{uid}.*TASK_UNREACHABLE").search)
    finally:
        node.reconnect()
    late = wait_until_ready(kube, "late")
    assert [task["task_id"]["value"] for task in tasks_of(cluster, late)] == [task_id(late)]
    assert container_status(late)["restartCount"] == 0

    def on_the_agent():
        state = node.http(f"{cluster.agents[node.name].url}/state").json()
        return {task["id"] for executor in state["frameworks"][0]["executors"]
                for task in executor["tasks"] if task["id"].startswith("pod.")}

    wait_for("the agent to hold no other task", on_the_agent,
             until=lambda tasks: tasks == {task_id(late), task_id(kept)})


@pytest.mark.real_mesos
def test_a_pod_whose_port_was_taken_during_a_partition_is_tried_again(cluster, node, kube, kept):
    """The master says that the task has failed before the agent can say that the pod never ran."""
    with node.open_socket() as listener:
        node.docker.daemon.send_signal(signal.SIGSTOP)
        try:
            create_pod(kube, "once", WEB, restartPolicy="Never", nodeSelector=ON_FIRST)
            bound = wait_for("its binding", lambda: kube.get("pods", "once"), until=task_id)
            listener.bind(("", int(bound["metadata"]["annotations"][PREFIX + "port_TCP_8080"])))
            listener.listen()
            node.run("nft", "add table ip cut;"
                     "add chain ip cut out { type filter hook output priority 0; };"
                     "add rule ip cut out tcp dport 5050 drop")
        finally:
            node.docker.daemon.send_signal(signal.SIGCONT)
        try:
            wait_for("the task to fail", cluster.agents[node.name].output,
                     until=re.compile(f"TASK_FAILED.*{task_id(bound)}").search)
            wait_for("the master to give up on the agent", cluster.scheduler.output,
                     until=re.compile(f"{task_id(bound)}.*TASK_UNREACHABLE").search)
        finally:
            node.run("nft", "delete table ip cut")
        after = wait_for("its next task", lambda: kube.get("pods", "once"),
                         until=lambda pod: is_ready(pod) or pod["status"]["phase"] == "Failed")
    assert after["status"]["phase"] == "Running" and task_id(after) != task_id(bound)


@pytest.mark.real_mesos
def test_an_agent_whose_minions_end_the_master_missed_runs_pods_again(new_cluster):
    """The stand-in's agent has one link to its master, and registers again if that breaks."""
    cluster = new_cluster
    cluster.start_infrastructure(agents=1)
    cluster.start_scheduler()
    [node], kube = cluster.nodes, cluster.control_plane.new_namespace()
    create_pod(kube, "web")
    before = wait_until_ready(kube, "web")

    node.run("nft", "add table ip cut;"
             "add chain ip cut out { type filter hook output priority 0; };"
             "add rule ip cut out tcp dport 5050 reject with tcp reset")
    Process.find(minion_status(node)[0]["pid"]).kill()
    wait_for("the agent to have tried to tell the master", cluster.agents[node.name].output,
             until=lambda log: "Forwarding the update TASK_FAILED" in log)
    node.run("nft", "delete table ip cut")

    with timed("until the pod runs again"):
        after = wait_for("a new task", lambda: kube.get("pods", "web"), timeout=180,
                         until=lambda pod: container_id(pod) != container_id(before)
                         and is_ready(pod))
    executors = [each["metadata"]["annotations"][PREFIX + "executorId"] for each in (before, after)]
    assert executors[1] == executors[0] + ".1"
    assert PREFIX + "outdated" not in kube.get("nodes", node.name)["metadata"]["labels"]
