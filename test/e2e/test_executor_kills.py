"""Killing the executor or the proxy, at any moment, harms no pod."""

import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from cluster import Process, minion_status, wait_for
from pods import (UNTIL_STOPPED, container, container_id, container_status, docker_containers,
                  minion_process, pod, wait_until_ready)


def counting(name, script, directory, **spec):
    """A pod that adds a line to a file of the host each time that its container starts."""
    return pod(name, container(f"echo >>/runs/{name}; {script}",
                               volumeMounts=[{"name": "runs", "mountPath": "/runs"}]),
               volumes=[{"name": "runs", "hostPath": {"path": str(directory)}}], **spec)


def kill_at_random(node, kills, chance):
    """Kills the executor that many times, and the proxy now and then."""
    victims = []
    for _ in range(kills):
        for name in ["executor"] + ["proxy"] * (chance.random() < 0.25):
            victim = wait_for(f"a new {name}",
                              lambda: Process.find(minion_process(node, name)["pid"] or 0),
                              until=lambda found: found and found not in victims)
            # The moment of the kill is what varies; nothing is being waited for.
            time.sleep(chance.uniform(0, 0.6) * chance.random())
            victim.kill()
            victims.append(victim)


def churn(kube, directory, stop):
    """Starts and ends pods until told to stop, and returns their names."""
    names = []
    while not stop.is_set():
        service, job = f"service-{len(names)}", f"job-{len(names)}"
        kube.create(counting(service, UNTIL_STOPPED, directory, terminationGracePeriodSeconds=2))
        kube.create(counting(job, "exit 0", directory, restartPolicy="Never"))
        assert container_status(wait_until_ready(kube, service))["restartCount"] == 0
        wait_for(f"{service} to have begun", (directory / service).exists)
        kube.delete("pods", service)
        kube.wait_for_phase(job, "Succeeded")
        kube.delete("pods", job)
        kube.wait_until_gone("pods", service)
        names += [service, job]
    return names


@pytest.mark.parametrize("kills", [100, pytest.param(1000, marks=pytest.mark.full)])
def test_kills_at_random_moments_harm_no_pod(new_cluster, tmp_path, kills):
    seed = int(os.environ.get("MINION_TEST_SEED") or random.getrandbits(32))
    print(f"MINION_TEST_SEED={seed}")
    cluster = new_cluster
    cluster.start_infrastructure(agents=1)
    cluster.start_scheduler("--minion-arg=--max-restart-delay=10ms")
    [node], kube = cluster.nodes, cluster.control_plane.new_namespace()

    kube.create(counting("steady", UNTIL_STOPPED, tmp_path))
    kube.create(counting("restarted", f"test $(wc -l </runs/restarted) = 1 && exit 1; "
                                      f"{UNTIL_STOPPED}", tmp_path))
    wait_for("one restart", lambda: container_status(kube.get("pods", "restarted")),
             until=lambda status: status["restartCount"] == 1 and status["ready"])
    before = [wait_until_ready(kube, name) for name in ("steady", "restarted")]
    tasks = wait_for("both tasks to run", cluster.master.tasks, until=lambda tasks: [
        task["state"] for task in tasks] == ["TASK_RUNNING"] * 2)

    stop = threading.Event()
    with ThreadPoolExecutor() as pool:
        churning = pool.submit(churn, kube, tmp_path, stop)
        try:
            kill_at_random(node, kills, random.Random(seed))
        finally:
            stop.set()
        churned = churning.result()
    print(f"{len(churned)} pods came and went")

    wait_for("the executor to show the two pods", lambda: minion_status(node)[0]["pods"],
             until=lambda pods: [(p["name"], p["phase"], p["restarts"]) for p in pods] == [
                 ("restarted", "Running", 1), ("steady", "Running", 0)])
    assert minion_process(node, "executor")["restarts"] == kills
    for seen in before:
        assert kube.get("pods", seen["metadata"]["name"])["status"] == seen["status"]
        assert node.docker.inspect(container_id(seen))["State"]["Running"]
    assert {path.name: len(path.read_text()) for path in tmp_path.iterdir()} == {
        "steady": 1, "restarted": 2, **dict.fromkeys(churned, 1)}

    kept = {found["Id"] for seen in before for found in docker_containers(node, seen)}
    wait_for("no other container", lambda: {found["Id"] for found in node.docker.containers()},
             until=lambda ids: ids == kept)
    wait_for("no other task", lambda: sorted(t["task_id"]["value"] for t in cluster.master.tasks()),
             until=lambda ids: ids == sorted(task["task_id"]["value"] for task in tasks))
    assert len(cluster.agents[node.name].sandboxes()) == 1
