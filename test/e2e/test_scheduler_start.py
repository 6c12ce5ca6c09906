"""The scheduler's start: bad input, parts that are away, and its HTTP server."""

import hashlib
import re
import secrets
import subprocess

import pytest

from cluster import Cluster, binary, in_parallel, wait_for
from scheduling import create_pod, wait_for_event, wait_for_refusal

KUBECONFIG = """\
apiVersion: v1
kind: Config
clusters: [{name: c, cluster: {server: "https://127.0.0.1:1"}}]
users: [{name: u, user: {token: t}}]
contexts: [{name: x, context: {cluster: c, user: u}}]
"""

# Well formed, but what they name cannot be used.
UNUSABLE = {"--kubeconfig=nowhere", "--minion-path=nowhere", "--minion-path=kubeconfig",
            "--static-pods-config=nowhere", "--static-pods-config=broken", "--address=name"}


@pytest.mark.parametrize(("flag", "words"), [
    ("--mesos-mastre=x", "--mesos-master"),
    ("--mesos-master=ftp://one", "ftp:// is not supported"),
    ("--mesos-master=zk://one:2181", "not zk://[USER:PASSWORD@]HOST:PORT,.../PATH"),
    ("--mesos-master=file:///nowhere", "/nowhere"),
    ("--mesos-authentication-secret-file=nowhere", "nowhere"),
    ("--mesos-authentication-secret-file=kubeconfig", "must hold one line"),
    ("--kubeconfig=", "--kubeconfig is missing"),
    ("--kubeconfig=nowhere", "nowhere"),
    ("--minion-path=nowhere", "--minion-path"),
    ("--minion-path=kubeconfig", "kubeconfig is not a program"),
    ("--static-pods-config=nowhere", "--static-pods-config"),
    ("--static-pods-config=broken", "web.yaml, line 4"),
    ("--agent-selector=rack==a=b", "NAME=VALUE"),
    ("--mesos-framework-roles=big", "not among --mesos-framework-roles"),
    ("--default-container-mem-limit=67108864", "a bare number counts MiB"),
    ("--mesos-executor-cpus=0", "--mesos-executor-cpus must be at least"),
    ("--failover-timeout=0", "would end all pods"),
    ("--scheduler-name=My Scheduler", "lower-case"),
    ("--minion-api-server=https://api", "needs --issue-node-certificates"),
    ("--node-certificate-lifetime=1m", "from 10m"),
    ("--mesos-ca-file=/dev/null", "no certificate in PEM form"),
    ("--tls-cert-file=/dev/null", "give both or neither"),
    ("--advertised-address=http://one/", "is not HOST or HOST:PORT"),
    ("--address=name", "is not an IP address; give another --address"),
])
def test_what_cannot_succeed_exits_with_one_message(tmp_path, flag, words):
    (tmp_path / "kubeconfig").write_text(KUBECONFIG)
    (tmp_path / "broken").mkdir()
    (tmp_path / "broken" / "web.yaml").write_text(
        "apiVersion: v1\nkind: Pod\nmetadata: {name: web}\nspec: {containers: [{name: web}]}\n")
    defaults = ["--kubeconfig=kubeconfig", "--minion-path=/bin/true", "--address=127.0.0.1"]
    flags = [each for each in defaults if each.split("=")[0] != flag.split("=")[0]]
    result = subprocess.run([binary("minion-scheduler"), *flags, flag], cwd=tmp_path,
                            capture_output=True, text=True, timeout=60)
    assert result.returncode == (78 if flag in UNUSABLE else 2)
    [message] = [line for line in result.stderr.splitlines() if "--help" not in line
                 or words in line]
    assert words in message


@pytest.mark.parametrize("flag, words", [("--cluster-dns=foo", "is not an IP address"),
                                         ("--minion-arg=--max-log-sise=1", "--max-log-size")])
def test_a_wrong_flag_for_the_agents_is_refused_at_once(tmp_path, flag, words):
    (tmp_path / "kubeconfig").write_text(KUBECONFIG)
    result = subprocess.run(
        [binary("minion-scheduler"), "--kubeconfig=kubeconfig", "--address=127.0.0.1", flag],
        cwd=tmp_path, capture_output=True, text=True, timeout=60)
    assert result.returncode == 78
    assert words in result.stderr


@pytest.fixture(scope="module")
def bare(cluster_host):
    """A control plane and a master, with no agents at first."""
    with Cluster() as cluster:
        in_parallel(cluster.start_control_plane, cluster.start_master)
        yield cluster


@pytest.fixture
def start(bare):
    """Starts schedulers whose minion ends at once, and stops them after the test."""
    started = []

    def start_scheduler(*flags, wait=False, port=10251):
        started.append(bare.start_scheduler("--minion-path=/bin/false", *flags, wait=wait,
                                            port=port))
        return started[-1]

    yield start_scheduler
    for scheduler in started:
        scheduler.stop()


def wait_for_health(scheduler, words):
    return wait_for(f"/healthz to say {words!r}",
                    lambda: scheduler.host.http(scheduler.url + "/healthz", check=False),
                    until=lambda reply: words in reply.text).status


def test_it_waits_for_the_master_and_says_so_once(bare, start):
    bare.master.stop()
    scheduler = start()
    assert wait_for_health(scheduler, "cannot reach the Mesos master") == 503
    bare.master.start()
    assert wait_for_health(scheduler, "ok\n") == 200
    warnings = [line for line in scheduler.output().splitlines() if " WARN " in line]
    assert len(warnings) == 1 and "--mesos-master" in warnings[0]


