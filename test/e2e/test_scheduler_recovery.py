"""The scheduler with static pods and roles, through restarts and lost messages."""

import json
import os
import shutil
import signal

import pytest

from cluster import Cluster, in_parallel, is_ready, minion_status, wait_for
from master_relay import master_relay
from pods import wait_until_ready
from scheduling import (NEVER_MOUNTED, PREFIX, amounts, create_pod, end_minion, executor_on,
                        pod_spec, scheduler_flags, task_id, tasks_of, wait_for_node_of,
                        wait_for_refusal)

AGENTS = {
    "plain": ["--attributes=rack:a;cores:8", "--resources=cpus:8;mem:8192;ports:[31000-31099];"
              "seats:3;example.com/lane:1"],
    "reserved": ["--attributes=rack:b",
                 "--resources=cpus(big):40;mem(big):4096;cpus:0;mem:0;ports:[31000-31099]"],
    "spare": ["--attributes=rack:c", "--resources=cpus:1;mem:512"],
}


def write_static_pod(directory, name, *host_ports):
    ports = [{"containerPort": 8080 + i, "hostPort": port} for i, port in enumerate(host_ports)]
    (directory / f"{name}.json").write_text(json.dumps({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name},
        "spec": pod_spec({"ports": ports})}))


@pytest.fixture(scope="module")
def static_pods(tmp_path_factory):
    directory = tmp_path_factory.mktemp("static-pods")
    write_static_pod(directory, "static", 31000, 8080)
    return directory


@pytest.fixture(scope="module")
def cluster(cluster_host, static_pods):
    """Its scheduler reaches the master through `cluster.relay`."""
    with Cluster() as cluster:
        def start_mesos():
            cluster.start_master("--agent_ping_timeout=2secs")
            for name, flags in AGENTS.items():
                cluster.start_agent(cluster.node(name), *flags)

        plain, reserved, _ = map(cluster.add_node, AGENTS)
        in_parallel(cluster.start_control_plane, start_mesos, plain.start_docker,
                    reserved.start_docker)
        with master_relay(cluster) as cluster.relay:
            cluster.start_scheduler(
                f"--mesos-master={cluster.relay.address}", f"--static-pods-config={static_pods}",
                "--mesos-framework-roles=*,big", "--agent-selector=rack!=c")
            yield cluster


@pytest.fixture
def kube(cluster):
    client = cluster.control_plane.new_namespace()
    cluster.relay.calls.clear()
    yield client
    client.delete("pods", grace=0)
    wait_for("the tasks to end", cluster.master.tasks, until=lambda tasks: not tasks)


def container_of(pod):
    return pod["status"]["containerStatuses"][0]["containerID"]


def identity(kube, name):
    """What changes if a pod is harmed."""
    pod = wait_until_ready(kube, name)
    return task_id(pod), container_of(pod)


def kill_minion(cluster, node):
    [instance] = minion_status(cluster.node(node))
    os.kill(instance["pid"], signal.SIGKILL)


def wait_until_suppressed(cluster):
    def last_word():
        return [call["type"] for call in cluster.relay.calls
                if call["type"] in ("REVIVE", "SUPPRESS")][-1]

    wait_for("offers to be suppressed", last_word, until=lambda word: word == "SUPPRESS")


def test_the_selector_chooses_the_agents_and_attributes_become_labels(cluster, kube):
    nodes = wait_for("two ready nodes", lambda: kube.list("nodes"),
                     until=lambda found: sum(map(is_ready, found)) >= 2)
    assert [node["metadata"]["name"] for node in nodes] == ["plain", "reserved"]
    assert nodes[0]["metadata"]["labels"][PREFIX + "attribute-cores"] == "8"
    leases = kube.in_namespace("kube-node-lease")
    wait_for("an idle node's heartbeat", lambda: leases.get("leases", "plain")["spec"]["renewTime"])


@pytest.mark.static_binary
def test_static_pods_count_in_the_executor_and_their_mirrors_go_with_it(cluster, kube):
    create_pod(kube, "web", {"ports": [{"containerPort": 8080}]}, restartPolicy="Never",
               labels={PREFIX + "portMapping": "wildcard"})
    pod = wait_until_ready(kube, "web")
    assert pod["metadata"]["annotations"][PREFIX + "port_TCP_8080"] == "31001"
    assert amounts(executor_on(cluster, "plain")) == {"cpus": 0.49, "mem": 131, "ports": [31000]}
    admin = cluster.control_plane.admin
    static = wait_until_ready(admin, "static-plain")

    kill_minion(cluster, "plain")
    lost = kube.wait_for_phase("web", "Failed")["status"]
    assert lost["reason"] == "MesosTaskLost"
    assert [(each["status"], each["reason"]) for each in lost["conditions"]
            if each["type"] == "DisruptionTarget"] == [("True", "TerminationByKubelet")]
    wait_for("the next minion's static pod", lambda: admin.get("pods", "static-plain"),
             until=lambda seen: is_ready(seen) and container_of(seen) != container_of(static))
    end_minion(cluster, "plain")
    admin.wait_until_gone("pods", "static-plain")
    wait_for("the node to be ready without a minion", lambda: kube.get("nodes", "plain"),
             until=lambda node: is_ready(node)
             and PREFIX + "executorId" not in node["metadata"]["annotations"])


