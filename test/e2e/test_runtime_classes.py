"""A RuntimeClass's handler is the name of one of Docker's runtimes."""

import shutil

from cluster import is_ready, wait_for
from pods import container, container_status, docker_containers, pod, wait_until_ready


def start_node_with_class(cluster, directory, script):
    """The class "special" has a handler that runs the script, and then runc."""
    wrapper = directory / "wrapped"
    wrapper.write_text(f'#!/bin/sh\n{script}\nexec {shutil.which("runc")} "$@"\n')
    wrapper.chmod(0o755)
    kube = cluster.start_control_plane().new_namespace()
    node = cluster.add_node()
    node.start_docker(f"--add-runtime=wrapped={wrapper}")
    cluster.start_minion(node, "--run-proxy=false", joined=True)
    kube.create({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": "wrapped",
                 "metadata": {"name": "special"}})
    return node, kube


def test_an_exec_probes_timeout_leaves_out_the_runtimes_delay(new_cluster, tmp_path):
    node, kube = start_node_with_class(new_cluster, tmp_path,
                                       'case "$*" in *" exec "*) sleep 5;; esac')
    kube.create(pod("probed", container(readinessProbe={
        "exec": {"command": ["sleep", "0.5"]}, "timeoutSeconds": 3}),
        nodeName=node.name, runtimeClassName="special"))
    wait_until_ready(kube, "probed")


def test_the_whole_pod_runs_with_the_handler_even_after_its_class_is_deleted(new_cluster, tmp_path):
    calls = tmp_path / "calls"
    node, kube = start_node_with_class(new_cluster, tmp_path, f'echo "$@" >>{calls}')

    def ran_by_wrapper(seen):
        return [each["Id"] in calls.read_text()
                for each in docker_containers(node, seen, stopped=False)]

    for name, spec in {"plain": {}, "classy": {"runtimeClassName": "special"}}.items():
        kube.create(pod(name, nodeName=node.name, **spec))
    classy = wait_until_ready(kube, "classy")
    assert ran_by_wrapper(classy) == [True, True]
    assert ran_by_wrapper(wait_until_ready(kube, "plain")) == [False, False]

    kube.delete("runtimeclasses", "special")
    [sandbox] = docker_containers(node, classy, "POD")
    node.docker.request("POST", f"/containers/{sandbox['Id']}/kill")
    wait_for("the pod to run again", lambda: kube.get("pods", "classy"),
             until=lambda now: is_ready(now) and container_status(now)["restartCount"] == 1)
    assert ran_by_wrapper(classy) == [True, True]
