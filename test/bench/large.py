"""The scheduler with its default flags and 5,000 agents, on a real control plane."""

import base64
import json
import random
import threading
import time
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from cluster import Cluster, Daemon, Json, Kube, binary, is_ready, wait_for

from . import objects
from .binding import start_bare_control_plane
from .figures import Figure, Series
from .hollow import HollowMaster
from .meters import cpu_seconds, peak_mebibytes

# The node controller's default, in seconds.
_GRACE_PERIOD = 50


def start_default_scheduler(cluster: Cluster, master: HollowMaster, *flags: str) -> Daemon:
    return cluster.hub.start(
        "minion-scheduler", binary("minion-scheduler"), f"--mesos-master={master.address}",
        f"--kubeconfig={cluster.credentials.scheduler_kubeconfig()}", *flags)


def write_large_static_pods(directory: Path) -> Path:
    """Their zip has a little over 400 KiB, since their annotations are random."""
    directory.mkdir()
    for number in range(3):
        pod = objects.pod(f"static-{number}", labels={})
        pod["metadata"]["annotations"] = {
            "ballast": base64.b64encode(random.randbytes(135 << 10)).decode()}
        (directory / f"{number}.json").write_text(json.dumps(pod))
    return directory


def _has_stayed_ready(node: Json) -> bool:
    return is_ready(node) and all(
        condition["lastTransitionTime"] <= node["metadata"]["creationTimestamp"]
        for condition in node["status"]["conditions"])


class _Renewals:
    """The moments at which each Node's Lease was renewed."""

    def __init__(self, kube: Kube) -> None:
        self._moments: dict[str, list[float]] = {}
        objects.follow(kube.in_namespace("kube-node-lease"), "leases", self._note)

    def longest_gaps(self) -> list[float]:
        """The longest gap of each Node. The time since its last renewal counts as a gap too."""
        now = time.time()
        return [max(later - earlier for earlier, later in zip(moments, [*moments[1:], now]))
                for moments in list(self._moments.values())]

    def count(self) -> int:
        return sum(map(len, list(self._moments.values())))

    def _note(self, lease: Json) -> None:
        moment = datetime.fromisoformat(lease["spec"]["renewTime"]).timestamp()
        self._moments.setdefault(lease["metadata"]["name"], []).append(moment)


def keep_idle(agents: int, seconds: float) -> Iterator[Figure]:
    with Cluster() as cluster:
        plane = cluster.start_control_plane()
        # The local cluster's range has room for 256 nodes.
        plane.controller_manager.restart("--allocate-node-cidrs=false")
        kube = plane.admin
        renewals = _Renewals(kube)
        usable = objects.Arrivals(kube, "nodes", lambda node: not node["spec"].get("taints"))
        master = HollowMaster(cluster.hub, agents)
        scheduler = start_default_scheduler(cluster, master)
        usable.last_of(agents)

        cordoned = objects.Arrivals(kube, "nodes", lambda node: node["spec"].get("unschedulable"))
        begun, cpu, writes = time.monotonic(), cpu_seconds([scheduler.pid]), renewals.count()
        delays = []
        for number in random.sample(range(agents), agents):
            time.sleep(random.uniform(0, 4))
            drained = time.monotonic()
            master.drain(f"hollow-{number}")
            delays.append(cordoned.last_of(1) - drained)
            if time.monotonic() - begun >= seconds:
                break
        elapsed = time.monotonic() - begun
        load = (cpu_seconds([scheduler.pid]) - cpu) / elapsed
        rate = (renewals.count() - writes) / elapsed
        gaps = renewals.longest_gaps()
        ready = sum(map(_has_stayed_ready, kube.list("nodes")))

    yield Figure("Nodes that stayed Ready", "count", Series("Minion", [ready]),
                 Series("idle agents", [agents]), 1.0, more_is_better=True)
    yield Figure("Longest time between renewals", "s", Series("Minion", gaps, max),
                 Series("grace period", [_GRACE_PERIOD]), 0.5)
    yield Figure(f"Slowest of {len(delays)} drains until its cordon", "s",
                 Series("Minion", delays, max), Series("goal", [3]), 1.0)
    yield Figure("Renewals", "a second", Series("Minion", [rate]),
                 Series("kubelets", [agents / 10]))
    yield Figure("Scheduler's CPU", "cores", Series("Minion", [load]), Series("one core", [1]))


def idle(quick: bool) -> Iterator[Figure]:
    return keep_idle(20, 11) if quick else keep_idle(5000, 150)


def run_executors_everywhere(cluster: Cluster, agents: int) -> Daemon:
    """Gives the stopped scheduler of agents that all run its executor, with large static pods."""
    kube = start_bare_control_plane(cluster)
    master = HollowMaster(cluster.hub, agents)
    registered = objects.Arrivals(kube, "nodes", is_ready)
    static_pods = write_large_static_pods(cluster.hub.directory / "static-pods")
    scheduler = start_default_scheduler(cluster, master, f"--static-pods-config={static_pods}")
    registered.last_of(agents)
    bound = objects.Arrivals(kube, "pods", lambda pod: "nodeName" in pod["spec"])
    kube.create(objects.pod("first"))
    bound.last_of(1)
    scheduler.stop()
    master.run_executor_everywhere()
    return scheduler


def _probe_until(cluster: Cluster, done: threading.Event, answer_times: list[float]) -> None:
    url = f"http://{cluster.hub.address}:10251/livez"
    wait_for("the scheduler to listen", lambda: cluster.hub.http(url))
    while not (answer_times and done.wait(0.05)):
        begun = time.monotonic()
        cluster.hub.http(url)
        answer_times.append(time.monotonic() - begun)


def executors(quick: bool) -> Iterator[Figure]:
    agents = 20 if quick else 5000
    with Cluster() as cluster:
        scheduler = run_executors_everywhere(cluster, agents)
        kube = cluster.control_plane.admin
        bound = objects.Arrivals(kube, "pods", lambda pod: bool(
            pod["metadata"]["name"] == "next" and pod["spec"].get("nodeName")))
        kube.create(objects.pod("next"))
        answer_times: list[float] = []
        done = threading.Event()
        prober = threading.Thread(target=_probe_until, args=(cluster, done, answer_times))
        begun = time.monotonic()
        scheduler.start()
        prober.start()
        try:
            delay = bound.last_of(1) - begun
        finally:
            done.set()
            prober.join()
        memory = peak_mebibytes(scheduler.pid)

    yield Figure(f"Restart on {agents:,} executors until a pod is bound", "s",
                 Series("Minion", [delay]), Series("grace period", [_GRACE_PERIOD]))
    yield Figure("Scheduler's peak RSS", "MiB", Series("Minion", [memory]),
                 Series("the executors' data", [agents * 400 / 1024]), 0.1)
    yield Figure("Slowest answer of /livez", "s", Series("Minion", answer_times, max),
                 Series("a probe's timeout", [1]), 1.0)
