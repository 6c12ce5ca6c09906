"""What a Service does, whichever way the proxy serves it."""

import concurrent.futures
import contextlib
import functools
import os
import socket
import threading

import pytest

from cluster import wait_for
from cluster.network import API_SERVICE_ADDRESS
from proxy_world import DRAINING, SERVER_PORT, TCP, UDP
from proxy_world import answerers, ask, dial, echoes, greeting, world_in

both_protocols = pytest.mark.parametrize("kind", [TCP, UDP], ids=["tcp", "udp"])
MODES = ["nftables", "userspace"]
minion_only = pytest.mark.parametrize("setting", MODES, indirect=True)


@pytest.fixture(scope="module", params=[*MODES, *(
    pytest.param(f"routed-{mode}", marks=pytest.mark.full) for mode in (*MODES, "kube-proxy"))])
def setting(request):
    return request.param


@pytest.fixture(scope="module")
def world(setting, parts, control_plane):
    world, mode = world_in(parts), setting.removeprefix("routed-")
    with contextlib.ExitStack() as stack:
        if mode != setting:
            stack.enter_context(world.routed())
        yield stack.enter_context(world.serving_with_kube_proxy() if mode == "kube-proxy"
                                  else world.serving(f"--proxy-mode={mode}"))


@both_protocols
def test_hosts_and_pods_reach_backends_on_either_node_and_themselves(world, kind):
    service = world.service(world.a1, world.b1)
    for client in (*world.clients, world.a2, world.b2):
        assert answerers(client, service.address, kind) == {"a1", "b1"}, client.name


def test_pods_reach_the_api_server(world):
    tls = world.cluster.credentials.admin.tls()
    for client in world.clients:
        with tls.wrap_socket(dial(client, (API_SERVICE_ADDRESS, 443)),
                             server_hostname="kubernetes.default") as connection:
            connection.sendall(b"GET /version HTTP/1.0\r\n\r\n")
            assert b" 200 OK" in connection.recv(100)


def test_each_named_port_has_its_own_backends(world):
    service = world.service(ports=[{"name": "web", "port": 80}, {"name": "admin", "port": 81}])
    for name, pod in (("web", world.a2), ("admin", world.b2)):
        service.write_slice(name, pod.endpoint, ports=[name])
    world.settle()
    assert [ask(world.a1, (service.address[0], port)) for port in (80, 81)] == ["a2", "b2"]


@minion_only
def test_a_service_with_a_selector_uses_only_host_ports(world):
    with_selector, without = world.service(world.b1), world.service(selector=None)
    for service in (with_selector, without):
        service.write_slice("own", (world.a2.address, SERVER_PORT), manager="someone")
    world.settle()
    for client in (world.one, world.a1):
        assert answerers(client, with_selector.address) == {"b1"}
        assert answerers(client, without.address) == {"a2"}


@both_protocols
def test_node_ports_external_ips_and_load_balancers(world, kind):
    external, balancer = f"192.0.2.{kind}", f"192.0.2.{kind + 10}"
    service = world.service(world.a1, world.b1, type="LoadBalancer", externalIPs=[external])
    set_load_balancer(world, service, balancer)
    for address in (service.node_port(world.one, kind), service.node_port(world.two, kind),
                    (external, 80), (balancer, 80)):
        for client in (world.outside, world.one, world.a1):
            assert answerers(client, address, kind) == {"a1", "b1"}, (client.name, address)


def set_load_balancer(world, service, ip):
    world.kube.patch("services", f"{service.name}/status",
                     {"status": {"loadBalancer": {"ingress": [{"ip": ip}]}}})
    world.settle()


