"""The default pod network, on agents in two subnets. Nothing here gives it a flag."""

import contextlib
import ipaddress
import itertools
import json
import os
import select
import signal
import socket
import struct
import threading

import pytest

from cluster import Process, binary, memory_cgroup_of, minion_status, scaled, wait_for
from cluster.processes import process_table
from docker_firewall import docker_28_firewall
from networks import TUNNEL_PORT, filtering, pod_links
from pod_sockets import (TCP, UDP, Place, create_on, create_service, listen, source_seen, start_on,
                         wait_until_seen_as)
from pods import container_id, container_status, minion_process, wait_for_event
from scheduling import PREFIX

AGENTS = ["agent-1", "agent-2", "agent-3"]


@pytest.fixture(scope="module")
def cluster(two_subnets):
    return two_subnets


@pytest.fixture
def kube(subnets_kube):
    return subnets_kube


@pytest.fixture(scope="module")
def pods(cluster):
    """One on each agent, and then a second on the first. Each has a socket `tcp` and one `udp`."""
    kube = cluster.control_plane.new_namespace()
    names = dict(zip("abcd", itertools.cycle(AGENTS)))
    for name, node in names.items():
        create_on(kube, name, node, {"name": name})
    places = [Place(cluster, kube, name) for name in names]
    with contextlib.ExitStack() as opened:
        for place in places:
            place.tcp, place.udp = (opened.enter_context(listen(place, 80, kind))
                                    for kind in (TCP, UDP))
        yield places
    kube.delete("pods", grace=1)


def wait_until_all_reach_all(pods):
    for client, server in itertools.permutations(pods, 2):
        for listener in (server.tcp, server.udp):
            wait_until_seen_as(client.address, client, listener, (server.address, 80))


def range_of(cluster, name):
    node = cluster.control_plane.admin.get("nodes", name)
    return ipaddress.ip_network(node["metadata"]["annotations"][PREFIX + "podCIDR"])


def link_towards(node, place):
    return json.loads(node.run("ip", "-json", "route", "get", place.address).stdout)[0]["dev"]


def wait_for_link_towards(node, place, link):
    wait_for(f"{node.name} to reach {place.name} through {link}",
             lambda: link_towards(node, place), until=lambda found: found == link)


def link_of(place):
    return f"minion_{int(ipaddress.ip_address(place.address)):08x}"


def test_every_pod_reaches_every_other_as_itself(cluster, pods):
    wait_until_all_reach_all(pods)
    for place in pods:
        assert ipaddress.ip_address(place.address) in range_of(cluster, place.node.name)
    assert all("podCIDR" not in node["spec"] for node in cluster.control_plane.admin.list("nodes"))


def test_a_neighbour_is_reached_directly_and_another_subnet_through_the_tunnel(pods):
    near, neighbour, far, _ = pods
    wait_for_link_towards(near.node, neighbour, "eth0")
    assert link_towards(near.node, far) == link_towards(far.node, near) == "minion-vxlan"
    wait_for("the status to say so", lambda: minion_status(near.node)[0]["network"],
             until=lambda network: (network["mode"], network["directPeers"]) == ("overlay", 1))


def test_a_link_that_drops_pod_addresses_falls_back_on_the_tunnel(cluster, pods):
    near, neighbour = pods[:2]
    wait_for_link_towards(near.node, neighbour, "eth0")
    with filtering(cluster.hub, "bridge", "ip saddr != 10.77.0.0/16"):
        for place, other in ((near, neighbour), (neighbour, near)):
            wait_for_link_towards(place.node, other, "minion-vxlan")
        wait_until_all_reach_all(pods)
    wait_for_link_towards(near.node, neighbour, "eth0")


def test_a_service_keeps_the_clients_address_and_leads_back_to_it(pods):
    near, _, far, beside = pods
    for server in (near, far):
        address = create_service(server.kube, server.name, {"name": server.name}, 80)["clusterIP"]
        for client in (near, far, beside):
            router = str(ipaddress.ip_network(f"{client.address}/24", strict=False)[1])
            wait_until_seen_as(router if client is server else client.address, client, server.tcp,
                               (address, 80))
        server.kube.delete("services", server.name)


