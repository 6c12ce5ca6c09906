"""The two programs as processes: flags, sockets, restarts and the operator's stream."""

import os
import re
import shutil
import signal
import socket
import subprocess

import pytest

from cluster import find_mesos, wait_for

from ..flags import format_duration, parse_duration
from ..messages import pick, unwrap
from . import recording
from .live import Events, Executor, Scheduler, executor_status, sleeping_task

pytestmark = pytest.mark.harness


@pytest.mark.parametrize("program, flag, complaint", [
    ("master", "--no_such_flag=1", "Failed to load unknown flag 'no_such_flag'"),
    ("agent", "--no_such_flag", "Failed to load unknown flag 'no_such_flag'"),
    ("master", "--allocation_interval=1s", "Failed to load flag 'allocation_interval'"),
    ("agent", "--cgroups_enable_cfs=yes", "Failed to load flag 'cgroups_enable_cfs'"),
    ("agent", "--no-hostname", "Failed to load non-boolean flag 'hostname'"),
])
def test_a_bad_flag_is_refused(tmp_path, program, flag, complaint):
    result = subprocess.run(
        [find_mesos().directory / f"mesos-{program}", f"--work_dir={tmp_path}", flag],
        capture_output=True, text=True, timeout=60)
    assert result.returncode == 1
    assert complaint in result.stderr


@pytest.mark.root
def test_a_mount_namespace_needs_the_linux_launcher(mesos):
    mesos.start("--launcher=posix", "--isolation=filesystem/linux")
    assert mesos.agent.process.wait(timeout=60) == 1
    assert "requires 'linux' launcher" in mesos.agent.log.read_text()


@pytest.mark.parametrize("text", ["0ns", "1500ms", "5secs", "90secs", "15mins", "1weeks"])
def test_durations_are_written_as_they_are_read(text):
    assert format_duration(parse_duration(text)) == text


def test_connections_behave_as_recorded(mesos):
    scheduler = mesos.start()
    records = recording.load("08-http-transport")
    ids = recording.Ids()
    ids.learn([records[3]["headers"]["Mesos-Stream-Id"], records[4]["body"]["subscribed"]],
              [scheduler.stream_id, scheduler.info["id"]])

    def blur(text):
        """Dates, ids, addresses and the order of headers differ, and the lengths with them."""
        varying = r'(Date|Stream-Id): [^\r]*|\w+\r\n\d+\n{"type":"SUBSCRIBED"[^\r]*'
        return [sorted(part.split("\r\n")) for part in re.sub(varying, "*", text).split("\r\n\r\n")]

    sockets = {}
    for record in (record for record in records if "bytes" in record):
        if record["conn"] not in sockets:
            sockets[record["conn"]] = socket.create_connection(("127.0.0.1", mesos.master.port), 60)
        connection = sockets[record["conn"]]
        if record["kind"] == "request":
            connection.sendall(ids.translate(record["bytes"]).encode())
            continue
        received = ""
        while received.count("\r\n") < record["bytes"].count("\r\n"):
            data = connection.recv(4096)
            assert data, f"closed after {received!r}"
            received += data.decode()
        assert blur(received) == blur(record["bytes"])
        if record["socket"] != "open":
            assert connection.recv(1) == b""
    assert len(sockets) == 6


@pytest.mark.full
def test_an_executor_survives_its_agent_and_is_still_watched(mesos):
    scheduler, task = mesos.start(), sleeping_task("03-rejections", "ok")
    mesos.run(scheduler, task)
    mesos.agent.restart()
    resent = executor_status(task, "TASK_KILLING")
    executor = Executor(mesos.agent, scheduler, task, unacknowledged_updates=[{"status": resent}])
    assert scheduler.status()["uuid"] == resent["uuid"]
    os.kill(executor.pid, signal.SIGTERM)
    assert scheduler.events.take("FAILURE")["status"] == signal.SIGTERM


@pytest.mark.parametrize("resent, outcome", [
    ("TASK_RUNNING", "TASK_DROPPED"), ("TASK_FINISHED", "TASK_FINISHED")])
def test_only_a_terminal_resent_update_saves_an_unlisted_staging_task(mesos, resent, outcome):
    scheduler, first = mesos.start(), sleeping_task("03-rejections", "ok")
    executor = mesos.run(scheduler, first)
    second = first | {"task_id": {"value": "second"}}
    scheduler.launch(second)
    executor.events.take("LAUNCH")
    Executor(mesos.agent, scheduler, first,
             unacknowledged_updates=[{"status": executor_status(second, resent)}])
    assert scheduler.status()["state"] == outcome


@pytest.mark.full
def test_a_restarted_master_learns_the_tasks_from_the_agent(mesos):
    scheduler, task = mesos.start(ping_timeout="1secs"), sleeping_task("03-rejections", "ok")
    mesos.run(scheduler, task)
    mesos.master.restart()
    scheduler.subscribe()
    offer = scheduler.events.take("OFFERS")["offers"][0]
    assert offer["executor_ids"] == [task["executor"]["executor_id"]]
    scheduler.call("RECONCILE", tasks=[])
    assert pick(scheduler.status(), "task_id", "state") == {
        "task_id": task["task_id"], "state": "TASK_RUNNING"}


def test_operators_hear_of_agents_that_leave_and_come(mesos):
    old_id = mesos.start().events.take("OFFERS")["offers"][0]["agent_id"]
    operator = Events(mesos.master.port, "/api/v1", {"type": "SUBSCRIBE"})
    [listed] = operator.take("SUBSCRIBED")["get_state"]["get_agents"]["agents"]
    assert listed["agent_info"]["id"] == old_id
    for wiped in (False, True):
        # The master may announce an agent before that has saved its id.
        wait_for("the agent to know its id", lambda: mesos.agent.state().get("id"))
        mesos.agent.process.send_signal(signal.SIGUSR1)
        assert operator.take("AGENT_REMOVED") == {"agent_id": old_id}
        assert mesos.agent.process.wait(60) == 0
        if wiped:
            shutil.rmtree(mesos.agent.work_dir / "meta")
        mesos.agent.start()
        added = operator.take("AGENT_ADDED")["agent"]
        assert (added["agent_info"]["id"] != old_id) == wiped
    assert {"type": "TASK_RESOURCE_LIMITS"} in added["capabilities"]


def test_freed_resources_go_to_the_framework_that_holds_less(mesos):
    busy = mesos.start()
    mesos.run(busy, sleeping_task("03-rejections", "ok"))
    held = busy.events.take("OFFERS")["offers"][0]
    idle = Scheduler(mesos.master.port)
    for scheduler in (busy, idle, idle):
        scheduler.call("DECLINE", offer_ids=[held["id"]], filters={"refuse_seconds": 0})
        held = idle.events.take("OFFERS")["offers"][0]
        assert unwrap(held, "framework_id") == unwrap(idle.info, "id")


@pytest.mark.parametrize("limits, complaint", [
    ({"disk": 1}, "Only cpus and mem may be included in a task's resource limits"),
    ({"cpus": 0.09}, "The cpu limit must be greater than or equal to the cpu request"),
    ({"mem": 31}, "The memory limit must be greater than or equal to the memory request"),
])
def test_bad_limits_are_refused(mesos, limits, complaint):
    scheduler = mesos.start()
    scheduler.launch(sleeping_task("03-rejections", "ok")
                     | {"limits": {name: {"value": value} for name, value in limits.items()}})
    assert pick(scheduler.status(), "state", "message") == {
        "state": "TASK_ERROR", "message": complaint}
