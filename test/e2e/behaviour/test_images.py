"""Pull policies, credentials and failed pulls, against a registry that wants a password."""

import contextlib
import http.server
import threading

import pytest

from cluster import wait_for
from cluster.registry import PROVIDER_API, docker_config
from pods import container, container_status

from .testbed import STALLING_REGISTRY, TOKEN_AUDIENCE, TRUSTED_REGISTRY

SECRETS = {"imagePullSecrets": [{"name": "login"}]}


def publish(case, version="1", tag="stable", beneath=""):
    """An image that prints its version. Returns its name and digest."""
    repository = beneath + case.namespace
    digest = case.registry.push(repository, tag, Cmd=["echo", version],
                                Labels={"case": case.namespace})
    return f"{case.registry.address}/{repository}:{tag}", digest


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


def is_kept_from(case, image, **spec):
    refused = case.start(using(image, imagePullPolicy="IfNotPresent"), name="refused", **spec)
    never = case.start(using(image, imagePullPolicy="Never"), name="never", **spec)
    return refused.waiting("ErrImagePull") and never.waiting("ErrImageNeverPull")


def runs_without_a_pull(case, image, name, **spec):
    return case.output(using(image, imagePullPolicy="Never"), name=name, **spec) == ["1"]


def test_a_private_image_that_is_present_needs_the_login_or_its_secret(case):
    image, _ = publish(case)
    log_in(case)
    assert case.output(using(image), **SECRETS) == ["1"]
    log_in(case, "guess", password="wrong")
    assert is_kept_from(case, image, imagePullSecrets=[{"name": "guess"}])
    log_in(case, "copy")
    assert runs_without_a_pull(case, image, "copy", imagePullSecrets=[{"name": "copy"}])
    case.kube.patch("secrets", "login", {"stringData": {
        ".dockerconfigjson": docker_config(case.registry.address, "rotated")}})
    assert runs_without_a_pull(case, image, "rotated", **SECRETS)


def requests_for(case, provider, image):
    return [request for request in case.providers.requests(provider)
            if request["image"] == image.removesuffix(":stable")]


def test_a_credential_provider_is_asked_once_and_serves_every_pod(case):
    image, _ = publish(case, beneath="by-node/")
    for name in ("first", "second"):
        assert case.output(using(image, imagePullPolicy="Always"), name=name) == ["1"]
    assert requests_for(case, "by-node", image) == [{
        "apiVersion": PROVIDER_API, "kind": "CredentialProviderRequest",
        "image": image.removesuffix(":stable")}]
    assert runs_without_a_pull(case, image, "third")


def let_nodes_request_tokens(case):
    rbac = {"apiVersion": "rbac.authorization.k8s.io/v1", "metadata": {"name": "tokens"}}
    case.kube.create({**rbac, "kind": "Role", "rules": [{
        "apiGroups": [""], "resources": [TOKEN_AUDIENCE],
        "verbs": ["request-serviceaccounts-token-audience"]}]})
    case.kube.create({**rbac, "kind": "RoleBinding", "roleRef": {"kind": "Role", "name": "tokens"},
                      "subjects": [{"kind": "Group", "name": "system:nodes"}]})


def test_a_credential_provider_with_a_token_serves_only_that_service_account(case):
    image, _ = publish(case, beneath="by-account/")
    let_nodes_request_tokens(case)
    wanted = {"minion.test/role": "reader", "minion.test/zone": "a"}
    case.kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {
        "name": "puller", "annotations": {**wanted, "minion.test/other": "private"}}})
    for name in ("first", "second"):
        assert case.output(using(image, imagePullPolicy="Always"), name=name,
                           serviceAccountName="puller") == ["1"]
    assert is_kept_from(case, image)
    assert runs_without_a_pull(case, image, "third", serviceAccountName="puller")

    [request] = requests_for(case, "by-account", image)
    assert request["serviceAccountAnnotations"] == wanted
    review = case.kube.create({
        "apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "metadata": {}, "spec": {
            "token": request["serviceAccountToken"], "audiences": [TOKEN_AUDIENCE]}})
    user = review["status"]["user"]
    assert user["username"] == f"system:serviceaccount:{case.namespace}:puller"
    assert user["extra"]["authentication.kubernetes.io/pod-name"] == ["first"]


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
