"""Whatever is killed, at whatever step, the next one carries on and no volume is lost."""

import os
import signal

import pytest

from cluster import is_ready, minion_status, wait_for
from pod_files import kill_minion, wait_for_new_task
from pods import container_id, minion_process, wait_until_ready
from scheduling import executor_on

from .system import DRIVER, STEPS, kill_container, remains_on, shell, user, wait_for_restarts

STAGE, PUBLISH, UNPUBLISH, UNSTAGE = STEPS
# It takes a second to stop, and then writes its last words.
SLOW_TO_STOP = "trap 'sleep 1; echo bye >/data/last; exit' TERM; touch /data/up; sleep 9999 & wait"


def kill_executor(node):
    os.kill(minion_process(node, "executor")["pid"], signal.SIGKILL)


def start_users(storage, kube, node, *names, **spec):
    handles = [storage.create_claim(kube, name) for name in names]
    for name in names:
        kube.create(user(name, name, on=node.name, **spec))
    return handles, [wait_until_ready(kube, name) for name in names]


def start_slow_user(storage, kube, node):
    [handle], _ = start_users(storage, kube, node, "app", script=SLOW_TO_STOP)
    wait_for("the pod's trap", (storage.files(handle) / "up").exists)
    return handle


def assert_driver_outlasted(storage, node, handle):
    def last_calls():
        return [call["method"] for call in storage.calls() if call["node"] == node.name and (
            call.get("id") == handle or call["method"] == "stop")]

    calls = wait_for("the driver to stop", last_calls, until=lambda seen: seen[-1] == "stop")
    assert list(dict.fromkeys(calls[calls.index(STAGE):])) == [*STEPS, "stop"]
    assert (storage.files(handle) / "last").read_text() == "bye\n"


@pytest.mark.parametrize("victim", ["executor", "driver", "minion"])
def test_a_kill_before_or_after_each_step_is_made_good(storage, kube, victim):
    node = storage.cluster.nodes[0]
    cases = {f"{step[4:-6].lower()}-{moment}": (step, f"hang-{moment}")
             for step in STEPS for moment in ("before", "after")}
    leaving = [name for name in cases if name.startswith("un")]
    handles = {name: storage.create_claim(kube, name) for name in [*cases, "steady"]}
    for name, handle in handles.items():
        (storage.files(handle) / "file").write_text(name)
        if name in cases:
            storage.inject(handle, *cases[name])
        kube.create(user(name, name, on=node.name))
    inline = storage.inline_handle(
        kube.create(user("inline", {"csi": {"driver": DRIVER}}, on=node.name)))
    storage.inject(inline, UNPUBLISH, "hang-after")
    steady = wait_until_ready(kube, "steady")
    for name in [*leaving, "inline"]:
        wait_until_ready(kube, name)
        kube.delete("pods", name, grace=1)
    for name, (step, _) in cases.items():
        storage.wait_until_hanging(handles[name], step)
    storage.wait_until_hanging(inline, UNPUBLISH)

    {"executor": lambda: kill_executor(node), "minion": lambda: kill_minion(node),
     "driver": lambda: kill_container(node, storage.driver_pod(node))}[victim]()
    wait_for("each call to come again", lambda: [
        name for name, (step, _) in cases.items() if len(storage.calls(handles[name], step)) < 2
        and not (victim == "minion" and name.startswith("unstage"))], until=lambda left: not left)
    assert sorted(storage.in_use(node)) == sorted(handles.values())
    storage.mend()

    if victim == "minion":
        wait_for_new_task(kube, steady)
    staying = sorted(handles.keys() - set(leaving))
    for name in staying:
        wait_for(f"{name} to read its file", lambda: shell(kube, name, "cat /data/file", False),
                 until=name.__eq__)
    wait_for("the others to be released", lambda: sorted(storage.in_use(node)),
             until=[handles[name] for name in staying].__eq__)
    for name in [*leaving, "inline"]:
        kube.wait_until_gone("pods", name)
    assert {name: (storage.files(handle) / "file").read_text()
            for name, handle in handles.items()} == {name: name for name in handles}
    assert not {UNPUBLISH, UNSTAGE} & set(storage.steps(handles["steady"]))
    if victim != "minion":
        assert container_id(kube.get("pods", "steady")) == container_id(steady)
        assert storage.steps(handles["steady"]) == [STAGE, PUBLISH]


def test_what_a_killed_minion_left_is_kept_for_pods_that_run_again_and_else_released(storage, kube):
    node = storage.cluster.nodes[1]
    start_users(storage, kube, node, "once", restartPolicy="Never")
    start_users(storage, kube, node, "deleted", mount={"subPath": "part"})
    kube.create(user("inline", {"csi": {"driver": DRIVER}}, on=node.name))
    before = wait_until_ready(kube, "inline")
    shell(kube, "inline", "echo kept >/data/file")
    sandbox = storage.cluster.agents[node.name].work_dir
    assert str(sandbox) not in node.run("cat", "/proc/self/mountinfo").stdout

    storage.cluster.scheduler.stop()
    kill_minion(node)
    kube.delete("pods", "deleted", grace=0)
    storage.cluster.scheduler.start()
    kube.wait_for_phase("once", "Failed")
    wait_for_new_task(kube, before)
    wait_for("the inline volume", lambda: shell(kube, "inline", "cat /data/file", False),
             until="kept\n".__eq__)
    wait_for("the two claims to be released", lambda: storage.in_use(node), until=[].__eq__)
    assert not [left for left in remains_on(node) if before["metadata"]["uid"] not in str(left)]