def test_the_outside_sees_the_nodes_address_and_every_node_reaches_every_pod(cluster, pods):
    with listen(cluster.router, 8000) as outside:
        for client in pods:
            wait_until_seen_as(client.node.address, client, outside, (cluster.router.address, 8000))
    for node, server in itertools.product(cluster.nodes, pods):
        wait_for(f"{node.name} to reach {server.name}",
                 lambda: source_seen(node, server.tcp, (server.address, 80)))


def transfer(client, server, size):
    with client.open_socket() as sender:
        sender.settimeout(scaled(60))
        sender.connect((server.address, 80))
        select.select([server.tcp], [], [], scaled(60))
        with server.tcp.accept()[0] as receiver, receiver.makefile("rb") as stream:
            receiver.settimeout(scaled(60))
            thread = threading.Thread(target=sender.sendall, args=[bytes(size)])
            thread.start()
            received = len(stream.read(size))
            thread.join()
            return received


def test_the_mtu_follows_each_hosts_and_large_transfers_pass(cluster, kube, pods):
    near, _, far, _ = pods
    assert [json.loads(place.run("ip", "-json", "link", "show", "eth0"))[0]["mtu"]
            for place in pods] == [1450] * len(pods)
    assert transfer(near, far, 1 << 22) == 1 << 22

    def set_far_mtu(mtu):
        for host, link in ((far.node, "eth0"), (cluster.router, far.node.port)):
            host.run("ip", "link", "set", link, "mtu", str(mtu))
        wait_for("the tunnel to follow", lambda: minion_status(far.node)[0]["network"]["mtu"],
                 until=lambda found: found == mtu - 50)

    set_far_mtu(1300)
    try:
        small = start_on(cluster, kube, "small", far.node.name)
        assert "mtu 1250 " in small.run("ip", "link", "show", "eth0")
        with listen(small, 80) as small.tcp:
            for client, server in ((near, small), (small, near), (near, far), (far, near)):
                assert transfer(client, server, 1 << 20) == 1 << 20
    finally:
        set_far_mtu(1500)


def tunnel_packet(source, target, node_range, payload):
    """A datagram to the target's port 80, as the tunnel would carry it to the target's node."""
    header = struct.pack("!BBHIBBH4s4s", 0x45, 0, 28 + len(payload), 0, 64, socket.IPPROTO_UDP, 0,
                         socket.inet_aton(source), socket.inet_aton(target))
    total = sum(struct.unpack("!10H", header))
    checksum = struct.pack("!H", ~((total & 0xffff) + (total >> 16)) & 0xffff)
    return b"".join([struct.pack("!II", 1 << 27, 78 << 8), bytes([2, 78]), node_range[1].packed,
                     bytes([2, 0, 0, 0, 0, 1, 8, 0]), header[:10], checksum, header[12:],
                     struct.pack("!4H", 9, 80, 8 + len(payload), 0), payload])


def first_datagram(listener):
    assert select.select([listener], [], [], scaled(60))[0]
    return listener.recv(100)


@pytest.mark.parametrize("victim", [0, 1], ids=["nftables", "iptables"])
def test_tunnel_packets_count_only_from_our_hosts(cluster, pods, victim):
    target, far = pods[victim], pods[2]
    wait_until_all_reach_all(pods)
    # The last is the only one that may arrive. It shows that the others were well formed.
    for sender, text in ((cluster.router, b"stranger"), (far, b"far pod"),
                         (pods[1 - victim], b"near pod"), (target, b"own pod"),
                         (far.node, b"peer")):
        with sender.open_socket(UDP) as out:
            out.sendto(tunnel_packet(far.address, target.address,
                                     range_of(cluster, target.node.name), text),
                       (target.node.address, TUNNEL_PORT))
    assert first_datagram(target.udp) == b"peer"


