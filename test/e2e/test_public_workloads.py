"""Manifests that other projects have published, run with only images and outside addresses changed.

They are not part of this project, so these tests run only where MINION_SHARED_DIR, or else
../shared, has them in a folder named manifests. The node is a minion without Mesos, under the stock
scheduler, since some want claims and low host ports.
"""

import os
import re
from pathlib import Path

import pytest

from cluster import REPOSITORY, Cluster, in_parallel, is_ready, wait_for
from cluster.registry import Registry, docker_config
from pods import container_status, wait_until_ready

MANIFESTS = Path(os.environ.get("MINION_SHARED_DIR") or REPOSITORY.parent / "shared", "manifests")
pytestmark = [pytest.mark.full,
              pytest.mark.skipif(not MANIFESTS.is_dir(), reason=f"there is no {MANIFESTS}")]

# One image stands for them all. It has each program that they name, and serves each of their ports.
PROGRAMS = {
    "bin/serve": 'test "$SENTINEL" && ports=26379 || ports="80 5000 6379 8080"\n'
                 "for port in $ports; do httpd -p $port -h /usr/share/nginx/html; done\n"
                 "trap exit TERM; sleep 1000d & wait",
    "bin/bash": 'exec sh "$@"',
    "bin/nodetool": "echo $1 >>/var/lib/cassandra/nodetool",
    "bin/perl": 'echo "$@"',
    "ready-probe.sh": 'test "$POD_IP" = "`hostname -i`"',
    "usr/local/bin/etcd": 'echo "$@" >/var/etcd/index.html; exec httpd -f -p 2379 -h /var/etcd',
}


class WorkloadHost:
    def __init__(self, cluster):
        self.node = cluster.add_node("node-1")
        self.node.hide_var()
        self.control_plane, registry, _ = in_parallel(
            cluster.start_control_plane, lambda: Registry(cluster.hub), self.node.start_docker)
        files = {name: f"#!/bin/sh\n{script}\n".encode() for name, script in PROGRAMS.items()}
        registry.push("stand-in", "1", {**files, "usr/share/nginx/html/index.html": b"stand-in\n"},
                      Cmd=["serve"])
        self._image = f"{registry.address}/stand-in:1"
        self.node.docker_config.write_text(docker_config(registry.address))

        outside = cluster.hub.directory
        (outside / "index.html").write_text("from outside\n")
        self._outside = f"http://{cluster.hub.address}:8000"
        cluster.hub.start("outside", "busybox", "httpd", "-f", "-p", "8000", "-h", outside,
                          ready=lambda: cluster.hub.http(self._outside))

        self.static_pods = self.node.directory / "static-pods"
        self.static_pods.mkdir()
        cluster.start_kube_scheduler()
        cluster.start_minion(
            self.node, f"--static-pods-config={self.static_pods}",
            f"--proxy-kubeconfig={cluster.credentials.kubeconfig('system:kube-proxy')}",
            joined=True)

    def manifest(self, name):
        text = re.sub(r'(\bimage"?: "?)[^\s"]+', rf"\g<1>{self._image}",
                      (MANIFESTS / name).read_text())
        return re.sub(r'(?<=")http://(?!127\.0\.0\.1)[^"]+', self._outside, text)

    def get(self, address, port):
        url = f"http://{address}:{port}"
        return wait_for(url, lambda: self.node.http(url, timeout=5)).text


@pytest.fixture(scope="module")
def host(cluster_host):
    with Cluster() as cluster:
        yield WorkloadHost(cluster)


@pytest.fixture
def kube(host):
    client = host.control_plane.new_namespace()
    yield client
    client.kubectl("delete", "deployments,statefulsets,jobs", "--all")
    client.delete("pods", grace=1)


@pytest.fixture
def apply(host, kube):
    return lambda name: kube.kubectl("apply", "-f", "-", input=host.manifest(name))


def run_in(kube, name, *command):
    return kube.kubectl("exec", name, "--", *command).stdout


def test_the_guestbook(host, kube, apply):
    apply("guestbook-all-in-one.yaml")
    kube.kubectl("wait", "--for=condition=Available", "deployments", "--all", "--timeout=1h")
    [port] = kube.get("services", "frontend")["spec"]["ports"]
    assert host.get(host.node.address, port["nodePort"]) == "stand-in\n"
    for name in ("redis-master", "redis-replica"):
        host.get(kube.get("services", name)["spec"]["clusterIP"], 6379)
    assert run_in(kube, "deployment/frontend", "sh", "-c",
                  "wget -qO- $REDIS_MASTER_SERVICE_HOST:$REDIS_MASTER_SERVICE_PORT") == "stand-in\n"


