"""What the scheduler's tests share: manifests, questions to ask, and a master that can fail."""

import contextlib
import json
import socket
import socketserver
import threading
import time
from collections.abc import Callable, Iterator
from http.server import BaseHTTPRequestHandler

from cluster import BUSYBOX_IMAGE, Cluster, Json, Kube, is_ready, wait_for

PREFIX = "k8s.mesosphere.io/"
HOSTNAME = "kubernetes.io/hostname"
WEB_SERVER = ["httpd", "-f", "-p", "8080", "-h", "/www"]
# A pod with these volumes gets its task and then waits, which spares Docker the work.
NEVER_MOUNTED = [{"name": "missing", "configMap": {"name": "missing"}}]


def pod_spec(container: Json = None, **spec: Json) -> Json:
    main = {"name": "main", "image": BUSYBOX_IMAGE, "command": WEB_SERVER, **(container or {})}
    return {"containers": [main], "terminationGracePeriodSeconds": 0, **spec}


def create_pod(kube: Kube, name: str, container: Json = None, *, labels: Json = None,
               annotations: Json = None, **spec: Json) -> Json:
    metadata = {"name": name, "labels": labels, "annotations": annotations}
    return kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": metadata,
                        "spec": pod_spec(container, **spec)})


@contextlib.contextmanager
def node_spec(kube: Kube, node: str, **spec: Json) -> Iterator[None]:
    kube.patch("nodes", node, {"spec": spec}, style="merge")
    try:
        yield
    finally:
        kube.patch("nodes", node, {"spec": dict.fromkeys(spec)}, style="merge")


@contextlib.contextmanager
def controller(kube: Kube, kind: str, name: str, spec: Json,
               **fields: Json) -> Iterator[Callable[[], list[Json]]]:
    """Yields a function that lists its pods."""
    labels = {"app": name}
    kube.create({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name},
                 "spec": {"selector": {"matchLabels": labels},
                          "template": {"metadata": {"labels": labels}, "spec": spec}, **fields}})
    try:
        yield lambda: kube.list("pods", labels=f"app={name}")
    finally:
        kube.delete(kind, name)


@contextlib.contextmanager
def scheduler_flags(cluster: Cluster, *flags: str) -> Iterator[None]:
    usual = cluster.scheduler.command
    cluster.scheduler.stop()
    cluster.scheduler.start(*flags)
    try:
        yield
    finally:
        cluster.scheduler.stop()
        cluster.scheduler.command = usual
        cluster.scheduler.start()


@contextlib.contextmanager
def timed(what: str) -> Iterator[None]:
    """Prints a figure for docs/failures.md. It judges nothing."""
    began = time.monotonic()
    yield
    print(f"\n{what}: {time.monotonic() - began:.1f} s")


def ready_nodes(pods: list[Json]) -> list[str]:
    return sorted(pod["spec"]["nodeName"] for pod in pods if is_ready(pod))


def wait_until_ready(kube: Kube, name: str) -> Json:
    return wait_for(f"pod {name} to be ready", lambda: kube.get("pods", name), until=is_ready)


def wait_for_node_of(kube: Kube, name: str) -> str:
    spec = wait_for(f"pod {name} to be bound", lambda: kube.get("pods", name),
                    until=lambda pod: pod["spec"]["nodeName"])["spec"]
    return str(spec["nodeName"])


def wait_for_refusal(kube: Kube, name: str, words: str) -> None:
    """Waits until the pod's PodScheduled condition is false, with those words in its message."""
    def refused(conditions: Json) -> bool:
        return any(each["type"] == "PodScheduled" and each["status"] == "False"
                   and words in each["message"] for each in conditions)

    wait_for(f"pod {name} to be refused with {words!r}",
             lambda: kube.get("pods", name)["status"]["conditions"], until=refused)


def wait_for_event(kube: Kube, name: str, reason: str) -> str:
    """The message of an event with that reason."""
    events = wait_for(f"a {reason} event on {name}", lambda: kube.events(name),
                      until=lambda found: any(event["reason"] == reason for event in found))
    return str([event["message"] for event in events if event["reason"] == reason][-1])