@both_protocols
def test_source_ranges_filter_the_clients_of_the_load_balancers_address(world, kind):
    def let_in():
        names = set()
        for client in (world.outside, world.one, world.a2):
            with contextlib.suppress(OSError):
                ask(client, (balancer, 80), kind, timeout=0.5)
                names.add(client.name)
        return names

    def expect(*clients):
        world.settle()
        wait_for("the right clients", let_in,
                 until=lambda names: names == {client.name for client in clients})

    external, balancer = f"192.0.2.{kind + 20}", f"192.0.2.{kind + 30}"
    service = world.service(world.b1, type="LoadBalancer", externalIPs=[external],
                            loadBalancerSourceRanges=[f"{world.a2.address}/24", "10.78.0.0/15"])
    set_load_balancer(world, service, balancer)
    expect(world.a2)
    for address in ((external, 80), service.node_port(world.one, kind)):
        assert ask(world.outside, address, kind) == "b1"
    for clients in ((world.outside,), (world.one, world.outside)):
        ranges = [f"{client.address}/32" for client in clients]
        world.kube.patch("services", service.name, {"spec": {"loadBalancerSourceRanges": ranges}})
        expect(*clients)
    world.kube.patch("services", service.name, {"spec": {"loadBalancerSourceRanges": None}})
    expect(world.outside, world.one, world.a2)


@minion_only
def test_the_annotation_with_source_ranges_counts_too(world):
    service = world.service(world.b1, type="LoadBalancer")
    world.kube.patch("services", service.name, {"metadata": {"annotations": {
        "service.beta.kubernetes.io/load-balancer-source-ranges":
        f"198.51.100.0/24, {world.a2.address}/32"}}})
    set_load_balancer(world, service, "192.0.2.40")
    assert ask(world.a2, ("192.0.2.40", 80)) == "b1"
    with pytest.raises(OSError):
        ask(world.outside, ("192.0.2.40", 80), timeout=0.5)


def check_health(world, node, service):
    return world.outside.http(
        f"http://{node.address}:{service.spec['healthCheckNodePort']}/healthz", check=False)


def test_the_health_check_says_whether_the_node_has_a_ready_backend(world):
    service = world.service(world.a1, world.a2, type="LoadBalancer", externalTrafficPolicy="Local")
    service.add(world.b1, **DRAINING)
    world.settle()
    for node, status, count in ((world.one, 200, 2), (world.two, 503, 0)):
        reply = wait_for("an answer", functools.partial(check_health, world, node, service))
        assert (reply.status, reply.json()) == (status, {
            "service": {"namespace": world.kube.namespace, "name": service.name},
            "localEndpoints": count, "serviceProxyHealthy": True})
        assert [reply.headers[name] for name in (
            "Content-Type", "X-Content-Type-Options", "X-Load-Balancing-Endpoint-Weight")] == [
            "application/json", "nosniff", str(count)]
    service.delete()
    world.settle()
    with pytest.raises(ConnectionRefusedError):
        check_health(world, world.one, service)


@minion_only
def test_idle_clients_keep_no_health_check_waiting(world):
    service = world.service(world.a1, type="LoadBalancer", externalTrafficPolicy="Local")
    address = (world.one.address, service.spec["healthCheckNodePort"])
    wait_for("an answer", functools.partial(check_health, world, world.one, service))
    descriptors = f"/proc/{world.proxies[0].pid}/fd"
    before = len(os.listdir(descriptors))
    with contextlib.ExitStack() as idle:
        for _ in range(300):
            idle.enter_context(dial(world.outside, address))
        assert check_health(world, world.one, service).status == 200
        assert len(os.listdir(descriptors)) < before + 140


def test_an_external_ip_takes_only_its_own_port_of_that_address(world):
    world.service(world.a1, externalIPs=[world.two.address])
    assert ask(world.one, (world.two.address, 80)) == "a1"
    assert ask(world.one, (world.two.address, world.b1.host_port)) == "b1"


