"""The memory and idle CPU of a node's programs."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence

from cluster import Cluster

from . import objects
from .figures import Figure, Series
from .meters import cpu_seconds, peak_mebibytes, pss_mebibytes
from .nodes import MeasuredNode, MesosNode, StockNode

Samples = dict[tuple[str, int], list[float]]


def _measure(kind: type[MeasuredNode], name: str, sizes: Sequence[int], seconds: float) -> Samples:
    """Each node has the machine to itself, since PSS divides what two of them would share."""
    samples: Samples = defaultdict(list)
    with Cluster() as cluster:
        cluster.start_control_plane()
        cluster.start_kube_scheduler()
        node = kind(cluster, name)
        node.kube.create(objects.service("web", selector={"app": "web"}))
        for before, size in zip([0, *sizes], sizes):
            node.run_pods(size - before)
            programs, runtime = node.programs(), node.runtime()
            time.sleep(seconds)
            for _ in range(3):
                used = cpu_seconds(programs)
                time.sleep(seconds if size == sizes[0] else seconds / 10)
                if size == sizes[0]:
                    samples["cpu", size].append(100 * (cpu_seconds(programs) - used) / seconds)
                samples["own", size].append(pss_mebibytes(programs))
                samples["whole", size].append(pss_mebibytes(programs + runtime))
            samples["peak", size].append(sum(map(peak_mebibytes, programs)))
    return samples


def footprint(quick: bool) -> Iterator[Figure]:
    sizes, seconds = ((2, 3), 1) if quick else ((30, 110), 20)
    ours = _measure(MesosNode, "mesos", sizes, seconds)
    theirs = _measure(StockNode, "stock", sizes, seconds)
    peer = "kubelet + kube-proxy"
    for size in sizes:
        yield Figure(f"Memory at {size} pods", "MiB", Series("Minion", ours["own", size]),
                     Series(peer, theirs["own", size]), 0.12)
    yield Figure("Sum of peak RSS", "MiB", Series("Minion", ours["peak", sizes[-1]]),
                 Series("the executor's share", [64]), 1.0)
    yield Figure(f"Idle CPU at {sizes[0]} pods", "% of a core",
                 Series("Minion", ours["cpu", sizes[0]]),
                 Series(peer, theirs["cpu", sizes[0]]), 0.1)
    for size in sizes:
        yield Figure(f"Whole node's memory at {size} pods", "MiB",
                     Series("with Docker", ours["whole", size]),
                     Series("stock, with containerd", theirs["whole", size]))
