"""NetworkPolicies, between pods on one node and on two subnets, with default flags."""

import contextlib
import itertools
import select

import pytest

from cluster import Process, minion_status, scaled, wait_for
from networks import create_policy, egress, ingress
from pod_sockets import (TCP, UDP, Place, create_on, create_service, listen, source_seen, start_on,
                         wait_until_seen_as)
from pods import container_id, minion_process, wait_for_event
from scheduling import HOSTNAME, WEB_SERVER, create_pod

NEAR, NO_NFT, FAR = "agent-1", "agent-2", "agent-3"
# A pod's name is its namespace and its label `role`. Its port `web` has this number.
PODS = {"xa": (NEAR, 80), "xb": (NEAR, 80), "xc": (FAR, 81), "ya": (FAR, 80), "yb": (NEAR, 82)}
PORTS = [(80, TCP), (81, TCP), (82, TCP), (80, UDP)]
OUTSIDE = "outside"


def role(name):
    return {"matchLabels": {"role": name}}


def team(name):
    return {"matchLabels": {"team": name}}


def web_port(name):
    return (PODS[name][1], TCP) if name in PODS else None


# Each case has policies for the namespace x, unless it is a pair that names another, and the
# verdict that Kubernetes' documentation gives on a client, a server and a port.
CASES = {
    "deny all ingress": ([ingress({})], lambda c, s, p: s[0] != "x"),
    "deny all egress": ([egress({})], lambda c, s, p: c[0] != "x"),
    "an empty rule allows all": ([ingress({}, {}), egress({}, {})], lambda c, s, p: True),
    "without policyTypes an egress rule isolates both ways": (
        [{"podSelector": role("a"), "egress": [{"to": [{"podSelector": role("b")}]}]}],
        lambda c, s, p: s != "xa" and (c != "xa" or s == "xb")),
    "a pod selector means this namespace": (
        [ingress(role("c"), {"from": [{"podSelector": role("a")}]})],
        lambda c, s, p: s != "xc" or c == "xa"),
    "a namespace selector": (
        [ingress({}, {"from": [{"namespaceSelector": team("y")}]})],
        lambda c, s, p: s[0] != "x" or c[0] == "y"),
    "both selectors in one peer must hold": (
        [ingress({}, {"from": [{"namespaceSelector": team("y"), "podSelector": role("a")}]})],
        lambda c, s, p: s[0] != "x" or c == "ya"),
    "either of two peers will do": (
        [ingress({}, {"from": [{"namespaceSelector": team("y")}, {"podSelector": role("a")}]})],
        lambda c, s, p: s[0] != "x" or c in ("xa", "ya", "yb")),
    "expressions, in all namespaces": (
        [ingress({}, {"from": [{"namespaceSelector": {}, "podSelector": {"matchExpressions": [
            {"key": "role", "operator": "NotIn", "values": ["a", "c"]}]}}]})],
        lambda c, s, p: s[0] != "x" or c in ("xb", "yb")),
    "policies add up": (
        [ingress({}), ingress({}, {"ports": [{"port": 80}]}),
         ingress(role("b"), {"from": [{"podSelector": role("c")}]})],
        lambda c, s, p: s[0] != "x" or p == (80, TCP) or (c, s) == ("xc", "xb")),
    "a rule's peers and ports go together": (
        [ingress({}, {"from": [{"podSelector": role("a")}], "ports": [{"port": 81}]},
                 {"from": [{"namespaceSelector": team("y")}], "ports": [{"protocol": "UDP"}]})],
        lambda c, s, p: s[0] != "x" or (c, p) == ("xa", (81, TCP)) or (c[0], p[1]) == ("y", UDP)),
    "a range of ports": (
        [egress({}, {"ports": [{"port": 81, "endPort": 90}]})],
        lambda c, s, p: c[0] != "x" or p in ((81, TCP), (82, TCP))),
    "a named port for ingress": (
        [ingress({}, {"ports": [{"port": "web"}]})],
        lambda c, s, p: s[0] != "x" or p == web_port(s)),
    "a named port for egress": (
        [egress({}, {"ports": [{"port": "web"}]})],
        lambda c, s, p: c[0] != "x" or p == web_port(s)),
    "a named port of chosen pods": (
        [egress({}, {"to": [{"namespaceSelector": team("y")}], "ports": [{"port": "web"}]})],
        lambda c, s, p: c[0] != "x" or (s[0] == "y" and p == web_port(s))),
    "a block with exceptions for ingress": (
        [ingress({}, {"from": [{"ipBlock": {"cidr": "0.0.0.0/0", "except": ["{xb}/32", "{ya}/32"]}},
                               {"ipBlock": {"cidr": "::/0"}}]})],
        lambda c, s, p: s[0] != "x" or c not in ("xb", "ya")),
    "a block for egress": (
        [egress({}, {"to": [{"ipBlock": {"cidr": "10.77.0.0/16", "except": ["10.77.1.0/24"]}},
                            {"ipBlock": {"cidr": "{ya}/32"}}]})],
        lambda c, s, p: c[0] != "x" or s in (OUTSIDE, "ya")),
    "both ends must agree": (
        [egress({}, {"to": [{"namespaceSelector": team("y")}]}),
         ("y", ingress({}, {"from": [{"namespaceSelector": {}, "podSelector": role("a")}]}))],
        lambda c, s, p: (c[0] != "x" or s[0] == "y") and (s[0] != "y" or c in ("xa", "ya"))),
}


