"""--issue-node-certificates: agents that have no kubeconfig."""

import base64
import json
import os
import signal
import time
from datetime import datetime
from pathlib import Path

import pytest

from cluster import Cluster, in_parallel, minion_status, wait_for
from pods import container_id, minion_process, wait_until_ready
from master_relay import master_relay
from scheduling import (HOSTNAME, create_pod, end_minion, executor_on, scheduler_flags,
                        wait_for_event, wait_for_refusal)

ISSUE = "--issue-node-certificates"
GUARDED, OPEN = "agent-1", "agent-2"
# A scheduler may send a minion this message at any moment.
REVISION_QUERY = "revisionQuery"
pytestmark = pytest.mark.mesos_ssl


@pytest.fixture(scope="module")
def cluster(cluster_host):
    """Only the first agent authenticates executors. The API server checks nodes' certificates."""
    with Cluster() as cluster:
        authority = cluster.credentials.authority.certificate

        def start_agents():
            cluster.start_master("--agent_ping_timeout=1secs")
            for node in (cluster.add_node(), cluster.add_node()):
                node.start_docker()
                cluster.start_agent(node, *cluster.token_flags() * (node.name == GUARDED),
                                    kubeconfig=False)

        in_parallel(start_agents, lambda: cluster.start_control_plane(
            api_server_flags=[f"--kubelet-certificate-authority={authority}"]))
        cluster.control_plane.allow_issuing()
        cluster.start_scheduler(ISSUE, "--anonymous-access=full")
        yield cluster


@pytest.fixture
def kube(cluster):
    client = cluster.control_plane.new_namespace()
    yield client
    client.delete("services")
    wait_for("the pods to go", lambda: client.delete("pods")["items"], until=lambda left: not left)


@pytest.fixture
def node(cluster):
    return cluster.node(GUARDED)


def run_pod(kube, name, on=GUARDED):
    create_pod(kube, name, {"command": ["sh", "-c", "echo hello; httpd -f -p 8080 -h /www"],
                            "ports": [{"containerPort": 8080}]},
               labels={"app": name}, nodeSelector={HOSTNAME: on})
    return wait_until_ready(kube, name)


def expect_a_working_node(node, kube, name):
    run_pod(kube, name)
    wait_for("its log", lambda: kube.kubectl("logs", name, check=False).stdout == "hello\n")
    service = kube.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
                           "spec": {"selector": {"app": name}, "ports": [{"port": 8080}]}})
    wait_for("the proxy",
             lambda: node.http(f"http://{service['spec']['clusterIP']}:8080/", timeout=2))


def signing_requests(cluster):
    return cluster.control_plane.admin.list("certificatesigningrequests")


def executors_token(node):
    variables = Path(f"/proc/{minion_status(node)[0]['pid']}/environ").read_text().split("\0")
    return dict(each.split("=", 1) for each in variables
                if each)["MESOS_EXECUTOR_AUTHENTICATION_TOKEN"]


def test_a_node_works_with_its_own_identity_and_no_secret_leaves_it(cluster, node, kube):
    with master_relay(cluster) as relay, scheduler_flags(
            cluster, f"--mesos-master={relay.address}", "--log-level=debug",
            "--minion-arg=--log-level=debug"):
        lost = set()

        def lose_the_first_of_each_kind(call):
            if call["type"] == "MESSAGE":
                kind = json.loads(base64.b64decode(call["message"]["data"]))["type"]
                return None if kind in lost else lost.add(kind) or 202

        relay.intercept = lose_the_first_of_each_kind
        expect_a_working_node(node, kube, "web")
        assert lost - {REVISION_QUERY} == {"challenge", "grant"}
        assert len(signing_requests(cluster)) == 2
        public = [json.dumps([cluster.master.state(), cluster.master.call("GET_STATE"),
                              signing_requests(cluster), minion_status(node)]),
                  *(base64.b64decode(call["message"]["data"]).decode()
                    for call in relay.of_type("MESSAGE")),
                  *(cluster.hub.http(cluster.scheduler.url + path).text
                    for path in ("/minion/v1/status", "/metrics", "/healthz")),
                  kube.request("GET", f"/api/v1/nodes/{GUARDED}/proxy/metrics").text,
                  node.run("ps", "-eww", "-o", "args").stdout]

    [kubeconfig] = node.runtime_dir.glob("pods/*/credentials/kubeconfig")
    assert (kubeconfig.stat().st_mode & 0o777, kubeconfig.parent.stat().st_mode & 0o777) == (
        0o600, 0o700)
    whoami = json.loads(node.run(
        cluster.control_plane.programs["kubectl"], f"--kubeconfig={kubeconfig}",
        f"--cache-dir={node.run_dir}/kubectl", "auth", "whoami", "-o=json").stdout)
    assert whoami["status"]["userInfo"]["username"] == f"system:node:{GUARDED}"
    assert whoami["status"]["userInfo"]["groups"] == ["system:nodes", "system:authenticated"]

    key = json.loads(kubeconfig.read_text())["users"][0]["user"]["client-key-data"]
    secrets = [key, base64.b64decode(key).decode().splitlines()[1], executors_token(node),
               (kubeconfig.parent / "serving.pem").read_text().splitlines()[-3], "PRIVATE KEY"]
    sandbox = cluster.agents[GUARDED].sandboxes()[-1]
    files = [*cluster.directory.glob("*/logs/*"), *sandbox.rglob("*")]
    public += [path.read_text(errors="replace") for path in files
               if path.is_file() and path.name != "minion"]
    assert [secret for secret in secrets if any(secret in text for text in public)] == []

    end_minion(cluster, node.name)
    assert not kubeconfig.exists()


