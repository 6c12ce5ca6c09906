"""A private image on a node is kept from other pods, and credential providers harm nobody."""

import base64
import contextlib
import json
import os
import signal
from pathlib import Path

import pytest

from cluster import BUSYBOX_IMAGE, minion_status, wait_for
from cluster.minion import binary
from cluster.registry import PASSWORD, USER, CredentialProviders, Registry, answering, docker_config
from containment import executor_pid, replace_executor
from pods import (container, container_id, container_status, pod, wait_for_event, wait_until_ready,
                  wait_until_waiting)


@pytest.fixture(scope="module")
def registry(parts):
    started = Registry(parts.hub)
    yield started
    started.daemon.stop()


@pytest.fixture(scope="module")
def providers(registry, tmp_path_factory):
    made = CredentialProviders(tmp_path_factory.mktemp("providers"))
    made.add("sound", f"{registry.address}/sound/", answering(registry.address))
    return made


@pytest.fixture(scope="module")
def minion(start_minion, providers):
    return start_minion("--log-level=debug", *providers.flags)


@pytest.fixture
def publish(registry, kube):
    """Gives the name of a new image, and its digest."""
    def push(beneath=""):
        repository = beneath + kube.namespace
        digest = registry.push(repository, "1", Labels={"repository": repository})
        return f"{registry.address}/{repository}:1", digest

    return push


@pytest.fixture
def run(minion, registry, kube):
    """The namespace has the Secret "login"."""
    kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login"},
                 "type": "kubernetes.io/dockerconfigjson",
                 "stringData": {".dockerconfigjson": docker_config(registry.address)}})

    def start(name, image, policy="IfNotPresent", login=False):
        kube.create(pod(name, container(image=image, imagePullPolicy=policy),
                        nodeName=minion.node.name,
                        imagePullSecrets=[{"name": "login"}] if login else []))
        return name

    return start


@contextlib.contextmanager
def frozen(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGCONT)


def find_image(node, name):
    return node.docker.request("GET", f"/images/{name}/json").json()


def test_no_name_and_no_restart_opens_a_private_image(run, publish, minion, registry, kube):
    node, (image, digest) = minion.node, publish()
    wait_until_ready(kube, run("owner", image, login=True))
    image_id = find_image(node, image)["Id"]
    node.docker.request("POST", f"/images/{image}/tag", query={"repo": "minion.test/alias:1"})
    names = [image, f"{image.removesuffix(':1')}@{digest}", "minion.test/alias:1", image_id,
             image_id.removeprefix("sha256:")[:12]]
    for number, name in enumerate(names):
        wait_until_waiting(kube, run(f"stranger-{number}", name, "Never"), "ErrImageNeverPull")
    for policy in ("IfNotPresent", "Always"):
        wait_for_event(kube, run(policy.lower(), names[1], policy), "Failed")
        assert "containerID" not in container_status(kube.get("pods", policy.lower()))
        kube.delete("pods", policy.lower(), grace=0)
    wait_until_ready(kube, run("pinned", names[1], "Always", login=True))

    with frozen(registry.daemon.pid):
        for number, restart in enumerate([lambda: replace_executor(node), minion.restart]):
            restart()
            wait_until_waiting(kube, run(f"later-{number}", image, "Never"), "ErrImageNeverPull")
            wait_until_ready(kube, run(f"colleague-{number}", names[1 + 2 * number], login=True))

        kube.delete("secrets", "login")
        node.docker.request("POST", f"/containers/{container_id(kube.get('pods', 'owner'))}/kill")
        wait_for("its restart", lambda: container_status(kube.get("pods", "owner")),
                 until=lambda status: status["restartCount"] == 1 and status["ready"])
    assert PASSWORD not in "".join(path.read_text() for path in node.host_dir.rglob("pulls/*/*"))


def unanswered_by(registry, hub):
    """The connections that have sent the registry something that it has not read."""
    port = registry.address.split(":")[1]
    listed = hub.run("ss", "-Htn", "state", "established", "sport", port).stdout
    return [line for line in listed.splitlines() if line.split()[0] != "0"]


def test_a_pull_at_the_same_time_gains_nothing(run, publish, minion, registry, kube):
    image, _ = publish()
    with frozen(registry.daemon.pid):
        for name in (run("owner", image, login=True), run("stranger", image)):
            wait_for_event(kube, name, "Pulling")
    wait_until_ready(kube, "owner")
    assert "no basic auth credentials" in wait_for_event(kube, "stranger", "Failed")["message"]
    wait_until_waiting(kube, run("later", image), "ImagePullBackOff")


