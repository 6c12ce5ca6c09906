"""Real cgroups, of whichever version the host has."""

import os
import signal
import subprocess
import threading
from pathlib import Path

import pytest

from cluster import cgroups, find_mesos, wait_for

from ..messages import pick
from . import recording
from .live import Executor, recorded_status, recorded_task, sleeping_task

pytestmark = pytest.mark.harness

SCENARIO = "07-cgroups-v1"
V1_CONTROLLERS = ["cpu", "cpuacct", "memory", "freezer"]
UNLIMITED = 9223372036854771712


@pytest.fixture
def root(new_cluster):
    cgroup = new_cluster.cgroup / "mesos"
    cgroup.create()
    cgroup.enable_controllers()
    return cgroup


def start(mesos, root, *flags):
    return mesos.start("--launcher=linux", f"--cgroups_root={root.path.relative_to('/')}",
                       *(["--agent_subsystems=cpu,memory"] if cgroups.is_v2() else []),
                       *(flags or ["--isolation=cgroups/cpu,cgroups/mem", "--cgroups_enable_cfs",
                                   "--cgroups_destroy_timeout=5secs"]))


def directories(cgroup, controllers=V1_CONTROLLERS):
    if cgroups.is_v2():
        return [cgroup.directory(cgroups.MOUNT)]
    return [cgroup.directory(cgroups.MOUNT / controller) for controller in controllers]


def plant(places, script="exec sleep 600"):
    """Puts a process that is no descendant of the executor in new cgroups, as Docker does."""
    process = subprocess.Popen(["sh", "-c", f"read go; {script}"], stdin=subprocess.PIPE)
    for place in places:
        place.mkdir(parents=True, exist_ok=True)
        (place / "cgroup.procs").write_text(str(process.pid))
    process.stdin.close()
    threading.Thread(target=process.wait, daemon=True).start()
    return process


def recorded_limits():
    """The shares, quota and memory limit after each step, as this host's version writes them."""
    for record in recording.load(SCENARIO):
        if "values" in record:
            shares, quota, memory = (int(record["values"][name]) for name in (
                "cpu.shares", "cpu.cfs_quota_us", "memory.limit_in_bytes"))
            yield ({"cpu.weight": str(round(shares / 10.24)),
                    "cpu.max": f"{'max' if quota < 0 else quota} 100000",
                    "memory.max": str("max" if memory == UNLIMITED else memory)}
                   if cgroups.is_v2() else
                   {"cpu.shares": str(shares), "cpu.cfs_quota_us": str(quota),
                    "memory.limit_in_bytes": str(memory)})


def test_the_executor_runs_as_the_command_s_user_in_its_own_mounts(mesos, root):
    task = sleeping_task("03-rejections", "ok")
    task["executor"]["command"]["user"] = "nobody"
    try:
        scheduler = start(mesos, root, "--isolation=cgroups/cpu,cgroups/mem,filesystem/linux")
        executor = mesos.run(scheduler, task)
        assert (executor.sandbox / "pid").owner() == "nobody"
        assert os.readlink(f"/proc/{executor.pid}/ns/mnt") != os.readlink("/proc/self/ns/mnt")
    finally:
        # A real agent mounts its work directory on itself, unless that is on a shared mount.
        subprocess.run(["umount", "--lazy", "--quiet", mesos.agent.work_dir], check=False)


def test_limits_follow_the_tasks_as_recorded(mesos, root):
    scheduler = start(mesos, root)
    executor = mesos.run(scheduler, sleeping_task(SCENARIO, "a"))
    cgroup = root / executor.container_id
    own = cgroups.cgroups_of(executor.pid)
    assert (own[""] == (cgroup / "leaf").path if cgroups.is_v2()
            else {own[controller] for controller in V1_CONTROLLERS} == {cgroup.path})

    steps = [None, None, ("b", "TASK_RUNNING"), ("b", "TASK_FINISHED"), ("a", "TASK_FINISHED"),
             ("c", "TASK_RUNNING"), ("d", "TASK_RUNNING"), ("d", "TASK_FINISHED")]
    for step, expected in zip(steps, recorded_limits()):
        if step:
            task = sleeping_task(SCENARIO, step[0])
            if step[1] == "TASK_RUNNING":
                scheduler.launch(task)
                executor.events.take("LAUNCH")
            executor.update(task, step[1])
            assert scheduler.status()["state"] == step[1]
        found = {
            name: (directories(cgroup, [name.partition(".")[0]])[0] / name).read_text().strip()
            for name in expected}
        # On v1, where this was recorded, the memory limit never falls. On v2 it may.
        if cgroups.is_v2():
            assert (float(found.pop("memory.max").replace("max", "inf"))
                    <= float(expected.pop("memory.max").replace("max", "inf")))
        assert found == expected


def with_cpus(task, request, limit):
    for resource in task["resources"]:
        if resource["name"] == "cpus":
            resource["scalar"]["value"] = request
    return task | {"limits": {"cpus": {"value": limit}}}