def test_it_names_an_api_server_that_is_away_and_a_missing_permission(bare, start, tmp_path):
    (tmp_path / "kubeconfig").write_text(KUBECONFIG)
    away = start(f"--kubeconfig={tmp_path}/kubeconfig")
    stranger = start(f"--kubeconfig={bare.credentials.kubeconfig('stranger')}", port=10252)
    assert wait_for_health(away, "cannot reach the API server at https://127.0.0.1:1") == 503
    assert wait_for_health(stranger, "apply Minion's rbac.yaml") == 503
    assert away.output().count(" WARN ") == stranger.output().count(" WARN ") == 1


@pytest.fixture
def other_name(bare):
    """The flag for a scheduler name that has no framework yet. RBAC allows only this name."""
    name = f"other-{secrets.token_hex(3)}"
    bare.control_plane.rename_scheduler(name)
    yield f"--scheduler-name={name}"
    bare.control_plane.rename_scheduler("default-scheduler")


def test_a_role_that_mesos_refuses_ends_it(other_name, start):
    scheduler = start(other_name, "--mesos-framework-roles=*,-bad")
    assert scheduler.wait() == 78
    assert re.search("Mesos refuses the framework.*-bad.*--mesos-framework-roles",
                     scheduler.output())


def test_of_two_schedulers_with_one_name_the_first_gives_way(start):
    first = start()
    wait_for_health(first, "ok\n")
    second = start(port=10252)
    assert first.wait() == 78
    assert "another scheduler has taken over" in first.output()
    assert wait_for_health(second, "ok\n") == 200


def test_a_removed_framework_ends_it_with_a_remedy_that_works(bare, other_name, start):
    scheduler = start(other_name, "--framework-name=doomed")
    wait_for_health(scheduler, "ok\n")
    [framework] = [each["framework_info"]["id"] for each in bare.master.frameworks()
                   if each["framework_info"]["name"] == "doomed"]
    bare.master.call("TEARDOWN", teardown={"framework_id": framework})
    assert scheduler.wait() == 78
    remedy = re.search("`kubectl (.*)`", scheduler.output())[1]
    bare.control_plane.admin.kubectl(*remedy.split())
    scheduler.start(wait=False)
    assert wait_for_health(scheduler, "ok\n") == 200


def test_it_does_not_start_beside_a_stock_scheduler(bare, start):
    system = bare.control_plane.admin.in_namespace("kube-system")
    system.create({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease",
                   "metadata": {"name": "kube-scheduler"},
                   "spec": {"holderIdentity": "stock", "renewTime": "2200-01-01T00:00:00.000000Z"}})
    try:
        scheduler = start()
        assert scheduler.wait() == 78
        assert "another --scheduler-name" in scheduler.output()
    finally:
        system.delete("leases", "kube-scheduler")


def test_it_serves_the_minion_under_its_hash_whatever_becomes_of_the_file(bare, start, tmp_path):
    program = tmp_path / "minion"
    content = b"#!/bin/sh\n" + bytes(range(256)) * 20_000
    program.write_bytes(content)
    scheduler = start(f"--minion-path={program}")
    wait_for_health(scheduler, "ok\n")
    program.write_bytes(b"#!/bin/sh\n")

    url = f"{scheduler.url}/artifacts/{hashlib.sha256(content).hexdigest()}/minion"
    assert bare.hub.http(url).body == content
    assert bare.hub.http(url, "HEAD").headers["Content-Length"] == str(len(content))
    assert bare.hub.http(url, "DELETE", check=False).status == 405
    assert bare.hub.http(f"{scheduler.url}/artifacts/old/minion", check=False).status == 404


def test_bad_and_silent_clients_hold_up_nobody(bare, start):
    scheduler = start()
    wait_for_health(scheduler, "ok\n")
    with bare.hub.connect(bare.hub.address, scheduler.port):
        for request, status in [(b"hello\r\n\r\n", 400),
                                (b"GET / HTTP/1.1\r\nX: " + b"x" * 40_000 + b"\r\n\r\n", 431),
                                (b"POST / HTTP/1.1\r\nContent-Length: 9999999\r\n\r\n", 413),
                                (b"GET /healthz?verbose HTTP/1.0\r\n\r\n", 200)]:
            with bare.hub.connect(bare.hub.address, scheduler.port) as client:
                client.sendall(request)
                assert client.recv(100).startswith(b"HTTP/1.1 %d " % status)


def test_a_late_agent_is_noticed_and_if_no_minion_starts_there_it_swallows_no_pod(bare, start):
    start(wait=True)
    kube = bare.control_plane.new_namespace()
    create_pod(kube, "web")
    wait_for_refusal(kube, "web", "Mesos has no agent")

    bare.start_agent(bare.add_node(), "--hostname=Late_Agent")
    wait_for_refusal(kube, "web", "the agent is unfit: the minion did not start")
    admin = bare.control_plane.admin
    assert "see stderr in its sandbox" in wait_for_event(admin, "late-agent", "AgentUnfit")
    wait_for("the taint", lambda: admin.get("nodes", "late-agent")["spec"]["taints"],
             until=lambda taints: "k8s.mesosphere.io/unfit" in [each["key"] for each in taints])
    assert "nodeName" not in kube.get("pods", "web")["spec"]
