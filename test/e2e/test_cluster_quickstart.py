"""The quickstart from start to end, and its answers to mistakes."""

import contextlib
import functools
import http.client
import json
import os
import re
import secrets
import signal
import subprocess
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest

from cluster import REPOSITORY, Cluster, Process, binary, memory_cgroup_of, scaled, wait_for
from cluster.host import open_socket_beside
from cluster.processes import has_become_sleep
from cluster.state import cluster_directory
from cluster.teardown import remove_cluster
from cluster.tools import find_coredns, find_kubernetes
from leftovers import machine_state, traces


@pytest.fixture
def name():
    name = secrets.token_hex(4)
    yield name
    remove_cluster(cluster_directory(name))


@pytest.fixture
def quickstart(name):
    def run(*arguments, prefix=(), **variables):
        return subprocess.run(
            [*prefix, REPOSITORY / "packaging" / "quickstart", *arguments], capture_output=True,
            env={**os.environ, "MINION_CLUSTER_NAME": name, **variables}, text=True,
            timeout=scaled(600))

    return run


class EmptyNetwork:
    """Stands for the user's machine. It has only loopback, so no mistake can leave it."""

    def __init__(self, pid):
        wait_for("the namespace", lambda: has_become_sleep(pid))
        self.holder = Process.find(pid)
        self.prefix = ["nsenter", f"--target={pid}", "--net", "--"]
        subprocess.run([*self.prefix, "ip", "link", "set", "lo", "up"], check=True)

    def stray_connections(self):
        """How many were tried to an address with no route, or to a port where nothing listens."""
        lines = Path(f"/proc/{self.holder.pid}/net/snmp").read_text().splitlines()
        counts = {names.split()[0] + name: count for names, values in zip(lines[::2], lines[1::2])
                  for name, count in zip(names.split(), values.split())}
        return int(counts["Ip:OutNoRoutes"]) + int(counts["Tcp:AttemptFails"])


@pytest.fixture
def network():
    # Nothing can be downloaded from inside.
    find_kubernetes()
    find_coredns()
    with subprocess.Popen(["unshare", "--net", "sleep", "infinity"]) as holder:
        try:
            yield EmptyNetwork(holder.pid)
        finally:
            holder.kill()


def refusal(result):
    """The one line that a refused call printed."""
    assert result.returncode != 0 and result.stdout == ""
    [line] = result.stderr.splitlines()
    return line


def sections(printed):
    """The indented blocks of the output, by their titles."""
    return dict(re.findall(r"^\n(\S.*)\n((?:    .*\n|\n(?= ))+)", printed, re.MULTILINE))


def browse_in(network, url, **form):
    """The status and the page that a browser gets."""
    connection = http.client.HTTPConnection(urlsplit(url).netloc)
    connection.sock = open_socket_beside(network.holder, "the user's machine")
    connection.sock.settimeout(scaled(30))
    connection.sock.connect((connection.host, connection.port))
    connection.request("POST" if form else "GET", "/", urlencode(form) or None,
                       {"Accept": "text/html", "Connection": "close"})
    with connection.getresponse() as reply:
        return reply.status, reply.read().decode()


def stop_scheduler(name):
    def is_scheduler(trace):
        with contextlib.suppress(OSError):
            return (isinstance(trace, Process)
                    and Path(f"/proc/{trace.pid}/exe").samefile(binary("minion-scheduler")))

    [scheduler] = filter(is_scheduler, traces(name))
    os.kill(scheduler.pid, signal.SIGTERM)
    wait_for("the scheduler to end", lambda: not scheduler.alive)


@pytest.mark.root
@pytest.mark.parametrize("as_user", [
    pytest.param([], id="root"),
    pytest.param(["runuser", "--user=user", "--"], id="sudo", marks=pytest.mark.vm)])
