"""Checks, all through a chaos run, that pods stay reachable and that their policy holds."""

import contextlib
import time

from chaos_pods import CLOSED_PORT, OPEN_PORT
from cluster import Process
from cluster.waiting import NOT_YET, WaitTimeout, wait_for
from pods import container_id


def failure_to_connect(host, address, port, timeout):
    try:
        host.connect(address, port, timeout=timeout).close()
    except OSError as error:
        return error
    return None


def was_ending(process, failure):
    """A container that is being killed loses its server a moment before its first process."""
    if isinstance(failure, ConnectionRefusedError):
        with contextlib.suppress(WaitTimeout):
            wait_for("the container to end", lambda: not process.alive, timeout=30)
    return not process.alive


class NetworkAuditor:
    """Calls a steady pod on each node from the other node, which is on another subnet.

    Once a container has answered it must always answer, unless it ends or a node is cut off.
    """

    def __init__(self, cluster, kube, injector):
        self.cluster, self.kube, self.injector = cluster, kube, injector
        self.complaints = []
        self.answers = 0
        self._servers = {}  # By node: the address and process of a container that has answered.

    def watch(self, stop):
        while not stop.wait(0.2):
            for node, other in zip(self.cluster.nodes, reversed(self.cluster.nodes)):
                with contextlib.suppress(*NOT_YET):
                    self._audit(node, other)

    def _audit(self, node, other):
        known = self._servers.pop(node.name, None)
        address, process = known or self._find_server(node)
        partitions = self.injector.partition_changes
        failure = failure_to_connect(other, address, OPEN_PORT, timeout=5)
        if not failure:
            self.answers += 1
            self._servers[node.name] = address, process
        elif (known and partitions == self.injector.partition_changes and partitions % 2 == 0
              and not was_ending(process, failure)):
            self._complain(f"{address} on {node.name} does not answer: {failure!r}")
        if not failure_to_connect(other, address, CLOSED_PORT, timeout=0.1):
            self._complain(f"{address} on {node.name} is open against its policy")

    def _find_server(self, node):
        seen = self.kube.get("pods", f"resized-{node.name}")
        process = Process.find(node.docker.inspect(container_id(seen))["State"]["Pid"])
        assert process
        return seen["status"]["podIP"], process

    def _complain(self, text):
        self.complaints.append(f"at {time.strftime('%T', time.gmtime())} {text}")
        print(self.complaints[-1], flush=True)
