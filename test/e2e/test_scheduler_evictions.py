"""Preemption, maintenance, drains and rebalancing: all that makes the scheduler end a pod."""

import contextlib
import time

import pytest

from cluster import is_ready, wait_for
from pods import wait_until_ready
from scheduling import (HOSTNAME, PREFIX, controller, create_pod, executor_on, node_spec, pod_spec,
                        ready_nodes, scheduler_flags, wait_for_event, wait_for_node_of,
                        wait_for_refusal)

ON_SECOND = {HOSTNAME: "agent-2"}


def cpus(count):
    return {"resources": {"requests": {"cpu": str(count)}}}


def create_budget(kube, app, min_available):
    kube.create({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
                 "metadata": {"name": app},
                 "spec": {"minAvailable": min_available,
                          "selector": {"matchLabels": {"app": app}}}})
    wait_for("the budget to be summed up", lambda: kube.get("poddisruptionbudgets", app)["status"],
             until=lambda status: status["currentHealthy"] >= max(min_available, 1))


def stopping_script(directory, wait=""):
    """A pod that notes SIGTERM in directory/term, and then ends once `wait` has run."""
    script = f"trap 'touch /out/term; {wait} exit 0' TERM; touch /out/up; sleep 3600 & wait"
    return ({"command": ["sh", "-c", script],
             "volumeMounts": [{"name": "out", "mountPath": "/out"}]},
            {"volumes": [{"name": "out", "hostPath": {"path": str(directory)}}],
             "terminationGracePeriodSeconds": 600})


def disruption_of(kube, name):
    return wait_for(f"{name} to be a target of disruption", lambda: [
        each["reason"] for each in kube.get("pods", name)["status"]["conditions"]
        if (each["type"], each["status"]) == ("DisruptionTarget", "True")])[0]


def wait_for_cordon(kube, cause):
    wait_for(f"agent-2's cordon to be {cause}", lambda: kube.get("nodes", "agent-2"),
             until=lambda node: node["spec"].get("unschedulable", False) == bool(cause)
             and node["metadata"]["annotations"].get(PREFIX + "cordonedFor") == cause)


@contextlib.contextmanager
def maintenance_window(cluster, name):
    def schedule(*windows):
        cluster.master.call("UPDATE_MAINTENANCE_SCHEDULE",
                            update_maintenance_schedule={"schedule": {"windows": windows}})

    schedule({"machine_ids": [{"hostname": name, "ip": cluster.node(name).address}],
              "unavailability": {"start": {"nanoseconds": time.time_ns() + 1800 * 10**9}}})
    try:
        yield
    finally:
        schedule()


def test_a_higher_priority_preempts_within_budgets_and_is_nominated(mesos_kube, tmp_path):
    kube = mesos_kube
    kube.create({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass",
                 "metadata": {"name": kube.namespace}, "value": 1000})
    main, spec = stopping_script(tmp_path, "until [ -e /out/go ]; do sleep 0.1; done;")
    create_pod(kube, "victim", {**main, **cpus(14)}, labels={"app": "victim"},
               nodeSelector=ON_SECOND, **spec)
    wait_until_ready(kube, "victim")
    create_budget(kube, "victim", 0)
    # Of the two, it is the one that has run for less time, and so would be the first to go.
    create_pod(kube, "guarded", cpus(14), labels={"app": "guarded"}, nodeSelector=ON_SECOND)
    wait_until_ready(kube, "guarded")
    create_budget(kube, "guarded", 1)

    create_pod(kube, "urgent", cpus(14), priorityClassName=kube.namespace, nodeSelector=ON_SECOND)
    wait_for("a nomination", lambda: kube.get("pods", "urgent")["status"]["nominatedNodeName"],
             until=lambda node: node == "agent-2")
    assert "on node agent-2" in wait_for_event(kube, "victim", "Preempted")
    assert disruption_of(kube, "victim") == "PreemptionByScheduler"
    create_pod(kube, "opportunist", cpus(14), nodeSelector=ON_SECOND)
    wait_for_refusal(kube, "opportunist", "the room on the node is kept for another pod")
    (tmp_path / "go").touch()
    assert wait_for_node_of(kube, "urgent") == "agent-2"
    assert (tmp_path / "term").exists() and is_ready(kube.get("pods", "guarded"))
    assert "nodeName" not in kube.get("pods", "opportunist")["spec"]
    kube.delete("priorityclasses", kube.namespace)


