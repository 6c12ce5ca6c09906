"""Ways to start an upgrade in place, to make it fail, and to check how it has ended."""

import contextlib
import json
import re
import socket
import threading

from cluster import minion_status, wait_for
from cluster.upgrades import roll, running_programs
from scheduling import PREFIX, pod_spec


def annotation(kube, node, name):
    return kube.get("nodes", node)["metadata"]["annotations"].get(PREFIX + name)


def static_pods(directory, **containers):
    """The flag for a pod of each name, whose container has those fields."""
    for old in directory.glob("*.json"):
        old.unlink()
    for name, fields in containers.items():
        (directory / f"{name}.json").write_text(json.dumps(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name},
             "spec": pod_spec(fields)}))
    return f"--static-pods-config={directory}"


def status(cluster, *words):
    return cluster.hub.run(*cluster.scheduler.command_line("status", *words)).stdout


def start_roll(cluster):
    return cluster.hub.start("roll", *cluster.scheduler.command_line("roll"))


def wait_for_trial(node):
    """The pids of the executor and the proxy on trial, and of their supervisor."""
    [instance] = wait_for("a trial", lambda: minion_status(node), until=lambda found: (
        found[0]["upgrade"]["stage"] == "on trial" and found[0]["healthy"]))
    pids = {each["name"]: each["pid"] for each in instance["processes"]}
    with open(f"/proc/{pids['executor']}/stat") as stat:
        return {**pids, "minion": int(stat.read().rpartition(")")[2].split()[1])}


def assert_rolled(outcome):
    assert outcome.returncode == 0, outcome.stdout + outcome.stderr
    assert outcome.stdout.endswith("Every node is up to date.\n")


@contextlib.contextmanager
def going_back(cluster, kube, cause):
    """The block must leave both nodes as they were, and the first one saying why."""
    before = [(annotation(kube, node.name, "revision"), running_programs(node))
              for node in cluster.nodes]
    yield
    node = cluster.nodes[0]
    wait_for("the old minion to say why", lambda: minion_status(node)[0], until=lambda found: (
        found["healthy"] and found["upgrade"]["stage"] == "failed"
        and re.search(cause, found["upgrade"]["message"])))
    assert before == [(annotation(kube, node.name, "revision"), running_programs(node))
                      for node in cluster.nodes]
    assert not list(cluster.agents[node.name].sandboxes()[-1].glob("upgrade/*"))


def assert_roll_fails(cluster, kube, cause):
    with going_back(cluster, kube, cause):
        outcome = roll(cluster)
    assert outcome.returncode == 1
    assert re.search(f"stopped at agent-1: .*{cause}.*; the old minion runs on", outcome.stderr)


@contextlib.contextmanager
def impostor(cluster, answer):
    """A server in the scheduler's place. `answer` is given each connection."""
    def serve():
        with contextlib.suppress(OSError):
            while True:
                with listener.accept()[0] as client, contextlib.suppress(OSError):
                    client.recv(4096)
                    answer(client)

    with cluster.hub.open_socket() as listener:
        listener.bind((cluster.hub.address, 0))
        listener.listen()
        server = threading.Thread(target=serve)
        server.start()
        try:
            yield f"--advertised-address={cluster.hub.address}:{listener.getsockname()[1]}"
        finally:
            listener.shutdown(socket.SHUT_RDWR)
            server.join()


def reply_with(body, length=None):
    head = f"HTTP/1.1 200 OK\r\nContent-Length: {length or len(body)}\r\n\r\n"
    return lambda client: client.sendall(head.encode() + body)
