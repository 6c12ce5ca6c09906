"""A real cluster on one machine, for the end-to-end tests and the quickstart.

    with Cluster() as cluster:
        cluster.start_infrastructure(agents=2)
        cluster.start_scheduler()
        cluster.control_plane.admin.kubectl("get", "nodes")

The hub holds a bridge, the control plane, the Mesos master and the scheduler. Each node has its
own namespaces, Docker and Mesos agent. Any number of clusters can run at once.

| Variable                 | Meaning                                                       |
|--------------------------|---------------------------------------------------------------|
| MINION_BIN_DIR           | where minion and minion-scheduler are (build/release/bin)     |
| MESOS_BIN_DIR            | where the real Mesos is (else PATH, else the stand-in)        |
| MINION_TIME_SCALE        | multiplies every deadline (1)                                 |
| MINION_CACHE_DIR         | where downloaded programs stay (/var/cache/minion)            |
| MINION_KUBERNETES_MIRROR | a mirror of the upstream Kubernetes releases                  |
| MINION_COREDNS_MIRROR    | a mirror of the upstream CoreDNS releases                     |
"""

from .cgroups import Cgroup, cgroups_of, memory_cgroup_of
from .cluster import Cluster
from .commands import REPOSITORY
from .control_plane import ControlPlane
from .daemon import Daemon
from .docker import Docker
from .errors import ClusterError
from .host import Host
from .image import BUSYBOX_IMAGE
from .kube import Kube, is_ready
from .mesos import Agent, Master, find_mesos
from .minion import Minion, Scheduler, binary, minion_status
from .node import Node
from .processes import Process
from .waiting import WaitTimeout, in_parallel, scaled, wait_for
from .web import HttpError, Json, Response

__all__ = [
    "Agent", "BUSYBOX_IMAGE", "Cgroup", "Cluster", "ClusterError", "ControlPlane", "Daemon",
    "Docker", "Host", "HttpError", "Json", "Kube", "Master", "Minion", "Node", "Process",
    "REPOSITORY", "Response", "Scheduler", "WaitTimeout", "binary", "cgroups_of", "find_mesos",
    "in_parallel", "is_ready", "memory_cgroup_of", "minion_status", "scaled", "wait_for",
]
