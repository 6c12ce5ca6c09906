"""A master and an agent as processes on loopback, with a bare scheduler and executor.

They are the real programs when the local cluster would use those, which proves the tests right.
"""

import getpass
import http.client
import json
import socket
import subprocess
from pathlib import Path
from typing import Any

from cluster import Process, find_mesos, wait_for
from cluster.waiting import scaled

from ..messages import Json, new_uuid, tagged, unwrap, wrap
from . import recording

ALL_RESOURCES = "cpus:4;mem:4096;disk:4096;ports:[31000-31099]"


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return int(listener.getsockname()[1])


def post(port: int, path: str, body: Json, **headers: str) -> http.client.HTTPResponse:
    connection = http.client.HTTPConnection("127.0.0.1", port, timeout=scaled(60))
    connection.request("POST", path, json.dumps(body), {
        "Content-Type": "application/json", "Accept": "application/json", **headers})
    return connection.getresponse()


class Events:
    """A subscription, whose events can be taken by type."""

    def __init__(self, port: int, path: str, call: Json) -> None:
        self.response = wait_for(f"{path} to take a subscription", lambda: post(port, path, call),
                                 until=lambda response: response.status == 200)
        self._skipped: list[Json] = []

    def take(self, kind: str) -> Json:
        while kind not in [event["type"] for event in self._skipped]:
            self._skipped.append(json.loads(self.response.read(int(self.response.readline()))))
            assert [event["type"] for event in self._skipped].count("HEARTBEAT") < scaled(8), \
                f"no {kind} among {self._skipped}"
        event = next(event for event in self._skipped if event["type"] == kind)
        self._skipped.remove(event)
        return dict(event.get(kind.lower(), {}))


class Program:
    def __init__(self, name: str, directory: Path, *flags: str) -> None:
        self.port = free_port()
        self.log = directory / f"{name}.log"
        self.work_dir = directory / name
        self._command = [f"{find_mesos().directory}/mesos-{name}", "--ip=127.0.0.1",
                         f"--port={self.port}", f"--hostname={name}.example",
                         f"--work_dir={self.work_dir}", *flags]
        self.start()

    def start(self) -> None:
        with open(self.log, "a") as log:
            self.process = subprocess.Popen(self._command, stdout=log, stderr=log)

    def state(self) -> Json:
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=scaled(60))
        connection.request("GET", "/state")
        response = connection.getresponse()
        assert response.status == 200
        return dict(json.load(response))

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def restart(self) -> None:
        self.kill()
        self.start()


class Scheduler:
    def __init__(self, port: int, **fields: object) -> None:
        self._port = port
        self._acknowledged: set[str] = set()
        self.info: Json = {
            "user": getpass.getuser(), "name": "test", "roles": ["k8s"], "checkpoint": True,
            "failover_timeout": 600, "capabilities": [
                {"type": name}
                for name in ("MULTI_ROLE", "PARTITION_AWARE", "RESERVATION_REFINEMENT")], **fields}
        self.subscribe()

    def subscribe(self) -> None:
        call = tagged("SUBSCRIBE", framework_info=self.info) | {"framework_id": self.info.get("id")}
        self.events = Events(self._port, "/api/v1/scheduler", call)
        self.stream_id = self.events.response.headers["Mesos-Stream-Id"]
        self.info["id"] = self.events.take("SUBSCRIBED")["framework_id"]

    def call(self, kind: str, **body: object) -> None:
        response = post(self._port, "/api/v1/scheduler",
                        tagged(kind, **body) | {"framework_id": self.info["id"]},
                        **{"Mesos-Stream-Id": self.stream_id})
        assert response.status == 202, response.read()

    def launch(self, task: Json) -> None:
        """Hands back offers until one is large enough to hold any of the tests' tasks."""
        while True:
            offer = self.events.take("OFFERS")["offers"][0]
            fits = "ports" in [resource["name"] for resource in offer["resources"]]
            launch = tagged("LAUNCH", task_infos=[task | {"agent_id": offer["agent_id"]}])
            self.call("ACCEPT", offer_ids=[offer["id"]], operations=[launch] if fits else [],
                      filters={"refuse_seconds": 0})
            if fits:
                return

    def status(self) -> Json:
        """The next new update, acknowledged. A restarted agent may repeat an old one."""
        while True:
            status: Json = self.events.take("UPDATE")["status"]
            if "uuid" not in status:
                return status
            self.call("ACKNOWLEDGE", agent_id=status["agent_id"], task_id=status["task_id"],
                      uuid=status["uuid"])
            if status["uuid"] not in self._acknowledged:
                self._acknowledged.add(status["uuid"])
                return status


