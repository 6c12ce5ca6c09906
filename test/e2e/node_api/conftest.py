"""A node without Mesos that runs the pods of manifests.py, and ways to call its API."""

import contextlib
import json

import pytest

from cluster import is_ready, wait_for
from pods import UNTIL_STOPPED, container, minion_process, pod, wait_until_ready

from .clients import PORT, running_kubectl, tls_of
from .manifests import PODS, SERVERS, TALK


@pytest.fixture(scope="module")
def kube(control_plane):
    """One namespace for all the tests of a module, which share its pods."""
    client = control_plane.new_namespace()
    yield client
    client.delete("pods", grace=0)
    client.delete("namespaces", client.namespace)


@pytest.fixture(scope="module")
def minion(start_minion, kube, tmp_path_factory):
    manifests = tmp_path_factory.mktemp("static")
    (manifests / "fixed.json").write_text(json.dumps(pod(
        "fixed", container(SERVERS + TALK + UNTIL_STOPPED), hostNetwork=True,
        metadata={"namespace": kube.namespace})))
    minion = start_minion(f"--static-pods-config={manifests}")
    node = minion.node
    wait_for("the node to be ready", lambda: kube.get("nodes", node.name), until=is_ready)
    for manifest in PODS:
        kube.create({**manifest, "spec": {**manifest["spec"], "nodeName": node.name}})
    wait_until_ready(kube, "box")
    wait_for("the servers in the pod", lambda: kube.kubectl("exec", "box", "--", "netstat", "-ltn"),
             until=lambda result: ":7000" in result.stdout)
    yield minion
    assert minion_process(node, "executor")["restarts"] == 0


@pytest.fixture
def kubectl(minion, kube):
    return kube.kubectl


@pytest.fixture
def start(minion, control_plane, kube):
    with contextlib.ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(
            running_kubectl(control_plane, kube, *arguments, **options))


@pytest.fixture
def ask(parts, minion):
    def request(path, method="GET", identity=parts.credentials.admin, port=PORT, **options):
        return parts.hub.http(f"https://{minion.node.address}:{port}{path}", method,
                              tls=tls_of(identity), check=False, **options)
    return request