def test_an_image_that_arrives_as_the_executor_dies_stays_private(run, publish, minion, registry,
                                                                  kube, parts):
    node, (image, _) = minion.node, publish()
    executor = executor_pid(node)
    with contextlib.ExitStack() as registry_held:
        registry_held.enter_context(frozen(registry.daemon.pid))
        run("owner", image, login=True)
        wait_for("Docker to begin the pull", lambda: unanswered_by(registry, parts.hub))
        with frozen(executor):
            registry_held.close()
            image_id = wait_for("the image", lambda: find_image(node, image))["Id"]
            kube.delete("pods", "owner", grace=0)
            os.kill(executor, signal.SIGKILL)
    for number, name in enumerate([image, image_id]):
        wait_until_waiting(kube, run(f"stranger-{number}", name, "Never"), "ErrImageNeverPull")
    wait_until_ready(kube, run("neighbour", BUSYBOX_IMAGE, "Never"))
    wait_until_ready(kube, run("again", image, login=True))


def test_what_an_operator_or_an_earlier_release_pulled_stays_open(run, publish, minion, kube):
    image, _ = publish()
    login = json.dumps({"username": USER, "password": PASSWORD}).encode()
    minion.node.docker.request("POST", "/images/create", query={"fromImage": image}, headers={
        "X-Registry-Auth": base64.urlsafe_b64encode(login).decode()})
    wait_until_ready(kube, run("owner", image, "Always", login=True))
    wait_until_ready(kube, run("stranger", image, "Never"))


def test_a_provider_that_hangs_holds_up_only_the_pods_that_need_it(run, publish, providers,
                                                                   registry, kube):
    providers.add("hanging", f"{registry.address}/hanging/", 'echo $$ >"$0.pid"; exec sleep 600')
    image, _ = publish("hanging/")
    for name in (run("first", image), run("second", image)):
        wait_for_event(kube, name, "Pulling")
    pid = int(wait_for("the provider to run", (providers.programs / "hanging.pid").read_text))
    wait_until_ready(kube, run("other", publish("sound/")[0]))
    wait_until_ready(kube, run("own-login", image, login=True))
    assert len(providers.requests("hanging")) == 1
    kube.kubectl("delete", "pod", "first", "second")
    wait_for("the provider to be killed", lambda: not Path(f"/proc/{pid}").exists())


def test_a_provider_that_fails_is_named_and_its_secrets_are_not(run, publish, providers, minion,
                                                                registry, kube):
    faults = {"exiting": ("echo hunter2; echo hunter2 >&2; exit 3", "exited with code 3"),
              "crashing": ("echo hunter2 >&2; kill -KILL $$", "ended by signal 9"),
              "flooding": ("yes hunter2 | head -c 20000000", "not a JSON object"),
              "outdated": (answering(registry.address, password="hunter2", apiVersion="v0"),
                           "its apiVersion is not")}
    for name, (script, _) in faults.items():
        providers.add(name, f"{registry.address}/{name}/", script)
        run(name, publish(f"{name}/")[0])
    for name, (_, cause) in faults.items():
        message = wait_for_event(kube, name, "FailedToRetrieveImageCredentials")["message"]
        assert f"provider {name} " in message and cause in message
    providers.add("mistaken", f"{registry.address}/mistaken/",
                  answering(registry.address, password="hunter2"))
    wait_until_waiting(kube, run("mistaken", publish("mistaken/")[0]), "ImagePullBackOff")

    told = json.dumps([kube.list("events"), kube.list("pods"), minion_status(minion.node)])
    told += minion.output() + (minion.root_dir / "executor.log").read_text()
    assert "hunter2" not in told and PASSWORD not in told


def test_a_bad_configuration_stops_a_start_but_not_a_running_node(run, publish, providers, minion,
                                                                  kube, tmp_path):
    wait_until_ready(kube, run("before", publish("sound/")[0]))
    bad = providers.config / "bad.yaml"
    bad.write_text("apiVersion: kubelet.config.k8s.io/v1\nkind: Wrong\n")
    try:
        complaint = f'{bad}, line 2: kind is "Wrong"'
        wait_until_ready(kube, run("after", publish("sound/again-")[0]))
        assert complaint in wait_for_event(
            kube, "after", "FailedToReadCredentialProviderConfig")["message"]
        for command in ("run", "doctor"):
            result = minion.node.run(binary("minion"), command, f"--root-dir={tmp_path}",
                                     *providers.flags, check=False)
            assert result.returncode != 0 and complaint in result.stdout + result.stderr
    finally:
        bad.unlink()
