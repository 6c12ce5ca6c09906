"""What the scheduler's tests share: manifests, waits, and look-ups in Mesos."""

import contextlib
import json
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from cluster import BUSYBOX_IMAGE, Cluster, Json, Kube, is_ready, wait_for
from cluster.tools import find_kubernetes

PREFIX = "k8s.mesosphere.io/"
HOSTNAME = "kubernetes.io/hostname"
WEB_SERVER = ["httpd", "-f", "-p", "8080", "-h", "/www"]
# A pod with these volumes gets its task and then waits, which spares Docker the work.
NEVER_MOUNTED = [{"name": "missing", "configMap": {"name": "missing"}}]


def pod_spec(container: Json = None, **spec: Json) -> Json:
    main = {"name": "main", "image": BUSYBOX_IMAGE, "command": WEB_SERVER, **(container or {})}
    return {"containers": [main], "terminationGracePeriodSeconds": 0, **spec}


def create_pod(kube: Kube, name: str, container: Json = None, *, labels: Json = None,
               annotations: Json = None, **spec: Json) -> Json:
    metadata = {"name": name, "labels": labels, "annotations": annotations}
    return kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata,
                        "spec": pod_spec(container, **spec)})


@contextlib.contextmanager
def node_spec(kube: Kube, node: str, **spec: Json) -> Iterator[None]:
    wait_for(f"the Node {node}", lambda: kube.get("nodes", node))
    kube.patch("nodes", node, {"spec": spec}, style="merge")
    try:
        yield
    finally:
        kube.patch("nodes", node, {"spec": dict.fromkeys(spec)}, style="merge")


@contextlib.contextmanager
def controller(kube: Kube, kind: str, name: str, spec: Json,
               **fields: Json) -> Iterator[Callable[[], list[Json]]]:
    """Yields a function that lists its pods."""
    labels = {"app": name}
    kube.create({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name},
                 "spec": {"selector": {"matchLabels": labels},
                          "template": {"metadata": {"labels": labels}, "spec": spec}, **fields}})
    try:
        yield lambda: kube.list("pods", labels=f"app={name}")
    finally:
        kube.delete(kind, name)


@contextlib.contextmanager
def scheduler_flags(cluster: Cluster, *flags: str) -> Iterator[None]:
    usual = cluster.scheduler.command
    cluster.scheduler.stop()
    cluster.scheduler.start(*flags)
    try:
        yield
    finally:
        cluster.scheduler.stop()
        cluster.scheduler.command = usual
        cluster.scheduler.start()


@contextlib.contextmanager
def stock_scheduler_in(cluster: Cluster, directory: Path) -> Iterator[None]:
    """Runs kube-scheduler beside Minion's, for the pods whose schedulerName is "stock"."""
    config = directory / "scheduler.json"
    config.write_text(json.dumps({
        "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": str(cluster.control_plane.admin.kubeconfig)},
        "leaderElection": {"leaderElect": False}, "profiles": [{"schedulerName": "stock"}]}))
    daemon = cluster.hub.start(
        "kube-scheduler", find_kubernetes(("kube-scheduler",))["kube-scheduler"],
        f"--config={config}", "--secure-port=0")
    try:
        yield
    finally:
        daemon.stop()


@contextlib.contextmanager
def timed(what: str) -> Iterator[None]:
    """Prints how long the block took. It asserts nothing."""
    began = time.monotonic()
    yield
    print(f"\n{what}: {time.monotonic() - began:.1f} s")


def ready_nodes(pods: list[Json]) -> list[str]:
    return sorted(pod["spec"]["nodeName"] for pod in pods if is_ready(pod))


def wait_for_node_of(kube: Kube, name: str) -> str:
    spec = wait_for(f"pod {name} to be bound", lambda: kube.get("pods", name),
                    until=lambda pod: pod["spec"]["nodeName"])["spec"]
    return str(spec["nodeName"])


def wait_for_refusal(kube: Kube, name: str, words: str) -> None:
    """Waits until the pod's PodScheduled condition is false, with those words in its message."""
    def refused(conditions: Json) -> bool:
        return any(each["type"] == "PodScheduled" and each["status"] == "False"
                   and words in each["message"] for each in conditions)

    wait_for(f"pod {name} to be refused with {words!r}",
             lambda: kube.get("pods", name)["status"]["conditions"], until=refused)


def wait_for_event(kube: Kube, name: str, reason: str) -> str:
    """The message of an event with that reason."""
    events = wait_for(f"a {reason} event on {name}", lambda: kube.events(name),
                      until=lambda found: any(event["reason"] == reason for event in found))
    return str([event["message"] for event in events if event["reason"] == reason][-1])


def token_with_role(kube: Kube, role: str) -> str:
    """The token of a new service account that has that ClusterRole."""
    kube.kubectl("create", "serviceaccount", role)
    kube.kubectl("create", "clusterrolebinding", f"{kube.namespace}-{role}",
                 f"--clusterrole={role}", f"--serviceaccount={kube.namespace}:{role}")
    return kube.kubectl("create", "token", role).stdout.strip()


def task_id(pod: Json) -> str:
    return str(pod["metadata"]["annotations"][PREFIX + "taskId"])


def tasks_of(cluster: Cluster, pod: Json) -> list[Json]:
    return [task for task in cluster.master.tasks()
            if pod["metadata"]["uid"] in task["task_id"]["value"]]


def executor_on(cluster: Cluster, node: str) -> Json:
    """The ExecutorInfo of the executor on that node, or None."""
    listed = cluster.master.call("GET_EXECUTORS").get("get_executors", {}).get("executors", [])
    agent = cluster.agents[node].id
    return next((each["executor_info"] for each in listed if each["agent_id"]["value"] == agent),
                None)


def end_minion(cluster: Cluster, node: str) -> None:
    """Deletes the node's pods, and has its minion shut down. One that is killed is replaced."""
    admin = cluster.control_plane.admin

    def ask() -> Json:
        for pod in admin.in_namespace("").list("pods", fields=f"spec.nodeName={node}"):
            meta = pod["metadata"]
            if "kubernetes.io/config.mirror" not in meta.get("annotations", {}):
                admin.in_namespace(meta["namespace"]).delete("pods", meta["name"], grace=1)
        if executor := executor_on(cluster, node):
            admin.patch("nodes", node, {"metadata": {"annotations": {PREFIX + "retire": "idle"}}})
        return executor

    wait_for("the minion to end", ask, until=lambda executor: executor is None)


def amounts(holder: Json) -> Json:
    """The resources of a task or an executor, as {"cpus": 0.25, "ports": [31000], ...}."""
    sums: Json = {}
    for resource in holder["resources"]:
        if "scalar" in resource:
            total = sums.get(resource["name"], 0) + resource["scalar"]["value"]
            sums[resource["name"]] = round(total, 3)
        for span in resource.get("ranges", {}).get("range", []):
            sums.setdefault("ports", []).extend(range(span["begin"], span["end"] + 1))
    return sums
