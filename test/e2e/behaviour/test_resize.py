"""In-place resize, through a pod's `resize` subresource."""

import pytest

from cluster import wait_for
from pods import PRINT_LIMITS, container, container_status, holding, parse_limits

from .case import TIMEOUT, condition, idle_after, mounted, verdict, volume

PENDING, IN_PROGRESS = "PodResizePending", "PodResizeInProgress"


def size(cpu, memory):
    """The other cases share the node, so the requests are a tenth and a half of the limits."""
    return {"requests": {"cpu": f"{cpu // 10}m", "memory": f"{memory // 2}Mi"},
            "limits": {"cpu": f"{cpu}m", "memory": f"{memory}Mi"}}


def resize(pod, resources, name="main", kind="containers"):
    return pod.patch({"spec": {kind: [{"name": name, "resources": resources}]}}, "resize")


def resized(pod, resources, name="main"):
    """Waits until the resize is complete, and returns the container's status."""
    def complete(seen):
        status = container_status(seen, name)
        return (status["resources"] == resources and "running" in status["state"]
                and not {PENDING, IN_PROGRESS} & {each["type"]
                                                  for each in seen["status"]["conditions"]})

    status = container_status(pod.reaches(f"to have {resources}", complete), name)
    assert status["allocatedResources"] == resources["requests"]
    return status


def limits_in(pod, name="main"):
    return parse_limits(pod.run(PRINT_LIMITS, name))


def test_up_and_down_without_a_restart(case):
    pod = case.start(container(resources=size(200, 32)))
    first = resized(pod, size(200, 32))
    for cpu, memory in ((400, 128), (300, 160), (100, 24)):
        generation = resize(pod, size(cpu, memory))["metadata"]["generation"]
        status = resized(pod, size(cpu, memory))
        assert (status["containerID"], status["restartCount"]) == (first["containerID"], 0)
        assert limits_in(pod) == (cpu, memory)
        pod.reaches("to show that generation",
                    lambda seen: seen["status"]["observedGeneration"] == generation)
        # The pod's own cgroup must have followed.
        assert pod.run(holding(memory - 16, until="true")) == "holding\n"
    assert pod.event("ResizeCompleted")["type"] == "Normal"


def test_requests_alone(case):
    pod = case.start(container(resources={"requests": {"cpu": "10m", "memory": "16Mi"}}))
    pod.ready()
    wanted = {"requests": {"cpu": "20m", "memory": "24Mi"}}
    resize(pod, wanted)
    assert resized(pod, wanted)["restartCount"] == 0


def test_a_limit_is_added(case):
    pod = case.start(container(resources={"requests": size(200, 32)["requests"]}))
    pod.ready()
    resize(pod, size(200, 32))
    assert resized(pod, size(200, 32))["restartCount"] == 0
    assert limits_in(pod) == (200, 32)


def test_one_container_gives_to_a_sidecar(case):
    pod = case.start(container(resources=size(400, 96)), initContainers=[
        container(name="side", restartPolicy="Always", resources=size(100, 32))])
    pod.ready()
    pod.patch({"spec": {"containers": [{"name": "main", "resources": size(100, 32)}],
                        "initContainers": [{"name": "side", "resources": size(400, 96)}]}},
              "resize")
    assert resized(pod, size(400, 96), "side")["restartCount"] == 0
    assert resized(pod, size(100, 32))["restartCount"] == 0
    assert (limits_in(pod), limits_in(pod, "side")) == ((100, 32), (400, 96))


def test_the_resize_policy_restarts_only_for_its_resource(case):
    policy = [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]
    pod = case.start(container(resources=size(200, 32), resizePolicy=policy),
                     container(name="other", resources=size(200, 32)))
    pod.ready()
    resize(pod, size(300, 32))
    assert resized(pod, size(300, 32))["restartCount"] == 0

    resize(pod, size(300, 64))
    pod.running(restarts=1)
    assert resized(pod, size(300, 64))["restartCount"] == 1
    assert limits_in(pod) == (300, 64)
    assert container_status(pod.now(), "other")["restartCount"] == 0
    pod.event("Killing", "Container main resize requires restart")


def test_a_container_keeps_its_new_size_when_it_restarts(case):
    pod = case.start(container("until rm /tmp/exit 2>/dev/null; do sleep 0.2; done",
                               resources=size(200, 32)))
    pod.ready()
    resize(pod, size(300, 64))
    resized(pod, size(300, 64))
    case.kube.kubectl("exec", pod.name, "--", "touch", "/tmp/exit", check=False)
    pod.running(restarts=1)
    resized(pod, size(300, 64))
    assert limits_in(pod) == (300, 64)


def test_a_pod_that_has_not_started_begins_with_its_new_size(case):
    pod = case.start(container(resources=size(200, 32), **mounted("late")),
                     volumes=[volume("late", configMap={"name": "late"})])
    pod.warning("FailedMount")
    resize(pod, size(300, 64))
    case.config_map("late")
    assert resized(pod, size(300, 64))["restartCount"] == 0
    assert limits_in(pod) == (300, 64)


@pytest.mark.parametrize("resource, amount", [("cpu", "1k"), ("memory", "1000Ti")])
def test_more_than_the_node_has_is_infeasible(case, resource, amount):
    pod = case.start(container(resources=size(200, 32)))
    pod.ready()
    generation = resize(pod, {"requests": {resource: amount}, "limits": {resource: amount}})[
        "metadata"]["generation"]
    seen = pod.reaches("a verdict", lambda seen: verdict(seen, PENDING))
    assert verdict(seen, PENDING)[:2] == ("True", "Infeasible")
    assert f"Node didn't have enough capacity: {resource}, requested: " in verdict(seen, PENDING)[2]
    assert condition(seen, PENDING)["observedGeneration"] == generation
    status = container_status(seen)
    assert status["resources"] == size(200, 32)
    assert status["allocatedResources"] == size(200, 32)["requests"]
    assert limits_in(pod) == (200, 32)

    resize(pod, size(300, 64))
    assert resized(pod, size(300, 64))["restartCount"] == 0


@pytest.mark.patient
def test_a_memory_limit_below_use_waits_until_use_has_fallen(case):
    script = holding(64, until="until [ -e /tmp/free ]; do sleep 0.2; done")
    pod = case.start(container(idle_after(script), resources=size(500, 128)))
    pod.ready()
    wait_for("it to hold its memory", lambda: "holding" in pod.logs(), timeout=TIMEOUT)
    resize(pod, size(500, 32))
    seen = pod.reaches("an error", lambda seen: verdict(seen, IN_PROGRESS)[1] == "Error")
    assert verdict(seen, IN_PROGRESS)[0] == "True"
    assert container_status(seen)["resources"]["limits"]["memory"] == "128Mi"
    assert container_status(seen)["allocatedResources"] == size(500, 32)["requests"]
    assert limits_in(pod) == (500, 128)

    pod.run("touch /tmp/free")
    assert resized(pod, size(500, 32))["restartCount"] == 0
    assert limits_in(pod) == (500, 32)


@pytest.mark.patient
def test_the_downward_api_follows(case):
    item = {"path": "memory", "resourceFieldRef": {
        "containerName": "main", "resource": "limits.memory", "divisor": "1Mi"}}
    pod = case.start(container(resources=size(200, 32), **mounted("own")),
                     volumes=[volume("own", downwardAPI={"items": [item]})])
    pod.ready()
    resize(pod, size(200, 64))
    resized(pod, size(200, 64))
    wait_for("the file to change", lambda: pod.run("sleep 1; cat /own/memory") == "64",
             timeout=TIMEOUT)
