"""Large Services: their ports share one list of addresses, and they never crowd out a small one."""

import contextlib
import socket
import threading

import pytest

from pods import wait_for_event
from proxy_world import TCP, UDP, Service, ask, dial, world_in

# The host `outside` answers at every address of this range.
BACKEND_RANGE = "198.18.0.0/24"
PORTS = [{"name": f"p{number}", "port": 100 + number, "protocol": "UDP" if number == 0 else "TCP"}
         for number in range(20)]


@pytest.fixture(scope="module")
def world(parts, control_plane):
    world = world_in(parts)
    with contextlib.ExitStack() as undo:
        for host, route in ((world.outside, ("local", BACKEND_RANGE, "dev", "lo")),
                            (world.one, (BACKEND_RANGE, "via", world.outside.address))):
            host.run("ip", "route", "add", *route)
            undo.callback(host.run, "ip", "route", "delete", *route)
        for port in (9001, 9019):
            listener = undo.enter_context(world.outside.open_socket())
            listener.bind(("0.0.0.0", port))
            listener.listen()
            undo.callback(listener.shutdown, socket.SHUT_RDWR)
            threading.Thread(target=tell_own_address, args=[listener], daemon=True).start()
        yield world


def tell_own_address(listener):
    with contextlib.suppress(OSError):
        while True:
            with listener.accept()[0] as connection:
                connection.sendall("{}:{} client\n".format(*connection.getsockname()).encode())


def set_backends(kube, name, numbers):
    """Each port of the Service leads to the port that is 8,900 higher."""
    content = {"endpoints": [{"addresses": [f"198.18.0.{number}"]} for number in numbers]}
    if kube.find("endpointslices", name):
        return kube.patch("endpointslices", name, content, style="merge")
    return kube.create({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
        "metadata": {"name": name, "labels": {"kubernetes.io/service-name": name}},
        "ports": [{**port, "port": port["port"] + 8900} for port in PORTS], **content})


def wide_service(kube, numbers, **spec):
    service = Service(kube, ports=PORTS, selector=None, **spec)
    set_backends(kube, service.name, numbers)
    return service


def reached(world, service, port, tries=60):
    return {ask(world.one, (service.address[0], port), TCP) for _ in range(tries)}


def backends(numbers, port):
    return {f"198.18.0.{number}:{port}" for number in numbers}


def test_ports_share_one_list_of_addresses_through_changes_and_a_restart(world):
    with world.serving("--proxy-mode=nftables"):
        service = wide_service(world.kube, range(1, 101))
        sticky = wide_service(world.kube, range(200, 240), sessionAffinity="ClientIP")
        for numbers in (range(1, 101), range(90, 130), range(5, 7), range(1, 61)):
            set_backends(world.kube, service.name, numbers)
            if numbers == range(1, 61):
                world.proxies[0].restart()
            world.settle()
            for port in (101, 119):
                found = reached(world, service, port)
                assert found <= backends(numbers, port + 8900)
                assert len(found) >= min(len(numbers), 15)
            [kept] = reached(world, sticky, 101, tries=5)
            assert kept in backends(range(200, 240), 9001)
        rules = world.one.run("nft", "list", "table", "ip", "minion").stdout
        assert rules.count(" : 198.18.0.60") == 1

        server = world.outside.open_socket(UDP)
        with server, dial(world.one, service.address, UDP) as flow:
            server.bind(("0.0.0.0", 9000))
            server.settimeout(flow.gettimeout())
            flow.send(b"hello")
            assert server.recv(100) == b"hello"
        assert "WARN" not in world.proxies[0].output()


@pytest.mark.parametrize("mode", ["nftables", "userspace"])
def test_past_the_bound_only_the_namespace_at_fault_is_limited(world, control_plane, mode):
    greedy = control_plane.new_namespace("greedy")
    with world.serving(f"--proxy-mode={mode}", "--proxy-services-memory=1Mi"):
        modest = wide_service(world.kube, range(1, 251))
        try:
            flood = [wide_service(greedy, range(1, 251)) for _ in range(8)]
            event = wait_for_event(greedy, flood[0].name, "ProxyMemoryExceeded")
            assert "--proxy-services-memory" in event["message"]
            assert ask(world.a1, world.service(world.b1).address) == "b1"
            assert len(reached(world, modest, 119)) > 32
            assert modest.warnings() == ""
            assert reached(world, flood[0], 101) <= backends(range(1, 129), 9001)
            for service in flood[1:]:
                service.delete()
            world.settle()
            assert reached(world, flood[0], 119, tries=250) & backends(range(129, 251), 9019)
        finally:
            greedy.delete("services")
            greedy.delete("namespaces", greedy.namespace)
