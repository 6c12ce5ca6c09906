"""Minion's verdicts on placement rules, beside the stock kube-scheduler's on the same nodes."""

import pytest

from cluster import wait_for
from scheduling import HOSTNAME, NEVER_MOUNTED, create_pod, stock_scheduler_in, tasks_of

pytestmark = pytest.mark.full

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NODES = {"agent-1": {"labels": {"zone": "east", "cores": "4"}, "taints": None},
         "agent-2": {"labels": {"zone": "east", "disk": "ssd"},
                     "taints": [{"key": "team", "value": "red", "effect": "NoSchedule"}]}}
TOLERANT = [{"operator": "Exists"}]


def nodes_with(*terms):
    return {"affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [
        {"matchExpressions": [{"key": key, "operator": operator, "values": values}]}
        for key, operator, *values in terms]}}}}


def pods_with(kind, app, key, **more):
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key, **more}
    return {"affinity": {kind: {REQUIRED: [term]}}}


def spread(key, skew):
    return {"topologySpreadConstraints": [{
        "labelSelector": {"matchLabels": {"app": "web"}}, "topologyKey": key, "maxSkew": skew,
        "whenUnsatisfiable": "DoNotSchedule", "nodeAffinityPolicy": "Ignore"}]}


# Two pods of "web" are on agent-1, and they shun the pods of "shunned".
CASES = {
    "less": nodes_with(("cores", "Lt", "8")),
    "not-in": nodes_with(("disk", "NotIn", "ssd")),
    "either": nodes_with(("cores", "Gt", "8"), ("disk", "Exists")),
    "intolerant": {"tolerations": []},
    "other-value": {"tolerations": [{"key": "team", "value": "blue"}]},
    "other-effect": {"tolerations": [{"key": "team", "value": "red", "effect": "NoExecute"}]},
    "same-host": pods_with("podAffinity", "web", HOSTNAME),
    "same-zone": pods_with("podAffinity", "web", "zone"),
    "no-such-pod": pods_with("podAffinity", "none", "zone"),
    "other-namespace": pods_with("podAffinity", "web", "zone", namespaces=["default"]),
    "other-host": pods_with("podAntiAffinity", "web", HOSTNAME),
    "no-such-domain": pods_with("podAntiAffinity", "web", "disk"),
    "shunned": {},
    "skew-1": spread(HOSTNAME, 1),
    "skew-2": spread(HOSTNAME, 2),
    "unlabelled": spread("disk", 1),
}


@pytest.fixture
def stock_scheduler(mesos_cluster, tmp_path):
    admin = mesos_cluster.control_plane.admin
    for name, node in NODES.items():
        wait_for(f"node {name} to be usable", lambda: admin.get("nodes", name),
                 until=lambda found: not found["spec"].get("taints"))
        admin.patch("nodes", name, {"metadata": {"labels": node["labels"]},
                                    "spec": {"taints": node["taints"]}}, style="merge")
    with stock_scheduler_in(mesos_cluster, tmp_path):
        yield "stock"
    for name, node in NODES.items():
        admin.patch("nodes", name, {"metadata": {"labels": dict.fromkeys(node["labels"])},
                                    "spec": {"taints": None}}, style="merge")


def verdicts(cluster, kube, scheduler):
    """Which of the pods, one for each case and node, are placed."""
    def create(name, app, node, **spec):
        return create_pod(
            kube, name, {"volumeMounts": [{"name": "missing", "mountPath": "/missing"}]},
            labels={"app": app}, schedulerName=scheduler, nodeSelector={HOSTNAME: node},
            volumes=NEVER_MOUNTED, **{"tolerations": TOLERANT, **spec})

    for name in ("web-1", "web-2"):
        web = create(name, "web", "agent-1", **pods_with("podAntiAffinity", "shunned", HOSTNAME))
        wait_for("a task, whoever bound the pod", lambda: tasks_of(cluster, web))
    for case, spec in CASES.items():
        for node in NODES:
            create(f"{case}-on-{node}", case, node, **spec)

    def placed():
        return {pod["metadata"]["name"]: "nodeName" in pod["spec"] for pod in kube.list("pods")
                if "nodeName" in pod["spec"] or pod["status"]["conditions"]}

    result = wait_for("a verdict on every pod", placed)
    kube.delete("pods", grace=0)
    return result


def test_verdicts_agree_with_the_stock_schedulers(mesos_cluster, mesos_kube, stock_scheduler):
    expected = verdicts(mesos_cluster, mesos_kube, stock_scheduler)
    assert set(expected.values()) == {True, False}
    wait_for("the tasks to end", mesos_cluster.master.tasks, until=lambda tasks: not tasks)
    assert verdicts(mesos_cluster, mesos_kube, "default-scheduler") == expected
