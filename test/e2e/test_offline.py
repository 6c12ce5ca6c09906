"""What a node does while the API server is away, with Mesos and without."""

import base64
import contextlib
import os
import signal

import pytest

from cluster import Cluster, in_parallel, is_ready, minion_status, wait_for
from cluster.registry import Registry, docker_config
from pods import (UNTIL_STOPPED, container, container_status, docker_containers, minion_process,
                  pod, wait_until_ready)

PASSWORD = "correct-horse"
INLINE = "battery-staple"
CHECKPOINTS = ("*/pod.json", "*/claims/*", "config/*", "services.json")
TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token"
REPORT = ("echo $MODE $KEY $INLINE $DB_SERVICE_HOST `cat /config/MODE /keys/KEY /data/kept` "
          f"`test -s {TOKEN} && echo token` >/tmp/report; {UNTIL_STOPPED}")


@pytest.fixture(scope="module")
def cluster(cluster_host):
    with Cluster() as cluster:
        cluster.start_infrastructure(agents=1)
        plain = cluster.add_node("plain")
        cluster.registry = Registry(cluster.hub)
        in_parallel(plain.start_docker, lambda: cluster.registry.push("private", "1"))
        cluster.start_scheduler()
        cluster.minion = cluster.start_minion(plain, "--run-proxy=false", joined=True)
        yield cluster


class Apps:
    """A namespace with a ConfigMap, Secrets, a Service and a claim, and pods that need them all."""

    def __init__(self, cluster, directory):
        self.cluster = cluster
        self.kube = cluster.control_plane.new_namespace()
        self.pods = {}
        (directory / "kept").write_text("claimed\n")
        name, size = self.kube.namespace, {"storage": "1Gi"}
        storage = {"accessModes": ["ReadWriteMany"], "storageClassName": name}
        self._create("PersistentVolume", name, spec={
            **storage, "capacity": size, "hostPath": {"path": str(directory)}})
        self._create("PersistentVolumeClaim", "data",
                     spec={**storage, "resources": {"requests": size}})
        self._create("ConfigMap", "settings", data={"MODE": "fast\n"})
        self._create("Secret", "keys", stringData={"KEY": PASSWORD + "\n"})
        self._create("Secret", "login", type="kubernetes.io/dockerconfigjson", stringData={
            ".dockerconfigjson": docker_config(cluster.registry.address)})
        service = self._create("Service", "db", spec={"ports": [{"port": 80}]})
        self.report = ["fast", PASSWORD, INLINE, service["spec"]["clusterIP"], "fast", PASSWORD,
                       "claimed", "token"]
        wait_for("the claim to be bound", lambda: self.kube.get("PersistentVolumeClaim", "data"),
                 until=lambda claim: claim["status"]["phase"] == "Bound")

    def _create(self, kind, name, **fields):
        return self.kube.create({"apiVersion": "v1", "kind": kind, "metadata": {"name": name},
                                 **fields})

    def start(self, name, main=None, **spec):
        """Creates one such pod on each node."""
        for node in self.cluster.nodes:
            place = ({"nodeSelector": {"kubernetes.io/hostname": node.name}}
                     if node.name in self.cluster.agents else {"nodeName": node.name})
            self.pods[node, name] = self.kube.create(
                pod(f"{name}-{node.name}", main or container(), **place, **spec))

    def start_with_inputs(self, name):
        volumes = {"config": {"configMap": {"name": "settings"}},
                   "keys": {"secret": {"secretName": "keys"}},
                   "data": {"persistentVolumeClaim": {"claimName": "data"}}}
        self.start(name, container(
            REPORT, image=f"{self.cluster.registry.address}/private:1", imagePullPolicy="Always",
            env=[{"name": "INLINE", "value": INLINE}],
            envFrom=[{"configMapRef": {"name": "settings"}}, {"secretRef": {"name": "keys"}},
                     {"secretRef": {"name": "absent", "optional": True}}],
            volumeMounts=[{"name": each, "mountPath": f"/{each}"} for each in volumes]),
            volumes=[{"name": each, **source} for each, source in volumes.items()],
            imagePullSecrets=[{"name": "login"}])

    def wait_until_ready(self):
        for manifest in self.pods.values():
            wait_until_ready(self.kube, manifest["metadata"]["name"])

    def each(self, name):
        return [(node, self.pods[node, name]) for node in self.cluster.nodes]

    def running(self, name, container_name="main"):
        return [(node, found["Id"]) for node, manifest in self.each(name)
                for found in docker_containers(node, manifest, container_name, stopped=False)]

    def kill(self, name, container_name="main"):
        for node, running in self.running(name, container_name):
            node.docker.request("POST", f"/containers/{running}/kill")

    def run(self, name, *command):
        return [node.docker.exec(running, *command)[1].split()
                for node, running in self.running(name)]

    def wait_for_restart(self, name):
        wait_for(f"{name} to run again", lambda: [
            found["Labels"]["minion.attempt"] for node, manifest in self.each(name)
            for found in docker_containers(node, manifest, "main", stopped=False)],
            until=lambda attempts: attempts == ["1", "1"], timeout=60)

    def wait_for_restart_with_all_inputs(self, name):
        self.wait_for_restart(name)
        wait_for(f"the report of {name}", lambda: self.run(name, "cat", "/tmp/report"),
                 until=lambda reports: reports == [self.report] * 2)

    def wait_for_status(self, name, holds):
        for _, manifest in self.each(name):
            wait_for(f"the status of {name}",
                     lambda: self.kube.get("pods", manifest["metadata"]["name"]), until=holds)

    def wait_for_recorded_restart(self, name):
        self.wait_for_status(name, lambda seen: (
            is_ready(seen) and container_status(seen)["restartCount"] == 1))

    @contextlib.contextmanager
    def executors_replaced(self):
        """Freezes the executors during the block, and then kills them, so that new ones start."""
        pids = [minion_process(node, "executor")["pid"] for node in self.cluster.nodes]
        for pid in pids:
            os.kill(pid, signal.SIGSTOP)
        try:
            yield
        finally:
            for pid in pids:
                os.kill(pid, signal.SIGKILL)

    def checkpoints(self, *patterns):
        return [path for node in self.cluster.nodes for pattern in patterns
                for path in node.runtime_dir.glob(f"pods/*/{pattern}")]


