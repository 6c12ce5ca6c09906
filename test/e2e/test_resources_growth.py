"""Mesos's count follows use: a pod that stays above its task's memory gets extension tasks."""

import json
import re
import time

import pytest

from cluster import minion_status, wait_for
from containment import replace_executor
from extensions import (POD_OVERHEAD, GrowingPod, agent_filled, extension_tasks, held_for, ids_of,
                        wait_until_held)
from neighbours import Neighbours
from pods import wait_until_ready
from scheduling import wait_for_event

TASK = (100, 32 + POD_OVERHEAD)
GIVE_BACK_SECONDS = 300
MIB = 1 << 20


@pytest.fixture
def cluster(mesos_cluster):
    return mesos_cluster


@pytest.fixture
def agent(cluster):
    return cluster.nodes[0]


def wait_until_none(cluster, app, timeout=120):
    wait_for(f"the extension tasks of {app.name} to end",
             lambda: ids_of(extension_tasks(cluster, app.uid)), until=lambda left: not left,
             timeout=timeout)


def usage_on(node, app):
    [instance] = minion_status(node)
    return {each["pod"]: each for each in instance["usage"]}[app.uid]


def assert_shown(cluster, node, kube, app, held):
    """The scheduler's status and metrics, and the minion's status, agree with Mesos."""
    def scheduler(*words):
        return cluster.hub.run(*cluster.scheduler.command_line(*words)).stdout

    shown = wait_for(
        "the scheduler to know its use",
        lambda: json.loads(scheduler("why", "--json", f"{kube.namespace}/app"))["resources"],
        until=lambda shown: shown["memoryBytes"]["used"] >= 200 * MIB)["memoryBytes"]
    assert (shown["requested"], shown["held"]) == (TASK[1] * MIB, held * MIB)
    assert shown["used"] < 210 * MIB
    assert re.search(rf"{kube.namespace}/app .* {TASK[1]}Mi/20\dMi/{held}Mi", scheduler("status"))

    metrics = cluster.hub.http(f"{cluster.scheduler.url}/metrics").text
    by_state = {state: float(value) for state, value in re.findall(
        r'role_memory_bytes\{role="\*",state="(\w+)"\} (\S+)', metrics)}
    assert (by_state["requested"], by_state["held"]) == (TASK[1] * MIB, held * MIB)
    assert 200 * MIB <= by_state["used"] < 210 * MIB

    own = wait_for("the minion's status", lambda: usage_on(node, app),
                   until=lambda own: own["held"]["bytes"] == held * MIB)
    assert own["request"]["bytes"] == TASK[1] * MIB and 200 * MIB <= own["useBytes"] < 210 * MIB


def test_mesos_holds_what_a_pod_uses_until_the_pod_is_deleted(cluster, mesos_kube, agent):
    app = GrowingPod(mesos_kube, agent, "app", 200)
    app.grow()
    held = wait_until_held(cluster, app.manifest, 200)
    assert held < 300 and held_for(cluster, app.manifest)[0] == TASK[0]
    wait_for_event(mesos_kube, "app", "ResourcesExtended")
    assert_shown(cluster, agent, mesos_kube, app, held)
    app.assert_unharmed("holding")

    mesos_kube.delete("pods", "app")
    wait_until_none(cluster, app)


@pytest.mark.full
def test_a_pod_that_ends_gives_back_at_once(cluster, mesos_kube, agent):
    app = GrowingPod(mesos_kube, agent, "app", 200)
    app.grow()
    wait_until_held(cluster, app.manifest, 200)
    mesos_kube.patch("pods", "app", {"spec": {"activeDeadlineSeconds": 1}})
    mesos_kube.wait_for_phase("app", "Failed")
    wait_until_none(cluster, app, timeout=30)