class World:
    """The pods, a Service for each, and a host outside. All of them listen on PORTS."""

    def __init__(self, cluster, opened):
        self.cluster = cluster
        # A port that the kernel picks may be that of a flow which an earlier policy has let in.
        self._udp_ports = itertools.cycle(range(1024, 65536))
        self.kubes = {name: cluster.control_plane.new_namespace(name) for name in "xy"}
        for name, kube in self.kubes.items():
            kube.patch("namespaces", kube.namespace, {"metadata": {"labels": {"team": name}}})
        for name, (node, port) in PODS.items():
            create_on(self.kubes[name[0]], name, node, {"role": name[1]},
                      ports=[{"name": "web", "containerPort": port}])
        self.pods = {name: Place(cluster, self.kubes[name[0]], name) for name in PODS}
        servers = {**self.pods, OUTSIDE: cluster.router}
        self.addresses = {name: [place.address] for name, place in servers.items()}
        for name in PODS:
            self.addresses[name].append(create_service(
                self.kubes[name[0]], name, {"role": name[1]},
                *({"port": port, "protocol": "TCP" if kind == TCP else "UDP"}
                  for port, kind in PORTS))["clusterIP"])
        self.listeners = [opened.enter_context(listen(place, *port))
                          for place in servers.values() for port in PORTS]

    def attempts(self):
        return [(client, server, port, address) for client in PODS
                for server, addresses in self.addresses.items() for address in addresses
                for port in PORTS]

    def reached(self):
        """The attempts that get an answer. They are all made at once."""
        with contextlib.ExitStack() as opened:
            waiting = {}
            for attempt in self.attempts():
                client, _, (port, kind), address = attempt
                dialler = opened.enter_context(self.pods[client].open_socket(kind))
                dialler.setblocking(False)
                if kind == UDP:
                    dialler.bind(("", next(self._udp_ports)))
                if dialler.connect_ex((address, port)) == 0 and kind == UDP:
                    dialler.send(b"?")
                waiting[dialler] = attempt
            return self._collect(waiting)

    def _collect(self, waiting):
        """A packet crosses these links within its sender's call, so a quiet spell ends the wait."""
        reached = set()
        sockets = {each.fileno(): each for each in [*waiting, *self.listeners]}
        poller = select.poll()
        for number in sockets:
            poller.register(number, select.POLLIN)
        while ready := poller.poll(scaled(200)):
            for each in (sockets[number] for number, _ in ready):
                with contextlib.suppress(OSError):
                    if each in waiting:
                        poller.unregister(each)
                        if each.recv(1) == b"!":
                            reached.add(waiting[each])
                    elif each.type == TCP:
                        with each.accept()[0] as connection:
                            connection.send(b"!")
                    else:
                        each.sendto(b"!", each.recvfrom(1)[1])
        return reached

    def wait_for_verdicts(self, allows):
        """A pod can always reach itself."""
        expected = {each for each in self.attempts() if each[0] == each[1] or allows(*each[:3])}
        wait_for("the verdicts", lambda: sorted(
            (*each, "is allowed" if each in expected else "is denied")
            for each in self.reached() ^ expected), until=lambda wrong: not wrong, timeout=60)

    def create(self, policies):
        addresses = {name: place.address for name, place in self.pods.items()}

        def fill_in(value):
            if isinstance(value, dict):
                return {key: fill_in(each) for key, each in value.items()}
            if isinstance(value, (list, tuple)):
                return list(map(fill_in, value))
            return value.format_map(addresses) if isinstance(value, str) else value

        for policy in policies:
            namespace, spec = policy if isinstance(policy, tuple) else ("x", policy)
            create_policy(self.kubes[namespace], fill_in(spec))


