"""Two schedulers with --ha, through handovers and crashes."""

import signal

import pytest

from cluster import Cluster, wait_for
from cluster.minion import Scheduler
from pods import wait_until_ready
from scheduling import create_pod, executor_on, task_id, timed

LEASE = "minion.default-scheduler"


@pytest.fixture(scope="module")
def cluster(cluster_host):
    with Cluster() as cluster:
        cluster.start_infrastructure(agents=1)
        yield cluster


@pytest.fixture
def kube(cluster):
    client = cluster.control_plane.new_namespace()
    yield client
    client.delete("pods", grace=0)


@pytest.fixture
def start(cluster, kube):
    started = []

    def start_replica(port, *flags):
        started.append(Scheduler(cluster.hub, cluster.master,
                                 cluster.credentials.scheduler_kubeconfig(), ["--ha", *flags],
                                 port=port))
        cluster.hub.launch(started[-1])
        return started[-1]

    yield start_replica
    for replica in started:
        replica.stop()


def lease(kube):
    return kube.in_namespace("kube-system").get("leases", LEASE)["spec"]


def wait_for_log(replica, words, times=1):
    wait_for(f"{words!r} in the log", replica.log.read_text,
             until=lambda log: log.count(words) >= times)


def identity(kube, name):
    pod = wait_until_ready(kube, name)
    return task_id(pod), pod["status"]["containerStatuses"][0]["containerID"]


def test_a_standby_serves_the_minion_and_takes_over_from_a_leader_that_stops(cluster, kube, start):
    first = start(10251)
    create_pod(kube, "before")
    before = identity(kube, "before")
    second = start(10252, "--minion-arg=--max-log-size=1Mi")
    wait_for_log(second, "would mark every node outdated")
    [uri] = executor_on(cluster, "agent-1")["command"]["uris"]
    assert cluster.hub.http(uri["value"].replace(":10251", ":10252")).body[:4] == b"\x7fELF"
    assert cluster.hub.http(f"{second.url}/healthz").text == "ok\n"
    assert "subscribed" not in second.log.read_text()

    holder = lease(kube)["holderIdentity"]
    with timed("from SIGTERM until the standby has subscribed"):
        assert first.stop() == 0
        wait_for_log(second, "subscribed to the Mesos master")
    assert lease(kube).get("holderIdentity") != holder
    create_pod(kube, "after")
    wait_until_ready(kube, "after")
    assert identity(kube, "before") == before
    assert len(cluster.master.frameworks()) == 1


@pytest.mark.full
def test_a_frozen_leader_is_replaced_and_takes_nothing_back(cluster, kube, start):
    first, second = start(10251), start(10252)
    wait_for_log(second, "standing by")
    create_pod(kube, "before")
    before = identity(kube, "before")
    first.send_signal(signal.SIGSTOP)
    try:
        create_pod(kube, "during")
        wait_until_ready(kube, "during")
    finally:
        first.send_signal(signal.SIGCONT)
    wait_for_log(first, "standing by")
    assert "no longer leads" not in second.log.read_text()
    assert first.log.read_text().count("subscribed to the Mesos master") == 1
    assert "outdated" not in second.log.read_text()

    with timed("from SIGKILL until the standby has subscribed"):
        second.kill()
        wait_for_log(first, "subscribed to the Mesos master", times=2)
    create_pod(kube, "after")
    wait_until_ready(kube, "after")
    assert identity(kube, "before") == before
    assert len(cluster.master.tasks()) == 3


@pytest.mark.full
def test_the_leader_stops_acting_while_the_api_server_is_away(cluster, kube, start):
    only = start(10251)
    create_pod(kube, "before")
    before = identity(kube, "before")
    cluster.control_plane.api_server.kill()
    try:
        wait_for_log(only, "could not renew its Lease")
        wait_for("the subscription to end", cluster.master.frameworks,
                 until=lambda frameworks: not frameworks[0].get("connected"))
    finally:
        cluster.control_plane.api_server.start()
    create_pod(kube, "after")
    wait_until_ready(kube, "after")
    assert identity(kube, "before") == before


@pytest.mark.full
def test_an_idle_minion_ends_and_the_next_pod_brings_another(cluster, kube, start):
    start(10251, "--executor-suicide-timeout=1s")
    create_pod(kube, "first")
    wait_until_ready(kube, "first")
    kube.delete("pods", "first")
    wait_for("the minion to end", lambda: executor_on(cluster, "agent-1") is None)
    create_pod(kube, "second")
    wait_until_ready(kube, "second")
