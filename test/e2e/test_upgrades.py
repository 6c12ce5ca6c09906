"""`minion-scheduler roll` where it evicts, and `kamikaze`."""

import json
import signal

import pytest

from cluster import Cluster, Process, is_ready, minion_status, wait_for
from cluster.upgrades import another_program, digest_of, running_programs
from pods import wait_until_ready
from scheduling import (PREFIX, controller, create_pod, executor_on, pod_spec, ready_nodes,
                        wait_for_event)

NODES = ["agent-1", "agent-2"]


@pytest.fixture(scope="module")
def cluster(cluster_host):
    with Cluster() as cluster:
        cluster.start_infrastructure(agents=2)
        cluster.start_scheduler()
        cluster.control_plane.admin.kubectl("create", "clusterrolebinding", "operator",
                                            "--clusterrole=minion-operator", "--user=operator")
        yield cluster


@pytest.fixture
def kube(cluster):
    client = cluster.control_plane.new_namespace()
    yield client
    wait_for("the pods to go", lambda: client.delete("pods")["items"], until=lambda left: not left)


def outdated(kube):
    return [node["metadata"]["name"] for node in kube.list("nodes", labels=PREFIX + "outdated")]


def release(cluster, kube, *flags):
    """Restarts the scheduler so that every running minion is outdated."""
    cluster.scheduler.restart(*flags)
    running = [name for name in NODES if executor_on(cluster, name)]
    wait_for("the labels", lambda: outdated(kube), until=lambda names: names == running)


def as_operator(cluster, *words):
    return cluster.scheduler.command_line(
        *words, f"--kubeconfig={cluster.credentials.kubeconfig('operator')}")


def run(cluster, *words):
    return cluster.hub.run(*as_operator(cluster, *words), check=False, timeout=300)


def held_nodes(kube):
    return [node["metadata"]["name"] for node in kube.list("nodes")
            if node["spec"].get("unschedulable")
            or PREFIX + "retire" in node["metadata"]["annotations"]]


def wait_until_open(kube):
    wait_for("no node to be held", lambda: held_nodes(kube), until=lambda held: not held)


def spread_out(kube, pods):
    """Whether each node runs one of the two pods. If one node has both, deletes one of them.

    The scheduler chooses only among the agents that Mesos offers at that moment.
    """
    nodes = ready_nodes(pods)
    if len(nodes) == 2 and nodes != NODES:
        kube.delete("pods", pods[0]["metadata"]["name"])
    return nodes == NODES


def test_a_roll_keeps_to_the_budget_and_brings_the_new_static_pod(cluster, kube, tmp_path):
    with (controller(kube, "Deployment", "web", pod_spec(), replicas=2) as web,
          controller(kube, "DaemonSet", "daemon", pod_spec()) as daemons):
        wait_for("a daemon on each node", lambda: ready_nodes(daemons()) == NODES)
        wait_for("a web server on each node", lambda: spread_out(kube, web()))
        for name in ("web", "daemon"):
            kube.create({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
                         "metadata": {"name": name},
                         "spec": {"minAvailable": 2, "selector": {"matchLabels": {"app": name}}}})
        (tmp_path / "new.json").write_text(json.dumps(
            {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "new"}, "spec": pod_spec()}))
        before = {pod["metadata"]["uid"] for pod in web()}
        release(cluster, kube, f"--static-pods-config={tmp_path}", "--cluster-domain=new.test")

        first = cluster.hub.start("roll", *as_operator(cluster, "roll"))
        wait_for("the budget to hold it up", first.output,
                 until=lambda text: "waits for the PodDisruptionBudget web" in text)
        assert len(held_nodes(kube)) == 1
        cluster.scheduler.stop()
        first.send_signal(signal.SIGINT)
        assert first.wait() == 1
        assert not held_nodes(kube)
        cluster.scheduler.start()
        assert {pod["metadata"]["uid"] for pod in web()} == before

        kube.patch("poddisruptionbudgets", "web", {"spec": {"minAvailable": 1}})
        second = cluster.hub.start("roll", *as_operator(cluster, "roll"))
        wait_for("an eviction", lambda: [event["reason"] for event in kube.list("events")],
                 until=lambda reasons: "MinionUpgrade" in reasons)
        cluster.scheduler.kill()
        cluster.scheduler.start()
        ready_counts = set()

        def has_ended():
            ready_counts.add(sum(is_ready(pod) and "deletionTimestamp" not in pod["metadata"]
                                 for pod in web()))
            return not second.running

        wait_for("the roll to end", has_ended, timeout=300)
        assert second.wait() == 0, second.output()
        assert second.output().splitlines()[-2:] in [
            [f"[2/2] {name}: up to date", "Every node is up to date."] for name in NODES]
        assert 0 not in ready_counts and not outdated(kube)
        wait_for("the daemons to be back", lambda: ready_nodes(daemons()),
                 until=lambda nodes: nodes == NODES)
        for name in NODES:
            wait_until_ready(cluster.control_plane.admin, f"new-{name}")
    wait_until_open(kube)
    assert run(cluster, "roll").stdout.endswith("No node is outdated.\n")


