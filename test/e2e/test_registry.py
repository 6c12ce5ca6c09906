"""Pulls from a real registry that wants a password, and from one that takes its time."""

import base64
import http.server
import json
import threading

import pytest

from cluster import BUSYBOX_IMAGE, minion_status, wait_for
from cluster.commands import require_program
from cluster.network import HUB_ADDRESS
from pods import container, pod, wait_for_event, wait_until_ready, wait_until_waiting

REGISTRY = f"{HUB_ADDRESS}:5000"
IMAGE = f"{REGISTRY}/team/app:1"
# In base64 it has the letters in which the two alphabets differ.
PASSWORD = "tr0ub4dor?>>&3~~~"
HTPASSWD = "alice:$2b$04$yvPG3p.wGPxMRuNaIEKKzOgV7XwSNi7yp7s16H3036XHlIzFWsb66\n"


@pytest.fixture(scope="module")
def minion(parts, control_plane, shared_docker_node):
    minion = parts.start_minion(shared_docker_node, "--run-proxy=false", "--log-level=debug",
                                joined=True)
    yield minion
    minion.stop()
    shared_docker_node.docker.remove_containers()
    control_plane.admin.delete("nodes", shared_docker_node.name)


@pytest.fixture(scope="module")
def registry(parts, shared_docker_node, tmp_path_factory):
    """Holds IMAGE, which the node lacks."""
    directory, docker = tmp_path_factory.mktemp("registry"), shared_docker_node.docker
    (directory / "htpasswd").write_text(HTPASSWD)
    (directory / "config.yml").write_text(json.dumps({
        "version": "0.1", "storage": {"filesystem": {"rootdirectory": str(directory / "data")}},
        "http": {"addr": REGISTRY}, "log": {"level": "error", "accesslog": {"disabled": True}},
        "auth": {"htpasswd": {"realm": "test", "path": str(directory / "htpasswd")}}}))
    daemon = parts.hub.start(
        "registry", require_program("docker-registry", "docker-registry"), "serve",
        directory / "config.yml",
        ready=lambda: parts.hub.http(f"http://{REGISTRY}/v2/", check=False).status == 401)
    login = json.dumps({"username": "alice", "password": PASSWORD}).encode()
    docker.request("POST", f"/images/{BUSYBOX_IMAGE}/tag", query={"repo": IMAGE})
    pushed = docker.request("POST", f"/images/{IMAGE}/push",
                            headers={"X-Registry-Auth": base64.urlsafe_b64encode(login).decode()})
    assert "errorDetail" not in pushed.text
    docker.request("DELETE", f"/images/{IMAGE}")
    yield
    daemon.stop()


@pytest.fixture
def run(minion, kube):
    def run(name, *secrets, image=IMAGE):
        kube.create(pod(name, container(image=image, imagePullPolicy="Always"),
                        nodeName=minion.node.name,
                        imagePullSecrets=[{"name": secret} for secret in secrets]))

    return run


def packed(password):
    return base64.b64encode(f"alice:{password}".encode()).decode()


def docker_config(password, server=REGISTRY):
    return json.dumps({"auths": {server: {"auth": packed(password)}}})


def create_secret(kube, name, config):
    kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name},
                 "type": "kubernetes.io/dockerconfigjson",
                 "stringData": {".dockerconfigjson": config}})


def assert_told_nobody(minion, kube, *passwords):
    told = json.dumps([kube.list("events"), kube.list("pods"), minion_status(minion.node)])
    told += minion.output() + (minion.root_dir / "executor.log").read_text()
    assert IMAGE in told
    for password in passwords:
        assert password not in told and packed(password) not in told


@pytest.mark.usefixtures("registry")
def test_pull_secrets_are_tried_in_turn_and_serve_only_their_pod(run, minion, kube):
    create_secret(kube, "wrong", docker_config("mistaken-password"))
    create_secret(kube, "right", docker_config(PASSWORD, f"http://{REGISTRY}/team"))
    create_secret(kube, "elsewhere", docker_config(PASSWORD, f"{REGISTRY}/other"))
    run("allowed", "absent", "wrong", "right")
    wait_until_ready(kube, "allowed")
    assert "(absent)" in wait_for_event(kube, "allowed",
                                        "FailedToRetrieveImagePullSecret")["message"]

    run("mistaken", "wrong")
    run("anonymous", "elsewhere")
    for name, cause in (("mistaken", "unauthorized"), ("anonymous", "no basic auth credentials")):
        waiting = wait_until_waiting(kube, name, "ImagePullBackOff")["state"]["waiting"]
        assert "ErrImagePull" in waiting["message"] and cause in waiting["message"]
    assert_told_nobody(minion, kube, PASSWORD, "mistaken-password")


@pytest.mark.usefixtures("registry")
def test_the_hosts_login_is_read_at_each_pull(run, minion, kube):
    minion.node.docker_config.write_text(docker_config(PASSWORD))
    run("allowed")
    wait_until_ready(kube, "allowed")

    minion.node.docker_config.write_text(docker_config(PASSWORD)[:-1])
    run("refused")
    message = wait_for_event(kube, "refused", "FailedToReadDockerConfig")["message"]
    assert str(minion.node.docker_config) in message
    minion.node.docker_config.unlink()
    assert_told_nobody(minion, kube, PASSWORD)


@pytest.fixture
def slow_registry(minion):
    """On the node's loopback. It sets `asked` at a request for an image, and never answers it."""
    asked, over = threading.Event(), threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            if self.path != "/v2/":
                asked.set()
                over.wait()
            self.send_response(200 if self.path == "/v2/" else 404)
            self.end_headers()

        do_HEAD = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler, False) as server:
        server.socket.close()
        server.socket = minion.node.open_socket()
        server.socket.bind(("127.0.0.1", 0))
        server.socket.listen()
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield f"127.0.0.1:{server.socket.getsockname()[1]}", asked
        over.set()
        server.shutdown()


@pytest.mark.usefixtures("registry")
def test_a_slow_pull_delays_neither_another_pull_nor_its_own_deletion(run, kube, slow_registry):
    address, asked = slow_registry
    run("slow", image=f"{address}/app:1")
    wait_for("the pull to begin", asked.is_set)
    create_secret(kube, "right", docker_config(PASSWORD))
    run("quick", "right")
    wait_until_ready(kube, "quick")
    wait_until_waiting(kube, "slow", "ContainerCreating")
    kube.kubectl("delete", "pod", "slow")
    assert "Failed" not in {event["reason"] for event in kube.events("slow")}
