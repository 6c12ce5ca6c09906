"""Finding the master, logging in to it, and leaving it for good."""

import base64
import json
import signal

import pytest

from cluster import Cluster, Master, wait_for
from cluster.zookeeper import ZooKeeper
from pods import container_id, wait_until_ready
from scheduling import create_pod, task_id


@pytest.fixture(scope="module")
def cluster(cluster_host):
    with Cluster() as cluster:
        cluster.start_infrastructure(agents=1, master_flags=["--agent_ping_timeout=1secs"])
        yield cluster


@pytest.fixture
def start(cluster):
    started = []

    def start_scheduler(*flags):
        started.append(cluster.start_scheduler(*flags, wait=False))
        return started[-1]

    yield start_scheduler
    for scheduler in started:
        scheduler.stop()


def wait_for_health(scheduler, words):
    wait_for(f"/healthz to say {words!r}",
             lambda: scheduler.host.http(scheduler.url + "/healthz", check=False).text,
             until=lambda text: words in text)


def contender(number, host, port):
    info = json.dumps({"address": {"hostname": "unknown", "ip": host, "port": port}})
    return f"create /mesos/json.info_{number:010} '{info}'"


def test_zookeeper_names_the_leader(cluster, start, tmp_path):
    hub = cluster.hub
    zookeeper = ZooKeeper(hub)
    # The first server never answers, and the file is as Windows would save it.
    url = f"zk://me:hidden@{hub.address}:1,{zookeeper.address}/mesos"
    (tmp_path / "zk").write_bytes(f"\ufeff{url}\r\n".encode())
    scheduler = start(f"--mesos-master=file://{tmp_path}/zk")
    wait_for_health(scheduler, "2181: it refused or closed the connection")
    hub.launch(zookeeper)
    wait_for_health(scheduler, "there is no such path")
    zookeeper.run("addauth digest me:hidden", "create /mesos x auth::cdrwa",
                  "create /mesos/log_replicas x", contender(9, hub.address, 1),
                  contender(10, hub.address, 5050))
    wait_for_health(scheduler, f"cannot reach the Mesos master at {hub.address}:1")
    zookeeper.run("addauth digest me:hidden", "delete /mesos/json.info_0000000009")
    wait_for_health(scheduler, "ok\n")
    assert "hidden" not in scheduler.output()

    scheduler.stop()
    scheduler = start(f"--mesos-master={url.replace('hidden', 'wrong')}")
    wait_for_health(scheduler, "not authenticated")
    zookeeper.stop()


def test_teardown_ends_all_that_is_ours_and_a_new_framework_can_follow(cluster, start):
    def teardown(*flags):
        return cluster.hub.run(*scheduler.command_line("teardown", *flags), check=False)

    def our_slices():
        return kube.list("endpointslices",
                         labels="endpointslice.kubernetes.io/managed-by=k8s.mesosphere.io")

    scheduler = start("--pod-network=bridge")
    kube = cluster.control_plane.new_namespace()
    kube.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "stranger"}})
    create_pod(kube, "web", {"ports": [{"containerPort": 8080}]}, labels={"app": "web"})
    kube.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"},
                 "spec": {"selector": {"app": "web"}, "ports": [{"port": 8080}]}})
    wait_until_ready(kube, "web")
    wait_for("its endpoints", our_slices)

    refused = teardown("--yes")
    assert (refused.returncode, "stop every replica first" in refused.stderr) == (1, True)
    scheduler.stop()
    unconfirmed = wait_for("the master to notice", teardown,
                           until=lambda result: "replica" not in result.stderr)
    assert unconfirmed.returncode == 1 and "(tasks: 2, Nodes: 1)" in unconfirmed.stderr
    assert cluster.master.tasks()
    stranger = Master(cluster.hub, port=5060)
    cluster.hub.launch(stranger)
    assert "check --mesos-master" in teardown("--yes", f"--mesos-master={stranger.address}").stderr
    stranger.stop()

    assert teardown("--yes").stdout.startswith("Removed the framework")
    assert not cluster.master.frameworks() and not our_slices()
    assert [node["metadata"]["name"] for node in kube.list("nodes")] == ["stranger"]
    wait_for("the containers to go", cluster.nodes[0].docker.containers,
             until=lambda left: not left)
    assert teardown("--yes").stdout.startswith("There is no framework")

    start()
    create_pod(kube, "again")
    wait_until_ready(kube, "again")