@pytest.fixture
def api_server(cluster):
    return cluster.control_plane.api_server


@pytest.fixture
def apps(cluster, api_server, tmp_path):
    apps = Apps(cluster, tmp_path)
    yield apps
    if not api_server.running:
        api_server.start()
    wait_for("the pods to go", lambda: apps.kube.delete("pods", grace=1)["items"],
             until=lambda left: not left)
    wait_for("their checkpoints to go", lambda: apps.checkpoints(*CHECKPOINTS),
             until=lambda left: not left)


@pytest.mark.full
def test_containers_and_sandboxes_restart(apps, api_server):
    apps.start_with_inputs("crashes")
    apps.start_with_inputs("stranded")
    apps.wait_until_ready()
    api_server.kill()
    apps.kill("crashes")
    apps.kill("stranded", "POD")
    for name in ("crashes", "stranded"):
        apps.wait_for_restart_with_all_inputs(name)


def test_a_new_executor_carries_on_and_then_converges(cluster, apps, api_server):
    apps.start_with_inputs("crashes")
    apps.start_with_inputs("stranded")
    apps.start("sickens", container(livenessProbe={
        "exec": {"command": ["test", "!", "-e", "/tmp/sick"]}, "periodSeconds": 2,
        "timeoutSeconds": 60, "failureThreshold": 1}))
    apps.start("finishes", container("until test -e /tmp/done; do sleep 1; done"),
               restartPolicy="OnFailure")
    apps.start("deleted")
    apps.wait_until_ready()
    healthy = apps.running("sickens")

    with apps.executors_replaced():
        for _, manifest in apps.each("deleted"):
            apps.kube.delete("pods", manifest["metadata"]["name"], grace=0)
        api_server.kill()
        apps.kill("crashes")
        apps.kill("stranded", "POD")
        apps.run("finishes", "touch", "/tmp/done")
    for name in ("crashes", "stranded"):
        apps.wait_for_restart_with_all_inputs(name)
    assert apps.running("sickens") == healthy
    apps.run("sickens", "touch", "/tmp/sick")
    apps.wait_for_restart("sickens")
    restarted = {name: apps.running(name) for name in ("crashes", "stranded", "sickens")}

    api_server.start()
    apps.wait_for_status("finishes", lambda seen: seen["status"]["phase"] == "Succeeded")
    for name, containers in restarted.items():
        apps.wait_for_recorded_restart(name)
        assert apps.running(name) == containers
    for node, manifest in apps.each("deleted"):
        wait_for("the deleted pod to go", lambda: docker_containers(node, manifest),
                 until=lambda left: not left)
    apps.kube.patch("configmaps", "settings", {"data": {"MODE": "slow"}})
    wait_for("the volumes to follow", lambda: apps.run("crashes", "cat", "/config/MODE"),
             until=lambda seen: seen == [["slow"]] * 2)

    secrets = [PASSWORD.encode(), base64.b64encode(PASSWORD.encode())[:16], INLINE.encode()]
    for root in (cluster.minion.root_dir, *cluster.agents["agent-1"].sandboxes()):
        for path in root.rglob("*"):
            assert not (path.is_file() and any(each in path.read_bytes() for each in secrets)), path


