"""In-place resize under Mesos. behaviour/test_resize.py has what does not depend on Mesos."""

import pytest

from cluster import wait_for
from containment import replace_executor
from extensions import POD_OVERHEAD, agent_filled, extension_tasks, held_for, uid_of
from pods import (PRINT_LIMITS, container, container_id, container_status, parse_limits, pod,
                  wait_until_ready)
from scheduling import HOSTNAME, task_id

PENDING, IN_PROGRESS = "PodResizePending", "PodResizeInProgress"
FIRST = (200, 64)


def resources(cpu, memory):
    amounts = {"cpu": f"{cpu}m", "memory": f"{memory}Mi"}
    return {"requests": amounts, "limits": amounts}


class ResizedPod:
    """A Guaranteed pod, whose sizes are pairs of millicpu and MiB."""

    def __init__(self, cluster, kube):
        self.cluster, self.kube, self.node = cluster, kube, cluster.nodes[0]
        kube.create(pod("app", container(resources=resources(*FIRST)),
                        nodeSelector={HOSTNAME: self.node.name}))
        self.manifest = wait_until_ready(kube, "app")

    def ask_for(self, *size):
        self.kube.patch("pods", "app/resize", {
            "spec": {"containers": [{"name": "main", "resources": resources(*size)}]}})

    def conditions(self):
        return {each["type"]: each for each in self.kube.get("pods", "app")["status"]["conditions"]
                if each["type"] in (PENDING, IN_PROGRESS)}

    def wait_until_pending(self, reason):
        return wait_for(f"the resize to be {reason}", self.conditions,
                        until=lambda found: found[PENDING]["reason"] == reason)[PENDING]["message"]

    def wait_until_resized(self, *size):
        wait_for(f"the size {size}", lambda: (self.status()["resources"], self.conditions()),
                 until=(resources(*size), {}).__eq__)
        self.assert_size(*size)

    def status(self):
        return container_status(self.kube.get("pods", "app"))

    def held(self):
        cpu, memory = held_for(self.cluster, self.manifest)
        return cpu, memory - POD_OVERHEAD

    def wait_until_held(self, *size):
        wait_for(f"Mesos to hold {size}", self.held, until=size.__eq__, timeout=60)

    def assert_size(self, *size):
        """Of the same container, in the same task."""
        now = self.kube.get("pods", "app")
        assert (container_id(now), task_id(now)) == (
            container_id(self.manifest), task_id(self.manifest))
        assert container_status(now)["resources"] == resources(*size)
        assert container_status(now)["allocatedResources"] == resources(*size)["requests"]
        code, printed = self.node.docker.exec(container_id(now), "sh", "-c", PRINT_LIMITS)
        assert parse_limits(printed) == size


@pytest.fixture
def app(mesos_cluster, mesos_kube):
    return ResizedPod(mesos_cluster, mesos_kube)


def test_a_resize_is_deferred_until_mesos_has_room_and_gives_it_back(app):
    with agent_filled(app.cluster, app.node, leaving=64):
        app.ask_for(500, 256)
        app.wait_until_pending("Deferred")
        app.assert_size(*FIRST)
        assert app.held() == FIRST
    app.wait_until_resized(500, 256)
    app.wait_until_held(500, 256)

    app.ask_for(*FIRST)
    app.wait_until_resized(*FIRST)
    app.wait_until_held(*FIRST)


@pytest.mark.full
def test_each_resource_alone_and_in_steps(app):
    for size in ((700, 64), (700, 300), (300, 400), (300, 128)):
        app.ask_for(*size)
        app.wait_until_resized(*size)
        app.wait_until_held(*size)

    # The pod's own task cannot shrink.
    app.ask_for(100, 32)
    app.wait_until_resized(100, 32)
    app.wait_until_held(*FIRST)


@pytest.mark.full
def test_a_resize_down_needs_no_room_and_no_scheduler(app):
    app.ask_for(400, 256)
    app.wait_until_resized(400, 256)
    with agent_filled(app.cluster, app.node):
        app.cluster.scheduler.stop()
        try:
            app.ask_for(300, 128)
            app.wait_until_resized(300, 128)
            app.ask_for(300, 512)
            app.wait_until_pending("Deferred")
        finally:
            app.cluster.scheduler.start()
    app.wait_until_resized(300, 512)


def test_more_than_the_agent_has_is_infeasible(app):
    app.ask_for(200, 20000)
    assert "memory" in app.wait_until_pending("Infeasible")
    app.assert_size(*FIRST)
    app.ask_for(*FIRST)
    app.wait_until_resized(*FIRST)
    assert app.held() == FIRST


@pytest.mark.full
def test_a_new_executor_keeps_a_finished_resize_and_a_deferred_one(app):
    app.ask_for(400, 128)
    app.wait_until_resized(400, 128)
    with agent_filled(app.cluster, app.node):
        app.ask_for(400, 256)
        app.wait_until_pending("Deferred")
        replace_executor(app.node)
        # The new executor has judged the pod once it reports on this generation.
        app.ask_for(400, 300)
        generation = app.kube.get("pods", "app")["metadata"]["generation"]
        wait_for("its verdict", app.conditions,
                 until=lambda found: found[PENDING]["observedGeneration"] == generation)
        app.wait_until_pending("Deferred")
        app.assert_size(400, 128)
        assert app.held() == (400, 128)
    app.wait_until_resized(400, 300)
    app.wait_until_held(400, 300)

    app.kube.delete("pods", "app")
    wait_for("its extension tasks to end",
             lambda: extension_tasks(app.cluster, uid_of(app.manifest)),
             until=lambda left: not left)
