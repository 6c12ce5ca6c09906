"""What only the userspace mode promises."""

import contextlib
import functools
import os
import resource
import socket
import time

import pytest

from cluster import scaled, wait_for
from proxy_world import UDP, answerers, ask, dial, echoes, greeting, wait_for_answer, world_in

IDLE_SECONDS = scaled(3)


@pytest.fixture(scope="module")
def world(parts, control_plane):
    with world_in(parts).serving("--proxy-mode=userspace",
                                 f"--proxy-idle-timeout={IDLE_SECONDS}s") as serving:
        yield serving


@contextlib.contextmanager
def service_with_listener(world):
    """A Service's address, and the listening socket that is its only backend."""
    with world.outside.open_socket() as listener:
        listener.bind((world.outside.address, 0))
        listener.listen(1024)
        service = world.service()
        service.write_slice("own", listener.getsockname(), ports=["tcp"])
        world.settle()
        yield service.address, listener


def open_descriptors(proxy):
    return len(os.listdir(f"/proc/{proxy.pid}/fd"))


def read_all(connection):
    return b"".join(iter(functools.partial(connection.recv, 1 << 16), b""))


def test_another_backend_is_tried_when_one_refuses(world):
    service = world.service(world.b1)
    service.write_slice("closed", (world.outside.address, 9))
    world.settle()
    assert answerers(world.a1, service.address) == {"b1"}


def test_a_backend_that_is_a_service_address_makes_no_loop(world):
    service = world.service()
    service.write_slice("itself", service.address)
    world.settle()
    with pytest.raises(ConnectionResetError):
        ask(world.one, service.address)


def test_a_late_reply_arrives_and_abandoned_connections_and_flows_are_closed(world):
    flows = world.service(world.b1)
    with service_with_listener(world) as (address, listener), contextlib.ExitStack() as servers:
        baseline = open_descriptors(world.proxies[0])
        for _ in range(200):
            dial(world.one, address).close()
            servers.enter_context(listener.accept()[0])
            ask(world.one, flows.address, UDP)
        with dial(world.a1, flows.address) as silent, dial(world.a1, address) as client:
            greeting(silent)
            client.shutdown(socket.SHUT_WR)
            with listener.accept()[0] as server:
                assert read_all(server) == b""
                # The reply takes longer than the timeout, but is never silent for that long.
                for _ in range(4):
                    time.sleep(IDLE_SECONDS / 3)
                    server.sendall(b"late")
            assert read_all(client) == b"late" * 4
            assert echoes(silent)
        wait_for("the descriptors to be closed", lambda: open_descriptors(world.proxies[0]),
                 until=lambda count: count <= baseline)


def test_a_reset_is_passed_on_as_a_reset(world):
    with service_with_listener(world) as (address, listener), dial(world.a1, address) as client:
        client.sendall(b"never read")
        with listener.accept()[0] as server:
            assert server.recv(1) == b"n"
        with pytest.raises(ConnectionResetError):
            read_all(client)


def test_urgent_data_neither_ends_nor_stalls_a_stream(world):
    with service_with_listener(world) as (address, listener), dial(world.a1, address) as client:
        client.sendall(b"before!", socket.MSG_OOB)
        client.sendall(b" after")
        client.shutdown(socket.SHUT_WR)
        with listener.accept()[0] as server:
            assert read_all(server) == b"before after"


def test_readers_that_stall_slow_their_senders_and_lose_nothing(world):
    """There are more of them than the proxy has pipes."""
    other = world.service(world.b1)
    with service_with_listener(world) as (address, listener), contextlib.ExitStack() as sockets:
        streams = []
        for _ in range(80):
            client = sockets.enter_context(dial(world.a1, address))
            client.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 4096)
            streams.append((client, sockets.enter_context(listener.accept()[0]), bytearray()))

        def send_more():
            total = 0
            for client, _, sent in streams:
                client.setblocking(False)
                with contextlib.suppress(BlockingIOError):
                    while len(sent) < 16 << 20:
                        lot = os.urandom(1 << 14)
                        size = client.send(lot)
                        sent += lot[:size]
                        total += size
            return total

        wait_for("the senders to stall", send_more, until=lambda total: total == 0)
        assert max(len(sent) for _, _, sent in streams) < 16 << 20
        assert ask(world.a1, other.address) == "b1"
        for client, server, sent in streams:
            client.shutdown(socket.SHUT_WR)
            assert read_all(server) == sent


def test_it_survives_running_out_of_descriptors(world):
    service, proxy = world.service(world.b1), world.proxies[0]
    limits = resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE, (open_descriptors(proxy) + 60, limits[1]))
    try:
        clients = [dial(world.a1, service.address) for _ in range(60)]
        wait_for("a warning", proxy.output, until=lambda log: "Too many open files" in log)
        for client in clients:
            with client:
                assert greeting(client)[0] == "b1"
                assert echoes(client)
    finally:
        resource.prlimit(proxy.pid, resource.RLIMIT_NOFILE, limits)


def test_a_program_that_has_the_port_gets_none_of_the_services_clients(world):
    with world.one.open_socket() as program:
        program.bind(("0.0.0.0", 7070))
        program.listen()
        service = world.service(world.b1, ports=[{"name": "tcp", "port": 7070}])
        assert f"cannot listen on {service.address[0]}:7070/TCP" in world.proxies[0].output()
        with pytest.raises(OSError):
            dial(world.a1, service.address, timeout=0.1)
    assert wait_for_answer(world.a1, service.address) == "b1"


def test_flushed_routes_are_restored(world):
    service = world.service(world.b1)
    world.one.run("ip", "route", "flush", "table", "local", "protocol", "77")
    assert wait_for_answer(world.a1, service.address) == "b1"
