"""Health, metrics, logs, `minion-scheduler status` and `why`, and who may see them."""

import json
import re
import ssl
import subprocess

import pytest

from cluster import Cluster, binary, wait_for
from cluster.commands import require_program
from cluster.minion import is_sanitized
from pods import wait_until_ready
from scheduling import (HOSTNAME, create_pod, scheduler_flags, task_id, token_with_role,
                        wait_for_refusal)

STATUS = "/minion/v1/status"
RECONCILE = "/minion/v1/reconcile"


@pytest.fixture(scope="module")
def cluster(cluster_host):
    with Cluster() as cluster:
        cluster.start_infrastructure(agents=1)
        cluster.start_scheduler("--log-format=json", "--minion-arg=--log-format=json")
        yield cluster


@pytest.fixture(scope="module")
def kube(cluster):
    kube = cluster.control_plane.new_namespace()
    create_pod(kube, "web", {"ports": [{"containerPort": 8080}]}, labels={"app": "web"})
    create_pod(kube, "huge", {"resources": {"requests": {"cpu": "1000"}}})
    kube.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"},
                 "spec": {"selector": {"app": "web"}, "ports": [{"port": 8080}]}})
    wait_until_ready(kube, "web")
    wait_for_refusal(kube, "huge", "CPU")
    return kube


@pytest.fixture(scope="module")
def viewer(cluster, kube):
    """Runs a command as somebody who has the role minion-viewer and no other."""
    kube.kubectl("create", "clusterrolebinding", "viewer", "--clusterrole=minion-viewer",
                 "--user=viewer")
    kubeconfig = f"--kubeconfig={cluster.credentials.kubeconfig('viewer')}"
    return lambda command, *words: cluster.hub.run(
        *cluster.scheduler.command_line(command, kubeconfig, *words), check=False)


def ask(cluster, path, method="GET", *, token=None, secure=True, **headers):
    url = cluster.scheduler.url.replace("http:", "https:" if secure else "http:")
    if token:
        headers["Authorization"] = f"Bearer {token}"
    return cluster.hub.http(url + path, method, headers=headers, check=False,
                            tls=ssl._create_unverified_context())


