"""Manifests, and ways to write and await thousands of them."""

import contextlib
import functools
import http.client
import json
import queue
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from cluster import BUSYBOX_IMAGE, ClusterError, Json, Kube, WaitTimeout, in_parallel, scaled

_WRITERS = 8


def pod(name: str, container: Json = None, labels: Json = None, **spec: Json) -> Json:
    """A web server, with the default token volume and no probe."""
    main = {"name": "main", "image": BUSYBOX_IMAGE,
            "command": ["httpd", "-f", "-p", "8080", "-h", "/www"], **(container or {})}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name, "labels": labels},
            "spec": {"containers": [main], "terminationGracePeriodSeconds": 1, **spec}}


def service(name: str, **spec: Json) -> Json:
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
            "spec": {"ports": [{"port": 80, "targetPort": 8080}], **spec}}


def endpoint_slice(name: str, owner: str, addresses: Iterable[str], port: int) -> Json:
    return {"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
            "metadata": {"name": name, "labels": {"kubernetes.io/service-name": owner}},
            "ports": [{"name": "", "port": port}],
            "endpoints": [{"addresses": [address]} for address in addresses]}


def write_all(kube: Kube, method: str, requests: Sequence[tuple[str, Json]]) -> list[Json]:
    """Sends each body to its path, over a few connections. The answers are in the same order."""
    kind = "application/merge-patch+json" if method == "PATCH" else "application/json"
    answers: list[Json] = [None] * len(requests)

    def write(connection: http.client.HTTPConnection, first: int) -> None:
        with contextlib.closing(connection):
            for index in range(first, len(requests), _WRITERS):
                path, body = requests[index]
                connection.request(method, path, json.dumps(body).encode(), {"Content-Type": kind})
                reply = connection.getresponse()
                answers[index] = json.load(reply)
                if reply.status >= 400:
                    raise ClusterError(f"{method} {path}: {answers[index]['message']}")

    in_parallel(*(functools.partial(write, kube.connect(), first)
                  for first in range(min(_WRITERS, len(requests)))))
    return answers


def create_all(kube: Kube, manifests: Iterable[Json]) -> list[Json]:
    return write_all(kube, "POST", [(kube.path(each["kind"]), each) for each in manifests])


def _events_after(kube: Kube, resource: str, version: str) -> Iterator[Json]:
    """The API server ends a watch that falls behind in a burst, so this one begins again."""
    while True:
        for event in kube.watch(resource, version):
            if event.get("type") in (None, "ERROR"):
                raise ClusterError(f"cannot watch {resource}: {event}")
            version = event["object"]["metadata"]["resourceVersion"]
            yield event


def follow(kube: Kube, resource: str, take: Callable[[Json], None]) -> None:
    """From now on, a thread gives `take` each object that changes. It ends with its cluster."""
    listed = kube.request("GET", kube.path(resource), query={"limit": 1}).json()

    def watch() -> None:
        with contextlib.suppress(OSError, ValueError, http.client.HTTPException):
            for event in _events_after(kube, resource, listed["metadata"]["resourceVersion"]):
                take(event["object"])

    threading.Thread(target=watch, daemon=True).start()


class Arrivals:
    """Notes when a watch first shows each object in the wanted state, from now on."""

    def __init__(self, kube: Kube, resource: str, wanted: Callable[[Json], object]) -> None:
        self._resource = resource
        self._times: queue.SimpleQueue[float] = queue.SimpleQueue()
        self._wanted = wanted
        self._seen: set[str] = set()
        follow(kube, resource, self._note)

    def last_of(self, count: int) -> float:
        """Waits for that many more, and returns the moment of the last."""
        for seen in range(count):
            try:
                moment = self._times.get(timeout=scaled(120))
            except queue.Empty:
                raise WaitTimeout(f"only {seen} of {count} {self._resource} came") from None
        return moment

    def _note(self, changed: Json) -> None:
        uid = changed["metadata"]["uid"]
        if uid not in self._seen and self._wanted(changed):
            self._seen.add(uid)
            self._times.put(time.monotonic())
