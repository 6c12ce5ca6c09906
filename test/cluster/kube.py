"""A small client of the Kubernetes API, and kubectl with the same identity."""

import contextlib
import copy
import http.client
import json
import socket
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from .commands import Argument, Result
from .errors import ClusterError
from .host import Host
from .pki import Identity
from .waiting import wait_for
from .web import HttpError, Json, Response

_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
_PATCH_TYPES = {"strategic": "application/strategic-merge-patch+json",
                "merge": "application/merge-patch+json", "json": "application/json-patch+json"}

Objects = list[Json]


@dataclass(frozen=True)
class _Resource:
    api_version: str
    plural: str
    namespaced: bool


class Kube:
    """Acts in `namespace`. A resource is named by its plural ("pods") or its kind ("Pod").

    A name may end in a subresource ("web/status"). A refusal raises HttpError.
    """

    def __init__(self, host: Host, server: str, identity: Identity, kubeconfig: Path,
                 kubectl: Path) -> None:
        self.namespace = "default"
        self.kubeconfig = kubeconfig
        self._host = host
        self._server = server
        self._tls = identity.tls()
        self._kubectl = kubectl
        self._resources: dict[str, _Resource] = {}

    def in_namespace(self, namespace: str) -> "Kube":
        """The same client in another namespace. With "" it lists across all of them."""
        other = copy.copy(self)
        other.namespace = namespace
        return other

    def request(self, method: str, path: str, body: Json = None, *,
                query: Mapping[str, object] | None = None,
                headers: Mapping[str, str] | None = None, check: bool = True) -> Response:
        return self._host.http(self._server + path, method, body, query=query, headers=headers,
                               tls=self._tls, check=check, timeout=60)

    def connect(self) -> http.client.HTTPConnection:
        """A connection to the API server, for a stream or for many requests."""
        server = urlsplit(self._server)
        connection = http.client.HTTPConnection(server.netloc)
        connection.sock = self._host.connect(server.hostname or "", server.port or 443,
                                             tls=self._tls)
        connection.sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return connection

    def get(self, resource: str, name: str) -> Json:
        return self.request("GET", self.path(resource, name)).json()

    def find(self, resource: str, name: str) -> Json:
        """Like `get`, but None if there is no such object."""
        try:
            return self.get(resource, name)
        except HttpError as error:
            if error.status != 404:
                raise
            return None

    def list(self, resource: str, *, labels: str = "", fields: str = "") -> Objects:
        query = {"labelSelector": labels, "fieldSelector": fields}
        return list(self.request("GET", self.path(resource), query=query).json()["items"])

    def watch(self, resource: str, version: str = "0") -> Iterator[Json]:
        """Yields each event after that resource version, until the server ends the watch."""
        with contextlib.closing(self.connect()) as connection:
            connection.sock.settimeout(None)
            connection.request("GET", f"{self.path(resource)}?watch=1&resourceVersion={version}")
            yield from map(json.loads, connection.getresponse())

    def create(self, manifest: Json) -> Json:
        """Creates the object in the namespace that it names, else in this client's."""
        scope = self.in_namespace(manifest["metadata"].get("namespace", self.namespace))
        return self.request("POST", scope.path(manifest["kind"]), manifest).json()

    def patch(self, resource: str, name: str, patch: Json, *, style: str = "strategic") -> Json:
        """`style` is "strategic", "merge" or "json"."""
        return self.request("PATCH", self.path(resource, name), patch,
                            headers={"Content-Type": _PATCH_TYPES[style]}).json()

    def delete(self, resource: str, name: str = "", *, grace: int | None = None) -> Json:
        """Without a name, deletes all of the resource. It does not wait."""
        options = {"gracePeriodSeconds": grace, "propagationPolicy": "Background"}
        return self.request("DELETE", self.path(resource, name), options).json()

    def events(self, name: str) -> Objects:
        """The events about the objects of that name."""
        return self.list("events", fields=f"involvedObject.name={name}")

    def wait_for_phase(self, pod: str, phase: str = "Running", *, timeout: float = 120) -> Json:
        def status() -> Json:
            return self.get("pods", pod)["status"]

        wait_for(f"pod {pod} to be {phase}", status, until=lambda seen: seen["phase"] == phase,
                 timeout=timeout)
        return self.get("pods", pod)

    def wait_until_gone(self, resource: str, name: str, *, timeout: float = 120) -> None:
        wait_for(f"{resource}/{name} to be gone", partial(self.find, resource, name),
                 until=lambda found: found is None, timeout=timeout)

    def kubectl(self, *arguments: Argument, check: bool = True, input: str = "",
                timeout: float = 120) -> Result:
        """Runs kubectl on the hub. It defaults to this client's namespace."""
        return self._host.run(*self.kubectl_command(*arguments), check=check, input=input,
                              timeout=timeout)

    def kubectl_command(self, *arguments: Argument) -> Sequence[Argument]:
        """The command line that `kubectl` runs, for callers that start it in the background."""
        scope = [] if self.namespace in ("", "default") else [f"--namespace={self.namespace}"]
        return ["env", f"KUBECONFIG={self.kubeconfig}", f"HOME={self._host.directory}",
                self._kubectl, *scope, *arguments]

    def path(self, resource: str, name: str = "") -> str:
        if resource not in self._resources:
            self._discover()
        if resource not in self._resources:
            raise ClusterError(f"there is no resource {resource!r}; use a plural or a kind")
        found = self._resources[resource]
        parts = ["apis" if "/" in found.api_version else "api", found.api_version]
        if found.namespaced and self.namespace:
            parts += ["namespaces", self.namespace]
        return "/" + "/".join(filter(None, [*parts, found.plural, name]))

    def _discover(self) -> None:
        # The core group and preferred versions come first, and so win a shared name.
        for root in ("/api", "/apis"):
            for group in self.request("GET", root, headers={"Accept": _DISCOVERY}).json()["items"]:
                version = group["versions"][0]
                group_name = group["metadata"].get("name", "")
                api_version = f"{group_name}/{version['version']}".lstrip("/")
                for entry in version.get("resources", []):
                    found = _Resource(api_version, entry["resource"],
                                      entry["scope"] == "Namespaced")
                    self._resources.setdefault(entry["resource"], found)
                    self._resources.setdefault(entry["responseKind"]["kind"], found)


def is_ready(pod_or_node: Json) -> bool:
    return any(condition["type"] == "Ready" and condition["status"] == "True"
               for condition in pod_or_node.get("status", {}).get("conditions", []))