@pytest.mark.parametrize("victim", [0, 1], ids=["nftables", "iptables"])
def test_neither_a_stranger_nor_a_pod_under_another_address_gets_in(cluster, pods, victim):
    target, far = pods[victim], pods[2]
    wait_until_all_reach_all(pods)
    cluster.router.run("ip", "route", "add", target.address, "via", target.node.address)
    try:
        with cluster.router.open_socket(UDP) as out:
            out.sendto(b"stranger", (target.address, 80))
    finally:
        cluster.router.run("ip", "route", "delete", target.address)
    with target.open_socket(UDP) as out:
        out.setsockopt(socket.SOL_IP, socket.IP_TRANSPARENT, 1)
        out.bind((pods[3].address, 0))
        out.sendto(b"forged", (far.address, 80))
    for client, server in ((far, target), (target, far)):
        with client.open_socket(UDP) as out:
            out.sendto(b"honest", (server.address, 80))
        assert first_datagram(server.udp) == b"honest"


@pytest.mark.parametrize("agent", AGENTS[:2], ids=["nftables", "iptables"])
def test_host_ports_work_from_everywhere_with_no_docker_proxy(cluster, kube, pods, agent):
    node = cluster.node(agent)
    server = start_on(cluster, kube, "server", agent, ports=[
        {"containerPort": 8080, "hostPort": 80},
        {"containerPort": 8053, "hostPort": 80, "protocol": "UDP"},
        {"containerPort": 8080, "hostPort": 9100, "hostIP": "127.0.0.1"},
        *({"containerPort": port} for port in range(9000, 9100))])
    with listen(server, 8080) as tcp, listen(server, 8053, UDP) as udp:
        for listener in (tcp, udp):
            wait_until_seen_as(cluster.router.address, cluster.router, listener, (node.address, 80))
            for client in (node, server, *pods):
                assert source_seen(client, listener, (node.address, 80), patience=30), client.name
        assert source_seen(node, tcp, ("127.0.0.1", 9100), patience=30)
        assert not source_seen(cluster.router, tcp, (node.address, 9100))
        assert not source_seen(cluster.router, tcp, (node.address, 9000))
    assert "docker-proxy" not in [
        os.path.basename(os.path.realpath(f"/proc/{each.pid}/exe")) for each in process_table()
        if each.alive and node.cgroup.path in memory_cgroup_of(each.pid).parents]

    kube.delete("pods", "server", grace=1)
    kube.wait_until_gone("pods", "server")
    assert link_of(server) not in pod_links(node)
    with listen(node, 80) as own:
        assert source_seen(cluster.router, own, (node.address, 80), patience=30)


def test_a_host_port_that_a_program_has_is_left_to_it(cluster, kube):
    node = cluster.nodes[0]
    with listen(node, 9100) as own:
        create_on(kube, "late", node.name, ports=[{"containerPort": 80, "hostPort": 9100}])
        assert "the host port 9100/tcp is in use" in wait_for_event(
            kube, "late", "FailedCreatePodSandBox")["message"]
        assert source_seen(cluster.router, own, (node.address, 9100), patience=30)
    Place(cluster, kube, "late")


def test_the_rule_of_a_dead_pod_takes_no_traffic_even_with_no_minion_to_remove_it(cluster, kube):
    node = cluster.nodes[0]
    server = start_on(cluster, kube, "server", node.name,
                      ports=[{"containerPort": 80, "hostPort": 31500}])
    executor = minion_process(node, "executor")["pid"]
    os.kill(executor, signal.SIGSTOP)
    try:
        uid = server.seen["metadata"]["uid"]
        for each in node.docker.containers(f"io.kubernetes.pod.uid={uid}"):
            node.docker.request("POST", f"/containers/{each['Id']}/kill")
        with listen(node, 31500) as successor:
            for client in (cluster.router, node):
                wait_until_seen_as(client.address, client, successor, (node.address, 31500))
        assert "31500" in node.run("nft", "list", "table", "ip", "minion-ports").stdout
    finally:
        os.kill(executor, signal.SIGCONT)