def test_it_runs_the_application_and_then_leaves_no_trace(quickstart, name, network, as_user):
    before = machine_state()
    browse = functools.partial(browse_in, network)
    sudo = [*as_user, "sudo", "--preserve-env"] if as_user else []
    up = quickstart(prefix=[*network.prefix, *sudo], MINION_BIN_DIR=str(binary("minion").parent))
    print(up.stdout)
    assert up.returncode == 0, up.stderr
    pods, tasks, reply, *statuses, url, own_page, advice, _ = sections(up.stdout).values()
    web = re.findall(r"^    (frontend-\S+) +1/1 +Running", pods, re.MULTILINE)
    assert len(web) == 3
    assert all(re.search(rf"{pod}\S* +TASK_RUNNING", tasks) for pod in web)
    assert re.search(r"served by (\S+)\n +- Hello from the quickstart\n", reply)[1] in web
    assert statuses and all("healthy" in status and "clock" in status for status in statuses)

    assert "<title>Minion</title>" in browse(own_page.strip())[1]
    url = url.strip()
    assert browse(url, message="-n <b>Grüße</b> & $(id) `id` 100%\nflushall")[0] == 303
    assert [browse(url, message=text)[0] for text in ("", "long" * 600)] == [400, 413]
    wait_for("the entry, as text", lambda: browse(url)[1], until=lambda page: (
        "<li>-n &lt;b&gt;Grüße&lt;/b&gt; &amp; $(id) `id` 100% flushall</li>" in page))

    def follow(script):
        return subprocess.run([*network.prefix, *as_user, "sh", "-ec", script], capture_output=True,
                              text=True, timeout=scaled(120))

    followed = follow(advice)
    assert followed.returncode == 0 and all(pod in followed.stdout for pod in web), followed.stderr
    exports = "".join(re.findall(r"export .*\n", advice))

    def said_by_scheduler(command):
        return follow(f"{exports}minion-scheduler {command} 2>&1").stdout

    assert "Running" in said_by_scheduler(f"why {web[0]}")
    assert f"default/{web[0]}" in said_by_scheduler("status")
    assert "No node is outdated" in said_by_scheduler("roll")
    # `minion` would look at this machine's Docker and minions.
    assert sorted(os.listdir(cluster_directory(name) / "bin")) == ["kubectl", "minion-scheduler"]

    def on(host, *command):
        return quickstart("exec", host, *command, prefix=network.prefix,
                          HTTPS_PROXY="http://127.0.0.1:1", MINION_RUNTIME_DIR="/elsewhere").stdout

    assert "Running" in on("hub", "minion-scheduler", "why", web[0])
    listed = json.loads(on("hub", "kubectl", "get", "pods", "-l=tier=frontend", "-o=json"))
    for pod in listed["items"]:
        agent = pod["spec"]["nodeName"]
        container = pod["status"]["containerStatuses"][0]["containerID"].removeprefix("docker://")
        pid = int(on(agent, "docker", "inspect", "--format={{.State.Pid}}", container))
        [sandbox] = cluster_directory(name).glob(f"{agent}/mesos/slaves/*-*/*/*/*/*/runs/*-*")
        assert sandbox.name in memory_cgroup_of(pid).parts
        assert f"on {agent}, under Mesos" in on(agent, "minion", "status")
        wait_for(f"the Service to answer a pod on {agent}",
                 lambda: on(agent, "docker", "exec", container, "wget", "-qO-", "frontend"),
                 until=lambda answer: "served by frontend-" in answer)

    stop_scheduler(name)
    assert "this would remove the framework" in said_by_scheduler("teardown")
    assert network.stray_connections() == 0

    assert traces(name)
    assert quickstart("down").returncode == 0
    assert traces(name) == [] and machine_state() == before


@pytest.mark.parametrize("arguments, complaint", [
    (["dwon"], "unknown command 'dwon'"),
    (["down", "now"], "down takes no arguments"),
    (["exec", "agent-1"], "exec needs a host and a command"),
])
def test_wrong_arguments(quickstart, arguments, complaint):
    assert complaint in refusal(quickstart(*arguments))


def test_without_root_it_asks_for_sudo(quickstart):
    # In a new user namespace root is nobody, and can still read the checkout.
    prefix = ["unshare", "--user"] if os.geteuid() == 0 else []
    assert "need root; run: sudo " in refusal(quickstart("down", prefix=prefix))


@pytest.mark.root
@pytest.mark.parametrize("variable", ["MINION_CLUSTER_NAME", "MINION_TIME_SCALE", "MESOS_BIN_DIR",
                                      "MINION_BIN_DIR"])
def test_a_wrong_setting_is_named_before_anything_is_installed(quickstart, variable):
    assert variable in refusal(quickstart(**{variable: "../nowhere"}))


@pytest.mark.root
def test_with_nothing_up(quickstart):
    result = quickstart("down")
    assert result.returncode == 0 and "nothing to remove" in result.stdout
    assert "no cluster is up" in refusal(quickstart("exec", "agent-1", "true"))


@pytest.mark.root
def test_with_a_cluster_up(quickstart, name):
    with Cluster(name) as cluster:
        node = cluster.add_node()
        assert refusal(quickstart()).endswith("packaging/quickstart down")

        result = quickstart("exec", "agent-1", "sh", "-c", 'hostname; echo "$0"; exit 7', "a  $b")
        assert (result.returncode, result.stdout) == (7, "agent-1\na  $b\n")
        assert "one of hub, agent-1" in refusal(quickstart("exec", "agent-9", "true"))
        inside = quickstart("exec", "hub", REPOSITORY / "packaging" / "quickstart", "down")
        assert "cannot be removed from inside" in inside.stderr and node.holder.alive

        assert quickstart("down").returncode == 0
        assert not node.holder.alive and not cluster_directory(name).exists()
