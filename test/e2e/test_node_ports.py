"""Node ports that lie among Mesos's ports, as they do with Kubernetes' default range."""

import functools
import json
import os
import signal

import pytest

from cluster import Cluster, minion_status, wait_for
from extensions import MINION, extension_tasks
from framework_client import scalars
from neighbours import SecondFramework
from pods import container, minion_process, pod, wait_for_event, wait_until_ready
from scheduling import HOSTNAME
from service_cluster import MODES

SERVE = "hostname >/tmp/index.html; trap 'exit 0' TERM; httpd -f -p 8080 -h /tmp & wait"


class PortHolder(SecondFramework):
    """Its tasks hold one port."""

    def __init__(self, master, port):
        self._port = port
        super().__init__(master)

    def _launch(self, offers, task_info):
        ports = {"name": "ports", "type": "RANGES",
                 "ranges": {"range": [{"begin": self._port, "end": self._port}]}}
        super()._launch(offers, {**task_info, "resources": [*scalars(0.1, 32), ports]})


@pytest.fixture(scope="module")
def cluster(cluster_host):
    with Cluster() as cluster:
        cluster.start_control_plane = functools.partial(
            cluster.start_control_plane, api_server_flags=["--service-node-port-range=30000-32767"])
        cluster.start_infrastructure(
            environments={agent: {"MINION_PROXY_MODE": mode} for agent, mode in MODES.items()})
        cluster.start_scheduler()
        yield cluster


@pytest.fixture(scope="module")
def kube(cluster):
    """A namespace with a web server on each agent, named after it."""
    kube = cluster.control_plane.new_namespace()
    for node in cluster.nodes:
        kube.create(pod(node.name, container(SERVE, ports=[{"containerPort": 8080}]),
                        metadata={"labels": {"app": "web"}}, nodeSelector={HOSTNAME: node.name}))
    for node in cluster.nodes:
        wait_until_ready(kube, node.name)
    return kube


def expose(kube, name, node_port, **spec):
    kube.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
                 "spec": {"type": "NodePort", "selector": {"app": "web"},
                          "ports": [{"port": 80, "targetPort": 8080, "nodePort": node_port}],
                          **spec}})


def get(cluster, node, port):
    return cluster.hub.http(f"http://{node.address}:{port}/", timeout=2)


def wait_until_served(cluster, node, port):
    return wait_for(f"{node.name} to serve {port}", lambda: get(cluster, node, port))


def assert_refused(cluster, node, port):
    with pytest.raises(ConnectionRefusedError):
        cluster.hub.connect(node.address, port)


def holders(cluster, port):
    """The ids of the extension tasks that hold the port."""
    ids = (task["task_id"]["value"] for task in extension_tasks(cluster, MINION))
    return {each for each in ids if each.endswith(f".port{port}")}


def withdraw(cluster, kube, name, port):
    kube.delete("services", name)
    wait_for(f"{port} to be given back", lambda: not holders(cluster, port))


def problems(node):
    return [problem for problem in minion_status(node)[0]["problems"] if "node port" in problem]


def warnings(kube, name):
    return [event["message"] for event in kube.events(name) if event["type"] == "Warning"]


def restart(node, name):
    pid = minion_process(node, name)["pid"]
    os.kill(pid, signal.SIGKILL)
    wait_for(f"a new {name}", lambda: minion_process(node, name),
             until=lambda process: process["pid"] != pid and process["state"] == "running")
    wait_for("the proxy to serve", lambda: minion_status(node)[0]["proxy"]["state"] == "serving")


def seconds_of_lease(node):
    listing = json.loads(node.run("nft", "--json", "list set ip minion lease").stdout)
    return listing["nftables"][-1]["set"]["elem"][0]["elem"]["expires"]


def test_each_agent_takes_the_ports_keeps_them_through_restarts_and_gives_them_back(cluster, kube):
    expose(kube, "edge", 31700, type="LoadBalancer", externalTrafficPolicy="Local",
           healthCheckNodePort=31701)
    for node in cluster.nodes:
        assert wait_until_served(cluster, node, 31700).text.strip() == node.name
        assert wait_until_served(cluster, node, 31701).json()["localEndpoints"] == 1
    tasks = holders(cluster, 31700)
    assert len(tasks) == 2

    for node in cluster.nodes:
        restart(node, "executor")
        assert get(cluster, node, 31700).text.strip() == node.name
        restart(node, "proxy")
        assert get(cluster, node, 31700).text.strip() == node.name
        assert problems(node) == []
    assert holders(cluster, 31700) == tasks
    assert warnings(kube, "edge") == []

    withdraw(cluster, kube, "edge", 31700)
    for node in cluster.nodes:
        assert_refused(cluster, node, 31700)


def test_only_the_agent_where_another_task_has_the_port_reports_it(cluster, kube):
    free, taken = cluster.nodes
    with PortHolder(cluster.master, 31710) as framework:
        task = framework.run(cluster.agents[taken.name])
        expose(kube, "contested", 31710)
        wait_until_served(cluster, free, 31710)
        assert warnings(kube, "contested") == problems(taken) == []

        assert taken.name in wait_for_event(kube, "contested", "NodePortUnavailable")["message"]
        wait_for("the problem to show", lambda: problems(taken))
        assert (len(warnings(kube, "contested")), problems(free)) == (1, [])
        assert_refused(cluster, taken, 31710)
        # The report has taken 30 of the lease's 90 seconds, so this takes a renewal.
        wait_for("a fresh lease", lambda: seconds_of_lease(free) > 70)

        framework.kill(task)
        wait_until_served(cluster, taken, 31710)
        wait_for("the problem to go", lambda: not problems(taken))
    withdraw(cluster, kube, "contested", 31710)


def test_the_rules_of_a_borrowed_port_lapse_without_a_proxy(cluster, kube):
    node = cluster.node("agent-1")
    expose(kube, "borrowed", 31720)
    expose(kube, "own", 30720)
    for port in (31720, 30720):
        wait_until_served(cluster, node, port)
    proxy = minion_process(node, "proxy")["pid"]
    os.kill(proxy, signal.SIGSTOP)
    try:
        assert seconds_of_lease(node) > 0
        node.run("nft", "flush set ip minion lease")
        assert_refused(cluster, node, 31720)
        get(cluster, node, 30720)
    finally:
        os.kill(proxy, signal.SIGCONT)
    wait_until_served(cluster, node, 31720)


def test_a_minion_that_ends_withdraws_its_borrowed_ports_first(cluster, kube):
    node = cluster.node("agent-1")
    expose(kube, "last", 31730)
    wait_until_served(cluster, node, 31730)
    cluster.scheduler.stop()
    os.kill(minion_status(node)[0]["pid"], signal.SIGTERM)
    wait_for("the minion to end", lambda: not minion_status(node))
    assert "31730" not in node.run("nft", "list table ip minion").stdout