@pytest.mark.full
@pytest.mark.long
def test_memory_goes_back_after_five_minutes_unless_use_returns(cluster, mesos_kube, agent):
    swinging, calm = apps = [GrowingPod(mesos_kube, agent, name, 150)
                             for name in ("swinging", "calm")]
    for app in apps:
        app.grow()
    for app in apps:
        wait_until_held(cluster, app.manifest, 150)
    taken = ids_of(extension_tasks(cluster, swinging.uid))
    swinging.shrink()
    calm.shrink()
    fell = time.monotonic()
    up = False

    def swing():
        """It is up for 20 s of each minute."""
        nonlocal up
        if up != ((time.monotonic() - fell) % 60 > 40):
            swinging.shrink() if up else swinging.grow()
            up = not up
        return time.monotonic() - fell

    waited = wait_for("the calm pod's memory to go back", swing, timeout=GIVE_BACK_SECONDS + 90,
                      until=lambda _: held_for(cluster, calm.manifest) == TASK)
    assert waited > GIVE_BACK_SECONDS - 30
    wait_for("one more swing", swing, until=lambda seconds: seconds > waited + 60)
    assert ids_of(extension_tasks(cluster, swinging.uid)) == taken
    calm.assert_unharmed("freed")


@pytest.mark.full
@pytest.mark.long
def test_memory_goes_back_although_the_agent_has_no_room_for_a_smaller_task(
        cluster, mesos_kube, agent):
    app = GrowingPod(mesos_kube, agent, "app", 400, keeping=60)
    app.grow()
    wait_until_held(cluster, app.manifest, 460)
    with agent_filled(cluster, agent, leaving=0):
        app.shrink()
        wait_for("Mesos to hold what it still uses", lambda: held_for(cluster, app.manifest)[1],
                 until=lambda held: 60 <= held < 150, timeout=GIVE_BACK_SECONDS + 180)
    app.assert_unharmed("freed")


@pytest.mark.full
def test_pods_grow_while_the_scheduler_is_away_and_mesos_catches_up(cluster, mesos_kube, agent):
    early, late = (GrowingPod(mesos_kube, agent, name, 150) for name in ("early", "late"))
    with Neighbours(cluster, agent):
        early.grow()
        wait_until_held(cluster, early.manifest, 150)
        taken = ids_of(extension_tasks(cluster, early.uid))
        cluster.scheduler.kill()
        try:
            late.grow()
            wait_for("its minion to measure it", lambda: usage_on(agent, late)["useBytes"],
                     until=lambda used: used >= 150 * MIB)
            assert held_for(cluster, late.manifest) == TASK
        finally:
            cluster.scheduler.start()
        assert wait_until_held(cluster, late.manifest, 150) < 250
    assert ids_of(extension_tasks(cluster, early.uid)) == taken
    for app in (early, late):
        app.assert_unharmed("holding")
        mesos_kube.delete("pods", app.name)
        wait_until_none(cluster, app)


@pytest.mark.full
def test_extension_tasks_outlast_the_executor_and_the_agent(cluster, mesos_kube, agent):
    first, second = (GrowingPod(mesos_kube, agent, name, 150) for name in ("first", "second"))
    first.grow()
    wait_until_held(cluster, first.manifest, 150)
    taken = ids_of(extension_tasks(cluster, first.uid))

    replace_executor(agent)
    cluster.agents[agent.name].kill()
    cluster.agents[agent.name].start()
    wait_until_ready(mesos_kube, "second")
    second.grow()
    # By then the new executor has had time to misjudge the first pod too.
    wait_until_held(cluster, second.manifest, 150, timeout=60)
    assert ids_of(extension_tasks(cluster, first.uid)) == taken
    mesos_kube.delete("pods", "first")
    wait_until_none(cluster, first)


@pytest.mark.full
def test_on_a_full_agent_a_pod_runs_on_and_takes_what_there_is(cluster, mesos_kube, agent):
    app = GrowingPod(mesos_kube, agent, "app", 200)
    with agent_filled(cluster, agent, leaving=64):
        app.grow()
        assert wait_until_held(cluster, app.manifest, TASK[1] + 1) <= TASK[1] + 64
        app.assert_unharmed("holding")
    wait_until_held(cluster, app.manifest, 200)
