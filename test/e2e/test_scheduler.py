"""Placing pods on the shared cluster, as kubectl's users see it."""

import contextlib
import random

import pytest

from cluster import is_ready, wait_for
from manual_framework import ManualFramework
from pods import wait_until_ready
from scheduling import (HOSTNAME, PREFIX, amounts, controller, create_pod, node_spec, pod_spec,
                        ready_nodes, task_id, tasks_of, wait_for_event, wait_for_node_of,
                        wait_for_refusal)

WITH_HOST_PORTS = {PREFIX + "portMapping": "wildcard"}


def test_each_agent_has_a_ready_node_with_its_capacity(mesos_cluster, mesos_kube):
    for name, agent in mesos_cluster.agents.items():
        node = wait_for(f"node {name}", lambda: mesos_kube.get("nodes", name), until=is_ready)
        assert node["metadata"]["annotations"][PREFIX + "slaveId"] == agent.id
        wait_for(f"{name} to have no taint", lambda: mesos_kube.get("nodes", name)["spec"],
                 until=lambda spec: not spec.get("taints"))
        assert node["status"]["allocatable"] == {
            "cpu": "32", "memory": "16Gi", "ephemeral-storage": "16Gi", "pods": "110"}
        assert {"type": "InternalIP", "address": agent.host.address} in node["status"]["addresses"]


@pytest.mark.smoke
def test_a_pod_is_one_task_with_its_resources_and_its_host_port(mesos_cluster, mesos_kube):
    kube = mesos_kube
    create_pod(kube, "web", {"ports": [{"name": "http", "containerPort": 8080}],
                             "resources": {"requests": {"cpu": "100m"}}}, labels=WITH_HOST_PORTS)
    pod = wait_until_ready(kube, "web")
    port = int(pod["metadata"]["annotations"][PREFIX + "portName_TCP_http"])
    [task] = tasks_of(mesos_cluster, pod)
    assert task["task_id"]["value"] == task_id(pod)
    assert task["name"] == f"web.{kube.namespace}.pod"
    assert amounts(task) == {"cpus": 0.1, "mem": 68, "ports": [port]}
    assert task["limits"] == {"cpus": {"value": "Infinity"}, "mem": {"value": "Infinity"}}
    url = f"http://{pod['status']['hostIP']}:{port}/"
    assert wait_for("a reply", lambda: mesos_cluster.hub.http(url)).text == "hello\n"
    kube.delete("pods", "web")
    wait_for("the task to end", lambda: tasks_of(mesos_cluster, pod), until=lambda left: not left)


@pytest.mark.smoke
def test_a_pod_that_cannot_be_placed_says_why_and_stops_no_other(mesos_kube):
    kube = mesos_kube
    create_pod(kube, "huge", {"resources": {"requests": {"cpu": "64"}}})
    create_pod(kube, "gpu", {"resources": {"limits": {"example.com/gpu": "1"}}})
    create_pod(kube, "role", annotations={PREFIX + "roles": "big"})
    wait_for_refusal(kube, "huge", "0/2 nodes are available: 2 Insufficient cpu (the pod needs 64 ")
    wait_for_refusal(kube, "gpu", "the pod needs 1 of example.com/gpu, and the node has none")
    wait_for_refusal(kube, "role", "--mesos-framework-roles are *")
    assert "64 of CPU" in wait_for_event(kube, "huge", "FailedScheduling")

    kube.patch("pods", "role", {"metadata": {"annotations": {PREFIX + "roles": None}}})
    assert wait_for_node_of(kube, "role")


def test_a_pod_waits_for_resources_and_takes_them_when_they_are_freed(mesos_kube):
    kube = mesos_kube
    for name in ("first", "second"):
        create_pod(kube, name, {"resources": {"requests": {"cpu": "20"}}},
                   nodeSelector={HOSTNAME: "agent-2"})
        assert name == "second" or wait_for_node_of(kube, name) == "agent-2"
    wait_for_refusal(kube, "second", "needs 20 of CPU in role *, and Mesos offers less)")
    kube.delete("pods", "first")
    assert wait_for_node_of(kube, "second") == "agent-2"


def test_a_pod_that_waits_for_resources_keeps_none_from_another_framework(
        mesos_cluster, mesos_kube):
    large = {"resources": {"requests": {"cpu": "20"}}}
    for name in ("first", "second"):
        create_pod(mesos_kube, name, large, nodeSelector={HOSTNAME: "agent-2"})
        assert name == "second" or wait_for_node_of(mesos_kube, name)
    wait_for_refusal(mesos_kube, "second", "Mesos offers less")
    neighbour = ManualFramework(mesos_cluster.master, mesos_cluster.nodes[0])
    try:
        every_agent = {agent.id for agent in mesos_cluster.agents.values()}
        wait_for("the neighbour to be offered every agent", neighbour.offered_agents,
                 until=lambda offered: offered == every_agent)
    finally:
        neighbour.close()


def test_taints_cordons_and_gates_hold_a_pod_back_but_not_one_with_a_node_name(
        mesos_cluster, mesos_kube):
    kube = mesos_kube
    taint = {"key": "team", "value": "red", "effect": "NoSchedule"}
    gated = create_pod(kube, "gated", schedulingGates=[{"name": "example.com/wait"}])
    foreign = create_pod(kube, "foreign", schedulerName="another")
    with node_spec(kube, "agent-1", taints=[taint]):
        with node_spec(kube, "agent-2", unschedulable=True):
            create_pod(kube, "preset", nodeName="agent-2")
            [task] = tasks_of(mesos_cluster, wait_until_ready(kube, "preset"))
            assert task["agent_id"]["value"] == mesos_cluster.agents["agent-2"].id
            create_pod(kube, "plain")
            create_pod(kube, "tolerant", tolerations=[taint])
            wait_for_refusal(kube, "plain", "1 node(s) had untolerated taint(s) (team=red:"
                                            "NoSchedule), 1 node(s) were unschedulable")
            assert wait_for_node_of(kube, "tolerant") == "agent-1"
        assert wait_for_node_of(kube, "plain") == "agent-2"

    assert not tasks_of(mesos_cluster, gated) and not tasks_of(mesos_cluster, foreign)
    kube.patch("pods", "gated", {"spec": {"schedulingGates": None}}, style="merge")
    assert wait_for_node_of(kube, "gated")