@pytest.fixture(scope="module")
def shared_world(two_subnets):
    with contextlib.ExitStack() as opened:
        world = World(two_subnets, opened)
        world.wait_for_verdicts(lambda c, s, p: True)
        yield world
    for kube in world.kubes.values():
        kube.delete("services")
        kube.delete("pods", grace=1)


@pytest.fixture
def world(shared_world):
    yield shared_world
    for kube in shared_world.kubes.values():
        kube.delete("networkpolicies")
    shared_world.wait_for_verdicts(lambda c, s, p: True)


@pytest.fixture
def kube(subnets_kube):
    yield subnets_kube
    subnets_kube.delete("networkpolicies")


def policy_tables(node):
    return [line for line in node.run("nft", "list", "tables").stdout.splitlines()
            if "minion-policy" in line]


@pytest.mark.parametrize("case", CASES)
def test_the_verdict_between_every_pair_directly_and_through_a_service(world, case):
    policies, allows = CASES[case]
    world.create(policies)
    world.wait_for_verdicts(allows)


def test_the_verdicts_follow_the_labels_of_pods_and_namespaces(world):
    def label(kube, resource, name, value):
        kube.patch(resource, name, {"metadata": {"labels": {"chosen": value}}}, style="merge")

    chosen = {"matchLabels": {"chosen": "yes"}}
    x, y = world.kubes.values()
    world.create([ingress(chosen,
                          {"from": [{"podSelector": chosen}, {"namespaceSelector": chosen}]})])
    label(x, "pods", "xa", "yes")
    world.wait_for_verdicts(lambda c, s, p: s != "xa")
    label(x, "pods", "xc", "yes")
    world.wait_for_verdicts(lambda c, s, p: s not in ("xa", "xc") or c in ("xa", "xc"))
    label(y, "namespaces", y.namespace, "yes")
    label(x, "pods", "xa", None)
    world.wait_for_verdicts(lambda c, s, p: s != "xc" or c[0] == "y")


def test_a_node_holds_only_the_addresses_that_it_needs_and_nothing_is_left(world):
    cluster = world.cluster
    near, far = cluster.node(NEAR), cluster.node(FAR)
    world.create([ingress(role("c"), {"from": [{"namespaceSelector": team("y")}]})])
    world.wait_for_verdicts(lambda c, s, p: s != "xc" or c[0] == "y")
    held = far.run("nft", "list", *policy_tables(far)[0].split()).stdout.replace(",", " ").split()
    assert {name for name, pod in world.pods.items() if pod.address in held} == {"xc", "ya", "yb"}
    assert policy_tables(near) == []
    assert cluster.control_plane.node_client(FAR).request(
        "GET", world.kubes["y"].path("pods", "yb"), check=False).status == 403

    world.kubes["x"].delete("networkpolicies")
    published = cluster.control_plane.admin.in_namespace("minion-network")
    wait_for("the table and the group to go", lambda: [
        *policy_tables(far),
        *published.list("configmaps", labels="k8s.mesosphere.io/addressGroup")],
        until=lambda left: not left)


