"""Services under Mesos with default flags, where Kubernetes' controllers make the endpoints."""

import contextlib
import http.server
import threading

import pytest

from cluster import wait_for
from pod_sockets import (TCP, UDP, Place, create_on, create_service, listen, source_seen,
                         wait_until_seen_as)

NAMED_PORTS = {"near": 8080, "far": 9090}


@pytest.fixture(scope="module")
def kube(two_subnets):
    client = two_subnets.control_plane.new_namespace()
    yield client
    client.delete("namespaces", client.namespace)
    client.delete("services")
    client.delete("pods", grace=1)
    wait_for("its pods to go", lambda: not client.list("pods"))


@pytest.fixture(scope="module")
def places(two_subnets, kube):
    """A client, a server beside it, and a server on the other subnet."""
    create_on(kube, "client", "agent-1")
    for name, agent in (("near", "agent-1"), ("far", "agent-3")):
        create_on(kube, name, agent, {"app": "server", "name": name},
                  ports=[{"name": "web", "containerPort": NAMED_PORTS[name]}])
    return [Place(two_subnets, kube, name) for name in ("client", "near", "far")]


def slices_of(kube, service):
    return kube.list("endpointslices", labels=f"kubernetes.io/service-name={service}")


def wait_until_served(client, backend, port, address, kind=TCP):
    with listen(backend, port, kind) as server:
        wait_until_seen_as(client.address, client, server, address)


def test_endpoints_and_slices_list_each_pod_once_with_its_own_port(kube, places):
    client, *servers = places
    address = create_service(kube, "named", {"app": "server"},
                             {"port": 80, "targetPort": "web"})["clusterIP"]
    create_service(kube, "empty", {"app": "none"}, 80)
    expected = sorted((each.name, each.address, NAMED_PORTS[each.name]) for each in servers)
    wait_for("the Endpoints", lambda: sorted(
        (each["targetRef"]["name"], each["ip"], subset["ports"][0]["port"])
        for subset in kube.get("endpoints", "named")["subsets"] for each in subset["addresses"]),
        until=lambda listed: listed == expected)
    for server in servers:
        wait_until_served(client, server, NAMED_PORTS[server.name], (address, 80))

    assert expected == sorted(
        (each["targetRef"]["name"], *each["addresses"], found["ports"][0]["port"])
        for found in slices_of(kube, "named") for each in found["endpoints"] or [])
    [placeholder] = wait_for("a slice", lambda: slices_of(kube, "empty"))
    assert not placeholder["endpoints"] and not placeholder["ports"]
    for name in ("named", "empty"):
        kube.delete("services", name)
        wait_for("its slices to go", lambda: not slices_of(kube, name))


def test_each_port_may_have_a_slice_of_its_own(kube, places):
    client, near, far = places
    backends = {80: (far, 8090), 81: (far, 9090), 82: (near, 8090)}
    spec = create_service(kube, "custom", None, *backends)
    for port in spec["ports"]:
        backend, target = backends[port["port"]]
        kube.create({"apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice",
                     "metadata": {"generateName": "custom-", "labels": {
                         "kubernetes.io/service-name": "custom",
                         "endpointslice.kubernetes.io/managed-by": "tests"}},
                     "addressType": "IPv4", "endpoints": [{"addresses": [backend.address]}],
                     "ports": [{"name": port["name"], "port": target}]})
    for port, (backend, target) in backends.items():
        wait_until_served(client, backend, target, (spec["clusterIP"], port))


def test_tcp_and_udp_on_one_port_come_and_go_separately(kube, places):
    client, _, far = places
    ports = {kind: {"name": name.lower(), "protocol": name, "port": 80}
             for kind, name in ((TCP, "TCP"), (UDP, "UDP"))}
    address = create_service(kube, "both", {"name": "far"}, *ports.values())["clusterIP"], 80
    with listen(far, 80, TCP) as tcp, listen(far, 80, UDP) as udp:
        for kinds in ([TCP, UDP], [TCP], [UDP]):
            kube.patch("services", "both", {"spec": {"ports": [ports[kind] for kind in kinds]}},
                       style="merge")
            wait_for(f"only {kinds} to be served", lambda: [
                server.type for server in (tcp, udp) if source_seen(client, server, address)],
                until=lambda served: served == kinds)


@contextlib.contextmanager
def naming_each_request(place, methods):
    """Serves port 80, and answers with the request's method and path in the header `Seen`."""
    def answer(handler):
        handler.send_response(200)
        handler.send_header("Seen", f"{handler.command} {handler.path}")
        handler.end_headers()

    handler = type("Handler", (http.server.BaseHTTPRequestHandler,),
                   {f"do_{method}": answer for method in methods})
    with http.server.HTTPServer(("", 0), handler, bind_and_activate=False) as server:
        server.socket.close()
        server.socket = listen(place, 80)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def test_the_api_server_passes_every_method_to_a_pod_and_to_a_service(kube, places):
    methods = ("DELETE", "GET", "HEAD", "OPTIONS", "PATCH", "POST", "PUT")
    create_service(kube, "proxied", {"name": "far"}, 80)
    with naming_each_request(places[-1], methods):
        for base in (kube.path("pods", "far:80"), kube.path("services", "proxied:p0")):
            path = f"{base}/proxy/some/path"
            wait_for(path, lambda: kube.request("GET", path))
            assert [kube.request(method, path).headers["Seen"] for method in methods] == [
                f"{method} /some/path" for method in methods]