def test_a_new_executor_keeps_the_credentials_and_replaces_damaged_ones(cluster, node, kube):
    before = run_pod(kube, "kept")
    for damaged in (False, True):
        issued = len(signing_requests(cluster))
        if damaged:
            os.truncate(next(node.runtime_dir.glob("pods/*/credentials/kubeconfig")), 100)
        os.kill(minion_process(node, "executor")["pid"], signal.SIGKILL)
        expect_a_working_node(node, kube, f"after-{damaged}".lower())
        assert (len(signing_requests(cluster)) > issued) == damaged
    assert container_id(kube.get("pods", "kept")) == container_id(before)


def test_an_executor_gets_no_identity_but_its_own(cluster, node, kube, tmp_path):
    def request(subject, *extension):
        return node.run("openssl", "req", "-config", "/dev/null", "-new", "-newkey", "ec",
                        "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-keyout",
                        tmp_path / "key", "-subj", subject,
                        *(word for each in extension for word in ("-addext", each))).stdout

    def say(token=None, **fields):
        data = json.dumps({"version": 1, "type": "application", **fields})
        info = executor_on(cluster, GUARDED)
        call = {"type": "MESSAGE", "message": {"data": base64.b64encode(data.encode()).decode()},
                "framework_id": info["framework_id"], "executor_id": info["executor_id"]}
        return node.http(cluster.agents[GUARDED].url + "/api/v1/executor", "POST", call,
                         headers={"Authorization": f"Bearer {token or executors_token(node)}"},
                         check=False)

    def answers(to_bad_version):
        heard = (base64.b64decode(call["message"]["data"]) for call in relay.of_type("MESSAGE"))
        return [json.loads(each) for each in heard if json.loads(each)["type"] != REVISION_QUERY
                and (b"not of version" in each) == to_bad_version]

    def verdict(**fields):
        relay.calls.clear()
        # The call is repeated, because the scheduler limits the rate of an agent's requests.
        [first, *_] = wait_for("a verdict", lambda: say(**fields) and answers(False))
        relay.calls.clear()
        wait_for("the rest to be answered", lambda: say(version=0) and answers(True))
        return first

    run_pod(kube, "kept")
    assert say(token="guessed").status == 401
    own, address = f"/O=system:nodes/CN=system:node:{GUARDED}", f"subjectAltName=IP:{node.address}"
    right = {"client": request(own), "serving": request(own, address)}
    issued = len(signing_requests(cluster))
    with master_relay(cluster) as relay, scheduler_flags(
            cluster, f"--mesos-master={relay.address}"):
        challenge = verdict(challenge="guessed", **right)["nonce"]
        for wrong in ({"client": request(f"/O=system:nodes/CN=system:node:{OPEN}")},
                      {"client": request("/O=system:masters" + own)},
                      {"serving": request(own, address + ",DNS:kubernetes")}):
            assert "something other than" in verdict(challenge=challenge, **right | wrong)["reason"]
        assert len(signing_requests(cluster)) == issued
        grant = verdict(challenge=challenge, reference="mine", **right)
        assert (grant["type"], grant["reference"]) == ("grant", "mine")


def test_an_agent_that_lets_anyone_speak_gets_nothing_without_the_insecure_flag(cluster, kube):
    issued = len(signing_requests(cluster))
    create_pod(kube, "web", nodeSelector={HOSTNAME: OPEN})
    assert "--authenticate_http_executors" in wait_for_event(
        cluster.control_plane.admin, OPEN, "CertificatesDenied")
    wait_for_refusal(kube, "web", "--insecure-trust-unauthenticated-executors")
    assert len(signing_requests(cluster)) == issued
    with scheduler_flags(cluster, "--insecure-trust-unauthenticated-executors"):
        wait_until_ready(kube, "web")


@pytest.mark.full
def test_a_cluster_with_no_signer_is_named(cluster, node, kube):
    end_minion(cluster, node.name)
    cluster.control_plane.controller_manager.stop()
    try:
        create_pod(kube, "web", nodeSelector={HOSTNAME: GUARDED})
        wait_for_refusal(kube, "web", "--cluster-signing-cert-file")
    finally:
        cluster.control_plane.controller_manager.start()
    wait_until_ready(kube, "web")


def test_certificates_are_renewed_before_they_expire_with_no_restart(cluster, node, kube):
    def processes():
        return [(each["pid"], each["restarts"]) for each in minion_status(node)[0]["processes"]]

    def expiry():
        return datetime.fromisoformat(minion_status(node)[0]["certificateExpiry"]).timestamp()

    end_minion(cluster, node.name)
    cluster.control_plane.controller_manager.restart("--cluster-signing-duration=25s")
    kept = run_pod(kube, "kept")
    first, before = wait_for("its certificate", expiry), processes()
    cluster.scheduler.restart()
    wait_for("that one to expire", lambda: time.time() > first + 1)
    assert expiry() > first
    # The proxy has only watched since, and must now log in anew.
    cluster.control_plane.api_server.restart()
    expect_a_working_node(node, kube, "later")
    assert processes() == before and container_id(kube.get("pods", "kept")) == container_id(kept)
