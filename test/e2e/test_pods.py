"""What the executor makes of a pod's spec, on a node without Mesos."""

import base64
import json
import ssl

import pytest

from cluster import is_ready, minion_status, wait_for
from pods import (IGNORING_TERM, UNTIL_STOPPED, container, container_id, container_status,
                  docker_containers, pod, wait_for_event, wait_until_ready, wait_until_waiting)


@pytest.fixture(scope="module")
def minion(parts, control_plane, shared_docker_node):
    minion = parts.start_minion(shared_docker_node, "--run-proxy=false",
                                "--cluster-dns=10.96.0.10", joined=True)
    yield minion
    minion.stop()
    shared_docker_node.docker.remove_containers()
    control_plane.admin.delete("nodes", shared_docker_node.name)


@pytest.fixture
def node(minion):
    return minion.node


@pytest.fixture
def run(node, kube):
    return lambda *containers, name="test", **spec: kube.create(
        pod(name, *containers, nodeName=node.name, **spec))


def output_of(node, kube, phase="Succeeded"):
    return node.docker.logs(container_id(kube.wait_for_phase("test", phase)))


def test_the_node_registers_and_renews_its_lease(node, kube):
    seen = wait_for("the node to be ready", lambda: kube.get("nodes", node.name), until=is_ready)
    assert {"type": "InternalIP", "address": node.address} in seen["status"]["addresses"]
    assert seen["status"]["nodeInfo"]["containerRuntimeVersion"].startswith("docker://")
    assert seen["status"]["allocatable"]["pods"] == "110"
    leases = kube.in_namespace("kube-node-lease")
    lease = wait_for("its Lease", lambda: leases.get("leases", node.name))
    assert lease["metadata"]["ownerReferences"][0]["uid"] == seen["metadata"]["uid"]


def test_a_running_pod_has_its_status_events_ports_and_limits(run, node, kube):
    run(container("exec httpd -f -p 8080 -h /www",
                  ports=[{"containerPort": 8080, "hostPort": 18080}],
                  resources={"limits": {"cpu": "500m", "memory": "32Mi"}}))
    seen = wait_until_ready(kube, "test")
    assert seen["status"]["phase"] == "Running"
    assert seen["status"]["hostIP"] == node.address
    for url in (f"http://{seen['status']['podIP']}:8080", f"http://{node.address}:18080"):
        assert wait_for(url, lambda: node.http(url)).text == "hello\n"
    limits = node.docker.inspect(container_id(seen))["HostConfig"]
    assert limits["Memory"] == 32 << 20
    assert limits["CpuQuota"] / limits["CpuPeriod"] == 0.5
    assert wait_for_event(kube, "test", "Started")["message"] == "Started container main"
    assert kube.kubectl("get", "pod", "test", "--no-headers").stdout.split()[:4] == [
        "test", "1/1", "Running", "0"]


