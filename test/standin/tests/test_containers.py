"""Fetching and forking, on real processes."""

import getpass
import http.server
import io
import json
import os
import signal
import stat
import tarfile
import threading
from pathlib import Path

import pytest

from cluster import wait_for

from ..messages import pick
from . import recording
from .live import Executor, recorded_status, recorded_task

pytestmark = pytest.mark.harness

SCRIPT = b"""#!/bin/sh
cat /proc/$$/environ >../environ
printf '%s\\n' "$@" "$(readlink /proc/$$/fd/0)" "$(pwd)"
ln -s ../pid pid
echo $$ >../pid
exec sleep 600
"""


def archive():
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as tar:
        tar.addfile(tarfile.TarInfo("conf/hello.txt"))
    return buffer.getvalue()


class Files(http.server.BaseHTTPRequestHandler):
    """Serves what the recorded file server did."""

    def do_GET(self):
        self.server.requests.append((self.command, self.path))
        body = archive() if self.path.endswith(".gz") else SCRIPT
        status = {"/moved": 302, "/missing": 404}.get(self.path, 200)
        if (self.command, self.path) == ("HEAD", "/nohead.txt"):
            status, body = 405, b""
        self.send_response(status)
        self.send_header("Location", "/plain.txt")
        self.send_header("Content-Length", len(body))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    do_HEAD = do_GET


@pytest.fixture
def files():
    with http.server.HTTPServer(("127.0.0.1", 0), Files) as server:
        server.requests = []
        threading.Thread(target=server.serve_forever, args=[0.01]).start()
        yield server
        server.shutdown()


def served_by(files, task):
    return json.loads(json.dumps(task).replace(":8080/", f":{files.server_port}/"))


def recorded_starts():
    """For each executor process: the requests of its fetch, and what it then found."""
    requests = []
    for record in recording.load("02-launch-lifecycle"):
        if record.get("conn") == "fetcher" and record["kind"] == "request":
            requests.append((record["method"], record["path"]))
        elif record["kind"] == "env":
            yield sorted(requests), record["body"]
            requests = []


def test_fetches_and_starts_as_recorded_and_then_uses_the_cache(mesos, files):
    scheduler = mesos.start()
    for name, (requests, found) in zip(["pod-b", "pod-d"], recorded_starts()):
        files.requests.clear()
        task = served_by(files, recorded_task("02-launch-lifecycle", name))
        executor = mesos.run(scheduler, task)
        sandbox = executor.sandbox
        assert sorted(files.requests) == requests
        listing = {str(path.relative_to(sandbox)): stat.filemode(path.stat().st_mode)[3]
                   for path in sandbox.rglob("*") if path.name != "pid"}
        assert listing == {line.split(" ", 2)[2]: line[3] for line in found["sandbox"]}
        assert (sandbox / "stdout").read_text().splitlines() == [
            *found["argv"][1:], "/dev/null", str(sandbox)]
        environment = (sandbox.parent / "environ").read_text().rstrip("\0").split("\0")
        assert {each.partition("=")[0] for each in environment} == set(found["environ"])

        os.kill(executor.pid, signal.SIGKILL)
        assert scheduler.events.take("FAILURE")["status"] == 9
        assert scheduler.status()["state"] == "TASK_FAILED"


@pytest.mark.parametrize("name, wait_status", [
    ("fetch-404", 256), ("not-executable", 256256), ("no-such-user", -1)])
def test_a_failed_start_ends_as_recorded(mesos, files, name, wait_status):
    scheduler = mesos.start()
    scheduler.launch(served_by(files, recorded_task("03-rejections", name)))
    assert scheduler.events.take("FAILURE")["status"] == wait_status
    status, recorded = scheduler.status(), recorded_status("03-rejections", name)
    assert pick(status, "state", "reason") == pick(recorded, "state", "reason")
    assert status["message"].split("'")[::2] == recorded["message"].split("'")[::2]


def test_without_a_shell_the_arguments_are_the_whole_argv(mesos):
    arguments = ["km", "-c", "echo $$ >pid; sleep 600; exit"]
    task = recorded_task("03-rejections", "ok", shell=False, value="/bin/sh", arguments=arguments)
    executor = mesos.run(mesos.start(), task)
    process = Path(f"/proc/{executor.pid}")
    assert (process / "cmdline").read_text().split("\0")[:-1] == arguments
    assert process.owner() == getpass.getuser()
    assert (process / "cgroup").read_text() == Path("/proc/self/cgroup").read_text()


def test_shutdown_kills_the_whole_tree_after_the_grace_period(mesos):
    task = recorded_task("03-rejections", "ok", value="sleep 600 & echo $! >pid; wait")
    task["executor"]["shutdown_grace_period"] = {"nanoseconds": 10**8}
    scheduler = mesos.start("--launcher=posix", "--executor_shutdown_grace_period=1hrs")
    scheduler.launch(task)
    executor = Executor(mesos.agent, scheduler, task)
    scheduler.call("SHUTDOWN", executor_id=task["executor"]["executor_id"],
                   agent_id=executor.events.take("LAUNCH")["task"]["agent_id"])
    executor.events.take("SHUTDOWN")
    assert scheduler.events.take("FAILURE")["status"] == 9
    wait_for("the child to die", lambda: not Path(f"/proc/{executor.pid}/cwd").exists())


def test_a_command_task_runs_without_an_executor(mesos):
    scheduler = mesos.start()
    task = recorded_task("08-http-transport", "cmd")
    scheduler.launch(task | {"command": {"value": "exit 3"}})
    statuses = [scheduler.status() for _ in range(3)]
    assert [status["state"] for status in statuses[:2]] == ["TASK_STARTING", "TASK_RUNNING"]
    fields = ("state", "message", "source", "reason", "executor_id")
    assert pick(statuses[2], *fields) == pick(recorded_status("08-http-transport", "cmd"), *fields)

    scheduler.launch(task | {"task_id": {"value": "long"}, "command": {"value": "sleep 600"}})
    assert [scheduler.status()["state"] for _ in range(2)] == ["TASK_STARTING", "TASK_RUNNING"]
    scheduler.call("KILL", task_id={"value": "long"})
    assert scheduler.status()["state"] == "TASK_KILLED"