def test_a_daemon_set_reaches_every_agent(mesos_kube):
    with controller(mesos_kube, "DaemonSet", "logs", pod_spec()) as pods:
        wait_for("a pod on each agent", pods,
                 until=lambda found: ready_nodes(found) == ["agent-1", "agent-2"])


def test_anti_affinity_keeps_replicas_apart_and_the_one_too_many_says_so(mesos_kube):
    term = {"labelSelector": {"matchLabels": {"app": "db"}}, "topologyKey": HOSTNAME}
    spec = pod_spec(
        affinity={"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}})
    with controller(mesos_kube, "ReplicaSet", "db", spec, replicas=3) as pods:
        found = wait_for("a pod on each agent", pods,
                         until=lambda found: ready_nodes(found) == ["agent-1", "agent-2"])
        [spare] = [pod["metadata"]["name"] for pod in found if "nodeName" not in pod["spec"]]
        wait_for_refusal(mesos_kube, spare, "2 node(s) didn't match pod anti-affinity rules")


@pytest.mark.full
def test_scaling_at_random_ends_with_exactly_the_wanted_pods_and_tasks(mesos_cluster, mesos_kube):
    kube = mesos_kube
    dice = random.Random(5)
    with controller(kube, "Deployment", "web", pod_spec(), replicas=0) as pods:
        for replicas in [*(dice.randrange(9) for _ in range(49)), 4]:
            kube.patch("deployments", "web", {"spec": {"replicas": replicas}})
            wait_for(f"{replicas} pods", lambda: kube.get("deployments", "web")["status"],
                     until=lambda status: status.get("replicas", 0) == replicas)
        found = wait_for("only ready pods", pods,
                         until=lambda found: len(found) == len(ready_nodes(found)) == 4)
        wait_for("only their tasks",
                 lambda: {task["task_id"]["value"] for task in mesos_cluster.master.tasks()},
                 until=lambda tasks: tasks == set(map(task_id, found)))


def test_host_ports_conflict_by_protocol_and_need_not_be_mesoss(mesos_cluster, mesos_kube):
    def create(name, protocol, **spec):
        ports = [{"containerPort": 8080 + index, "hostPort": number, "protocol": protocol}
                 for index, number in enumerate((80, 31050))]
        create_pod(kube, name, {"ports": ports}, **spec)

    kube, node = mesos_kube, mesos_cluster.nodes[0]
    create("tcp", "TCP", nodeSelector={HOSTNAME: node.name})
    [task] = tasks_of(mesos_cluster, wait_until_ready(kube, "tcp"))
    assert amounts(task)["ports"] == [31050]
    reply = wait_for("a reply", lambda: mesos_cluster.hub.http(f"http://{node.address}:80/"))
    assert reply.text == "hello\n"

    create("udp", "UDP", nodeSelector={HOSTNAME: node.name})
    create("placed", "TCP", nodeSelector={HOSTNAME: node.name})
    create("preset", "TCP", nodeName=node.name)
    assert kube.wait_for_phase("preset", "Failed")["status"]["reason"] == "NodePorts"
    wait_for_refusal(kube, "placed", "hostPort 80 is taken")
    wait_until_ready(kube, "udp")
    kube.delete("pods", "tcp", grace=1)
    wait_until_ready(kube, "placed")


@pytest.mark.parametrize("holder", ["a program", "Docker"])
def test_a_pod_gets_another_host_port_if_the_offered_one_is_in_use(mesos_cluster, mesos_kube,
                                                                   holder):
    def run_with_port(name):
        create_pod(mesos_kube, name, {"ports": [{"containerPort": 8080}]}, restartPolicy="Never",
                   labels=WITH_HOST_PORTS, nodeSelector={HOSTNAME: node.name})
        pod = wait_until_ready(mesos_kube, name)
        port = int(pod["metadata"]["annotations"][PREFIX + "port_TCP_8080"])
        assert wait_for("its answer", lambda: node.http(f"http://{node.address}:{port}/"))
        assert [task["task_id"]["value"] for task in tasks_of(mesos_cluster, pod)] == [task_id(pod)]
        return port

    node = mesos_cluster.nodes[holder == "Docker"]
    taken = run_with_port("first") + 1
    with contextlib.ExitStack() as undo:
        if holder == "Docker":
            squatter = node.docker.start_container(
                "sleep", "inf", ExposedPorts={"1/tcp": {}},
                HostConfig={"PortBindings": {"1/tcp": [{"HostPort": str(taken)}]}})
            undo.callback(node.docker.request, "DELETE", f"/containers/{squatter}?force=1")
        else:
            listener = undo.enter_context(node.open_socket())
            listener.bind(("0.0.0.0", taken))
            listener.listen()
        ports = [run_with_port(name) for name in ("second", "third")]
    assert taken not in ports
    assert "is in use" in wait_for_event(mesos_kube, "second", "MesosTaskLost")
    assert "MesosTaskLost" not in [event["reason"] for event in mesos_kube.events("third")]
