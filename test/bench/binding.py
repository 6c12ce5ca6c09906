"""Both schedulers bind a backlog of pods on a real API server, each in a cluster of its own."""

import json
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from cluster import Cluster, Daemon, Kube, binary, is_ready, wait_for
from cluster.tools import find_kubernetes

from . import hollow, objects
from .figures import Figure, Series
from .meters import cpu_seconds, peak_mebibytes

# The rate limit is so high that it holds back neither scheduler.
_QPS = 5000
REQUESTS = {"resources": {"requests": {"cpu": "250m", "memory": "512Mi"}}}


def start_bare_control_plane(cluster: Cluster) -> Kube:
    """No controller writes slices, or taints the nodes, for which nobody sends heartbeats."""
    plane = cluster.start_control_plane(
        api_server_flags=["--disable-admission-plugins=TaintNodesByCondition"])
    plane.controller_manager.stop()
    return plane.admin


def start_minion_scheduler(cluster: Cluster, master: hollow.HollowMaster, agents: int,
                           *flags: str) -> Daemon:
    scheduler = cluster.hub.start(
        "minion-scheduler", binary("minion-scheduler"), f"--mesos-master={master.address}",
        f"--kubeconfig={cluster.credentials.scheduler_kubeconfig()}", f"--kube-api-qps={_QPS}",
        f"--kube-api-burst={_QPS}", *flags)
    wait_for("a Node for each agent",
             lambda: sum(map(is_ready, cluster.control_plane.admin.list("nodes"))) == agents)
    return scheduler


def _minion(cluster: Cluster, agents: int) -> Daemon:
    return start_minion_scheduler(cluster, hollow.HollowMaster(cluster.hub, agents), agents)


def _stock(cluster: Cluster, agents: int) -> Daemon:
    room = {"cpu": str(hollow.CPUS), "memory": f"{hollow.MEBIBYTES}Mi", "pods": "110"}
    objects.create_all(cluster.control_plane.admin, ({
        "apiVersion": "v1", "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name}},
        "status": {"capacity": room, "conditions": [{"type": "Ready", "status": "True"}]}}
        for name in (f"hollow-{number}" for number in range(agents))))
    config = cluster.hub.directory / "kube-scheduler.json"
    config.write_text(json.dumps({
        "apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration",
        "leaderElection": {"leaderElect": False}, "clientConnection": {
            "kubeconfig": str(cluster.credentials.kubeconfig("system:kube-scheduler")),
            "qps": _QPS, "burst": _QPS}}))
    program = find_kubernetes(("kube-scheduler",))["kube-scheduler"]
    return cluster.hub.start("kube-scheduler", program, f"--config={config}", "--secure-port=0")


@dataclass(frozen=True)
class _Run:
    rate: float
    until_announced: float
    cpu: float
    memory: float


def _bind(prepare: Callable[[Cluster, int], Daemon], agents: int, pods: int) -> _Run:
    with Cluster() as cluster:
        kube = start_bare_control_plane(cluster)
        scheduler = prepare(cluster, agents)
        scheduler.stop()
        objects.create_all(kube, (objects.pod(f"web-{n}", REQUESTS) for n in range(pods)))
        bound = objects.Arrivals(kube, "pods", lambda pod: pod["spec"].get("nodeName"))
        announced = objects.Arrivals(kube, "events", lambda event: event["reason"] == "Scheduled")
        begun = time.monotonic()
        scheduler.start()
        return _Run(pods / (bound.last_of(pods) - begun), announced.last_of(pods) - begun,
                    cpu_seconds([scheduler.pid]), peak_mebibytes(scheduler.pid))


def binding(quick: bool) -> Iterator[Figure]:
    agents, pods, rounds = (5, 50, 1) if quick else (500, 5000, 3)
    ours, theirs = zip(*((_bind(_minion, agents, pods), _bind(_stock, agents, pods))
                         for _ in range(rounds)))
    for key, measure, unit, target in (
            ("rate", f"Binding {pods:,} pods on {agents} agents", "a second", 1.0),
            ("until_announced", "Until each has its event", "s", None),
            ("cpu", "Scheduler's CPU", "s", 0.25), ("memory", "Scheduler's peak RSS", "MiB", 0.5)):
        yield Figure(measure, unit, Series("Minion", [getattr(run, key) for run in ours]),
                     Series("kube-scheduler", [getattr(run, key) for run in theirs]), target,
                     more_is_better=key == "rate")