@both_protocols
def test_without_a_backend_clients_are_refused(world, kind):
    service = world.service(type="NodePort")
    service.add(world.a1, ready=False)
    world.settle()
    for client, address in ((world.one, service.address), (world.a1, service.address),
                            (world.outside, service.node_port(world.one, kind))):
        def expect_refusal(timeout=10):
            # A datagram that its own host rejects fails as it is sent, with EPERM.
            with pytest.raises((ConnectionRefusedError, PermissionError)):
                ask(client, address, kind, timeout)
            return True

        if kind == TCP:
            expect_refusal()
        else:  # The kernel sends a client no ICMP error for a second after a redirect.
            wait_for(f"{client.name} to be refused", lambda: expect_refusal(timeout=0.2))


def test_local_traffic_policies(world):
    internal = world.service(world.a1, world.b1, internalTrafficPolicy="Local")
    assert answerers(world.a2, internal.address) == {"a1"}
    assert answerers(world.two, internal.address) == {"b1"}

    external = world.service(world.a1, world.b1, type="NodePort", externalTrafficPolicy="Local")
    assert answerers(world.outside, external.node_port(world.one)) == {"a1"}
    external.remove(world.a1)
    world.settle()
    for client in (world.one, world.a2):
        assert ask(client, external.node_port(world.one)) == "b1"


@minion_only
def test_outsiders_are_refused_where_a_local_policy_has_no_backend(world):
    """kube-proxy drops their packets instead."""
    service = world.service(world.b1, type="NodePort", externalTrafficPolicy="Local")
    with pytest.raises(ConnectionError):
        ask(world.outside, service.node_port(world.one))


@minion_only
@both_protocols
def test_a_client_on_a_pods_link_is_a_pod(world, setting, kind):
    client, backend = world.linked_pods
    service = world.service(type="NodePort", externalTrafficPolicy="Local")
    service.write_slice("far", backend.endpoint, nodeName=world.two.name)
    world.settle()
    seen_as = client.address if setting == "nftables" else client.GATEWAY
    for address in (service.address, service.node_port(world.one, kind)):
        with dial(client, address, kind) as connection:
            assert greeting(connection) == (backend.name, seen_as)


@minion_only
def test_hints_keep_traffic_on_the_node_or_in_its_zone(world):
    def write_hints(for_nodes):
        for pod, zone in ((world.a1, "east"), (world.b1, "west"), (world.b2, "west")):
            nodes = [{"name": pod.node.name}] if for_nodes else []
            service.write_slice(pod.name, pod.endpoint,
                                hints={"forZones": [{"name": zone}], "forNodes": nodes})
        world.settle()

    def expect(pods):
        wait_for(f"answers from {pods}", lambda: answerers(world.a2, service.address),
                 until=lambda seen: seen == pods)

    service = world.service(trafficDistribution="PreferClose")
    write_hints(for_nodes=False)
    expect({"a1", "b1", "b2"})
    world.kube.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": world.one.name}})
    try:
        for zone, pods in (("east", {"a1"}), ("nowhere", {"a1", "b1", "b2"}),
                           ("west", {"b1", "b2"})):
            world.kube.patch("nodes", world.one.name,
                             {"metadata": {"labels": {"topology.kubernetes.io/zone": zone}}})
            expect(pods)
        write_hints(for_nodes=True)
        expect({"a1"})
    finally:
        world.kube.delete("nodes", world.one.name)
    assert service.warnings() == ""


@both_protocols
def test_a_client_keeps_its_backend_until_that_goes(world, kind):
    pods = {pod.name: pod for pod in (world.a2, world.b1, world.b2)}
    service = world.service(*pods.values(), sessionAffinity="ClientIP")
    (first,) = answerers(world.a1, service.address, kind)
    service.add(world.a1)
    world.settle()
    assert answerers(world.a1, service.address, kind) == {first}
    service.remove(pods[first])
    world.settle()
    (second,) = answerers(world.a1, service.address, kind)
    assert second != first