def test_a_maintenance_window_empties_the_node_as_fast_as_the_budget_allows(
        mesos_cluster, mesos_kube):
    kube = mesos_kube
    with contextlib.ExitStack() as stack:
        daemons = stack.enter_context(controller(kube, "DaemonSet", "logs", pod_spec()))
        first_is_closed = stack.enter_context(contextlib.ExitStack())
        first_is_closed.enter_context(node_spec(kube, "agent-1", unschedulable=True))
        create_pod(kube, "probe", nodeSelector={HOSTNAME: "agent-1"})
        wait_for_refusal(kube, "probe", "cordoned")
        pods = stack.enter_context(controller(kube, "ReplicaSet", "db", pod_spec(), replicas=2))
        wait_for("two pods", pods, until=lambda found: ready_nodes(found) == ["agent-2"] * 2)
        before = wait_for("the daemons", daemons, until=lambda found: len(ready_nodes(found)) == 2)
        create_budget(kube, "db", 1)

        with maintenance_window(mesos_cluster, "agent-2"):
            wait_for_cordon(kube, "maintenance")
            [last] = wait_for("one pod to be left",
                              lambda: [pod for pod in pods() if "nodeName" in pod["spec"]],
                              until=lambda bound: len(bound) == 1)
            assert "PodDisruptionBudget db" in wait_for_event(kube, last["metadata"]["name"],
                                                              "EvictionBlocked")
            first_is_closed.close()
            wait_for("both to move", pods,
                     until=lambda found: ready_nodes(found) == ["agent-1"] * 2)
        wait_for_cordon(kube, None)
        assert [pod["metadata"]["uid"] for pod in daemons()] == [
            pod["metadata"]["uid"] for pod in before]


def test_a_drain_ends_pods_gracefully_and_the_agent_works_once_reactivated(
        mesos_cluster, mesos_kube, tmp_path):
    kube, master = mesos_kube, mesos_cluster.master
    agent = {"agent_id": {"value": mesos_cluster.agents["agent-2"].id}}
    main, spec = stopping_script(tmp_path, "until [ -e /out/go ]; do sleep 0.1; done;")
    create_pod(kube, "web", main, nodeSelector=ON_SECOND, **spec)
    wait_until_ready(kube, "web")
    wait_for("the trap to be set", (tmp_path / "up").exists)

    master.call("DRAIN_AGENT", drain_agent=agent)
    try:
        wait_for_cordon(kube, "drain")
        wait_for("the pod to be asked to stop", (tmp_path / "term").exists)
        assert executor_on(mesos_cluster, "agent-2")
        assert disruption_of(kube, "web") == "TerminationByKubelet"
    finally:
        (tmp_path / "go").touch()
        kube.wait_until_gone("pods", "web")
        wait_for("the agent to be drained", lambda: [
            each for each in master.agents()
            if each.get("drain_info", {}).get("state") == "DRAINED"])
        master.call("REACTIVATE_AGENT", reactivate_agent=agent)
    wait_for_cordon(kube, None)
    create_pod(kube, "next", nodeSelector=ON_SECOND)
    wait_until_ready(kube, "next")


@pytest.mark.full
def test_the_rebalancer_restores_a_spread(mesos_cluster, mesos_kube):
    kube = mesos_kube
    spec = pod_spec(topologySpreadConstraints=[{
        "labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": HOSTNAME, "maxSkew": 1,
        "whenUnsatisfiable": "DoNotSchedule", "nodeTaintsPolicy": "Honor"}])
    with scheduler_flags(mesos_cluster, "--rebalance-interval=1s"), contextlib.ExitStack() as stack:
        with node_spec(kube, "agent-2", taints=[{"key": "closed", "effect": "NoSchedule"}]):
            create_pod(kube, "probe", nodeSelector=ON_SECOND)
            wait_for_refusal(kube, "probe", "closed")
            pods = stack.enter_context(controller(kube, "ReplicaSet", "web", spec, replicas=4))
            wait_for("four pods", pods, until=lambda found: ready_nodes(found) == ["agent-1"] * 4)
        wait_for("two on each", pods, until=lambda found: len(found) == 4
                 and ready_nodes(found) == ["agent-1", "agent-1", "agent-2", "agent-2"])
        assert len(kube.list("events", fields="reason=Rebalanced")) == 2