def test_command_arguments_and_environment(run, node, kube):
    kube.create({"kind": "ConfigMap", "apiVersion": "v1", "metadata": {"name": "settings"},
                 "data": {"COLOUR": "green"}})
    kube.create({"kind": "Secret", "apiVersion": "v1", "metadata": {"name": "keys"},
                 "stringData": {"key": "s3cret"}})
    run(container('echo "$0|$1"; pwd; hostname; env', workingDir="/www",
                  args=["$(TEXT)", "$$(TEXT) $(MISSING)"],
                  envFrom=[{"configMapRef": {"name": "settings"}, "prefix": "APP_"}],
                  env=[{"name": "TEXT", "value": "a 'b' `c` $(APP_COLOUR)"},
                       {"name": "KEY", "valueFrom": {"secretKeyRef": {"name": "keys",
                                                                      "key": "key"}}},
                       {"name": "NODE",
                        "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}]),
        restartPolicy="Never")
    lines = output_of(node, kube).splitlines()
    assert lines[:3] == ["a 'b' `c` green|$(TEXT) $(MISSING)", "/www", "test"]
    api_address = kube.in_namespace("default").get("services", "kubernetes")["spec"]["clusterIP"]
    assert {"APP_COLOUR=green", "KEY=s3cret", f"NODE={node.name}",
            f"KUBERNETES_SERVICE_HOST={api_address}"} <= set(lines)


def test_the_service_account_volume_holds_a_token_that_works(run, node, kube, minion):
    run()
    seen = wait_until_ready(kube, "test")

    def read(name):
        code, text = node.docker.exec(container_id(seen), "cat",
                                      f"/var/run/secrets/kubernetes.io/serviceaccount/{name}")
        assert code == 0, text
        return text

    assert read("namespace") == kube.namespace
    assert ssl.PEM_cert_to_DER_cert(read("ca.crt"))
    token = read("token")
    review = kube.create({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview",
                          "metadata": {}, "spec": {"token": token}})
    assert review["status"]["user"]["username"] == f"system:serviceaccount:{kube.namespace}:default"
    claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
    assert claims["kubernetes.io"]["pod"]["uid"] == seen["metadata"]["uid"]
    on_disk = [path for path in minion.root_dir.rglob("*") if path.is_file()]
    assert on_disk and not any(token.encode() in path.read_bytes() for path in on_disk)


def test_init_containers_run_in_order_and_share_volumes(run, node, kube):
    kube.create({"kind": "ConfigMap", "apiVersion": "v1", "metadata": {"name": "files"},
                 "data": {"note": "from the map\n"}})
    mounts = [{"name": "work", "mountPath": "/work"}, {"name": "files", "mountPath": "/files"}]
    run(container("cat /work/log /files/note; head -n 2 /etc/resolv.conf", volumeMounts=mounts),
        initContainers=[container(f"echo {name} >>/work/log", name, volumeMounts=mounts)
                        for name in ("first", "second")],
        volumes=[{"name": "work", "emptyDir": {}},
                 {"name": "files", "configMap": {"name": "files"}}],
        restartPolicy="Never")
    lines = output_of(node, kube).splitlines()
    assert lines[:3] == ["first", "second", "from the map"]
    assert "nameserver 10.96.0.10" in lines


def test_restart_policies(run, kube):
    run(container("exit 0"), name="always")
    run(container("exit 3"), name="never", restartPolicy="Never")
    run(container("test -e /work/again || { touch /work/again; exit 1; }",
                  volumeMounts=[{"name": "work", "mountPath": "/work"}]),
        name="on-failure", restartPolicy="OnFailure", volumes=[{"name": "work", "emptyDir": {}}])

    failed = container_status(kube.wait_for_phase("never", "Failed"))
    assert (failed["restartCount"], failed["state"]["terminated"]["exitCode"]) == (0, 3)
    retried = container_status(kube.wait_for_phase("on-failure", "Succeeded"))
    assert (retried["restartCount"], retried["lastState"]["terminated"]["exitCode"]) == (1, 1)
    looping = wait_until_waiting(kube, "always", "CrashLoopBackOff")
    assert looping["restartCount"] >= 1
    assert looping["lastState"]["terminated"]["reason"] == "Completed"


def test_deletion_is_graceful_and_leaves_nothing(run, node, kube, minion, tmp_path):
    script = "trap 'sleep 1; echo saved >/out/state; exit 0' TERM; touch /out/up; " \
             "while :; do sleep 3600 & wait; done"
    polite = run(container(script, volumeMounts=[{"name": "out", "mountPath": "/out"}]),
                 name="polite", terminationGracePeriodSeconds=3600,
                 volumes=[{"name": "out", "hostPath": {"path": str(tmp_path)}}])
    stubborn = run(container(IGNORING_TERM), name="stubborn", terminationGracePeriodSeconds=1)
    wait_for("the trap to be set", (tmp_path / "up").exists)
    wait_until_ready(kube, "stubborn")

    kube.kubectl("delete", "pods", "polite", "stubborn")
    assert (tmp_path / "state").read_text() == "saved\n"
    for gone in (polite, stubborn):
        assert not docker_containers(node, gone)
        uid = gone["metadata"]["uid"]
        assert not [*minion.root_dir.rglob(uid), *node.runtime_dir.rglob(uid)]


def test_a_shorter_grace_period_cuts_a_deletion_short(run, node, kube):
    seen = run(container(IGNORING_TERM), terminationGracePeriodSeconds=3600)
    wait_until_ready(kube, "test")
    kube.delete("pods", "test")
    wait_for_event(kube, "test", "Killing")
    kube.delete("pods", "test", grace=0)
    wait_for("its containers to go", lambda: docker_containers(node, seen), until=lambda c: not c)


def test_a_pod_that_waits_says_what_for_and_starts_when_it_can(run, kube):
    run(container(image="minion.test/absent:1", imagePullPolicy="Never"), name="image")
    run(container(envFrom=[{"secretRef": {"name": "late"}}]), name="secret")
    run(container(volumeMounts=[{"name": "files", "mountPath": "/files"}]), name="volume",
        volumes=[{"name": "files", "secret": {"secretName": "late"}}])

    wait_until_waiting(kube, "image", "ErrImageNeverPull")
    waiting = wait_until_waiting(kube, "secret", "CreateContainerConfigError")["state"]["waiting"]
    assert waiting["message"] == 'secret "late" not found'
    assert 'secret "late" not found' in wait_for_event(kube, "volume", "FailedMount")["message"]

    kube.create({"kind": "Secret", "apiVersion": "v1", "metadata": {"name": "late"}})
    kube.patch("pods", "image", {"spec": {"containers": [container()]}})
    for name in ("image", "secret", "volume"):
        wait_until_ready(kube, name)


def test_a_command_that_does_not_exist_fails_the_pod_with_the_reason(run, kube):
    run(container(command=["/bin/absent"]), restartPolicy="Never")
    ended = container_status(kube.wait_for_phase("test", "Failed"))["state"]["terminated"]
    assert ended["reason"] == "StartError"
    assert "/bin/absent" in ended["message"]


def test_what_cannot_be_honoured_is_refused_by_name(run, node, kube):
    seen = run(container(volumeMounts=[{"name": "remote", "mountPath": "/remote"}]),
               volumes=[{"name": "remote", "nfs": {"server": "files.test", "path": "/"}}])
    assert "spec.volumes[0].nfs" in wait_for_event(kube, "test", "Unsupported")["message"]
    wait_until_waiting(kube, "test", "Unsupported")
    assert not docker_containers(node, seen)


def test_a_lost_infra_container_gets_a_new_sandbox(run, node, kube):
    seen = run(container(UNTIL_STOPPED))
    wait_until_ready(kube, "test")
    [infra] = docker_containers(node, seen, "POD")
    node.docker.request("POST", f"/containers/{infra['Id']}/kill")
    wait_for("the container to run again", lambda: kube.get("pods", "test"),
             until=lambda now: is_ready(now) and container_status(now)["restartCount"] == 1)
    [successor] = docker_containers(node, seen, "POD", stopped=False)
    assert successor["Id"] != infra["Id"]


def test_a_restart_of_the_minion_harms_no_pod(run, node, kube, minion):
    run(name="stays")
    doomed = run(name="goes")
    before = wait_until_ready(kube, "stays")
    wait_until_ready(kube, "goes")

    assert minion.stop() == 0
    kube.delete("pods", "goes", grace=0)
    minion.start()
    wait_for("the deleted pod to be removed", lambda: docker_containers(node, doomed),
             until=lambda left: not left)
    wait_for("the other to be shown", lambda: minion_status(node)[0]["pods"],
             until=lambda pods: [(p["name"], p["phase"]) for p in pods] == [("stays", "Running")])
    after = kube.get("pods", "stays")
    assert after["metadata"]["resourceVersion"] == before["metadata"]["resourceVersion"]
    assert node.docker.inspect(container_id(after))["State"]["Running"]