def samples(text):
    checked = subprocess.run([require_program("promtool", "prometheus"), "check", "metrics"],
                             input=text, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr
    return {
        name: float(value) for name, value in re.findall(r"^([^#].*) (\S+)$", text, re.MULTILINE)}


def test_status_shows_the_leader_the_agents_and_the_pods(cluster, kube, viewer):
    shown = wait_for("the status", lambda: viewer("status"), until=lambda run: run.returncode == 0)
    task = task_id(kube.get("pods", "web"))
    memory = r"\[##\.{8}\] 2\.1Gi" if is_sanitized() else r"\[#\.{9}\] 132Mi"
    for line in (r"Leader: +10\.77\.0\.1:10251", r"Bound: +1 in the last 30 minutes, after",
                 rf"agent-1 +open +1 +\[#\.{{9}}\] 0\.5/32 +{memory}/16\.0Gi +current",
                 rf"{kube.namespace}/web +Running +agent-1 +0\.25/0\.25 +68Mi/\S+/68Mi +{task}",
                 rf"{kube.namespace}/huge +\d+\S+ +0/1 nodes are available"):
        assert re.search(line, shown.stdout), shown.stdout

    status = json.loads(viewer("status", "--json", "--filter=HUGE").stdout)
    assert [status[name]["matching"] for name in ("agents", "pods", "pending")] == [0, 0, 1]
    assert (status["formatVersion"], status["totals"]["tasks"]) == (1, 1)
    assert "and 1 more" in viewer("status", "--limit=0").stdout
    for command in ("status", "kamikaze"):  # With the scheduler's own kubeconfig.
        assert cluster.hub.run(*cluster.scheduler.command_line(command)).returncode == 0


def test_why_explains_each_kind_of_pod(kube, viewer):
    create_pod(kube, "gated", schedulingGates=[{"name": "example.com/gate"}])
    create_pod(kube, "foreign", schedulerName="other")
    create_pod(kube, "imageless", {"image": "absent:1", "imagePullPolicy": "Never"})
    for name, words in {"web": "it runs\n", "huge": "CPU", "gated": "schedulingGates",
                        "foreign": "another scheduler", "imageless": "ErrImageNeverPull"}.items():
        wait_for(f"why {name} waits", lambda: viewer("why", f"{kube.namespace}/{name}").stdout,
                 until=lambda text: words in text)
    web = json.loads(viewer("why", "--json", f"{kube.namespace}/web").stdout)
    assert web["task"] == task_id(kube.get("pods", "web")) and web["sandbox"].endswith("/browse")
    for operands, code, words in [(["web"], 1, "no pod default/web"), ([], 2, "NAMESPACE/POD")]:
        refused = viewer("why", *operands)
        assert refused.returncode == code and words in refused.stderr
    for name in ("gated", "foreign", "imageless"):
        kube.delete("pods", name)


def test_a_stranger_sees_no_name_and_changes_nothing(cluster, kube):
    why = f"/minion/v1/why/{kube.namespace}/web"
    summary = ask(cluster, STATUS, secure=False)
    assert summary.json()["totals"]["agents"] == 1
    for reply in (summary, ask(cluster, "/metrics")):
        assert kube.namespace not in reply.text and "agent-1" not in reply.text

    nobody, viewer, operator = (token_with_role(kube, role)
                                for role in ("view", "minion-viewer", "minion-operator"))
    for path, method, expected in [
            (STATUS, "GET", [200, 401, 403, 200, 200]), (why, "GET", [401, 401, 403, 200, 200]),
            (RECONCILE, "POST", [401, 401, 403, 403, 202]), (RECONCILE, "GET", [405] * 5)]:
        assert [ask(cluster, path, method, token=token).status
                for token in (None, "guessed", nobody, viewer, operator)] == expected
    assert "only over HTTPS" in ask(cluster, STATUS, token=viewer, secure=False).text
    assert ask(cluster, RECONCILE, "POST", token=operator,
               Origin="https://example.com").status == 403
    assert ask(cluster, STATUS + "?limit=5001").status == 400


def test_metrics_pass_promtool_and_count(cluster, kube):
    node = cluster.nodes[0]
    ours = samples(ask(cluster, "/metrics", secure=False).text)
    assert ours["minion_scheduler_leader"] == ours['minion_scheduler_agents{state="open"}'] == 1
    assert ours["minion_scheduler_scheduling_duration_seconds_count"] >= 1
    assert ours["minion_scheduler_pending_pods"] >= 1 and ours["process_open_fds"] > 3

    def counted(seen):
        running = seen['minion_executor_pods{phase="Running"}']
        return running == 1 and seen["minion_proxy_services"] == 2

    command = [binary("minion"), "metrics", f"--runtime-dir={node.runtime_dir}"]
    for read in (lambda: kube.request("GET", "/api/v1/nodes/agent-1/proxy/metrics").text,
                 lambda: node.run(*command).stdout):
        seen = wait_for("the node's metrics", lambda: samples(read()), until=counted)
        for process in ("supervisor", "executor", "proxy"):
            assert seen[f'minion_process_up{{process="{process}"}}'] == 1
            assert seen[f'minion_process_resident_memory_bytes{{process="{process}"}}'] > 1 << 20
    assert cluster.hub.http(f"https://{node.address}:10250/metrics", check=False,
                            tls=ssl._create_unverified_context()).status == 401


def test_a_pods_uid_finds_its_story_in_every_log(cluster, kube):
    pod = create_pod(kube, "told", {"ports": [{"containerPort": 8080}]}, labels={"app": "web"},
                     nodeSelector={HOSTNAME: "agent-1"})
    sandbox = cluster.agents["agent-1"].sandboxes()[-1]

    def story():
        lines = [json.loads(line) for log in (cluster.scheduler.log, *sandbox.glob("*.log"))
                 for line in log.read_text().splitlines()]
        assert all(line.keys() == {"time", "level", "component", "message"} for line in lines)
        return "\n".join(f"{line['component']}: {line['message']}" for line in lines
                         if pod["metadata"]["uid"] in line["message"])

    wait_for("the proxy to use it", story, until=lambda text: "now gets" in text)
    kube.delete("pods", "told")
    wait_for("its whole story", story, until=lambda text: all(re.search(line, text) for line in (
        "minion-scheduler: .*launching", "minion-scheduler: .*assigned",
        "minion executor: .*Started container", "minion executor: .*stopping",
        "minion proxy: .*no longer gets", "minion-scheduler: .*TASK_KILLED")))


def test_the_operator_chooses_what_needs_a_login(cluster, kube):
    with scheduler_flags(cluster, "--anonymous-access=none"):
        assert [ask(cluster, path).status
                for path in (STATUS, "/metrics", "/livez", "/readyz")] == [401, 401, 200, 200]
    with scheduler_flags(cluster, "--anonymous-access=full"):
        assert ask(cluster, f"/minion/v1/why/{kube.namespace}/web", secure=False).status == 200
        assert ask(cluster, RECONCILE, "POST").status == 401


def test_it_lives_but_is_not_ready_until_it_has_read_the_cluster(cluster):
    scheduler = cluster.hub.start("stranger", *cluster.scheduler.command, "--port=10252",
                                  f"--kubeconfig={cluster.credentials.kubeconfig('stranger')}")
    url = f"http://{cluster.hub.address}:10252"
    wait_for("it to live", lambda: cluster.hub.http(url + "/livez"))
    assert cluster.hub.http(url + "/readyz", check=False).status == 503
    scheduler.stop()