def token_with_role(kube: Kube, role: str) -> str:
    """Of a new service account that has that ClusterRole."""
    kube.kubectl("create", "serviceaccount", role)
    kube.kubectl("create", "clusterrolebinding", f"{kube.namespace}-{role}",
                 f"--clusterrole={role}", f"--serviceaccount={kube.namespace}:{role}")
    return kube.kubectl("create", "token", role).stdout.strip()


def task_id(pod: Json) -> str:
    return str(pod["metadata"]["annotations"][PREFIX + "taskId"])


def tasks_of(cluster: Cluster, pod: Json) -> list[Json]:
    return [task for task in cluster.master.tasks()
            if pod["metadata"]["uid"] in task["task_id"]["value"]]


def executor_on(cluster: Cluster, node: str) -> Json:
    """Its ExecutorInfo, or None."""
    listed = cluster.master.call("GET_EXECUTORS").get("get_executors", {}).get("executors", [])
    agent = cluster.agents[node].id
    return next((each["executor_info"] for each in listed if each["agent_id"]["value"] == agent),
                None)


def amounts(holder: Json) -> Json:
    """The resources of a task or an executor, as {"cpus": 0.25, "ports": [31000], ...}."""
    sums: Json = {}
    for resource in holder["resources"]:
        if "scalar" in resource:
            total = sums.get(resource["name"], 0) + resource["scalar"]["value"]
            sums[resource["name"]] = round(total, 3)
        for span in resource.get("ranges", {}).get("range", []):
            sums.setdefault("ports", []).extend(range(span["begin"], span["end"] + 1))
    return sums


class MasterRelay(socketserver.ThreadingTCPServer):
    """Passes calls on to the master and keeps them. `intercept` may answer one in its place,
    with a status or a body."""

    daemon_threads = True

    def __init__(self, cluster: Cluster) -> None:
        super().__init__(("", 0), _RelayedCall, bind_and_activate=False)
        self.socket.close()
        self.socket = cluster.hub.open_socket()
        self.socket.bind((cluster.hub.address, 0))
        self.socket.listen(64)
        self.cluster = cluster
        self.address = f"{cluster.hub.address}:{self.socket.getsockname()[1]}"
        self.calls: list[Json] = []
        self.intercept: Callable[[Json], int | dict[str, Json] | None] = lambda call: None

    def of_type(self, kind: str) -> list[Json]:
        return [call for call in self.calls if call["type"] == kind]

    def answer_next(self, kind: str, status: int) -> None:
        """The next call of that type gets this status, and never reaches the master."""
        statuses = [status]
        self.intercept = lambda call: statuses.pop() if call["type"] == kind and statuses else None


class _RelayedCall(BaseHTTPRequestHandler):
    server: MasterRelay

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["Content-Length"]))
        call = json.loads(body)
        self.server.calls.append(call)
        if answer := self.server.intercept(call):
            status, text = (answer, "") if isinstance(answer, int) else (200, json.dumps(answer))
            self.wfile.write(f"HTTP/1.1 {status} -\r\nContent-Length: {len(text)}\r\n"
                             f"Connection: close\r\n\r\n{text}".encode())
            return
        hub = self.server.cluster.hub
        head = "".join(f"{name}: {value}\r\n" for name, value in self.headers.items())
        with contextlib.suppress(OSError), hub.connect(hub.address, 5050) as master:
            master.settimeout(None)
            master.sendall(f"POST {self.path} HTTP/1.1\r\n{head}\r\n".encode() + body)
            threading.Thread(target=self._end_with_client, args=(master,), daemon=True).start()
            # One call to a connection keeps this simple.
            block = master.recv(65536).replace(b"\r\n", b"\r\nConnection: close\r\n", 1)
            while block:
                self.wfile.write(block)
                block = master.recv(65536)

    def _end_with_client(self, master: socket.socket) -> None:
        with contextlib.suppress(OSError):
            self.connection.recv(1)
        with contextlib.suppress(OSError):
            master.shutdown(socket.SHUT_RDWR)


@contextlib.contextmanager
def master_relay(cluster: Cluster) -> Iterator[MasterRelay]:
    with MasterRelay(cluster) as relay:
        threading.Thread(target=relay.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield relay
        finally:
            relay.shutdown()
