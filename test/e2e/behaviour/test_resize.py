"""In-place resize, through a pod's `resize` subresource."""

import pytest

from cluster import wait_for
from pods import PRINT_LIMITS, container, container_status, holding, parse_limits

from .case import TIMEOUT, condition, idle_after, mounted, verdict, volume

PENDING, IN_PROGRESS = "PodResizePending", "PodResizeInProgress"
PRINT_WEIGHT = "cd /sys/fs/cgroup; grep -H . cpu.weight cpu/cpu.shares 2>/dev/null; true"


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


def amounts(cpu=None, memory=None):
    return {**({"cpu": f"{cpu}m"} if cpu else {}), **({"memory": f"{memory}Mi"} if memory else {})}


def assert_in_force(pod, sizes):
    """Compares each named container's status and cgroup with its resources."""
    def number(resources, kind, name):
        amount = resources.get(kind, {}).get(name)
        return amount and int(amount.rstrip("mMi"))

    for name, resources in sizes.items():
        assert resized(pod, resources, name)["restartCount"] == 0
        *limits, weight = pod.run(f"{PRINT_LIMITS}; {PRINT_WEIGHT}", name).split()
        # The kernel's least quota is 10m, and its least weight is 2 shares.
        cpu = number(resources, "limits", "cpu")
        assert parse_limits(" ".join(limits)) == (
            cpu and max(cpu, 10), number(resources, "limits", "memory")), name
        shares = max((number(resources, "requests", "cpu") or 0) * 1024 // 1000, 2)
        assert weight in (f"cpu/cpu.shares:{shares}",
                          f"cpu.weight:{1 + (shares - 2) * 9999 // 262142}"), name


def go_through(case, first, *later):
    """Starts a pod with the first sizes, and resizes all its containers at once to each other."""
    pod = case.start(*(container(name=name, resources=first[name]) for name in first))
    assert_in_force(pod, first)
    for sizes in later:
        pod.patch({"spec": {"containers": [{"name": name, "resources": sizes[name]}
                                           for name in sizes]}}, "resize")
        assert_in_force(pod, sizes)


def test_guaranteed_containers_grow_and_shrink_together(case):
    def guaranteed(*sizes):
        return {name: dict.fromkeys(("requests", "limits"), amounts(*each))
                for name, each in zip("abc", sizes)}

    first = guaranteed((50, 32), (60, 34), (70, 36))
    more_in_all = guaranteed((60, 40), (70, 42), (60, 28))
    less_in_all = guaranteed((60, 40), (50, 26), (60, 28))
    crosswise = guaranteed((70, 40), (40, 42), (80, 44))
    go_through(case, first, more_in_all, first, less_in_all, crosswise)


def test_each_container_changes_or_gains_other_resources(case):
    changes = {
        "gains-cpu-limit": ({"requests": amounts(20)},
                            {"requests": amounts(25), "limits": amounts(300)}),
        "gains-memory-limit": ({"requests": amounts(memory=32)},
                               {"requests": amounts(memory=24), "limits": amounts(memory=48)}),
        "shrinks-memory": ({"requests": amounts(20, 32)}, {"requests": amounts(20, 24)}),
        "gains-memory": ({"requests": amounts(20)}, {"requests": amounts(15, 32)}),
        "gains-cpu": ({"requests": amounts(memory=32)}, {"requests": amounts(20, 40)})}
    go_through(case, *(dict(zip(changes, sizes)) for sizes in zip(*changes.values())))


def test_sizes_that_the_kernel_cannot_tell_apart_show_in_the_status(case):
    first, second = ({"main": {"requests": amounts(request), "limits": amounts(limit)}}
                     for request, limit in ((2, 10), (1, 5)))
    go_through(case, first, second, first)


def test_a_resize_by_replacement(case):
    pod = case.start(container(resources={"requests": amounts(10, 16)}))
    pod.ready()
    wanted = {"requests": amounts(20, 24)}
    whole = pod.now()
    del whole["metadata"]["resourceVersion"]
    whole["spec"]["containers"][0]["resources"] = wanted
    case.kube.request("PUT", case.kube.path("pods", f"{pod.name}/resize"), whole)
    assert_in_force(pod, {"main": wanted})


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
    case.start(container(resources=size(100, 32)), name="neighbour").phase("Running")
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
    assert f"memory limit ({32 << 20}) below current usage" in verdict(seen, IN_PROGRESS)[2]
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