class Executor:
    """Speaks for an executor's process, as Mesos lets anyone do."""

    def __init__(self, agent: Program, scheduler: Scheduler, task: Json, **lists: object) -> None:
        self._port = agent.port
        self._ids = {"framework_id": scheduler.info["id"],
                     "executor_id": task["executor"]["executor_id"]}
        runs = f"slaves/*-*/frameworks/*/executors/{unwrap(self._ids, 'executor_id')}/runs"

        def live_run() -> tuple[Path, int]:
            """For a moment after a launch, `latest` is still the run that has ended."""
            sandbox = list(agent.work_dir.glob(f"{runs}/latest"))[0].resolve()
            pid = int((sandbox / "pid").read_text() or 0)
            assert Process.find(pid), f"process {pid} of {sandbox} does not run"
            return sandbox, pid

        self.sandbox, self.pid = wait_for("the command to start", live_run)
        self.events = Events(agent.port, "/api/v1/executor",
                             {**self._ids, "type": "SUBSCRIBE", "subscribe": lists})
        self.container_id = unwrap(self.events.take("SUBSCRIBED"), "container_id")

    def update(self, task: Json, state: str) -> None:
        call = self._ids | tagged("UPDATE", status=executor_status(task, state))
        assert post(self._port, "/api/v1/executor", call).status == 202
        self.events.take("ACKNOWLEDGED")


def executor_status(task: Json, state: str) -> Json:
    return {"task_id": task["task_id"], "state": state, "source": "SOURCE_EXECUTOR",
            "uuid": new_uuid()}


class Mesos:
    def __init__(self, directory: Path) -> None:
        self._directory = directory
        self.programs: list[Program] = []

    def start(self, *agent_flags: str, ping_timeout: str = "1mins") -> Scheduler:
        self.master = Program("master", self._directory, "--allocation_interval=20ms",
                              f"--agent_ping_timeout={ping_timeout}")
        self.programs.append(self.master)
        scheduler = Scheduler(self.master.port)
        self.agent = Program(
            "agent", self._directory, f"--master=127.0.0.1:{self.master.port}",
            f"--resources={ALL_RESOURCES}", f"--launcher_dir={find_mesos().directory}",
            f"--runtime_dir={self._directory}/run", f"--fetcher_cache_dir={self._directory}/cache",
            "--no-systemd_enable_support", "--registration_backoff_factor=50ms",
            *(agent_flags or ["--launcher=posix"]))
        self.programs.append(self.agent)
        return scheduler

    def run(self, scheduler: Scheduler, task: Json) -> Executor:
        """Launches the first task of an executor and takes it to TASK_RUNNING."""
        scheduler.launch(task)
        executor = Executor(self.agent, scheduler, task)
        executor.events.take("LAUNCH")
        executor.update(task, "TASK_RUNNING")
        assert scheduler.status()["state"] == "TASK_RUNNING"
        return executor


def recorded_task(scenario: str, name: str, **command: Any) -> Json:
    """A task of a recording. Given a command, its executor runs that instead."""
    task: Json = next(
        task for record in recording.load(scenario)
        if isinstance(record.get("body"), dict) and record["body"].get("type") == "ACCEPT"
        for task in record["body"]["accept"]["operations"][0]["launch"]["task_infos"]
        if task["task_id"] == wrap(name))
    task.get("executor", {}).pop("framework_id", None)
    if command:
        task["executor"]["command"] = command
    return task


def recorded_status(scenario: str, name: str) -> Json:
    """The last update of a task in a recording."""
    statuses: list[Json] = [record["body"]["update"]["status"]
                            for record in recording.load(scenario) if record["kind"] == "event"
                            and record["body"]["type"] == "UPDATE"]
    return [status for status in statuses if status["task_id"] == wrap(name)][-1]


def sleeping_task(scenario: str, name: str) -> Json:
    """A task whose executor notes its pid and sleeps, for longer than any test lasts."""
    return recorded_task(scenario, name, value="echo $$ >pid; exec sleep 600")
