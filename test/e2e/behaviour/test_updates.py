"""Changes to a running pod, and the generations that count them."""

from cluster import is_ready
from pods import container, container_status

from .case import KEPT, idle_after, verdict
from .testbed import OTHER_IMAGE


def observed(pod, generation):
    """Waits until the status and all its conditions describe that generation."""
    return pod.reaches(f"to describe generation {generation}", lambda seen: {
        entry["observedGeneration"]
        for entry in [seen["status"], *seen["status"]["conditions"]]} == {generation})


def test_the_status_follows_each_generation(case):
    pod = case.start(initContainers=[container("true", "init")], metadata={"generation": 100})
    pod.ready()
    observed(pod, 1)
    tolerations = [*pod.now()["spec"]["tolerations"], {"key": "team", "operator": "Exists"}]
    for generation, change in enumerate((
            {"tolerations": tolerations}, {"activeDeadlineSeconds": 5000},
            {"containers": [{"name": "main", "image": OTHER_IMAGE}]},
            {"initContainers": [{"name": "init", "image": OTHER_IMAGE}]}), start=2):
        assert pod.patch({"spec": change})["metadata"]["generation"] == generation
        observed(pod, generation)
    pod.reaches("to run its new image", lambda seen: (
        is_ready(seen) and container_status(seen)["image"] == OTHER_IMAGE))
    assert container_status(pod.now(), "init")["restartCount"] == 0


def test_the_status_catches_up_with_500_generations(case):
    pod = case.start(activeDeadlineSeconds=5000)
    pod.ready()
    for deadline in range(4999, 4500, -1):
        pod.patch({"spec": {"activeDeadlineSeconds": deadline}})
    assert container_status(observed(pod, 500))["restartCount"] == 0


def test_a_deletion_is_a_generation(case):
    pod = case.start(metadata=KEPT)
    pod.ready()
    assert pod.delete(grace=60)["metadata"]["generation"] == 2
    assert pod.phase("Succeeded")["status"]["observedGeneration"] >= 2


def test_a_status_that_another_writes_harms_no_container(case):
    pod = case.start()
    before = container_status(pod.ready())
    pod.patch({"status": {"reason": "Inspected", "message": "by hand", "conditions": [
        {"type": "example.test/Inspected", "status": "True"}]}}, "status")
    pod.patch({"spec": {"activeDeadlineSeconds": 5000}})
    seen = pod.reaches("to be written by its node",
                       lambda seen: seen["status"]["observedGeneration"] == 2)
    assert container_status(seen) == before
    assert verdict(seen, "example.test/Inspected")[0] == "True"


def test_ephemeral_containers_are_added_one_by_one(case):
    pod = case.start()
    pod.ready()
    for name in ("first", "second"):
        pod.patch({"spec": {"ephemeralContainers": [
            container(idle_after(f"echo {name}; touch /tmp/{name}"), name, stdin=True, tty=True)]}},
            "ephemeralcontainers")
        pod.running(name)
        assert pod.run(f"until ls /tmp | grep {name}; do sleep 1; done", name) == f"{name}\n"
        assert pod.logs(name).split() == [name]
    assert "running" in container_status(pod.now(), "first")["state"]