@pytest.mark.full
def test_pods_that_an_older_minion_started_get_checkpoints(apps, api_server):
    apps.start_with_inputs("crashes")
    apps.wait_until_ready()
    before = apps.running("crashes")
    with apps.executors_replaced():
        stored = apps.checkpoints(*CHECKPOINTS)
        for path in stored:
            path.unlink()
    wait_for("them to be written again", lambda: all(path.exists() for path in stored))
    assert apps.running("crashes") == before
    with apps.executors_replaced():
        api_server.kill()
        apps.kill("crashes")
    apps.wait_for_restart_with_all_inputs("crashes")


@pytest.mark.full
def test_an_api_server_that_hangs_is_not_waited_for(apps, api_server):
    apps.start_with_inputs("crashes")
    apps.start_with_inputs("stranded")
    apps.wait_until_ready()
    api_server.send_signal(signal.SIGSTOP)
    try:
        with apps.executors_replaced():
            apps.kill("crashes")
            apps.kill("stranded", "POD")
        for name in ("crashes", "stranded"):
            apps.wait_for_restart_with_all_inputs(name)
    finally:
        api_server.send_signal(signal.SIGCONT)
    apps.wait_for_recorded_restart("stranded")


@pytest.mark.full
def test_a_pod_whose_deletion_was_seen_never_restarts(cluster, apps, api_server):
    apps.start("crashes")
    apps.start("leaving", container("exec sleep 3600"), terminationGracePeriodSeconds=3600)
    apps.wait_until_ready()
    for node, manifest in apps.each("leaving"):
        apps.kube.delete("pods", manifest["metadata"]["name"])
        wait_for("the node to stop it", lambda: minion_status(node)[0]["pods"],
                 until=lambda pods: "Terminating" in [each["reason"] for each in pods])
    with apps.executors_replaced():
        api_server.kill()
        apps.kill("leaving")
        apps.kill("crashes")
    apps.wait_for_restart("crashes")
    wait_for("the other's sandbox to go", lambda: not apps.running("leaving", "POD"))
    assert not apps.running("leaving")
    api_server.start()
    for _, manifest in apps.each("leaving"):
        apps.kube.wait_until_gone("pods", manifest["metadata"]["name"])


@pytest.mark.full
def test_a_pod_with_a_missing_or_damaged_checkpoint_is_left_alone(apps, api_server):
    for name in ("missing", "damaged", "whole"):
        apps.start(name)
    apps.wait_until_ready()
    before = {name: apps.running(name) for name in ("missing", "damaged")}

    def checkpoints_of(name):
        return [path for _, manifest in apps.each(name)
                for path in apps.checkpoints(f"{manifest['metadata']['uid']}/pod.json")]

    with apps.executors_replaced():
        api_server.kill()
        for path in checkpoints_of("missing"):
            path.unlink()
        for path in checkpoints_of("damaged") + apps.checkpoints("config/*"):
            os.truncate(path, path.stat().st_size // 2)
        apps.kill("whole")
    apps.wait_for_restart("whole")
    api_server.start()
    for name, containers in before.items():
        wait_for("new checkpoints", lambda: len(checkpoints_of(name)) == 2)
        assert apps.running(name) == containers
