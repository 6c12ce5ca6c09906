"""A change of --pod-network is a roll, and a Service answers from every node all through it."""

import pytest

from cluster import binary, is_ready, wait_for
from cluster.release import released_binary
from cluster.upgrades import release, roll
from networks import TUNNEL_PORT, create_policy, filtering, ingress
from pod_sockets import create_service
from pods import container, wait_for_event
from scheduling import HOSTNAME, PREFIX

LABELS = {"app": "web"}
BRIDGE = ("--pod-network=bridge",)
ROUTED = ("--pod-network=routed", "--host-port-endpoints=false")
ADDRESSES = {"bridge": "10.78.", "flat": "10.244."}
# As in the guestbook, a pod serves on while the proxies learn that it is terminating.
SERVER = container(
    "echo $HOSTNAME >/www/index.html; trap 'exit 0' TERM; httpd -f -p 8080 -h /www & wait",
    ports=[{"containerPort": 8080}],
    readinessProbe={"tcpSocket": {"port": 8080}, "periodSeconds": 1},
    lifecycle={"preStop": {"exec": {"command": ["sleep", "2"]}}})
# Each node's client prints a line for each request. It begins once its new minion has a proxy.
CLIENT = ("trap 'exit 0' TERM; until timeout 1 wget -qO- {url}; do sleep 0.1; done 2>/dev/null; "
          "while :; do echo got $(timeout 5 wget -qO- {url} 2>&1 || echo FAILED) >>/out/$NODE; "
          "sleep 0.05; done")


class Site:
    """A Deployment behind a Service, and on each node a pod that keeps calling it."""

    def __init__(self, cluster, directory, *flags, program=None, agents=3, far_agents=0):
        self.cluster, self.directory = cluster, directory
        cluster.start_infrastructure(agents=agents, far_agents=far_agents)
        cluster.start_scheduler(*flags, program=program)
        self.kube = kube = cluster.control_plane.new_namespace()
        self.url = f"http://{create_service(kube, 'web', LABELS, 8080)['clusterIP']}:8080/"
        spread = {"topologyKey": HOSTNAME, "whenUnsatisfiable": "ScheduleAnyway", "maxSkew": 1,
                  "labelSelector": {"matchLabels": LABELS}}
        self._create("Deployment", "web", LABELS, {"replicas": agents},
                     containers=[SERVER], topologySpreadConstraints=[spread])
        kube.create({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
                     "metadata": {"name": "web"},
                     "spec": {"minAvailable": 1, "selector": {"matchLabels": LABELS}}})
        client = container(
            CLIENT.format(url=self.url), volumeMounts=[{"name": "out", "mountPath": "/out"}],
            env=[{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}])
        self._create("DaemonSet", "client", {"app": "client"}, {}, containers=[client],
                     volumes=[{"name": "out", "hostPath": {"path": str(directory)}}])
        self.wait_until_all_answer_everywhere()

    def _create(self, kind, name, labels, fields, **spec):
        self.kube.create({"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": name},
                          "spec": {"selector": {"matchLabels": labels}, **fields,
                                   "template": {"metadata": {"labels": labels}, "spec": spec}}})

    def servers(self):
        count = len(self.cluster.nodes)
        return wait_for("the servers", lambda: self.kube.list("pods", labels="app=web"),
                        until=lambda pods: len(pods) == count and all(map(is_ready, pods)))

    def wait_until_all_answer_everywhere(self):
        names = {each["metadata"]["name"] for each in self.servers()}
        for node in self.cluster.nodes:
            path = self.directory / node.name
            skipped = len(path.read_text()) if path.exists() else 0
            wait_for(f"the client on {node.name} to hear from all",
                     lambda: set(path.read_text()[skipped:].split()), until=names.issubset)

    def switch(self, *flags, program=None):
        if program:
            self.cluster.scheduler.command[0] = str(program)
        release(self.cluster.scheduler, *flags)

    def roll(self, *flags):
        outcome = roll(self.cluster, *flags)
        assert outcome.returncode == 0, outcome.stdout + outcome.stderr
        self.wait_until_all_answer_everywhere()

    def roll_one(self, name):
        admin = self.cluster.control_plane.admin
        wait_for(f"{name} to be outdated",
                 lambda: admin.get("nodes", name)["metadata"]["labels"][PREFIX + "outdated"])
        admin.patch("nodes", name, {"metadata": {"annotations": {PREFIX + "retire": "outdated"}}})
        wait_for(f"the new minion of {name}", lambda: admin.get("nodes", name)["metadata"], until=(
            lambda seen: PREFIX + "retire" not in seen["annotations"]))
        self.move_a_server_to(name)

    def move_a_server_to(self, name):
        """The Deployment prefers the node that has none."""
        while name not in [each["spec"]["nodeName"] for each in self.servers()]:
            nodes = [each["spec"]["nodeName"] for each in self.servers()]
            doubled = max(self.servers(), key=lambda each: nodes.count(each["spec"]["nodeName"]))
            self.kube.delete("pods", doubled["metadata"]["name"])
            self.kube.wait_until_gone("pods", doubled["metadata"]["name"])
        self.wait_until_all_answer_everywhere()

    def host_port_slices(self):
        return self.kube.list("endpointslices",
                              labels="endpointslice.kubernetes.io/managed-by=k8s.mesosphere.io")

    def wait_until_settled(self, network, *, host_ports):
        wait_for("the slices to settle", self.host_port_slices, until=lambda slices: (
            bool(slices) == host_ports
            and not any(PREFIX + "mixedNetworks" in each["metadata"]["labels"] for each in slices)))
        self.wait_until_all_answer_everywhere()
        for each in self.servers():
            assert each["status"]["podIP"].startswith(ADDRESSES[network])

    def assert_no_request_failed(self):
        lines = [(path.name, line) for path in self.directory.iterdir()
                 for line in path.read_text().splitlines()]
        assert [each for each in lines if not each[1].startswith("got web-")] == []
        print(f"none of {len(lines)} requests failed")


