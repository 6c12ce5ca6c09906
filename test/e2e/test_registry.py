"""Pulls from a real registry that wants a password, and from one that takes its time."""

import base64
import contextlib
import http.server
import json
import socket
import threading

import pytest

from cluster import BUSYBOX_IMAGE, minion_status, wait_for
from cluster.commands import require_program
from cluster.image import digest_of, image_parts, layered_image
from cluster.network import HUB_ADDRESS
from pods import (container, container_status, pod, wait_for_event, wait_until_ready,
                  wait_until_waiting)

REGISTRY = f"{HUB_ADDRESS}:5000"
IMAGE = f"{REGISTRY}/team/app:1"
MANIFEST = "application/vnd.oci.image.manifest.v1+json"
# In base64 it has the letters in which the two alphabets differ.
PASSWORD = "tr0ub4dor?>>&3~~~"
HTPASSWD = "alice:$2b$04$yvPG3p.wGPxMRuNaIEKKzOgV7XwSNi7yp7s16H3036XHlIzFWsb66\n"


@pytest.fixture(scope="module")
def minion(start_minion):
    return start_minion("--log-level=debug")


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
def test_a_pull_reads_each_secret_once_and_only_so_many(run, minion, kube):
    create_secret(kube, "right", docker_config(PASSWORD))
    run("many", *["repeated"] * 100, "right", *(f"more-{number}" for number in range(2000)))
    wait_until_ready(kube, "many")
    log = (minion.root_dir / "executor.log").read_text()
    assert [log.count(f"image pull secrets ({name})")
            for name in ("repeated", "more-61", "more-62")] == [1, 1, 0]
    assert "Only the first 64" in log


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


@contextlib.contextmanager
def holding_registry(node, contents):
    """On the node's loopback. It serves `contents` by path, and holds every other request until
    its event is set. Gives its address, the paths that it holds, and that event."""
    held, over = [], threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            body = {"/v2/": b"", **contents}.get(self.path)
            if body is None:
                held.append(self.path)
                over.wait()
            self.send_response(404 if body is None else 200)
            self.send_header("Content-Type", MANIFEST)
            self.send_header("Content-Length", str(len(body or b"")))
            self.end_headers()
            if self.command == "GET":
                self.wfile.write(body or b"")

        do_HEAD = do_GET

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler, False) as server:
        server.socket.close()
        server.socket = node.open_socket()
        server.socket.bind(("127.0.0.1", 0))
        server.socket.listen()
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"127.0.0.1:{server.socket.getsockname()[1]}", held, over
        finally:
            over.set()
            server.shutdown()


@pytest.fixture
def slow_registry(minion):
    with holding_registry(minion.node, {}) as (address, held, _):
        yield address, held


@pytest.mark.usefixtures("registry")
def test_a_slow_pull_delays_neither_another_pull_nor_its_own_deletion(run, kube, slow_registry):
    address, held = slow_registry
    run("slow", image=f"{address}/app:1")
    wait_for("the pull to begin", lambda: held)
    create_secret(kube, "right", docker_config(PASSWORD))
    run("quick", "right")
    wait_until_ready(kube, "quick")
    wait_until_waiting(kube, "slow", "ContainerCreating")
    kube.kubectl("delete", "pod", "slow")
    assert "Failed" not in {event["reason"] for event in kube.events("slow")}


def served(repository, config, layers, withheld=False):
    """The paths of an image with the tag 1, and their contents."""
    def describe(kind, blob):
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": digest_of(blob),
                "size": len(blob)}

    manifest = json.dumps({
        "schemaVersion": 2, "mediaType": MANIFEST, "config": describe("config.v1+json", config),
        "layers": [describe("layer.v1.tar", layer) for layer in layers]}).encode()
    return {**{f"/v2/{repository}/manifests/{name}": manifest
               for name in ("1", digest_of(manifest))},
            **{f"/v2/{repository}/blobs/{digest_of(blob)}": blob
               for blob in [config, *([] if withheld else layers)]}}


@pytest.mark.full
@pytest.mark.long
def test_a_pull_waits_its_turn_behind_another_clients(run, minion, kube):
    blockers = [b"one", b"two", b"three"]
    config = json.dumps({**json.loads(image_parts()[0]), "rootfs": {
        "type": "layers", "diff_ids": list(map(digest_of, blockers))}}).encode()
    contents = {**served("foreign", config, blockers, withheld=True),
                **served("queued", *image_parts({"new": b"layer"}))}
    with (holding_registry(minion.node, contents) as (address, held, over),
          socket.socket(socket.AF_UNIX) as foreign):
        foreign.connect(str(minion.node.docker.socket))
        foreign.sendall(f"POST /images/create?fromImage={address}/foreign:1 HTTP/1.1\r\n"
                        "Host: docker\r\nContent-Length: 0\r\n\r\n".encode())
        wait_for("Docker's three downloads to be taken", lambda: len(held) == 3)
        run("queued", image=f"{address}/queued:1")
        wait_for_event(kube, "queued", "Pulling")
        # This one begins later, so when it has timed out the other has been silent for longer.
        run("stalled", image=f"{address}/stalled:1")
        wait_for("the stalled pull to fail", lambda: json.dumps(kube.events("stalled")),
                 until=lambda events: "Failed to pull" in events, timeout=200)
        assert container_status(kube.get("pods", "queued"))["state"] == {
            "waiting": {"reason": "ContainerCreating"}}
        foreign.close()
        over.set()
        wait_until_ready(kube, "queued")
    assert "Failed" not in {event["reason"] for event in kube.events("queued")}


def test_a_tag_that_moves_lets_no_container_run_as_root(minion, kube):
    docker, image, over = minion.node.docker, "minion.test/moving:1", threading.Event()
    docker.load_image(layered_image(["minion.test/moving:user", image], User="1000"))

    def move_tag():
        while not over.is_set():
            for source in (BUSYBOX_IMAGE, "minion.test/moving:user"):
                docker.request("POST", f"/images/{source}/tag", query={"repo": image})

    names = [f"c{number}" for number in range(10)]
    mover = threading.Thread(target=move_tag)
    mover.start()
    try:
        kube.create(pod("moving", *(container("test `id -u` = 1000", name, image=image)
                                    for name in names), nodeName=minion.node.name,
                        restartPolicy="Never", securityContext={"runAsNonRoot": True}))
        wait_for("every container to be tried", lambda: json.dumps(kube.get("pods", "moving")),
                 until=lambda seen: "containerStatuses" in seen and "ContainerCreating" not in seen)
    finally:
        over.set()
        mover.join()
    ended = wait_for("the pod to end", lambda: kube.get("pods", "moving")["status"]["phase"],
                     until=lambda phase: phase in ("Succeeded", "Failed"))
    assert ended == "Succeeded"
