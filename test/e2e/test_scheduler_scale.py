"""The scheduler with many clients, many agents and large static pods."""

import contextlib
import hashlib
import resource
import socket

import pytest

from bench.binding import start_bare_control_plane, start_minion_scheduler
from bench.hollow import HollowMaster
from bench.large import run_executors_everywhere, write_large_static_pods
from bench.meters import peak_mebibytes
from cluster import binary, wait_for
from scheduling import NEVER_MOUNTED, create_pod, executor_on, tasks_of, wait_for_node_of


@pytest.fixture
def many_descriptors():
    before = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (before[1], before[1]))
    yield
    resource.setrlimit(resource.RLIMIT_NOFILE, before)


@pytest.mark.parametrize("limits", ["1024:4096", "256:256"])
def test_stalled_downloads_keep_out_neither_a_probe_nor_an_agent(new_cluster, many_descriptors,
                                                                 tmp_path, limits):
    """With the lower limit on descriptors, there are more downloads than the scheduler can hold."""
    hub = new_cluster.hub
    content = b"#!/bin/sh\n" + bytes(range(256)) * 40_000
    (tmp_path / "minion").write_bytes(content)
    path = f"/artifacts/{hashlib.sha256(content).hexdigest()}/minion"
    url = f"http://{hub.address}:10251"
    hub.start("minion-scheduler", "prlimit", f"--nofile={limits}", binary("minion-scheduler"),
              f"--kubeconfig={new_cluster.credentials.scheduler_kubeconfig()}",
              f"--mesos-master={hub.address}", f"--minion-path={tmp_path}/minion",
              ready=lambda: hub.http(url + "/livez"))
    with contextlib.ExitStack() as clients:
        # A server that makes later clients wait takes 30 s to be rid of each 512 of these.
        for _ in range(1100):
            client = clients.enter_context(hub.open_socket())
            client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
            client.connect((hub.address, 10251))
            client.sendall(f"GET {path} HTTP/1.1\r\n\r\n".encode())
        assert hub.http(url + "/livez", timeout=10).text == "ok\n"
        assert hub.http(url + path, timeout=10).body == content
    assert hub.http(url + "/livez", "POST", b"x" * 2048, check=False).status == 413


@pytest.mark.full
def test_an_idle_node_loses_what_a_kubelet_has_reported(new_cluster):
    kube = start_bare_control_plane(new_cluster)
    start_minion_scheduler(new_cluster, HollowMaster(new_cluster.hub, 1), 1)
    left = {"declaredFeatures": ["Old"], "features": {"supplementalGroupsPolicy": True},
            "runtimeHandlers": [{"name": "runc"}], "images": [{"names": ["old"]}]}
    conditions = [{"type": kind, "status": "True"} for kind in ("DiskPressure", "KernelDeadlock")]
    kube.patch("nodes", "hollow-0/status", {"status": {**left, "conditions": conditions}})
    status = wait_for("the fields to go", lambda: kube.get("nodes", "hollow-0")["status"],
                      until=lambda status: not status.keys() & left.keys(), timeout=20)
    assert sorted(each["type"] for each in status["conditions"]) == ["KernelDeadlock", "Ready"]


@pytest.mark.full
@pytest.mark.static_binary
def test_it_restarts_among_five_hundred_executors_with_large_static_pods(new_cluster):
    scheduler = run_executors_everywhere(new_cluster, 500)
    scheduler.start()
    kube = new_cluster.control_plane.admin
    create_pod(kube, "next")
    wait_for_node_of(kube, "next")
    # It holds the minion twice as it starts. The master's answer has 260 MiB.
    assert peak_mebibytes(scheduler.pid) < 100 + 2 * binary("minion").stat().st_size / 2**20


@pytest.mark.full
def test_mesos_takes_back_a_large_executor_as_the_scheduler_has_read_it(new_cluster, tmp_path):
    cluster = new_cluster
    cluster.start_infrastructure(agents=1)
    scheduler = cluster.start_scheduler(
        f"--static-pods-config={write_large_static_pods(tmp_path / 'static-pods')}")
    kube = cluster.control_plane.new_namespace()
    create_pod(kube, "first", volumes=NEVER_MOUNTED)
    node = wait_for_node_of(kube, "first")
    executor = executor_on(cluster, node)
    assert len(executor["data"]) > 400 * 1024 * 4 / 3

    # This one has no zip of its own, so only the master can tell it what to repeat.
    scheduler.restart("--static-pods-config=")
    for pod in [create_pod(kube, name, volumes=NEVER_MOUNTED) for name in ("second", "third")]:
        wait_for_node_of(kube, pod["metadata"]["name"])
        assert [task["executor_id"] for task in tasks_of(cluster, pod)] == [executor["executor_id"]]
    assert executor_on(cluster, node) == executor

    scheduler.stop()
    wait_for("teardown to count the tasks",
             lambda: cluster.hub.run(*scheduler.command_line("teardown"), check=False).stderr,
             until=lambda said: "(tasks: 3, Nodes: 1)" in said)
