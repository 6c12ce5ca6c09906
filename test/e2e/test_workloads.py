"""The stock controllers' workloads under Mesos, and the stock scheduler's pods without it."""

import pytest

from bench.meters import anonymous_mebibytes
from cluster import is_ready, minion_status, wait_for
from pods import container, pod, wait_for_event, wait_until_ready

LABELS = {"app": "web"}


def template(*containers, **spec):
    return {"metadata": {"labels": LABELS}, "spec": pod("", *containers, **spec)["spec"]}


def replicated(kind, replicas, *containers, **spec):
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": {"name": "web"}, "spec": {
        "replicas": replicas, "selector": {"matchLabels": LABELS},
        "template": template(*containers), **spec}}


def roll_out(kube, name):
    kube.kubectl("rollout", "status", name, "--timeout=1h", timeout=300)


def test_a_rolling_update_keeps_every_replica_available(mesos_kube):
    kube = mesos_kube
    server = container("trap 'exit 0' TERM; sleep 1; echo $VERSION >/www/index.html; "
                       "httpd -f -p 8080 -h /www & wait", env=[{"name": "VERSION", "value": "1"}],
                       readinessProbe={"httpGet": {"port": 8080}, "periodSeconds": 1,
                                       "timeoutSeconds": 30})
    kube.create(replicated("Deployment", 2, server,
                           strategy={"rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}}))
    roll_out(kube, "deployment/web")
    before = kube.request("GET", kube.path("pods")).json()
    kube.kubectl("set", "env", "deployment/web", "VERSION=2")
    roll_out(kube, "deployment/web")

    old = {seen["metadata"]["name"] for seen in before["items"]}
    serving = set(old)
    for change in kube.watch("pods", before["metadata"]["resourceVersion"]):
        metadata = change["object"]["metadata"]
        serves = is_ready(change["object"]) and "deletionTimestamp" not in metadata
        (serving.add if serves else serving.discard)(metadata["name"])
        assert len(serving) >= 2
        if not serving & old:
            break
    for name in serving:
        assert kube.kubectl("exec", name, "--", "wget", "-qO-", "127.0.0.1:8080").stdout == "2\n"
    kube.delete("deployments", "web")


@pytest.mark.smoke
def test_a_job_completes_each_index_and_another_gives_up(mesos_kube):
    kube = mesos_kube
    for name, script, spec in (
            ("count", "echo $JOB_COMPLETION_INDEX",
             {"completions": 3, "parallelism": 2, "completionMode": "Indexed"}),
            ("doomed", "exit 42", {"podFailurePolicy": {"rules": [
                {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [42]}}]}})):
        kube.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name}, "spec": {
            "template": template(container(script), restartPolicy="Never"), **spec}})
    for name, outcome in (("count", "Complete"), ("doomed", "Failed")):
        kube.kubectl("wait", f"--for=condition={outcome}", f"job/{name}", "--timeout=1h")
    assert sorted(kube.kubectl("logs", "--selector=job-name=count").stdout.split()) == list("012")
    assert kube.get("jobs", "doomed")["status"]["failed"] == 1


def test_a_cron_job_runs_when_it_is_due(mesos_kube):
    kube = mesos_kube
    job = {"spec": {"template": template(container("echo tick"), restartPolicy="OnFailure")}}
    kube.create({"apiVersion": "batch/v1", "kind": "CronJob", "metadata": {"name": "tick"},
                 "spec": {"schedule": "@every 3s", "concurrencyPolicy": "Forbid",
                          "jobTemplate": job}})
    wait_for("a run to succeed",
             lambda: kube.get("cronjobs", "tick")["status"]["lastSuccessfulTime"])
    done = kube.list("pods", fields="status.phase=Succeeded")[0]
    assert kube.kubectl("logs", done["metadata"]["name"]).stdout == "tick\n"
    kube.delete("cronjobs", "tick")


def test_a_stateful_set_starts_in_order_and_keeps_its_names(mesos_kube):
    kube = mesos_kube
    kube.create(replicated("StatefulSet", 2, container(), serviceName="peers"))
    first, second = (wait_until_ready(kube, f"web-{index}") for index in (0, 1))
    [main] = first["status"]["containerStatuses"]
    assert main["state"]["running"]["startedAt"] <= second["metadata"]["creationTimestamp"]

    kube.delete("pods", "web-0")
    wait_for("its successor", lambda: kube.get("pods", "web-0"), until=lambda seen: (
        is_ready(seen) and seen["metadata"]["uid"] != first["metadata"]["uid"]))
    assert kube.kubectl("exec", "web-0", "--", "hostname", "-f").stdout == (
        f"web-0.peers.{kube.namespace}.svc.cluster.local\n")
    kube.delete("statefulsets", "web")


@pytest.mark.full
@pytest.mark.static_binary
def test_110_pods_run_on_one_node(new_cluster, record_property):
    new_cluster.start_infrastructure(agents=1)
    new_cluster.start_scheduler()
    kube, [node] = new_cluster.control_plane.admin, new_cluster.nodes
    kube.create(replicated("Deployment", 111, container()))
    wait_for("110 ready pods", lambda: kube.get("deployments", "web")["status"],
             until=lambda status: status["readyReplicas"] == 110, timeout=600)
    [extra] = kube.list("pods", fields="status.phase=Pending")
    wait_for_event(kube, extra["metadata"]["name"], "FailedScheduling")
    assert {status["restartCount"] for seen in kube.list("pods", fields="status.phase=Running")
            for status in seen["status"]["containerStatuses"]} == {0}

    [instance] = minion_status(node)
    assert [process["restarts"] for process in instance["processes"] if process["restarts"]] == []
    memory = {process["name"]: anonymous_mebibytes(process["pid"])
              for process in instance["processes"]}
    record_property("anonymous MiB", memory)
    print("anonymous MiB:", memory)
    assert sum(memory.values()) < 64, "the default of --mesos-executor-mem"

    kube.delete("deployments", "web")
    wait_for("every pod, container and task to go", lambda: len(
        kube.list("pods") + node.docker.containers() + new_cluster.master.tasks()),
        until=lambda left: left == 0, timeout=600)


def test_the_stock_scheduler_uses_a_minion_without_mesos(parts, docker_node, kube):
    scheduler = parts.start_kube_scheduler()
    parts.start_minion(docker_node, "--run-proxy=false", joined=True)
    try:
        kube.create(pod("small", container(resources={"requests": {"cpu": "100m"}}),
                        nodeSelector={"kubernetes.io/os": "linux"}))
        assert wait_until_ready(kube, "small")["spec"]["nodeName"] == docker_node.name
        kube.create(pod("large", container(resources={"requests": {"cpu": "4000"}})))
        assert "Insufficient cpu" in wait_for_event(kube, "large", "FailedScheduling")["message"]
    finally:
        scheduler.stop()