def test_a_draining_backend_serves_until_another_is_ready(world):
    service = world.service()
    service.add(world.a2, **DRAINING)
    service.add(world.b1, ready=False)
    world.settle()
    assert answerers(world.a1, service.address) == {"a2"}
    with dial(world.a1, service.address) as earlier:
        greeting(earlier)
        service.add(world.b1)
        world.settle()
        assert answerers(world.a1, service.address) == {"b1"}
        service.remove(world.a2)
        world.settle()
        assert echoes(earlier)


def test_a_rolling_update_fails_no_request(world):
    order = [world.a1, world.b1, world.a2, world.b2, world.a1]
    service = world.service(order[0])
    done = threading.Event()

    def load(client):
        seen = set()
        while not done.wait(0.005):
            seen.add(ask(client, service.address))
        return seen

    with concurrent.futures.ThreadPoolExecutor() as pool:
        loads = [pool.submit(load, client) for client in (world.a1, world.two)]
        try:
            for old, new in zip(order, order[1:]):
                service.add(old, **DRAINING)
                service.add(new)
                service.remove(old)
                world.settle()
        finally:
            done.set()
    assert all(len(load.result()) > 1 for load in loads)


@minion_only
@pytest.mark.parametrize("first, second", [("a2", "b1"), ("b1", "a2")])
def test_a_udp_flow_follows_its_endpoints(world, first, second):
    """kube-proxy 1.34 leaves the flow with its backend when the last slice is deleted."""
    first, second = getattr(world, first), getattr(world, second)
    service = world.service(first)
    with dial(world.a1, service.address, UDP, timeout=0.1) as flow:
        def answer():
            try:
                return greeting(flow)[0]
            except OSError as error:
                return type(error)

        def expect(outcome):
            wait_for(f"the flow to end in {outcome}", answer, until=lambda seen: seen == outcome)

        expect(first.name)
        service.remove(first)
        expect(ConnectionRefusedError)
        received = len(first.datagrams)
        service.add(second)
        expect(second.name)
        service.delete()
        world.settle()
        wait_for("the flow to end", answer, until=lambda seen: seen != second.name)
        assert len(first.datagrams) == received


def test_a_udp_flow_that_is_older_than_its_service_joins_it(world):
    with dial(world.a1, ("192.0.2.99", 80), UDP, timeout=0.1) as flow:
        flow.send(b"too early")
        world.service(world.b1, externalIPs=["192.0.2.99"])
        assert wait_for("an answer", functools.partial(greeting, flow))[0] == "b1"


def test_a_long_stream_and_the_reply_to_a_half_close_arrive_whole(world):
    payload = os.urandom(8 << 20)
    with dial(world.a1, world.service(world.b1).address) as connection:
        greeting(connection)

        def send():
            connection.sendall(payload)
            connection.shutdown(socket.SHUT_WR)

        threading.Thread(target=send).start()
        assert b"".join(iter(functools.partial(connection.recv, 4096), b"")) == payload + b"bye"


@minion_only
def test_what_is_refused_is_named_and_stops_nothing_else(world, setting):
    service = world.service(world.b1, type="NodePort", externalIPs=["2001:db8::1"], ports=[
        {"name": "tcp", "port": 80, "nodePort": 30005},
        {"name": "other", "port": 81, "protocol": "SCTP"}])
    thief = world.service(world.a2, externalIPs=[service.address[0]])
    sctp = ["81/SCTP is not served"] * (setting == "userspace")
    for part in (*sctp, "2001:db8::1 is not served", "Mesos gives 30000-30009"):
        wait_for(f"an event with {part}", service.warnings, until=lambda text: part in text)
    wait_for("an event about the taken address", thief.warnings,
             until=lambda text: f"{service.name} has it" in text)
    assert answerers(world.a1, service.address) == {"b1"}
    assert ask(world.a1, thief.address) == "a2"
    with pytest.raises(ConnectionRefusedError):
        ask(world.outside, service.node_port(world.one))
