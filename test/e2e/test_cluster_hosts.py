"""The local cluster's hosts, daemons, Docker and waits."""

import os
import signal
import socket
import sys
from pathlib import Path

import pytest

from cluster import (Cluster, ClusterError, Process, WaitTimeout, cgroups_of, memory_cgroup_of,
                     scaled, wait_for)
from cluster.cgroups import systemd_runs
from cluster.logs import log_sizes, log_tails
from cluster.relay import start_relay

pytestmark = pytest.mark.harness


def serve(host, text):
    (host.run_dir / "index.html").write_text(text)
    return host.start("httpd", "busybox", "httpd", "-f", "-h", "/run",
                      ready=lambda: host.http("http://127.0.0.1/"))


def test_a_wait_that_times_out_tells_what_it_last_saw():
    with pytest.raises(WaitTimeout, match="for a pod; last saw {'phase': 'Pending'}"):
        wait_for("a pod", lambda: {"phase": "Pending"},
                 until=lambda status: status["phase"] == "Running", timeout=0)
    with pytest.raises(WaitTimeout, match="last saw KeyError: 'podIP' in {'phase': 'Pending'}"):
        wait_for("a pod", lambda: {"phase": "Pending"},
                 until=lambda status: status["podIP"], timeout=0)


def test_a_wait_does_not_hide_a_mistake_in_its_condition():
    with pytest.raises(TypeError):
        wait_for("nonsense", lambda: None + 1)


def test_deadlines_can_be_stretched(monkeypatch):
    monkeypatch.setenv("MINION_TIME_SCALE", "2.5")
    assert scaled(4) == 10
    for wrong in ("slow", "0", "-1", "nan", "inf"):
        monkeypatch.setenv("MINION_TIME_SCALE", wrong)
        with pytest.raises(ClusterError, match="MINION_TIME_SCALE"):
            scaled(4)


def test_hosts_reach_each_other_unless_disconnected(new_cluster):
    first, second = new_cluster.add_node(), new_cluster.add_node()
    serve(first, "first")
    url = f"http://{first.address}/"
    assert second.http(url).text == "first"
    assert new_cluster.hub.run("busybox", "wget", "-qO-", "http://agent-1/").stdout == "first"
    assert second.run("hostname").stdout == "agent-2\n"

    first.disconnect()
    with pytest.raises(OSError):
        second.http(url, timeout=0.2)
    first.reconnect()
    assert wait_for("the link", lambda: second.http(url, timeout=1)).text == "first"


def test_clusters_share_nothing_with_each_other_or_the_machine(new_cluster):
    def own_namespaces():
        return {os.readlink(f"/proc/{who}/ns/net") for who in ("self", "thread-self")}

    before = own_namespaces(), socket.gethostname(), Path("/etc/hosts").read_text()
    with Cluster() as other:
        serve(new_cluster.hub, "one")
        serve(other.hub, "other")
        url = f"http://{other.hub.address}/"
        assert new_cluster.add_node().http(url).text == "one"
        assert other.add_node().http(url).text == "other"
    assert new_cluster.hub.http(url).text == "one"
    assert not Path("/run/index.html").exists()
    assert (own_namespaces(), socket.gethostname(), Path("/etc/hosts").read_text()) == before


def test_a_daemon_can_be_stopped_killed_and_restarted(new_cluster):
    hub = new_cluster.hub
    daemon = serve(hub, "hello")
    assert Path(f"/proc/{daemon.pid}/comm").read_text() == "busybox\n"
    assert daemon.stop() == -signal.SIGTERM
    with pytest.raises(ConnectionRefusedError):
        hub.http("http://127.0.0.1/")
    daemon.start()
    first = Process.find(daemon.pid)
    daemon.restart()
    assert not first.alive and hub.http("http://127.0.0.1/").text == "hello"
    assert daemon.kill() == -signal.SIGKILL


def test_new_flags_replace_old_ones_of_the_same_name(new_cluster):
    daemon = new_cluster.hub.start("echo", "echo", "--port=1", "--port-range=2")
    daemon.wait()
    daemon.start("--port", "3")
    daemon.wait()
    assert daemon.output() == "--port=1 --port-range=2\n--port-range=2 --port 3\n"


def test_a_daemon_that_dies_while_starting_is_reported_with_its_log(new_cluster):
    with pytest.raises(ClusterError, match="(?s)broken on hub exited with 3.*no such flag"):
        new_cluster.hub.start("broken", "sh", "-c", "echo no such flag; exit 3",
                              ready=lambda: False)


def test_only_what_was_logged_since_a_mark_is_shown(new_cluster):
    node = new_cluster.add_node()
    sandbox = node.directory / "mesos/slaves/a-S0/frameworks/a-0/executors/e/runs/12345678-90"
    sandbox.mkdir(parents=True)
    (sandbox.parent / "latest").symlink_to(sandbox)
    (sandbox / "proxy.log").write_text("old\n")
    (sandbox / "executor.log").write_text("old\n")
    mark = log_sizes(new_cluster.directory)
    (sandbox / "executor.log").write_text("old\nnew\n")
    assert log_tails(new_cluster.directory, mark) == {
        "agent-1/sandbox 12345678/executor.log": "new"}


def test_the_relay_carries_a_reply_that_follows_a_half_close(new_cluster):
    hub = new_cluster.hub
    hub.start("counter", sys.executable, "-c", """if True:
        import socket
        listener = socket.create_server(("", 7000))
        while True:
            with listener.accept()[0] as client, client.makefile("rb") as request:
                client.sendall(b"%d" % len(request.read()))
        """, ready=lambda: ":7000" in hub.run("ss", "-ltn").stdout)
    port = start_relay(hub, hub.address, 7000)
    with socket.create_connection(("127.0.0.1", port), scaled(60)) as client:
        client.sendall(bytes(1_000_000))
        client.shutdown(socket.SHUT_WR)
        assert client.recv(100) == b"1000000"


def test_a_container_of_the_test_image_serves_other_hosts(parts, docker_node):
    docker = docker_node.docker
    container = docker.start_container(
        "sh", "-c", "echo started >&2; exec httpd -f -h /www", Labels={"role": "web"},
        ExposedPorts={"80/tcp": {}}, HostConfig={"PortBindings": {"80/tcp": [{"HostPort": "81"}]}})
    reply = wait_for("a reply", lambda: parts.hub.http(f"http://{docker_node.address}:81/"))
    assert reply.text == "hello\n"
    assert docker.logs(container) == "started\n"
    assert docker.exec(container, "sh", "-c", "whoami; exit 4") == (4, "root\n")
    assert [found["Id"] for found in docker.containers("role=web")] == [container]
    assert docker.containers("role=other") == []

    home = parts.cgroup.path if systemd_runs() else memory_cgroup_of(os.getpid())
    for path in cgroups_of(docker.inspect(container)["State"]["Pid"]).values():
        assert path.is_relative_to(docker_node.cgroup.path) and path.is_relative_to(home)


def test_docker_keeps_its_images_across_a_kill(docker_node):
    docker = docker_node.docker
    docker.daemon.kill()
    docker.daemon.start()
    assert docker.exec(docker.start_container("sleep", "600"), "echo", "back") == (0, "back\n")
