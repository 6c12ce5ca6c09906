"""The three kinds of node that are compared. Each has a Service proxy and a scheduler."""

import abc
import itertools
import time
from functools import partial
from pathlib import Path

from cluster import BUSYBOX_IMAGE, Cluster, Json, Node, is_ready, minion_status, wait_for
from cluster.image import layered_image
from cluster.kubelet import Kubelet, kube_proxy_command
from cluster.processes import process_table

from . import objects

# kube-scheduler has the default name, for the nodes without Mesos.
_MESOS_SCHEDULER = "minion"


def minion_pids(node: Node) -> dict[str, int]:
    status = minion_status(node)[0]
    return {"supervisor": status["pid"],
            **{child["name"]: child["pid"] for child in status["processes"]}}


class MeasuredNode(abc.ABC):
    """A node that is ready for pods once it is made. The cluster must have a control plane."""

    scheduler_name = "default-scheduler"

    def __init__(self, cluster: Cluster, name: str) -> None:
        self.node = cluster.add_node(name)
        self.kube = cluster.control_plane.new_namespace(name)
        self._numbers = itertools.count()
        self._start(cluster)
        wait_for(f"the node {name} to be ready", partial(self.kube.get, "nodes", name),
                 until=lambda node: is_ready(node) and not node["spec"].get("taints"))
        self._running = objects.Arrivals(self.kube, "pods",
                                         lambda pod: pod["status"]["phase"] == "Running")
        # A first pod keeps one-time work, such as starting an executor, out of the figures.
        self.run_pods(1)
        self.remove_pods()

    @abc.abstractmethod
    def _start(self, cluster: Cluster) -> None:
        ...

    @abc.abstractmethod
    def programs(self) -> list[int]:
        """The pids of what Minion replaces, or of Minion."""

    def runtime(self) -> list[int]:
        """The pids of Docker, containerd and their shims."""
        def is_runtime(pid: int) -> bool:
            return self.node.cgroup.holds(pid) and Path(f"/proc/{pid}/comm").read_text().startswith(
                ("containerd", "docker"))

        return [process.pid for process in process_table() if is_runtime(process.pid)]

    def pod(self, container: Json = None, **spec: Json) -> Json:
        return objects.pod(f"web-{next(self._numbers)}", container, {"app": "web"},
                           schedulerName=self.scheduler_name,
                           nodeSelector={"kubernetes.io/hostname": self.node.name}, **spec)

    def run_pods(self, count: int) -> float:
        """The seconds from the first request until a watch shows them all Running."""
        begun = time.monotonic()
        objects.create_all(self.kube, (self.pod() for _ in range(count)))
        return self._running.last_of(count) - begun

    def remove_pods(self) -> None:
        self.kube.delete("pods")
        wait_for("the pods to go", lambda: len(self.kube.list("pods")), until=lambda n: n == 0)


class StockNode(MeasuredNode):
    def _start(self, cluster: Cluster) -> None:
        kubelet = Kubelet(self.node, cluster.credentials, insecure_registries=[])
        kubelet.load_image(layered_image([BUSYBOX_IMAGE], Cmd=["sh"]))
        proxy = self.node.start("kube-proxy", *kube_proxy_command(self.node, cluster.credentials))
        self._pids = [kubelet.daemon.pid, proxy.pid]

    def programs(self) -> list[int]:
        return self._pids


class PlainNode(MeasuredNode):
    def _start(self, cluster: Cluster) -> None:
        self.node.start_docker()
        cluster.start_minion(self.node, joined=True)

    def programs(self) -> list[int]:
        return list(minion_pids(self.node).values())


class MesosNode(PlainNode):
    scheduler_name = _MESOS_SCHEDULER

    def _start(self, cluster: Cluster) -> None:
        self.node.start_docker()
        # Mesos's default, which the tests shorten.
        cluster.start_master("--allocation_interval=1secs")
        self.agent = cluster.start_agent(self.node)
        cluster.control_plane.rename_scheduler(_MESOS_SCHEDULER)
        cluster.start_scheduler(f"--scheduler-name={_MESOS_SCHEDULER}")
