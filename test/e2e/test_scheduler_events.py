"""The scheduler's events and conditions. With --full, kube-scheduler must give the same."""

import pytest

from cluster import wait_for
from pods import wait_for_event
from scheduling import (HOSTNAME, NEVER_MOUNTED, create_pod, stock_scheduler_in, tasks_of,
                        wait_for_node_of)

ON_SECOND = {HOSTNAME: "agent-2"}
MOST_OF_AN_AGENT = {"resources": {"requests": {"cpu": "20"}}}


@pytest.fixture(params=["default-scheduler", pytest.param("stock", marks=pytest.mark.full)])
def scheduler(request, mesos_cluster, tmp_path):
    if request.param == "stock":
        with stock_scheduler_in(mesos_cluster, tmp_path):
            yield request.param
    else:
        yield request.param


def event_of(kube, scheduler, name, reason):
    """The type and message of the pod's event, which must be the scheduler's."""
    event = wait_for_event(kube, name, reason)
    assert event["reportingComponent"] == scheduler
    assert (event["involvedObject"]["kind"], event["involvedObject"]["apiVersion"]) == ("Pod", "v1")
    assert event["metadata"]["name"] in [
        each["metadata"]["name"] for each in kube.list("events", fields=f"source={scheduler}")]
    return event["type"], event["message"]


def conditions_of(pod, kind):
    return [each for each in pod["status"].get("conditions", []) if each["type"] == kind]


def test_a_pod_that_waits_has_the_phrases_that_tools_look_for(mesos_kube, scheduler):
    kube = mesos_kube
    nobody = {"labelSelector": {"matchLabels": {"app": "nobody"}}, "topologyKey": HOSTNAME}
    cases = {
        "cpu": ({"resources": {"requests": {"cpu": "64"}}}, {}, "Insufficient cpu"),
        "memory": ({"resources": {"requests": {"memory": "1Ti"}}}, {}, "Insufficient memory"),
        "disk": ({"resources": {"requests": {"ephemeral-storage": "1Ti"}}}, {},
                 "Insufficient ephemeral-storage"),
        "gpu": ({"resources": {"limits": {"example.com/gpu": "1"}}}, {},
                "Insufficient example.com/gpu"),
        "selector": ({}, {"nodeSelector": {"disk": "tape"}},
                     "node(s) didn't match Pod's node affinity/selector"),
        "affinity": ({}, {"affinity": {"podAffinity": {
            "requiredDuringSchedulingIgnoredDuringExecution": [nobody]}}},
            "node(s) didn't match pod affinity rules"),
        "spread": ({}, {"topologySpreadConstraints": [
            {**nobody, "topologyKey": "rack", "maxSkew": 1, "whenUnsatisfiable": "DoNotSchedule"}]},
            "node(s) didn't match pod topology spread constraints (missing required label)")}
    wait_for("both nodes to be usable", lambda: kube.list("nodes"), until=lambda nodes: [
        node["spec"].get("taints") for node in nodes] == [None, None])
    for name, (container, spec, _) in cases.items():
        create_pod(kube, name, container, schedulerName=scheduler, **spec)
    for name, (_, _, phrase) in cases.items():
        start = f"0/2 nodes are available: 2 {phrase}"
        [condition] = wait_for(f"the verdict on {name}",
                               lambda: conditions_of(kube.get("pods", name), "PodScheduled"),
                               until=lambda found: found[0]["message"].startswith(start))
        assert (condition["status"], condition["reason"], condition["observedGeneration"]) == (
            "False", "Unschedulable", 1)
        assert event_of(kube, scheduler, name, "FailedScheduling")[0] == "Warning"
        wait_for("the same in an event", lambda: kube.events(name), until=lambda events: any(
            event["message"].startswith(start) for event in events))


def test_a_placement_and_a_preemption(mesos_cluster, mesos_kube, scheduler):
    kube = mesos_kube
    spec = {"schedulerName": scheduler, "nodeSelector": ON_SECOND}
    create_pod(kube, "victim", MOST_OF_AN_AGENT, **spec)
    victim = kube.wait_for_phase("victim")
    assert event_of(kube, scheduler, "victim", "Scheduled") == (
        "Normal", f"Successfully assigned {kube.namespace}/victim to agent-2")

    kube.create({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass",
                 "metadata": {"name": kube.namespace}, "value": 1000})
    urgent = create_pod(kube, "urgent", MOST_OF_AN_AGENT, priorityClassName=kube.namespace,
                        volumes=NEVER_MOUNTED, **spec)
    assert event_of(kube, scheduler, "victim", "Preempted") == (
        "Normal", f"Preempted by pod {urgent['metadata']['uid']} on node agent-2")
    # With no grace period the pod goes at once, and only a watch sees why.
    seen = []
    for change in kube.watch("pods", victim["metadata"]["resourceVersion"]):
        seen += conditions_of(change["object"], "DisruptionTarget")
        if change["type"] == "DELETED":
            break
    assert {(each["status"], each["reason"], each["message"]) for each in seen} == {
        ("True", "PreemptionByScheduler",
         f"{scheduler}: preempting to accommodate a higher priority pod")}
    assert wait_for_node_of(kube, "urgent") == "agent-2"
    wait_for("the victim's task to end", lambda: not tasks_of(mesos_cluster, victim))
    kube.delete("priorityclasses", kube.namespace)