def test_static_pods_can_be_made_to_run_on_agents_that_have_no_other(cluster, kube):
    admin = cluster.control_plane.admin
    with scheduler_flags(cluster, "--run-on-all-agents"):
        first = wait_until_ready(admin, "static-plain")
        wait_until_ready(admin, "static-reserved")
        wait_for("no task to be left", cluster.master.tasks, until=lambda tasks: not tasks)
        kill_minion(cluster, "plain")
        wait_for("the static pod to run again", lambda: admin.get("pods", "static-plain"),
                 until=lambda pod: is_ready(pod) and container_of(pod) != container_of(first))
    assert executor_on(cluster, "spare") is None


def test_a_pod_whose_executor_dies_gets_a_new_task_on_its_node(cluster, kube):
    create_pod(kube, "web")
    old_task, _ = identity(kube, "web")
    kill_minion(cluster, "plain")
    pod = wait_for("a new task", lambda: kube.get("pods", "web"),
                   until=lambda found: task_id(found) != old_task and is_ready(found))
    wait_for("one running task", lambda: [task["state"] for task in tasks_of(cluster, pod)],
             until=lambda states: states == ["TASK_RUNNING"])


def test_reserved_resources_go_only_to_a_pod_that_names_their_role(cluster, kube):
    rack_b = {PREFIX + "attribute-rack": "b"}
    create_pod(kube, "without", nodeSelector=rack_b)
    create_pod(kube, "with", nodeSelector=rack_b, annotations={PREFIX + "roles": "big"})
    wait_for_refusal(kube, "without", "reserved for role big")
    [task] = tasks_of(cluster, wait_until_ready(kube, "with"))
    assert {each["reservations"][0]["role"] for each in task["resources"]} == {"big"}


def test_a_restart_with_another_configuration_harms_no_pod(cluster, kube, static_pods):
    for name in ("kept", "deleted"):
        create_pod(kube, name)
    before = identity(kube, "kept")
    deleted = wait_until_ready(kube, "deleted")
    executor = executor_on(cluster, "plain")

    cluster.scheduler.kill()
    kube.delete("pods", "deleted")
    create_pod(kube, "added")
    write_static_pod(static_pods, "another")
    cluster.scheduler.port = 10252
    cluster.scheduler.start("--port=10252", "--minion-arg=--max-log-size=1Mi")

    assert wait_until_ready(kube, "added")["spec"]["nodeName"] == "plain"
    assert not [event for event in kube.events("added") if "TASK_ERROR" in event["message"]]
    assert identity(kube, "kept") == before
    assert executor_on(cluster, "plain") == executor
    assert len(cluster.master.frameworks()) == 1
    wait_for("the deleted pod's task to end", lambda: not tasks_of(cluster, deleted))
    wait_for("the node to be marked",
             lambda: kube.get("nodes", "plain")["metadata"]["labels"][PREFIX + "outdated"])


def test_twenty_pods_go_out_in_one_accept_and_then_offers_are_suppressed(cluster, kube):
    cluster.scheduler.stop()
    small = {"resources": {"requests": {"cpu": "100m", "memory": "64Mi"}},
             "volumeMounts": [{"name": "missing", "mountPath": "/missing"}]}
    for number in range(20):
        create_pod(kube, f"small-{number}", small, volumes=NEVER_MOUNTED)
    cluster.scheduler.start()
    for number in range(20):
        assert wait_for_node_of(kube, f"small-{number}") == "plain"
    [accept] = cluster.relay.of_type("ACCEPT")
    assert len(accept["accept"]["operations"][0]["launch"]["task_infos"]) == 20
    wait_until_suppressed(cluster)