@pytest.mark.full
def test_teardown_is_refused_while_a_standby_waits(cluster, start):
    leader = start("--ha")
    wait_for_health(leader, "ok\n")
    wait_for("it to lead", leader.output, until=lambda log: "subscribed" in log)
    standby = cluster.start_scheduler("--ha", port=10252)
    leader.kill()
    refused = cluster.hub.run(*leader.command_line("teardown", "--yes"), check=False)
    standby.stop()
    assert (refused.returncode, "stop every replica first" in refused.stderr) == (1, True)


def test_credentials_are_sent_and_a_refusal_names_the_flags(cluster, start, tmp_path):
    (tmp_path / "credentials").write_text(json.dumps(
        {"credentials": [{"principal": "minion", "secret": "sesame"}]}))
    (tmp_path / "right").write_text("sesame\n")
    (tmp_path / "wrong").write_text("barley\n")
    cluster.master.login = {"Authorization": "Basic " + base64.b64encode(b"minion:sesame").decode()}
    cluster.master.restart(f"--credentials={tmp_path}/credentials",
                           "--authenticate_http_frameworks=true",
                           "--http_framework_authenticators=basic",
                           "--authenticate_http_readwrite=true")
    cluster.control_plane.rename_scheduler("second")
    name = ["--scheduler-name=second", "--mesos-authentication-principal=minion"]
    for secret, words in [("", "401"), (tmp_path / "wrong", "--mesos-authentication-secret-file"),
                          (tmp_path / "right", "ok\n")]:
        scheduler = start(*name, f"--mesos-authentication-secret-file={secret}")
        wait_for_health(scheduler, words)
        scheduler.stop()
    assert "sesame" not in scheduler.output()
    assert "minion" in [each["framework_info"].get("principal")
                        for each in cluster.master.frameworks()]
    wait_for("the teardown",
             lambda: cluster.hub.run(*scheduler.command_line("teardown", "--yes"), check=False),
             until=lambda result: result.returncode == 0)


@pytest.mark.full
@pytest.mark.real_mesos
@pytest.mark.parametrize("finding", ["zookeeper", "list"])
def test_a_new_leading_master_harms_no_pod(new_cluster, finding):
    cluster, hub = new_cluster, new_cluster.hub
    zookeeper = ZooKeeper(hub)
    hub.launch(zookeeper)
    url = f"zk://{zookeeper.address}/mesos"
    masters = [Master(hub, [f"--zk={url}", "--quorum=2", "--zk_session_timeout=6secs"], port=port)
               for port in (5050, 5060, 5070)]
    for master in masters:
        hub.launch(master, wait=False)

    def leader(among):
        return wait_for("a leader", lambda: [each for each in among if each.call("GET_HEALTH")])[0]

    cluster.master = leader(masters)
    node = cluster.add_node()
    node.start_docker()
    cluster.start_agent(node, f"--master={url}")
    kube = cluster.start_control_plane().admin
    followers_first = sorted(masters, key=lambda each: each is cluster.master)
    listed = ",".join(each.address for each in followers_first)
    scheduler = cluster.start_scheduler(
        f"--mesos-master={url if finding == 'zookeeper' else listed}")
    create_pod(kube, "kept")
    before = wait_until_ready(kube, "kept")

    # A frozen master closes no connection, so the scheduler can notice only its silence.
    for number, signal_number in enumerate([signal.SIGKILL, signal.SIGSTOP]):
        old = cluster.master
        old.send_signal(signal_number)
        cluster.master = leader([each for each in masters if each is not old])
        create_pod(kube, f"after-{number}")
        wait_until_ready(kube, f"after-{number}")
        old.kill()
        old.start(wait=False)
    after = kube.get("pods", "kept")
    assert (task_id(after), container_id(after)) == (task_id(before), container_id(before))
    assert len(cluster.master.tasks()) == 3 and len(cluster.master.frameworks()) == 1
    print(scheduler.output())