@pytest.mark.full
def test_a_roll_believes_only_a_scheduler_that_runs(cluster, kube):
    create_pod(kube, "bare", nodeName="agent-1")
    wait_until_ready(kube, "bare")
    cluster.scheduler.stop()
    alone = run(cluster, "roll")
    assert alone.returncode == 1 and "no scheduler named default-scheduler runs" in alone.stderr
    cluster.scheduler.start("--cluster-domain=other.test", wait=False)
    assert "still outdated: agent-1" in run(cluster, "roll").stderr


@pytest.mark.full
def test_a_roll_that_times_out_or_is_killed_leaves_no_cordon(cluster, kube):
    with controller(kube, "Deployment", "db", pod_spec(nodeName="agent-1")) as pods:
        wait_for("the database", lambda: ready_nodes(pods()))
        kube.create({"apiVersion": "policy/v1", "kind": "PodDisruptionBudget",
                     "metadata": {"name": "db"},
                     "spec": {"minAvailable": 1, "selector": {"matchLabels": {"app": "db"}}}})
        release(cluster, kube, "--cluster-domain=blocked.test")
        late = run(cluster, "roll", "--timeout=8s")
        assert late.returncode == 1 and "waits for the PodDisruptionBudget db" in late.stderr
        assert not held_nodes(kube)

        killed = cluster.hub.start("roll", *as_operator(cluster, "roll"))
        wait_for("a cordon", lambda: kube.get("nodes", "agent-1")["spec"]["unschedulable"])
        killed.kill()
        wait_until_open(kube)
        assert "silent for 1m" in wait_for_event(cluster.control_plane.admin, "agent-1",
                                                 "RollAbandoned")


@pytest.mark.full
def test_a_minion_that_dies_stops_the_roll_and_starts_afresh_up_to_date(cluster, kube, tmp_path):
    create_pod(kube, "bare", nodeName="agent-1")
    wait_until_ready(kube, "bare")
    release(cluster, kube, "--cluster-domain=cluster.local")
    assert run(cluster, "roll", "--force").returncode == 0
    create_pod(kube, "second", nodeName="agent-1")
    wait_until_ready(kube, "second")
    node, program = cluster.nodes[0], another_program(tmp_path)
    release(cluster, kube, f"--minion-path={program}", "--upgrade-min-ready=1h")
    rolling = cluster.hub.start("roll", *as_operator(cluster, "roll"))
    wait_for("a trial", rolling.output, until=lambda text: "agent-1: on trial" in text)
    Process.find(minion_status(node)[0]["pid"]).kill()
    assert rolling.wait() == 1 and "its minion has ended during the upgrade" in rolling.output()
    cluster.scheduler.restart("--upgrade-min-ready=2s")
    wait_for("the new program", lambda: running_programs(node) == {digest_of(program)})
    wait_for("the label to go", lambda: node.name not in outdated(kube))


def test_kamikaze_ends_only_the_idle_minions(cluster, kube):
    for name in NODES:
        create_pod(kube, name, nodeName=name)
    kept = [wait_until_ready(kube, name) for name in NODES][0]
    kube.delete("pods", "agent-2")
    wait_for("one task", cluster.master.tasks, until=lambda tasks: len(tasks) == 1)
    assert run(cluster, "kamikaze").stdout == "agent-2: its minion has ended\n"
    assert executor_on(cluster, "agent-2") is None
    assert kube.get("pods", "agent-1")["status"] == kept["status"]
    create_pod(kube, "next", nodeName="agent-2")
    wait_until_ready(kube, "next")


@pytest.mark.full
def test_a_roll_spares_bare_pods_and_stops_at_a_minion_that_does_not_work(cluster, kube):
    for name in NODES:
        create_pod(kube, name, nodeName=name)
    kept = [wait_until_ready(kube, name) for name in NODES][1]
    release(cluster, kube, "--minion-arg=--kubeconfig=/absent")

    spared = run(cluster, "roll", "--evict")
    assert spared.returncode == 1 and "still outdated: agent-1, agent-2" in spared.stderr
    assert f"no controller would replace the pod {kube.namespace}/agent-1" in spared.stdout

    forced = run(cluster, "roll", "--evict", "--force")
    assert forced.returncode == 1
    assert "stopped at agent-1: the new minion does not work" in forced.stderr
    assert kube.get("pods", "agent-2")["status"] == kept["status"]

    release(cluster, kube, "--minion-arg=--max-log-size=1Mi")
    assert run(cluster, "roll", "--evict", "--force", "--max-unavailable=2").returncode == 0
    create_pod(kube, "mended", nodeName="agent-1")
    wait_until_ready(kube, "mended")
