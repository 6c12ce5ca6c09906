"""The local cluster's Mesos, real or stand-in, without Minion."""

import contextlib
import http.client
import json
from pathlib import Path

import pytest

from cluster import Process, memory_cgroup_of, wait_for

pytestmark = pytest.mark.harness


@contextlib.contextmanager
def framework_with_an_executor(master, command):
    """Starts `command` as an executor on the first agent that is offered."""
    url = f"{master.url}/api/v1/scheduler"
    connection = http.client.HTTPConnection(master.address)
    connection.sock = master.host.connect(master.host.address, 5050, timeout=120)
    with contextlib.closing(connection):
        connection.request("POST", "/api/v1/scheduler", json.dumps({
            "type": "SUBSCRIBE", "subscribe": {"framework_info": {"user": "root", "name": "test"}},
        }), {"Content-Type": "application/json", "Accept": "application/json"})
        stream = connection.getresponse()
        while (event := json.loads(stream.read(int(stream.readline()))))["type"] != "OFFERS":
            pass
        offer = event["offers"]["offers"][0]
        resources = [{"name": name, "type": "SCALAR", "scalar": {"value": value}}
                     for name, value in (("cpus", 1), ("mem", 64))]
        task = {"name": "task", "task_id": {"value": "task"}, "agent_id": offer["agent_id"],
                "resources": resources, "executor": {
                    "executor_id": {"value": "shell"}, "command": {"value": command},
                    "resources": resources}}
        master.host.http(url, "POST", {
            "type": "ACCEPT", "framework_id": offer["framework_id"],
            "accept": {"offer_ids": [offer["id"]],
                       "operations": [{"type": "LAUNCH", "launch": {"task_infos": [task]}}]},
        }, headers={"Mesos-Stream-Id": stream.headers["Mesos-Stream-Id"]})
        yield


def test_an_executor_gets_its_nodes_settings_and_cgroup_and_ends_with_the_cluster(new_cluster):
    node = new_cluster.add_node()
    master = new_cluster.start_master()
    agent = new_cluster.start_agent(node)
    assert [found["agent_info"]["hostname"] for found in master.agents()] == [node.name]

    with framework_with_an_executor(master, "env > env; echo $$ > pid; exec sleep 600"):
        executor = Process.find(int(wait_for(
            "the executor", lambda: (agent.sandboxes()[0] / "pid").read_text())))
        [sandbox] = agent.sandboxes()
        assert [task["name"] for task in master.tasks()] == ["task"]
        assert [framework["active"] for framework in master.frameworks()] == [True]
        assert memory_cgroup_of(executor.pid).is_relative_to(agent.cgroup.path / sandbox.name)

        lines = (sandbox / "env").read_text().splitlines()
        environment = dict(line.split("=", 1) for line in lines)
        assert environment["MINION_DOCKER_ENDPOINT"] == node.docker_endpoint
        assert environment["MINION_RUNTIME_DIR"] == str(node.runtime_dir)
        assert Path(environment["MINION_KUBECONFIG"]).samefile(
            new_cluster.credentials.node_kubeconfig(node.name))

        new_cluster.remove()
        assert not executor.alive and new_cluster.cgroup.directories() == []


def test_an_agent_keeps_its_id_across_its_own_death_and_the_masters(new_cluster):
    master = new_cluster.start_master("--agent_ping_timeout=1secs")
    agent = new_cluster.start_agent(new_cluster.add_node())
    first = agent.id
    agent.kill()
    agent.start()
    assert agent.id == first
    master.kill()
    master.start()
    assert wait_for("the agent to return", lambda: agent.id) == first