def test_a_container_restarts_on_its_volume_without_the_api_server(storage, kube):
    node, control_plane = storage.cluster.nodes[0], storage.cluster.control_plane
    script = "echo run >>/data/runs; exec sleep 9999"
    [handle], [manifest] = start_users(storage, kube, node, "app", script=script)
    runs = storage.files(handle) / "runs"
    wait_for("its first run", runs.exists)
    control_plane.api_server.kill()
    try:
        kill_executor(node)
        kill_container(node, manifest)
        wait_for("its second run", runs.read_text, until="run\nrun\n".__eq__)
    finally:
        control_plane.api_server.start()
    wait_for_restarts(kube, "app", 1)
    assert storage.steps(handle) == [STAGE, PUBLISH] and storage.in_use(node) == [handle]


def test_when_a_minion_ends_its_drivers_stop_last(storage, kube):
    node = storage.cluster.nodes[1]
    handle = start_slow_user(storage, kube, node)
    inline = kube.create(user("inline", {"csi": {"driver": DRIVER}}, on=node.name))
    wait_until_ready(kube, "inline")
    storage.cluster.scheduler.stop()
    api_server = storage.cluster.control_plane.api_server
    try:
        # The inline volume is kept until the server has stored its pod's end. The node is about to
        # read the claim, for the pod's new annotation.
        kube.patch("pods", "app", {"metadata": {"annotations": {"sync": "now"}}})
        api_server.send_signal(signal.SIGSTOP)
        os.kill(minion_status(node)[0]["pid"], signal.SIGTERM)
        wait_for("the claim to be unstaged", lambda: storage.calls(handle, UNSTAGE))
        assert storage.steps(storage.inline_handle(inline)) == [PUBLISH]
        api_server.send_signal(signal.SIGCONT)
        assert_driver_outlasted(storage, node, handle)
        wait_for("the minion to end", lambda: executor_on(storage.cluster, node.name) is None)
        assert storage.in_use(node) == [] and remains_on(node) == []
    finally:
        api_server.send_signal(signal.SIGCONT)
        storage.cluster.scheduler.start()
    wait_for("a new driver", lambda: storage.driver_pod(node), until=is_ready)


@pytest.mark.real_mesos
def test_when_mesos_drains_an_agent_its_drivers_stop_last(storage, kube):
    node, master = storage.cluster.nodes[1], storage.cluster.master
    handle = start_slow_user(storage, kube, node)
    agent = {"agent_id": {"value": storage.cluster.agents[node.name].id}}
    storage.inject(handle, UNSTAGE, "INTERNAL the target is busy")
    master.call("DRAIN_AGENT", drain_agent=agent)
    try:
        wait_for("many tries", lambda: len(storage.calls(handle, UNSTAGE)) > 5)
        storage.mend()
        assert_driver_outlasted(storage, node, handle)
        storage.wait_until_released()
    finally:
        wait_for("the agent to be drained", lambda: [
            each for each in master.agents()
            if each.get("drain_info", {}).get("state") == "DRAINED"])
        master.call("REACTIVATE_AGENT", reactivate_agent=agent)
    wait_for("a new driver", lambda: storage.driver_pod(node), until=is_ready)


@pytest.mark.full
@pytest.mark.long
def test_a_volume_leaves_a_deactivated_agent_whose_minion_has_died(storage, kube):
    """Kubernetes waits six minutes before it detaches by force."""
    node, master = storage.cluster.nodes[1], storage.cluster.master
    [handle], _ = start_users(storage, kube, node, "app")
    shell(kube, "app", "echo kept >/data/file")
    agent = {"agent_id": {"value": storage.cluster.agents[node.name].id}}
    master.call("DEACTIVATE_AGENT", deactivate_agent=agent)
    try:
        kill_minion(node)
        wait_for("the Node to say why", lambda: str(storage.admin.get("nodes", node.name)),
                 until=lambda seen: "VolumesNotReleased" in seen)
        kube.delete("pods", "app", grace=0)
        kube.create(user("next", "app"))
        kube.wait_for_phase("next", timeout=600)
        assert shell(kube, "next", "cat /data/file") == "kept\n"
    finally:
        master.call("REACTIVATE_AGENT", reactivate_agent=agent)
    wait_for("the old mount to be released", lambda: storage.in_use(node), until=[].__eq__)
    violations = storage.store / "violations"
    assert violations.read_text() == f"{node.name}: {handle} is detached while it is staged\n"
    violations.write_text("")
