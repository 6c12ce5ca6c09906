"""What the Job controller's policies need of a node: exit codes, final phases and conditions."""

import pytest

from cluster import is_ready, wait_for
from pods import container, pod

from .case import KEPT, TIMEOUT, idle_after, mounted, verdict, volume

IGNORE_DISRUPTIONS = {"rules": [
    {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]}


def start_job(case, main, volumes=(), **spec):
    template = pod("", main, nodeName=case.node_name, restartPolicy="Never", volumes=volumes)
    case.kube.create({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "job"},
                      "spec": {"template": {"spec": template["spec"]}, **spec}})


def final_status(case, outcome):
    return wait_for(f"the job to be {outcome}", lambda: case.kube.get("jobs", "job"),
                    until=lambda job: verdict(job, outcome)[0] == "True", timeout=TIMEOUT)["status"]


def evict(case, name):
    case.kube.request("POST", case.kube.path("pods", f"{name}/eviction"), {
        "apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}})


def test_an_evicted_pod_fails_and_keeps_the_reason_of_its_disruption(case):
    evicted = case.once(container(idle_after("touch /tmp/up", on_term="exit 143")), metadata=KEPT)
    evicted.ready()
    evicted.run("until test -e /tmp/up; do sleep 1; done")
    evict(case, evicted.name)
    assert verdict(evicted.phase("Failed"), "DisruptionTarget")[:2] == (
        "True", "EvictionByEvictionAPI")


@pytest.mark.patient
def test_a_policy_can_ignore_an_eviction(case):
    once = "test -e /marks/seen && exit 0; touch /marks/seen"
    marks = volume("marks", hostPath={"path": case.host_dir, "type": "DirectoryOrCreate"})
    start_job(case, container(idle_after(once, on_term="exit 143"), **mounted("marks"),
                              readinessProbe={"exec": {"command": ["ls", "/marks/seen"]},
                                              "periodSeconds": 1, "timeoutSeconds": 60}),
              [marks], backoffLimit=0, podFailurePolicy=IGNORE_DISRUPTIONS)
    [first] = wait_for("its pod", lambda: case.kube.list("pods"),
                       until=lambda pods: is_ready(pods[0]), timeout=TIMEOUT)
    evict(case, first["metadata"]["name"])
    status = final_status(case, "Complete")
    assert (status["succeeded"], status.get("failed")) == (1, None)


def test_exit_codes_decide_each_index(case):
    # Without the rule, the index 1 would be tried six more times.
    start_job(case, container('test "$(hostname)" = job-0 || exit 42'), completionMode="Indexed",
              completions=2, parallelism=2, backoffLimitPerIndex=6, podFailurePolicy={"rules": [
                  {"action": "FailIndex", "onExitCodes": {"operator": "In", "values": [42]}}]})
    status = final_status(case, "Failed")
    assert (status["completedIndexes"], status["failedIndexes"], status["failed"]) == ("0", "1", 1)


def test_a_job_that_has_succeeded_completes_once_its_other_pods_have_stopped(case):
    start_job(case, container(idle_after("test $JOB_COMPLETION_INDEX = 0 && exit 0", "exit 143")),
              completionMode="Indexed", completions=2, parallelism=2,
              successPolicy={"rules": [{"succeededIndexes": "0"}]})
    status = final_status(case, "Complete")
    assert (status["completedIndexes"], status["terminating"]) == ("0", 0)
