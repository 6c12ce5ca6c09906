"""What a container may use: requests, limits, and a pod's own resources."""

from cluster import wait_for
from pods import PRINT_LIMITS, container, container_status, holding, parse_limits

from .case import TIMEOUT, mounted, volume

POD_RESOURCES = {"requests": {"cpu": "10m", "memory": "16Mi"},
                 "limits": {"cpu": "500m", "memory": "96Mi"}}


def after(file):
    return f"until [ -e /work/{file} ]; do sleep 0.2; done"


def test_a_container_without_limits_bursts(case):
    printed = case.output(container(f"{holding(200, until='true')}; {PRINT_LIMITS}", resources={
        "requests": {"cpu": "10m", "memory": "16Mi"}}))
    assert printed[0] == "holding"
    assert parse_limits(" ".join(printed[1:])) == (None, None)


def test_a_container_sees_its_pods_limits(case):
    pod = case.start(container(), container(name="own", resources={
        "requests": {"cpu": "10m", "memory": "16Mi"}, "limits": {"cpu": "200m", "memory": "32Mi"}}),
        resources=POD_RESOURCES)
    assert pod.ready()["status"]["qosClass"] == "Burstable"
    assert parse_limits(pod.run(PRINT_LIMITS)) == (500, 96)
    assert parse_limits(pod.run(PRINT_LIMITS, "own")) == (200, 32)


def test_containers_share_their_pods_memory_limit(case):
    """Either would fit alone. Shared memory outlasts the container that wrote it."""
    pod = case.once(
        container("head -c 48m /dev/zero >/dev/shm/data && touch /work/first", **mounted("work")),
        container(f"{after('first')}; exec dd if=/dev/zero of=/dev/null bs=70M count=1", "second",
                  **mounted("work")),
        resources=POD_RESOURCES, volumes=[volume("work")])
    assert pod.terminated()["reason"] == "Completed"
    assert pod.terminated("second")["reason"] == "OOMKilled"


def test_equal_pod_level_requests_and_limits_are_guaranteed(case):
    amounts = {"cpu": "50m", "memory": "32Mi"}
    pod = case.start(resources={"requests": amounts, "limits": amounts})
    assert pod.ready()["status"]["qosClass"] == "Guaranteed"


def test_two_debug_containers_at_once_each_use_100_mib(case):
    pods = [case.start(container(**mounted("work")), name=name, volumes=[volume("work")])
            for name in ("one", "two")]
    debugged = [(pods[0], "first"), (pods[0], "second"), (pods[1], "third")]
    for pod, name in debugged:
        pod.ready()
        pod.patch({"spec": {"ephemeralContainers": [container(
            holding(100, until=after("done")), name, **mounted("work"))]}}, "ephemeralcontainers")
    for pod, name in debugged:
        wait_for(f"{name} to hold its memory", lambda: "holding" in pod.logs(name), timeout=TIMEOUT)
    for pod in pods:
        pod.run("touch /work/done")
    for pod, name in debugged:
        assert pod.terminated(name)["reason"] == "Completed"
        assert container_status(pod.now())["restartCount"] == 0