def test_an_idle_scheduler_leaves_every_agent_to_another_framework(cluster, kube):
    create_pod(kube, "web")
    wait_for_node_of(kube, "web")
    wait_until_suppressed(cluster)
    body = json.dumps({"type": "SUBSCRIBE", "subscribe": {
        "framework_info": {"user": "root", "name": "neighbour"}}})
    with cluster.hub.connect(cluster.hub.address, 5050) as stream:
        stream.sendall("POST /api/v1/scheduler HTTP/1.1\r\nHost: master\r\n"
                       "Content-Type: application/json\r\nAccept: application/json\r\n"
                       f"Content-Length: {len(body)}\r\n\r\n{body}".encode())
        events = b""
        while b'"plain"' not in events:
            events += stream.recv(65536) or pytest.fail(f"the master said only {events}")
    assert not [each for each in cluster.master.frameworks()
                if each["framework_info"]["name"] == "Kubernetes" and each.get("offers")]


@pytest.mark.parametrize(("kind", "status"), [
    ("REVIVE", 503),
    pytest.param("ACCEPT", 202, marks=pytest.mark.full),
    ("ACKNOWLEDGE", 503),
])
def test_a_call_that_is_lost_costs_only_time(cluster, kube, kind, status):
    cluster.relay.answer_next(kind, status)
    create_pod(kube, "web")
    pod = wait_until_ready(kube, "web")
    wait_for("one running task", lambda: [task["state"] for task in tasks_of(cluster, pod)],
             until=lambda states: states == ["TASK_RUNNING"])
    wait_for("the call to be made again", lambda: len(cluster.relay.of_type(kind)) > 1)


@pytest.mark.full
def test_restarting_the_master_or_the_api_server_harms_no_pod(cluster, kube):
    create_pod(kube, "kept")
    before = identity(kube, "kept")
    for name, daemon in [("master", cluster.master), ("api", cluster.control_plane.api_server)]:
        daemon.kill()
        daemon.start()
        create_pod(kube, f"after-{name}")
        wait_until_ready(kube, f"after-{name}")
        assert identity(kube, "kept") == before
    assert not cluster.relay.of_type("KILL")


@pytest.mark.full
def test_an_unreachable_agent_that_returns_keeps_its_pods_but_for_the_deleted(cluster, kube):
    for name in ("kept", "deleted"):
        create_pod(kube, name)
    before = identity(kube, "kept")
    deleted = wait_until_ready(kube, "deleted")
    cluster.node("plain").disconnect()
    try:
        wait_for("the master to give the agent up", cluster.master.agents,
                 until=lambda agents: len(agents) == 2)
        kube.delete("pods", "deleted", grace=0)
    finally:
        cluster.node("plain").reconnect()
    wait_for("only the kept pod's task",
             lambda: [task["task_id"]["value"] for task in cluster.master.tasks()],
             until=lambda tasks: tasks == [before[0]])
    assert not tasks_of(cluster, deleted)
    assert identity(kube, "kept") == before


@pytest.mark.full
def test_an_agent_that_returns_under_a_new_id_takes_over_its_node_and_pods(cluster, kube):
    create_pod(kube, "web")
    old_task, _ = identity(kube, "web")
    node = kube.get("nodes", "plain")["metadata"]
    agent = cluster.agents["plain"]
    # As when a host crashes, the minion gets no chance to fail the pod, which it would on the
    # signal that makes an agent leave the master. The agent keeps its id in `meta`.
    cluster.scheduler.stop()
    kill_minion(cluster, "plain")
    agent.send_signal(signal.SIGUSR1)
    agent.wait()
    shutil.rmtree(agent.work_dir / "meta")
    agent.start()
    cluster.scheduler.start()
    wait_for("a new task", lambda: kube.get("pods", "web"),
             until=lambda found: task_id(found) != old_task and is_ready(found))
    after = kube.get("nodes", "plain")["metadata"]
    assert after["uid"] == node["uid"]
    assert after["annotations"][PREFIX + "slaveId"] == agent.id
    assert agent.id != node["annotations"][PREFIX + "slaveId"]


def test_an_agents_own_scalar_resources_are_shown_and_taken_from_its_offers(cluster, kube):
    own = {PREFIX + "seats": "3", "example.com/lane": "1"}
    wait_for("them to be allocatable", lambda: kube.get("nodes", "plain")["status"],
             until=lambda status: all(own.items() <= status[field].items()
                                      for field in ("capacity", "allocatable")))
    needs = {"resources": {"limits": {PREFIX + "seats": "2", "example.com/lane": "1"}}}
    create_pod(kube, "first", needs)
    [task] = tasks_of(cluster, wait_until_ready(kube, "first"))
    assert amounts(task) == {"cpus": 0.25, "mem": 68, "seats": 2, "example.com/lane": 1}
    create_pod(kube, "second", needs, volumes=NEVER_MOUNTED)
    wait_for_refusal(kube, "second", "1 of example.com/lane in role *, and Mesos offers less")
    kube.delete("pods", "first")
    assert wait_for_node_of(kube, "second") == "plain"
