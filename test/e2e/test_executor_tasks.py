"""The executor's side of Mesos: tasks, kills, shutdown, restarts, and agents that are unfit."""

import io
import json
import os
import signal
import uuid
import zipfile

import pytest

from cluster import Cluster, minion_status, wait_for
from manual_framework import ManualFramework, decoded
from pods import (IGNORING_TERM, container, container_id, container_status,
                  docker_containers, minion_process, pod, wait_until_ready)


@pytest.fixture(scope="module")
def cluster(cluster_host):
    with Cluster() as cluster:
        cluster.start_infrastructure(agents=1)
        cluster.control_plane.admin.create(
            {"apiVersion": "v1", "kind": "Node", "metadata": {"name": cluster.nodes[0].name}})
        yield cluster


@pytest.fixture
def node(cluster):
    return cluster.nodes[0]


@pytest.fixture
def kube(cluster):
    client = cluster.control_plane.new_namespace()
    yield client
    client.delete("pods", grace=0)


@pytest.fixture
def framework(cluster, node, kube):
    framework = ManualFramework(cluster.master, node)
    framework.use_executor()
    yield framework
    kube.delete("pods", grace=0)
    framework.close()
    wait_for("Mesos to remove the executor", lambda: executor_cgroups(cluster, node),
             until=lambda left: not left)


def executor_cgroups(cluster, node):
    agent = cluster.agents[node.name]
    ids = {sandbox.name for sandbox in agent.sandboxes()}
    return [directory for directory in agent.cgroup.directories() if directory.name in ids]


def phantom():
    return {"metadata": {"uid": str(uuid.uuid4()), "namespace": "default", "name": "phantom"}}


def kill_executor(node):
    os.kill(minion_process(node, "executor")["pid"], signal.SIGKILL)


def start_the_next_minion(framework, kube):
    """A new minion removes the last one's cgroups in the v1 hierarchies that Mesos ignores."""
    framework.use_executor()
    framework.run(kube, pod("next"))


def test_a_pod_runs_only_with_its_own_task(framework, node, kube):
    other = kube.create(pod("other", nodeName=node.name))
    misnamed = kube.create(pod("misnamed"))
    task = framework.launch(misnamed)
    starting = framework.wait_for(task, "TASK_STARTING")
    assert decoded(starting)["pod"]["uid"] == misnamed["metadata"]["uid"]
    framework.bind(kube, misnamed, task + "x")

    framework.run(kube, pod("proper"))
    assert not docker_containers(node, other) and not docker_containers(node, misnamed)
    framework.kill(task)
    assert decoded(framework.wait_for(task, "TASK_KILLED"))["ending"] == "no-pod"
    assert "deletionTimestamp" not in kube.get("pods", "misnamed")["metadata"]


def test_a_task_without_a_pod_or_without_readable_data_fails(framework):
    framework.use_executor("--mesos-launch-grace-period=1s")
    lonely = framework.wait_for(framework.launch(phantom()), "TASK_FAILED")
    assert "not bound to this task within 1s" in lonely["message"]
    garbled = framework.wait_for(framework.launch(phantom(), b'{"version": 99}'), "TASK_FAILED")
    assert "version 99" in garbled["message"]


def test_a_kill_from_mesos_deletes_the_pod_within_the_kills_grace(framework, node, kube):
    task = framework.run(
        kube, pod("test", container(IGNORING_TERM), terminationGracePeriodSeconds=3600))
    seen = kube.get("pods", "test")
    framework.kill(task, grace=1)
    assert decoded(framework.wait_for(task, "TASK_KILLED"))["ending"] == "pod-ended"
    assert kube.find("pods", "test") is None
    assert not docker_containers(node, seen)


def test_a_shutdown_stops_all_pods_together_within_its_grace(framework, node, kube, tmp_path):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as static_pods:
        static_pods.writestr("static.json", json.dumps(
            pod("static", metadata={"namespace": kube.namespace})))
    framework.use_executor(grace=22, data=archive.getvalue())
    # Neither of these ends before the other has been told to.
    out = {"volumes": [{"name": "out", "hostPath": {"path": str(tmp_path)}}]}
    tasks = [framework.run(kube, pod(own, container(
        f"trap 'touch /out/{own}; until test -e /out/{other}; do usleep 20000; done; exit 7' TERM;"
        f"touch /out/{own}.up; while :; do sleep 3600 & wait; done",
        volumeMounts=[{"name": "out", "mountPath": "/out"}]), **out))
        for own, other in (("left", "right"), ("right", "left"))]
    tasks.append(framework.run(
        kube, pod("stubborn", container(IGNORING_TERM), terminationGracePeriodSeconds=3600)))
    wait_until_ready(kube, f"static-{node.name}")
    wait_for("the traps to be set", lambda: len(list(tmp_path.glob("*.up"))) == 2)

    framework.shut_down()
    assert framework.wait_for_exit() == 0
    for task in tasks:
        assert framework.wait_for(task, "TASK_KILLED")["source"] == "SOURCE_EXECUTOR"
    pods = {seen["metadata"]["name"]: seen for seen in kube.list("pods")}
    assert {name: container_status(seen)["state"]["terminated"]["exitCode"]
            for name, seen in pods.items()} == {"left": 7, "right": 7, "stubborn": 137}
    assert {(seen["status"]["phase"], seen["status"]["reason"]) for seen in pods.values()} == {
        ("Failed", "Terminated")}
    assert not node.docker.containers()