def test_the_rules_hold_while_minion_restarts_and_come_back_after_a_flush(world):
    cluster = world.cluster
    policies, allows = CASES["both ends must agree"]
    world.create(policies)
    world.wait_for_verdicts(allows)
    expected = world.reached()
    nodes = [cluster.node(name) for name in (NEAR, FAR)]
    before = list(map(policy_tables, nodes))

    cluster.scheduler.kill()
    try:
        for node in nodes:
            Process.find(minion_process(node, "executor")["pid"]).kill()

        def have_switched():
            if changed := world.reached() ^ expected:
                pytest.fail(f"verdicts changed while the executors restarted: {changed}")
            return all(policy_tables(node) != old for node, old in zip(nodes, before))

        wait_for("the new executors' tables", have_switched)
        assert world.reached() == expected
    finally:
        cluster.scheduler.start()
    for node in nodes:
        node.run("nft", "delete", *policy_tables(node)[0].split())
    world.wait_for_verdicts(allows)


def test_a_new_pod_has_its_policy_from_its_first_packet_and_passes_its_probes(two_subnets, kube):
    outside = two_subnets.router
    first_words = (f"nc -w 1 {outside.address} 8001 </dev/null; "
                   f"nc {outside.address} 8002 </dev/null; "
                   f"exec {' '.join(WEB_SERVER)}")
    with listen(outside, 8001) as denied, listen(outside, 8002) as allowed:
        for number in range(3):
            labels = {"number": str(number)}
            create_policy(kube, {**egress({"matchLabels": labels}, {"ports": [{"port": 8002}]}),
                                 "policyTypes": ["Ingress", "Egress"]})
            create_pod(kube, f"new-{number}", {
                "command": ["sh", "-c", first_words],
                "readinessProbe": {"httpGet": {"port": 8080}, "periodSeconds": 1}},
                labels=labels, nodeSelector={HOSTNAME: FAR})
        for _ in range(3):
            assert select.select([allowed], [], [], scaled(120))[0]
            allowed.accept()[0].close()
        assert not select.select([denied], [], [], 0)[0]
    for number in range(3):
        Place(two_subnets, kube, f"new-{number}")


def test_a_client_from_outside_is_judged_by_its_own_address(two_subnets, kube):
    server = start_on(two_subnets, kube, "server", NEAR, {"app": "web"},
                      ports=[{"containerPort": 80, "hostPort": 8088}])
    node_port = create_service(kube, "web", {"app": "web"}, 80, type="NodePort",
                               externalTrafficPolicy="Local")["ports"][0]["nodePort"]
    friend, stranger = two_subnets.router, two_subnets.hub
    create_policy(kube, ingress({}, {"from": [{"ipBlock": {"cidr": f"{friend.address}/32"}}]}))
    with listen(server, 80) as listener:
        for target in ((server.node.address, port) for port in (node_port, 8088)):
            wait_until_seen_as(friend.address, friend, listener, target)
            wait_until_seen_as(None, stranger, listener, target)


def test_a_policy_that_a_node_cannot_enforce_gets_a_warning_and_shows_in_health(two_subnets, kube):
    def screens():
        return [str(minion_status(two_subnets.node(NO_NFT))[0]["problems"]),
                two_subnets.hub.run(*two_subnets.scheduler.command_line("status"),
                                    check=False).stdout]

    create_policy(kube, ingress({}), "deny-all")
    start_on(two_subnets, kube, "exposed", NO_NFT)
    event = wait_for_event(kube, "deny-all", "NotEnforced")
    assert (event["type"], event["source"]["host"]) == ("Warning", NO_NFT)
    assert "the program nft is not installed" in event["message"]
    assert "NotEnforced" in kube.kubectl("get", "events").stdout
    shown = wait_for("the complaint", screens,
                     until=lambda texts: all("NotEnforced" in each for each in texts))
    assert ["deny-all" in each for each in shown] == [True, False]
    kube.delete("pods", "exposed", grace=1)
    wait_for("it to end", screens,
             until=lambda texts: not any("NotEnforced" in each for each in texts))


