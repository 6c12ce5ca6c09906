"""What only the nftables mode promises."""

import socket

import pytest

from cluster import wait_for
from docker_firewall import docker_28_firewall
from proxy_world import SERVER_PORT, UDP, Service, world_in
from proxy_world import answerers, ask, dial, echoes, greeting, wait_for_answer
from sctp import INIT, INIT_ACK, SctpPeer

SO_NO_CHECK = 11


@pytest.fixture(scope="module")
def world(parts, control_plane):
    with world_in(parts).serving("--proxy-mode=nftables") as serving:
        yield serving


def test_the_proxy_names_its_mode_and_has_a_table(world):
    assert "in nftables mode" in world.proxies[0].output()
    assert "table ip minion" in world.one.run("nft", "list", "tables").stdout


@pytest.mark.parametrize("affinity, port", [("None", 5000), ("ClientIP", 5001)])
def test_sctp_is_translated_in_both_directions(world, affinity, port):
    client, server = world.linked_pods
    service = Service(world.kube, sessionAffinity=affinity,
                      ports=[{"name": "sctp", "protocol": "SCTP", "port": 80}])
    service.write_slice(server.name, server.endpoint, ports=["sctp"])
    world.settle()
    with SctpPeer(client, port) as caller, SctpPeer(server, SERVER_PORT) as listener:
        caller.send(INIT, service.address)
        assert listener.receive() == (client.address, port)
        listener.send(INIT_ACK, (client.address, port))
        assert caller.receive() == service.address


def test_killing_the_proxy_breaks_nothing(world):
    service, deleted = world.service(world.b1), world.service(world.b1)
    sticky = [world.service(world.a2, world.b1, world.b2, sessionAffinity="ClientIP")
              for _ in range(4)]
    chosen = [ask(world.a1, each.address) for each in sticky]
    with dial(world.a1, service.address) as connection:
        greeting(connection)
        world.proxies[0].kill()
        assert ask(world.a1, service.address) == "b1"
        deleted.delete()
        world.proxies[0].start()
        answers = []

        def rules_while_asking():
            try:
                answers.append(ask(world.a1, service.address))
            except OSError as error:
                answers.append(error)
            return world.one.run("nft", "list", "table", "ip", "minion").stdout

        wait_for("the new proxy's rules", rules_while_asking,
                 until=lambda rules: f"{deleted.address[0]} " not in rules)
        assert set(answers) == {"b1"}
        assert echoes(connection)
    assert [ask(world.a1, each.address) for each in sticky] == chosen


@pytest.mark.parametrize("damage", [
    "delete table ip minion", "flush table ip minion", "flush chain ip minion pick_tcp_1"])
def test_the_table_is_restored(world, damage):
    service = world.service(world.b1)
    world.one.run("nft", damage)
    assert wait_for_answer(world.a1, service.address) == "b1"
    assert "another program has changed the nftables table" in world.proxies[0].output()


def test_flushed_hook_chains_are_restored_whichever_bank_serves(world):
    service = world.service(world.b1)
    for _ in range(2):
        world.one.run("nft", "flush chain ip minion prerouting; flush chain ip minion output")
        assert wait_for_answer(world.a1, service.address) == "b1"


def test_changes_and_other_tables_cause_no_rebuild(world):
    def hook_with_handles():
        return world.two.run("nft", "--handle", "list", "chain", "ip", "minion", "output").stdout

    before = hook_with_handles()
    world.two.run("nft", "add table ip other; delete table ip other")
    service = world.service(world.a1, world.b1)
    service.remove(world.a1)
    world.settle()
    assert answerers(world.two, service.address) == {"b1"}
    assert hook_with_handles() == before
    assert "another program" not in world.proxies[1].output()


def test_a_local_external_policy_keeps_the_clients_address(world):
    service = world.service(world.a1, world.b1, type="NodePort", externalTrafficPolicy="Local")
    for node in world.nodes:
        with dial(world.outside, service.node_port(node)) as connection:
            assert greeting(connection)[1] == world.outside.address


@pytest.fixture
def node_port(world):
    """It leads to a port of a pod on that node which Docker does not publish."""
    with world.a1.open_socket() as listener:
        listener.bind((world.a1.address, 0))
        listener.listen()
        service = world.service(type="NodePort")
        service.write_slice("direct", listener.getsockname())
        world.settle()
        yield service.node_port(world.one)


def wait_for_connection(client, address):
    wait_for(f"a connection to {address}", lambda: dial(client, address, timeout=0.2)).close()


def test_a_node_port_leads_to_a_pods_address_through_docker_28s_firewall(world, node_port):
    # The second time is as after a restart of Docker.
    for _ in range(2):
        with docker_28_firewall(world.one):
            wait_for_connection(world.outside, node_port)


@pytest.mark.parametrize("chain", ["DOCKER-USER", "FORWARD"])
def test_the_administrators_rules_still_apply_under_docker_28(world, node_port, chain):
    refusal = f"-s {world.outside.address} -p tcp -j REJECT --reject-with tcp-reset".split()
    rules = world.one.run("iptables", "--list-rules", chain).stdout.splitlines()[1:]
    with docker_28_firewall(world.one):
        wait_for_connection(world.outside, node_port)
        # Before the chain's last rule, which in FORWARD is the proxy's and follows Docker's.
        world.one.run("iptables", "--insert", chain, str(max(len(rules), 1)), *refusal)
        try:
            with pytest.raises(ConnectionRefusedError):
                dial(world.outside, node_port)
        finally:
            world.one.run("iptables", "--delete", chain, *refusal)


def test_a_first_datagram_without_a_checksum_arrives(world):
    with dial(world.a1, world.service(world.b1).address, UDP) as flow:
        flow.setsockopt(socket.SOL_SOCKET, SO_NO_CHECK, 1)
        assert greeting(flow)[0] == "b1"


def test_more_than_one_transaction_holds_is_written_and_survives_a_restart(world):
    ports = [{"name": f"p{number}", "port": number} for number in range(1, 101)]
    services = [Service(world.kube, ports=ports) for _ in range(20)]
    for service in services:
        for pod in (world.a2, world.b1):
            service.write_slice(pod.name, pod.endpoint, ports=[port["name"] for port in ports])
    for _ in range(2):
        world.settle()
        for service in services:
            assert {ask(world.b2, (service.address[0], port)) for port in (1, 100)} <= {"a2", "b1"}
        world.proxies[1].restart()
    assert "WARN" not in world.proxies[1].output()