def test_a_signal_shuts_down_even_if_the_executor_is_killed_meanwhile(framework, node, kube,
                                                                      tmp_path):
    task = framework.run(kube, pod("test", container(
        "trap 'touch /out/term' TERM; touch /out/up; until test -e /out/go; do usleep 50000; done",
        volumeMounts=[{"name": "out", "mountPath": "/out"}]),
        volumes=[{"name": "out", "hostPath": {"path": str(tmp_path)}}]))
    wait_for("the trap to be set", (tmp_path / "up").exists)
    os.kill(minion_status(node)[0]["pid"], signal.SIGTERM)
    wait_for("the signal", (tmp_path / "term").exists)
    (tmp_path / "term").unlink()
    kill_executor(node)
    wait_for("the new executor's signal", (tmp_path / "term").exists)
    (tmp_path / "go").touch()

    assert framework.wait_for_exit() == 0
    assert framework.wait_for(task, "TASK_KILLED")["source"] == "SOURCE_EXECUTOR"
    assert container_status(kube.get("pods", "test"))["state"]["terminated"]["exitCode"] == 0


def test_a_shutdown_that_docker_holds_up_is_no_success(framework, node, kube):
    framework.use_executor(grace=6)
    framework.run(kube, pod("test"))
    node.docker.daemon.send_signal(signal.SIGSTOP)
    try:
        framework.shut_down()
        assert os.waitstatus_to_exitcode(framework.wait_for_exit()) == 1
    finally:
        node.docker.daemon.send_signal(signal.SIGCONT)
    start_the_next_minion(framework, kube)


def test_a_root_directory_that_is_used_again_brings_nothing_back(framework, node, kube, tmp_path):
    for name in ("old", "new"):
        pods = {"apiVersion": "v1", "kind": "PodList",
                "items": [pod(name, metadata={"namespace": kube.namespace})]}
        archive = io.BytesIO()
        with zipfile.ZipFile(archive, "w") as static_pods:
            static_pods.writestr("pods.json", json.dumps(pods))
        framework.use_executor(f"--root-dir={tmp_path}", data=archive.getvalue())
        framework.run(kube, pod(f"{name}-task"))
        wait_until_ready(kube, f"{name}-{node.name}")
        expected = [f"{name}-{node.name}", f"{name}-task"]
        [instance] = wait_for(f"only {expected}", lambda: minion_status(node), until=lambda seen: [
            each["name"] for each in seen[0]["pods"]] == expected)
        os.kill(instance["pid"], signal.SIGKILL)
        framework.wait_for_exit()
    start_the_next_minion(framework, kube)


def test_an_agent_restart_harms_no_pod_and_loses_no_update(cluster, framework, node, kube):
    agent = cluster.agents[node.name]
    steady = framework.run(kube, pod("steady"))
    ending = framework.run(kube, pod("ending", restartPolicy="Never"))
    before = wait_until_ready(kube, "steady")

    agent.kill()
    node.docker.request("POST", f"/containers/{container_id(kube.get('pods', 'ending'))}/stop")
    kube.wait_for_phase("ending", "Succeeded")
    kill_executor(node)
    wait_for("a new executor", lambda: minion_process(node, "executor"),
             until=lambda process: (process["restarts"], process["state"]) == (1, "running"))
    agent.start()

    framework.wait_for(ending, "TASK_FINISHED")
    assert framework.updates(steady)[-1]["state"] == "TASK_RUNNING"
    assert kube.get("pods", "steady")["status"] == before["status"]
    assert node.docker.inspect(container_id(before))["State"]["Running"]


def broken_kubeconfig(cluster, node, directory):
    config = cluster.credentials.node_kubeconfig(node.name).read_text()
    (directory / "kubeconfig").write_text(config.replace(":6443", ":1"))
    return f"--kubeconfig={directory}/kubeconfig"


@pytest.mark.parametrize("flag, words", [
    (lambda *_: "--kubeconfig=/absent/kubeconfig", ["/absent/kubeconfig", "No such file"]),
    (lambda *_: "--kubeconfig=", ["no kubeconfig", "--minion-kubeconfig"]),
    (lambda *_: "--docker-endpoint=unix:///absent/docker.sock",
     ["/absent/docker.sock", "--docker-endpoint"]),
    (broken_kubeconfig, ["cannot reach the API server", "check that it runs"]),
], ids=["unreadable-kubeconfig", "no-kubeconfig", "no-docker", "no-api-server"])
def test_an_unfit_agent_fails_the_task_with_the_remedy(cluster, framework, node, tmp_path, flag,
                                                       words):
    framework.use_executor(flag(cluster, node, tmp_path))
    failed = framework.wait_for(framework.launch(phantom()), "TASK_FAILED")
    assert decoded(failed)["ending"] == "agent-unfit"
    assert all(word in failed["message"] for word in words), failed["message"]
    assert os.waitstatus_to_exitcode(framework.wait_for_exit()) == 78
    log = (cluster.agents[node.name].sandboxes()[-1] / "executor.log").read_text()
    assert len(log.splitlines()) < 15, log