def test_a_policy_that_is_too_large_isolates_its_own_pods_and_harms_no_other(world, kube):
    cluster = world.cluster
    greedy = start_on(cluster, kube, "greedy", NEAR)
    create_policy(kube, ingress({}, {"from": [
        {"ipBlock": {
            "cidr": f"172.{16 + number // 10000}.{number // 100 % 100}.{number % 100 * 2}/32"}}
        for number in range(17000)]}, {"from": [{"namespaceSelector": {}}]}), "huge")
    assert "it allows nothing" in wait_for_event(kube, "huge", "NotEnforced")["message"]
    with listen(greedy, 80) as listener:
        wait_until_seen_as(None, world.pods["xa"], listener, (greedy.address, 80))
    policies, allows = CASES["a namespace selector"]
    world.create(policies)
    world.wait_for_verdicts(allows)


@pytest.mark.full
def test_a_pod_that_gets_a_new_sandbox_without_the_api_server_is_still_isolated(two_subnets, kube):
    node, outside = two_subnets.node(NEAR), two_subnets.router
    create_policy(kube, egress({}))
    before = start_on(two_subnets, kube, "closed", NEAR)
    selector = f"io.kubernetes.pod.uid={before.seen['metadata']['uid']}"
    two_subnets.control_plane.api_server.kill()
    try:
        Process.find(minion_process(node, "executor")["pid"]).kill()
        for each in node.docker.containers(selector):
            node.docker.request("POST", f"/containers/{each['Id']}/kill")
        [again] = wait_for("its container to run again", lambda: [
            each["Id"] for each in node.docker.containers(
                selector, "io.kubernetes.container.name=main", stopped=False)
            if each["Id"] != container_id(before.seen)])
        before.process = Process.find(node.docker.inspect(again)["State"]["Pid"])
        with listen(outside, 8001) as far, listen(node, 8001) as own:
            assert source_seen(before, own, (node.address, 8001), patience=30)
            assert not source_seen(before, far, (outside.address, 8001))
    finally:
        two_subnets.control_plane.api_server.start()
    wait_for("the held pod's own rules", lambda: policy_tables(node),
             until=lambda tables: tables and not any("hold" in each for each in tables))


def test_addresses_come_round_in_turn_and_bring_no_flow_of_their_last_pod(new_cluster):
    def replace(earlier):
        kube.delete("pods", earlier.name, grace=1)
        kube.wait_until_gone("pods", earlier.name)
        return start_on(new_cluster, kube, earlier.name + "-next", NEAR, {"role": "isolated"})

    new_cluster.start_infrastructure(agents=1, pod_cidrs=False)
    new_cluster.start_scheduler()
    kube = new_cluster.control_plane.new_namespace()
    # Of its five addresses, three lasting pods leave two.
    wait_for("the Node", lambda: kube.patch("nodes", NEAR, {"spec": {"podCIDR": "10.244.9.0/29"}}))
    wait_for("it to have no other range", lambda: str(kube.get("nodes", NEAR)["metadata"]),
             until=lambda metadata: "mesosphere.io/podCIDR" not in metadata)
    create_policy(kube, ingress(role("isolated")))
    *_, client, first = (start_on(new_cluster, kube, f"pod-{each}", NEAR) for each in range(4))

    with client.open_socket(UDP) as dialler:
        dialler.settimeout(scaled(120))
        with listen(first, 80, UDP) as server:
            dialler.sendto(b"?", (first.address, 80))
            assert select.select([server], [], [], scaled(120))[0]
            server.sendto(b"!", server.recvfrom(1)[1])
            assert dialler.recv(1) == b"!"
        second = replace(first)
        third = replace(second)
        assert second.address != first.address == third.address
        with listen(third, 80, UDP) as server:
            dialler.sendto(b"?", (third.address, 80))
            assert not select.select([server], [], [], scaled(1))[0]
    assert replace(third).address == second.address
