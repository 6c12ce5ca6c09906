"""Pull policies, credentials and failed pulls, against a registry that wants a password."""

import contextlib
import http.server
import threading

import pytest

from cluster import wait_for
from cluster.registry import docker_config
from pods import container, container_status

from .testbed import STALLING_REGISTRY, TRUSTED_REGISTRY

SECRETS = {"imagePullSecrets": [{"name": "login"}]}


def publish(case, version="1", tag="stable"):
    """An image that prints its version. Returns its name and digest."""
    digest = case.registry.push(case.namespace, tag, Cmd=["echo", version],
                                Labels={"case": case.namespace})
    return f"{case.registry.address}/{case.namespace}:{tag}", digest


def log_in(case, name="login", **password):
    case.create("Secret", name, type="kubernetes.io/dockerconfigjson",
                stringData={".dockerconfigjson": docker_config(case.registry.address, **password)})


def using(image, **fields):
    return {"name": "main", "image": image, **fields}


def test_a_pull_with_a_secret(case):
    image, digest = publish(case)
    log_in(case)
    pod = case.once(using(image), **SECRETS)
    assert pod.output() == ["1"]
    assert container_status(pod.now())["imageID"] == image.replace(":stable", f"@{digest}")
    assert pod.event("Pulling")["message"] == f'Pulling image "{image}"'
    assert pod.event("Pulled")["message"].startswith(f'Successfully pulled image "{image}" in ')


def test_every_secret_is_tried(case):
    image, _ = publish(case)
    log_in(case, "stale", password="wrong")
    log_in(case)
    assert case.output(using(image), imagePullSecrets=[
        {"name": name} for name in ("absent", "stale", "login")]) == ["1"]


def test_a_pull_with_the_hosts_docker_credentials(case):
    image, _ = publish(case)
    assert case.output(using(image.replace(case.registry.address, TRUSTED_REGISTRY))) == ["1"]


def test_a_pull_by_digest(case):
    image, digest = publish(case)
    publish(case, "2")
    log_in(case)
    assert case.output(using(image.replace(":stable", f"@{digest}")), **SECRETS) == ["1"]


def test_only_always_pulls_an_image_that_is_present(case):
    image, _ = publish(case)
    log_in(case)
    assert case.output(using(image), **SECRETS) == ["1"]
    publish(case, "2")
    assert [case.output(using(image, imagePullPolicy=policy), name=policy.lower(), **SECRETS)
            for policy in ("IfNotPresent", "Always")] == [["1"], ["2"]]


def test_never_pulls_nothing(case):
    image, _ = publish(case)
    log_in(case)
    pod = case.start(using(image, imagePullPolicy="Never"), **SECRETS)
    message = f'Container image "{image}" is not present with pull policy of Never'
    assert pod.waiting("ErrImageNeverPull") == pod.warning("ErrImageNeverPull") == message


@pytest.mark.patient
def test_a_pull_without_the_password_backs_off(case):
    image, _ = publish(case)
    pod = case.start(using(image))
    pod.waiting("ErrImagePull")
    assert pod.waiting("ImagePullBackOff").startswith(f'Back-off pulling image "{image}"')
    pod.warning("Failed", f'Failed to pull image "{image}": ')
    pod.event("BackOff", f'Back-off pulling image "{image}"')
    assert pod.now()["status"]["phase"] == "Pending"


@pytest.mark.patient
def test_a_failed_pull_is_tried_again(case):
    log_in(case)
    pod = case.once(using(f"{case.registry.address}/{case.namespace}:stable"), **SECRETS)
    pod.waiting("ErrImagePull")
    publish(case)
    assert pod.output() == ["1"]


def test_a_corrected_image_starts(case):
    pod = case.start(container(image=f"{case.registry.address}/absent:1"))
    pod.waiting("ErrImagePull")
    pod.patch({"spec": {"containers": [container()]}})
    assert container_status(pod.ready())["restartCount"] == 0


def test_an_invalid_image_name(case):
    pod = case.start(using("minion.test/UPPER:1"))
    assert "minion.test/UPPER:1" in pod.waiting("InvalidImageName")


@contextlib.contextmanager
def stalling_registry(hub):
    """Holds every request for an image until the block ends. Gives the paths that it holds."""
    held, released = [], threading.Event()

    class Handler(http.server.BaseHTTPRequestHandler):
        def handle(self):
            # Docker tries TLS first, whose greeting has no end of line to wait for.
            if self.rfile.peek(1)[:1].isalpha():
                super().handle()

        def do_GET(self):
            if self.path == "/v2/":
                self.send_response_only(200)
                self.end_headers()
            else:
                held.append(self.path)
                released.wait()

        do_HEAD = do_GET

    address, port = STALLING_REGISTRY.split(":")
    with http.server.ThreadingHTTPServer((address, int(port)), Handler, False) as server:
        server.socket.close()
        server.socket = hub.open_socket()
        server.socket.bind(server.server_address)
        server.server_activate()
        threading.Thread(target=server.serve_forever).start()
        try:
            yield held
        finally:
            released.set()
            server.shutdown()


def test_a_slow_pull_delays_no_other_pod(case):
    image, _ = publish(case)
    log_in(case)
    with stalling_registry(case.hub) as held:
        slow = case.start(using(f"{STALLING_REGISTRY}/slow:1"), name="slow")
        wait_for("the pull to begin", lambda: held)
        assert case.output(using(image), **SECRETS) == ["1"]
        assert container_status(slow.now())["state"] == {"waiting": {"reason": "ContainerCreating"}}
