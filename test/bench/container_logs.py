"""What it costs a node to keep its containers' logs in /var/log/pods."""

import contextlib
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import BinaryIO

from cluster import Cluster, Minion, minion_status, wait_for

from .figures import Figure, Series
from .meters import anonymous_mebibytes, cpu_seconds
from .nodes import PlainNode, minion_pids

_BUSY_RATE = 5_000_000


class _LoggingNode(PlainNode):
    minion: Minion

    def _start(self, cluster: Cluster) -> None:
        self.node.start_docker()
        self.minion = cluster.start_minion(self.node, joined=True)

    def restart(self, pods: int, *flags: str) -> None:
        usual = self.minion.command
        self.minion.stop()
        self.minion.start(*flags)
        self.minion.command = usual
        wait_for("the pods to be adopted", lambda: len(minion_status(self.node)[0]["pods"]),
                 until=pods.__eq__)

    def open_outputs(self, stack: contextlib.ExitStack) -> list[BinaryIO]:
        """Writing to these spares the pods from running anything."""
        docker = self.node.docker
        pids = [docker.inspect(each["Id"])["State"]["Pid"]
                for each in docker.containers("io.kubernetes.container.name=main")]
        return [stack.enter_context(open(f"/proc/{pid}/fd/1", "wb", buffering=0)) for pid in pids]


def _write_steadily(outputs: Sequence[BinaryIO], seconds: float, writes: int,
                    text: Callable[[int], bytes]) -> None:
    """Makes that many writes in each second, to one output after another."""
    began = time.monotonic()
    for number in range(round(seconds * writes)):
        time.sleep(max(0.0, began + number / writes - time.monotonic()))
        outputs[number % len(outputs)].write(text(number))
    time.sleep(1)


def _lines(first: int, count: int) -> bytes:
    """Of 100 bytes, a third of which varies."""
    return b"".join(b"level=info path=/api/v1/orders status=200 message=served request=%034x\n"
                    % (number * 0x9E3779B97F4A7C15F39CC0605CEDC835 % (1 << 136))
                    for number in range(first, first + count))


def container_logs(quick: bool) -> Iterator[Figure]:
    pods, seconds = (2, 1) if quick else (110, 20)
    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    with Cluster() as cluster, contextlib.ExitStack() as stack:
        cluster.start_control_plane()
        cluster.start_kube_scheduler()
        node = _LoggingNode(cluster, "logs")
        node.run_pods(pods)
        outputs, dockerd = node.open_outputs(stack), node.node.docker.daemon.pid
        burst = _lines(0, _BUSY_RATE // 1000)

        def shares_of_core(side: str, measure: str, work: Callable[[], object]) -> None:
            pids = {side: minion_pids(node.node)["executor"], f"dockerd {side}": dockerd}
            before = {name: cpu_seconds([pid]) for name, pid in pids.items()}
            work()
            for name, pid in pids.items():
                samples[measure, name].append(100 * (cpu_seconds([pid]) - before[name]) / seconds)

        for side in ["on", "off"] * (1 if quick else 3):
            node.restart(pods, *(["--pod-logs-dir="] if side == "off" else []))
            time.sleep(seconds)
            shares_of_core(side, "quiet", lambda: time.sleep(seconds))
            executor = minion_pids(node.node)["executor"]
            samples["memory", side].append(anonymous_mebibytes(executor))
            samples["dockerd", side].append(anonymous_mebibytes(dockerd))
            shares_of_core(side, "trickle", lambda: _write_steadily(
                outputs, seconds, pods, lambda number: _lines(number, 1)))
            if side == "on":
                shares_of_core(side, "busy", lambda: _write_steadily(
                    outputs[:1], seconds, 10, lambda _: burst))

    def figure(title: str, unit: str, measure: str, peer: str = "off") -> Figure:
        return Figure(title, unit, Series("with the files", samples[measure, "on"]),
                      Series("without" if peer == "off" else "dockerd", samples[measure, peer]))

    yield figure(f"The executor's anonymous memory at {pods} quiet pods", "MiB", "memory")
    yield figure("dockerd's anonymous memory then", "MiB", "dockerd")
    yield figure("The executor's CPU then", "% of a core", "quiet")
    yield figure("Its CPU while each pod prints a line a second", "% of a core", "trickle")
    yield figure("Its CPU while one pod prints 5 MB a second", "% of a core", "busy", "dockerd on")
