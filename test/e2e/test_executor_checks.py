"""Hooks and probes, where Minion has something to prove that a kubelet does not."""

import os
import signal

import pytest

from cluster import is_ready, wait_for
from pods import container, container_id, container_status, minion_process, pod, wait_until_ready


def replace_executor(node):
    old = minion_process(node, "executor")["pid"]
    os.kill(old, signal.SIGKILL)
    wait_for("a new executor", lambda: minion_process(node, "executor"),
             until=lambda new: new["state"] == "running" and new["pid"] != old)


def shell(script):
    return {"exec": {"command": ["sh", "-c", script]}}


@pytest.mark.smoke
def test_a_new_executor_repeats_no_hook_and_flaps_no_readiness(mesos_cluster, mesos_kube, tmp_path):
    kube = mesos_kube
    patiently = {"periodSeconds": 1, "timeoutSeconds": 60}
    kube.create(pod("test", container(
        "trap 'touch /out/term' TERM; until test -e /out/go; do usleep 50000; done",
        volumeMounts=[{"name": "out", "mountPath": "/out"}],
        lifecycle={"postStart": shell("echo >>/out/post"), "preStop": shell("echo >>/out/pre")},
        startupProbe={**shell("echo >>/out/startup"), **patiently},
        readinessProbe={**shell("echo >>/out/readiness"), **patiently}),
        volumes=[{"name": "out", "hostPath": {"path": str(tmp_path)}}],
        terminationGracePeriodSeconds=600))
    before = wait_until_ready(kube, "test")
    node = mesos_cluster.node(before["spec"]["nodeName"])

    def count(name):
        return len((tmp_path / name).read_text())

    replace_executor(node)
    probes = count("readiness")
    wait_for("more probes", lambda: count("readiness") > probes + 1)
    assert kube.get("pods", "test")["status"] == before["status"]

    kube.delete("pods", "test")
    wait_for("the signal", (tmp_path / "term").exists)
    (tmp_path / "term").unlink()
    replace_executor(node)
    wait_for("the new executor's signal", (tmp_path / "term").exists)
    (tmp_path / "go").touch()
    kube.wait_until_gone("pods", "test")
    assert [count(name) for name in ("post", "startup", "pre")] == [1, 1, 1]


def test_a_probe_that_hangs_is_killed_and_delays_no_other(mesos_cluster, mesos_kube):
    kube = mesos_kube
    kube.create(pod("test", container(readinessProbe={
        "exec": {"command": ["sleep", "4321"]}, "periodSeconds": 1}),
        container(name="other", readinessProbe={**shell("true"), "timeoutSeconds": 60})))
    wait_for("three timeouts", lambda: kube.events("test"), until=lambda events: any(
        "command timed out" in event["message"] and event["count"] >= 3 for event in events))
    seen = wait_for("the other container to be ready", lambda: kube.get("pods", "test"),
                    until=lambda seen: container_status(seen, "other")["ready"])
    assert not is_ready(seen)
    node = mesos_cluster.node(seen["spec"]["nodeName"])
    _, processes = node.docker.exec(container_id(seen), "ps")
    assert processes.count("sleep 4321") <= 2