def test_traffic_and_addresses_outlast_the_executor_the_proxy_and_dockers_firewall(
        cluster, kube, pods):
    wait_until_all_reach_all(pods)
    server = start_on(cluster, kube, "server", AGENTS[0],
                      ports=[{"containerPort": 80, "hostPort": 9200}])
    victims = [Process.find(minion_process(node, name)["pid"])
               for node in cluster.nodes for name in ("executor", "proxy")]
    with listen(server, 80) as tcp, docker_28_firewall(*cluster.nodes):
        def assert_traffic_flows():
            for client, other in itertools.permutations(pods, 2):
                assert source_seen(client, other.tcp, (other.address, 80), 30) == client.address
            assert source_seen(cluster.router, tcp, (server.node.address, 9200), patience=30)

        for victim in victims:
            victim.kill()
        assert_traffic_flows()
        later = [create_on(kube, f"later-{agent}", agent) for agent in AGENTS]
        later = [Place(cluster, kube, each["metadata"]["name"]) for each in later]
        assert_traffic_flows()
    everyone = [*pods, server, *later]
    assert len({place.address for place in everyone}) == len(everyone)
    for place in everyone:
        now = place.kube.get("pods", place.name)
        assert (now["status"]["podIP"], container_id(now)) == (place.address,
                                                               container_id(place.seen))


def test_a_pod_that_loses_its_link_gets_another(cluster, kube, pods):
    before = start_on(cluster, kube, "unlucky", AGENTS[0])
    before.node.run("ip", "link", "delete", link_of(before))
    wait_for("its restart", lambda: container_status(kube.get("pods", "unlucky")),
             until=lambda status: status["restartCount"] == 1 and status["ready"])
    after = Place(cluster, kube, "unlucky")
    wait_until_seen_as(after.address, after, pods[2].tcp, (pods[2].address, 80))


def test_what_another_program_flushes_is_restored(cluster, pods):
    for node in cluster.nodes:
        node.run("ip", "route", "flush", "proto", "78")
    cluster.node("agent-1").run("nft", "delete", "table", "ip", "minion-pods")
    cluster.node("agent-2").run("iptables", "--table", "nat", "--flush", "MINION-PODS")
    cluster.node("agent-3").run("ip", "link", "delete", "minion-vxlan")
    wait_until_all_reach_all(pods)
    test_the_outside_sees_the_nodes_address_and_every_node_reaches_every_pod(cluster, pods)


def test_a_blocked_tunnel_port_shows_everywhere_that_an_operator_looks(cluster, pods):
    near, _, far, _ = pods
    wait_until_all_reach_all(pods)

    def screens():
        runtime_dir = f"--runtime-dir={near.node.runtime_dir}"
        return [*(near.node.run(binary("minion"), command, runtime_dir, check=False).stdout
                  for command in ("status", "doctor")),
                cluster.hub.run(*cluster.scheduler.command_line("status"), check=False).stdout]

    complaint = f"open the tunnel's port {TUNNEL_PORT}/UDP"
    with filtering(cluster.router, "ip", f"udp dport {TUNNEL_PORT}"):
        shown = wait_for("the complaint", screens,
                         until=lambda texts: all(complaint in text for text in texts))
        assert f"does not reach {far.node.name} ({far.node.address})" in shown[0]
    wait_for("the complaint to end", screens,
             until=lambda texts: not any(complaint in text for text in texts))


def test_the_gateways_host_reaches_pods_and_services_even_while_it_is_down(cluster, kube):
    serve = "trap 'exit 0' TERM; httpd -f -p 8080 -h /www & wait"
    for agent in AGENTS:
        create_on(kube, agent, agent, {"app": "web"}, script=serve)
    service = create_service(kube, "web", {"app": "web"}, 8080)["clusterIP"]
    for agent in AGENTS:
        Place(cluster, kube, agent)
        path = f"{kube.path('pods', agent)}:8080/proxy/"
        assert wait_for(path, lambda: kube.request("GET", path)).text == "hello\n"
    wait_for("the Service", lambda: cluster.hub.http(f"http://{service}:8080/", timeout=1))
    cluster.gateway.kill()
    try:
        assert {cluster.hub.http(f"http://{service}:8080/").text for _ in range(20)} == {"hello\n"}
    finally:
        cluster.gateway.start()
    [lease] = kube.in_namespace("minion-network").list("leases")
    assert lease["spec"]["holderIdentity"] == "hub"