def test_cassandra(host, kube, apply):
    disks = host.node.directory / "disks"
    for index in range(3):
        kube.create({"apiVersion": "v1", "kind": "PersistentVolume",
                     "metadata": {"name": f"disk-{index}"}, "spec": {
                         "storageClassName": "fast", "accessModes": ["ReadWriteOnce"],
                         "capacity": {"storage": "1Gi"},
                         "hostPath": {"path": f"{disks}/{index}", "type": "DirectoryOrCreate"}}})
    apply("cassandra-service.yaml")
    apply("cassandra-statefulset.yaml")
    kube.kubectl("rollout", "status", "statefulset/cassandra", "--timeout=1h", timeout=400)
    kube.kubectl("delete", "statefulset/cassandra", "--cascade=foreground")
    assert ["drain" in (disk / "nodetool").read_text() for disk in disks.iterdir()] == [True] * 3


def test_redis_with_its_sentinel(host, kube, apply):
    apply("redis-master-pod.yaml")
    address = wait_until_ready(kube, "redis-master")["status"]["podIP"]
    assert host.get(address, 6379) == host.get(address, 26379) == "stand-in\n"


def test_an_init_container_that_fetches_a_page(host, kube, apply):
    apply("init-containers-kyaml.yaml")
    assert host.get(wait_until_ready(kube, "init-demo")["status"]["podIP"], 80) == "from outside\n"


def test_a_config_map_as_variables_and_files(kube, apply):
    data = {"player_initial_lives": "3", "ui_properties_file_name": "user-interface.properties",
            "game.properties": "game\n", "user-interface.properties": "interface\n"}
    kube.create({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "game-demo"},
                 "data": data})
    apply("configmap-pod-kyaml.yaml")
    wait_until_ready(kube, "configmap-demo-pod")
    assert run_in(kube, "configmap-demo-pod", "sh", "-c", "echo $PLAYER_INITIAL_LIVES; "
                  "cat /config/$UI_PROPERTIES_FILE_NAME") == "3\ninterface\n"


def test_resources_in_a_downward_api_volume(kube, apply):
    apply("downward-api-volume-kyaml.yaml")
    wait_for("its output",
             lambda: kube.kubectl("logs", "kubernetes-downwardapi-volume-example-2", check=False),
             until=lambda logs: logs.stdout.split()[:4] == ["250", "125", "64", "32"])


@pytest.mark.parametrize("file, job, container, last_line", [
    ("job.yaml", "pi", "pi", "-Mbignum=bpi -wle print bpi(1000)"),
    ("job-sidecar.yaml", "myjob", "logshipper", "logging")], ids=["plain", "sidecar"])
def test_a_job(kube, apply, file, job, container, last_line):
    apply(file)
    kube.kubectl("wait", "--for=condition=Complete", f"job/{job}", "--timeout=1h")
    assert last_line in kube.kubectl("logs", f"job/{job}", "-c", container).stdout.splitlines()


def test_probes(kube, apply):
    apply("probe-exec-liveness.yaml")
    apply("probe-tcp-liveness-readiness.yaml")
    wait_for("the liveness probe to restart its container",
             lambda: container_status(kube.get("pods", "liveness-exec"), "liveness"),
             until=lambda status: status["restartCount"] == 1, timeout=240)
    assert container_status(wait_until_ready(kube, "goproxy"), "goproxy")["restartCount"] == 0


def test_a_daemon_set(host):
    system = host.control_plane.admin.in_namespace("kube-system")
    host.node.path("/var/log/note").write_text("of the node\n")
    system.kubectl("apply", "-f", "-", input=host.manifest("daemonset.yaml"))
    name = "daemonset/fluentd-elasticsearch"
    system.kubectl("rollout", "status", name, "--timeout=1h")
    assert run_in(system, name, "cat", "/var/log/note") == "of the node\n"


def test_static_pods(host):
    admin = host.control_plane.admin
    admin.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "static-pods"}})
    files = ("hyperkube-static-etcd.json", "k8sm-static-pod.json", "static-fluentd-es.yaml",
             "static-registry-proxy.yaml")
    for name in files:
        (host.static_pods / name).write_text(host.manifest(name))
    wait_for("their mirrors to be ready",
             lambda: [seen["metadata"]["name"] for seen in admin.in_namespace("").list("pods")
                      if is_ready(seen) and seen["metadata"]["name"].endswith("-node-1")],
             until=lambda ready: len(ready) == len(files))
    assert host.get(host.node.address, 5000) == "stand-in\n"
    assert "--data-dir=/var/etcd/data" in host.get("127.0.0.1", 2379)
