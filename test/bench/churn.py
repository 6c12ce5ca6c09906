"""An hour of pods coming and going through Mesos. No process of Minion's may grow."""

import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial

from cluster import Cluster, is_ready, wait_for

from . import objects
from .figures import Figure, Series
from .meters import anonymous_mebibytes, descriptors, threads
from .nodes import MesosNode, minion_pids

_METERS = (("memory", "MiB", anonymous_mebibytes, 1.05), ("descriptors", "open", descriptors, 1.05),
           ("threads", "running", threads, 1.0))


def _one_round(node: MesosNode, number: int) -> None:
    """A server behind a new Service, a pod that finishes, and one that fits nowhere."""
    kube, name = node.kube, f"round-{number}"
    server = node.pod({
        "ports": [{"containerPort": 8080}], "volumeMounts": [{"name": "c", "mountPath": "/c"}],
        "readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 1},
        "livenessProbe": {"exec": {"command": ["true"]}, "periodSeconds": 1}},
        volumes=[{"name": "c", "configMap": {"name": name}}])
    job = node.pod({"command": ["echo", name]}, restartPolicy="Never")
    kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}})
    service = kube.create(objects.service(name, selector={"app": "web"}))
    objects.create_all(kube, [server, job, node.pod({"resources": {"requests": {"cpu": "999"}}})])
    wait_for("the server", partial(kube.get, "pods", server["metadata"]["name"]), until=is_ready)
    wait_for("its Service", lambda: node.node.http(f"http://{service['spec']['clusterIP']}/",
                                                   timeout=0.5))
    kube.kubectl("exec", server["metadata"]["name"], "--", "true")
    kube.wait_for_phase(job["metadata"]["name"], "Succeeded")
    kube.request("GET", kube.path("pods", job["metadata"]["name"] + "/log"))
    node.remove_pods()
    kube.delete("services", name)
    kube.delete("configmaps", name)


def churn(quick: bool) -> Iterator[Figure]:
    seconds, rest = (10, 0) if quick else (3600, 3)
    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    with Cluster() as cluster:
        cluster.start_control_plane()
        node = MesosNode(cluster, "mesos")
        # A process that is replaced fails the run, since its pid is no longer there to measure.
        pids = {**minion_pids(node.node), "scheduler": cluster.scheduler.pid}
        end, rounds = time.monotonic() + seconds, 0
        while time.monotonic() < end or rounds < 4:
            rounds += 1
            _one_round(node, rounds)
            cluster.hub.http(f"{cluster.scheduler.url}/metrics")
            time.sleep(rest)
            for process, pid in pids.items():
                for name, _, meter, _ in _METERS:
                    samples[process, name].append(meter(pid))
    quarter = rounds // 4
    for process in pids:
        for name, unit, _, target in _METERS:
            values = samples[process, name]
            yield Figure(f"The {process}'s {name} over {3 * rounds:,} pods", unit,
                         Series("last quarter", values[-quarter:]),
                         Series("second quarter", values[quarter:2 * quarter]), target)