def test_a_cpu_limit_that_the_kernel_refuses_ends_the_executor_or_its_launch(mesos, root):
    scheduler = start(mesos, root)
    mesos.run(scheduler, sleeping_task(SCENARIO, "a"))
    scheduler.launch(with_cpus(sleeping_task(SCENARIO, "b"), 0.1, 500e6))
    for status in (scheduler.status(), scheduler.status()):
        assert pick(status, "state", "reason") == {
            "state": "TASK_GONE", "reason": "REASON_CONTAINER_UPDATE_FAILED"}

    first = with_cpus(sleeping_task(SCENARIO, "c"), 0.1, 500e6)
    first["executor"]["executor_id"]["value"] = "another"
    scheduler.launch(first)
    status = scheduler.status()
    assert status["reason"] == "REASON_CONTAINER_LAUNCH_FAILED"
    assert "Failed to update" in status["message"]


def test_a_cpu_limit_is_compared_with_the_request_as_mesos_rebuilds_that(mesos, root):
    scheduler = start(mesos, root)
    scheduler.launch(with_cpus(sleeping_task(SCENARIO, "b"), 1.14, 1.14))
    assert "cpu limit must be greater than or equal" in scheduler.status()["message"]
    mesos.run(scheduler, with_cpus(sleeping_task(SCENARIO, "a"), 1.14, 1 + 0.14))


def test_a_child_cgroup_survives_a_restart_and_dies_with_the_container(mesos, root):
    scheduler, task = start(mesos, root), sleeping_task(SCENARIO, "a")
    cgroup = root / mesos.run(scheduler, task).container_id
    pod, *orphans = (plant(directories(place))
                     for place in (cgroup / "pod", cgroup / "mesos/nested", root / "sibling"))
    mesos.agent.restart()
    executor = Executor(mesos.agent, scheduler, task)
    assert [orphan.wait(60) for orphan in orphans] == [-9, -9]
    assert pod.poll() is None

    os.kill(executor.pid, signal.SIGKILL)
    assert scheduler.status()["state"] == "TASK_FAILED"
    assert pod.wait(60) == -9
    assert cgroup.directories() == []


@pytest.mark.full
def test_only_v2_kills_a_child_that_is_not_in_the_freezer(mesos, root):
    scheduler = start(mesos, root)
    executor = mesos.run(scheduler, sleeping_task(SCENARIO, "f"))
    pod = plant(directories(root / executor.container_id / "pod", ["cpu", "cpuacct", "memory"]))
    os.kill(executor.pid, signal.SIGKILL)
    wait_status = scheduler.events.take("FAILURE")["status"]
    if cgroups.is_v2():
        assert (wait_status, pod.wait(60)) == (9, -9)
    else:
        assert (wait_status, pod.poll()) == (-1, None)
        assert scheduler.status()["message"].startswith("Abnormal executor termination")


def test_going_over_the_memory_limit_ends_the_container(mesos, root):
    scheduler = start(mesos, root)
    hog = "dd if=/dev/zero of=/dev/null bs=200M count=1"
    executor = mesos.run(scheduler, recorded_task(
        SCENARIO, "hog", value=f"mkfifo go; echo $$ >pid; cat go; {hog}; sleep 600"))
    (executor.sandbox / "go").write_text("")
    status, recorded = scheduler.status(), recorded_status(SCENARIO, "hog")
    assert pick(status, "state", "reason") == pick(recorded, "state", "reason")
    assert status["message"].startswith("Memory limit exceeded: Requested: 96MB")


def test_a_child_s_own_oom_ends_the_container_only_on_v2(mesos, root):
    scheduler, task = start(mesos, root), sleeping_task(SCENARIO, "a")
    executor = mesos.run(scheduler, task)
    [pod] = directories(root / executor.container_id / "pod", ["memory"])
    pod.mkdir()
    (pod / ("memory.max" if cgroups.is_v2() else "memory.limit_in_bytes")).write_text("16M")
    assert plant([pod], "exec dd if=/dev/zero of=/dev/null bs=64M count=1").wait(60) == -9
    if cgroups.is_v2() and "memory_localevents" not in Path("/proc/mounts").read_text():
        assert scheduler.status()["reason"] == "REASON_CONTAINER_LIMITATION_MEMORY"
    else:
        executor.update(task, "TASK_FINISHED")
        assert scheduler.status()["state"] == "TASK_FINISHED"
        assert Path(f"/proc/{executor.pid}/cwd").exists()


@pytest.mark.full
def test_on_v2_a_child_cgroup_stops_a_restart_unless_there_is_one_named_mesos(mesos, root):
    """A hybrid host has a v2 hierarchy too. It lacks controllers, which this does not need."""
    hierarchy = cgroups.MOUNT if cgroups.is_v2() else cgroups.MOUNT / "unified"
    if not cgroups.is_v2() and find_mesos().real:
        pytest.skip("the real agent uses cgroup v2 only where that is the only version")
    scheduler = start(mesos, root, f"--cgroups_hierarchy={hierarchy}", "--isolation=" + (
        "cgroups/cpu,cgroups/mem" if cgroups.is_v2() else "posix/cpu"))
    task = sleeping_task(SCENARIO, "a")
    cgroup = (root / mesos.run(scheduler, task).container_id).directory(hierarchy)
    pod = plant([cgroup / "ctr"])
    mesos.agent.restart()
    assert mesos.agent.process.wait(60) == 1
    assert "Failed to recover orphan containers" in mesos.agent.log.read_text()

    (cgroup / "mesos").mkdir()
    for _ in range(2):
        mesos.agent.restart()
        executor = Executor(mesos.agent, scheduler, task)
    assert pod.poll() is None
    os.kill(executor.pid, signal.SIGKILL)
    assert pod.wait(60) == -9
    wait_for("the cgroup to go", lambda: not cgroup.exists())
