"""Checks, all through a chaos run, that pods stay reachable and that their policy holds."""

import contextlib
import time

from chaos_pods import CLOSED_PORT, OPEN_PORT
from cluster import Process
from cluster.waiting import NOT_YET
from pods import container_id


def connects(host, address, port, timeout):
    with contextlib.suppress(OSError), host.connect(address, port, timeout=timeout):
        return True
    return False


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
        if connects(other, address, OPEN_PORT, timeout=5):
            self.answers += 1
            self._servers[node.name] = address, process
        elif known and process.alive and (
                partitions == self.injector.partition_changes and partitions % 2 == 0):
            self._complain(f"{address} on {node.name} does not answer")
        if connects(other, address, CLOSED_PORT, timeout=0.1):
            self._complain(f"{address} on {node.name} is open against its policy")

    def _find_server(self, node):
        seen = self.kube.get("pods", f"resized-{node.name}")
        process = Process.find(node.docker.inspect(container_id(seen))["State"]["Pid"])
        assert process
        return seen["status"]["podIP"], process

    def _complain(self, text):
        self.complaints.append(f"at {time.strftime('%T', time.gmtime())} {text}")