def has_tunnel(node):
    return "minion-vxlan" in node.run("ip", "-brief", "link").stdout


def test_from_the_bridge_to_the_overlay_and_back(new_cluster, tmp_path):
    site = Site(new_cluster, tmp_path, *BRIDGE, agents=2, far_agents=1)
    # It lets in only the clients, and has been ignored so far.
    create_policy(site.kube, ingress({"matchLabels": LABELS}, {
        "from": [{"podSelector": {"matchLabels": {"app": "client"}}}]}), "only-clients")
    warning = wait_for_event(site.kube, "only-clients", "NotEnforced")
    assert "--pod-network=bridge" in warning["message"]

    site.switch()
    site.roll_one("agent-1")
    site.roll()
    site.wait_until_settled("flat", host_ports=False)
    # These pods get no host ports, so on the way back only their own addresses lead to them.
    site.kube.kubectl("rollout", "restart", "deployment/web")
    site.kube.kubectl("rollout", "status", "deployment/web")

    site.switch(*BRIDGE)
    site.roll_one("agent-2")
    site.roll()
    site.wait_until_settled("bridge", host_ports=True)
    site.assert_no_request_failed()
    wait_for("the tunnels to go", lambda: list(filter(has_tunnel, new_cluster.nodes)),
             until=lambda left: not left)


def test_a_blocked_tunnel_port_stops_the_roll_and_breaks_nothing(new_cluster, tmp_path):
    site = Site(new_cluster, tmp_path, *BRIDGE, agents=2, far_agents=1)
    with filtering(new_cluster.router, "ip", f"udp dport {TUNNEL_PORT}"):
        site.switch()
        outcome = roll(new_cluster)
        assert outcome.returncode == 1 and f"{TUNNEL_PORT}/UDP" in outcome.stderr, outcome
        site.move_a_server_to("agent-2")
        site.assert_no_request_failed()
    wait_for("the roll to go on", lambda: roll(new_cluster),
             until=lambda done: done.returncode == 0)
    site.wait_until_settled("flat", host_ports=False)


@pytest.mark.full
def test_from_the_last_releases_default_to_the_new_one_with_a_step_back(new_cluster, tmp_path):
    site = Site(new_cluster, tmp_path, program=released_binary("minion-scheduler"), far_agents=1)
    create_policy(site.kube, ingress({"matchLabels": {"app": "other"}}), "ignored")
    site.switch(program=binary("minion-scheduler"))
    assert "too old" in wait_for_event(site.kube, "ignored", "NotEnforced")["message"]
    site.roll_one("agent-1")
    site.switch(*BRIDGE)
    site.roll_one("agent-2")
    site.roll_one("agent-1")
    site.switch()
    site.roll_one("agent-2")
    site.roll()
    site.wait_until_settled("flat", host_ports=False)
    site.assert_no_request_failed()


@pytest.mark.full
@pytest.mark.parametrize("before, after, host_ports", [
    ((), ROUTED, False), (ROUTED, (), False), (ROUTED, BRIDGE, True)],
    ids=["bridge to routed", "routed to overlay", "routed to bridge"])
def test_from_the_last_release_to_another_mode(new_cluster, tmp_path, before, after, host_ports):
    site = Site(new_cluster, tmp_path, *before, program=released_binary("minion-scheduler"))
    site.switch(*after, program=binary("minion-scheduler"))
    site.roll_one("agent-1")
    site.roll()
    if after == BRIDGE:
        # Pods that started beside a routed minion of the last release have routed addresses.
        site.kube.kubectl("rollout", "restart", "deployment/web")
        site.kube.kubectl("rollout", "status", "deployment/web")
    site.wait_until_settled("bridge" if after == BRIDGE else "flat", host_ports=host_ports)
    site.assert_no_request_failed()


@pytest.mark.full
def test_between_the_overlay_and_the_routed_network(new_cluster, tmp_path):
    site = Site(new_cluster, tmp_path)
    for flags in (ROUTED, ()):
        site.switch(*flags)
        site.roll_one("agent-1")
        site.roll()
        site.wait_until_settled("flat", host_ports=False)
        assert list(map(has_tunnel, new_cluster.nodes)) == [not flags] * 3
    site.assert_no_request_failed()
