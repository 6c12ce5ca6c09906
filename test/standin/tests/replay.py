"""Plays a recording's requests and signals to the stand-in, and compares all that comes back."""

import json
import re
from collections import Counter, defaultdict
from functools import partial
from pathlib import Path
from typing import Any

from .. import flags
from ..agent import lifecycle
from ..agent import routes as agent_routes
from ..agent.containers import Termination
from ..agent.model import Agent
from ..agent.settings import AgentFlags
from ..channel import Channel
from ..master import agents
from ..master import routes as master_routes
from ..master.model import Master, MasterFlags
from ..messages import Json, unwrap
from ..transport import STARTUP_SECONDS
from ..web import LINK_PATH, Refusal, Request, Response
from .recording import Ids, canonical
from .simulation import Container, PretendContainers, Process, Timeline

# The stand-in skips Mesos's random back-off and its polling for dead processes.
EARLY_SECONDS = 2.0
LATE_SECONDS = 0.3
END_OF_STREAM = {"type": "END"}


def _subject(event: Json) -> tuple[str, str]:
    """Only events of one type about one thing have an order that Mesos keeps."""
    body = event.get(event["type"].lower(), {})
    about = body.get("task") or (body["status"] if event["type"] == "UPDATE" else body)
    return event["type"], unwrap(about, "task_id") or unwrap(about, "offer_id").rpartition("-")[2]


def _cut_to(recorded: Any, live: Any) -> Any:
    """The recorded value without the fields that the stand-in's /state leaves out."""
    if isinstance(recorded, dict) and isinstance(live, dict):
        return {name: _cut_to(recorded.get(name), live[name]) for name in live}
    if isinstance(recorded, list) and isinstance(live, list) and len(recorded) == len(live):
        def by_id(item: object) -> str:
            return str(item.get("id")) if isinstance(item, dict) else ""
        partner = dict(zip(map(id, sorted(live, key=by_id)), sorted(recorded, key=by_id)))
        return [_cut_to(partner[id(item)], item) for item in live]
    return recorded


class Replay:
    def __init__(self, directory: Path) -> None:
        self.compared: Counter[str] = Counter()
        self._directory = directory
        self._timeline = Timeline()
        self._ids = Ids()
        self._processes: dict[str, Process] = {}
        self._addresses: dict[str, Process] = {}
        self._containers: dict[str, Container] = {}
        self._replaced = ""  # The last executor process that died inside a live container.
        self._allocation_interval = 1.0
        self._responses: dict[str, tuple[Request, Response]] = {}
        self._streams: dict[str, Channel] = {}
        self._unmatched: dict[str, list[tuple[float, Json]]] = defaultdict(list)

    def play(self, record: Json) -> None:
        record = json.loads(json.dumps(record).replace("/var/lib/mesos", str(self._directory)))
        # A silence longer than the interval held an allocation that offered nothing.
        quiet_until = record["t"] - self._allocation_interval - 0.1
        if quiet_until > self._timeline.now:
            self._timeline.run_until(quiet_until)
            self._tick()
        self._timeline.run_until(record["t"])
        if record.get("conn") != "fetcher":
            getattr(self, f"_{record['kind']}")(record)
        self._timeline.run_until(0)
        for name, events in self._unmatched.items():
            assert all(self._timeline.now - time <= EARLY_SECONDS for time, _ in events), \
                f"Mesos did not send this on {name}, or not so early: {events}"

    def _tick(self) -> None:
        self._processes["master1"].tick()
        self._timeline.run_until(0)

    def _compare(self, kind: str, recorded: object, live: object) -> None:
        recorded, live = canonical(recorded), canonical(live)
        self._ids.learn(recorded, live)
        recorded = self._ids.translate(recorded)
        assert live == recorded, f"\nMesos:    {recorded}\nstand-in: {live}"
        self.compared[kind] += 1

    def _request(self, record: Json) -> None:
        headers, body = self._ids.translate([record["headers"], record.get("body", "")])
        request = Request(record["method"], record["path"],
                          {name.lower(): value for name, value in headers.items()},
                          (body if isinstance(body, str) else json.dumps(body)).encode())
        server, name = self._addresses[headers["Host"]], record["conn"]
        if not server.alive:
            return
        try:
            response = server.handle(request)
        except Refusal as refusal:
            response = refusal.response
        self._responses[name] = request, response
        if response.channel:
            self._streams[name] = response.channel
            response.channel.attach(lambda data: self._unmatched[name].append(
                (self._timeline.now, json.loads(data) if data else END_OF_STREAM)))

    def _response(self, record: Json) -> None:
        request, response = self._responses.pop(record["conn"])
        if record["status"] == 404 and request.method == "POST":
            # A race with the start of the server, which lies outside the cores.
            assert not response.channel
            return
        body = record.get("body", "")
        if request.method == "GET" and isinstance(response.body, dict):
            body = _cut_to(body, response.body)
        self._compare("response",
                      [record["status"], record["headers"].get("Mesos-Stream-Id"), body],
                      [response.status, response.headers.get("Mesos-Stream-Id"), response.body])

    def _event(self, record: Json) -> None:
        recorded, events = record["body"], self._unmatched[record["conn"]]

        def match() -> tuple[float, Json] | None:
            return next((each for each in events if _subject(each[1]) == _subject(recorded)), None)

        if recorded["type"] == "OFFERS" and not match():
            self._tick()
        while not match() and self._timeline.now < record["t"] + LATE_SECONDS:
            self._timeline.run_until(self._timeline.now + 0.01)
            if recorded["type"] == "FAILURE":
                self._reap()
        found = match()
        assert found, f"The stand-in did not send {recorded}, only {events}"
        events.remove(found)
        self._compare("event", recorded, found[1])

    def _reap(self) -> None:
        """How soon Mesos notices a dead process varies, so the recording decides."""
        for container in list(self._containers.values()):
            container.reap()
        self._timeline.run_until(0)

    def _container(self, record: Json) -> Container:
        executor_id = record["conn"].partition("/")[0]
        return [container for container in self._containers.values()
                if container.launch.environment["MESOS_EXECUTOR_ID"] == executor_id][-1]

    def _env(self, record: Json) -> None:
        """A shell adds PWD."""
        found, launch = record["body"], self._container(record).launch
        environment = {name: value for name, value in found["environ"].items() if name != "PWD"}
        self._compare("environment", [found["cwd"], environment],
                      [str(launch.sandbox), launch.environment])

    def _hang_up(self, prefix: str) -> None:
        for name, stream in self._streams.items():
            if f"{name}#".startswith(f"{prefix}#"):
                stream.received(None)
                # What is on its way at that moment is never read.
                self._unmatched[name] = [each for each in self._unmatched[name]
                                         if each[0] < self._timeline.now - 0.02]

    def _note(self, record: Json) -> None:
        text = record["body"]
        if "step" in record:
            self._reap()
        elif text.startswith("start "):
            self._start(text.removeprefix("start "), record["flags"])
        elif sent := re.fullmatch(r"send (\w+) to (\w+)", text):
            self._processes[sent[2]].signal(sent[1])
        elif text.startswith("stream ended: final"):
            self._event(record | {"body": END_OF_STREAM})
        elif text == "client closes this stream":
            self._hang_up(record["conn"])
        elif text.startswith("SIGKILL only the child"):
            self._hang_up(record["conn"])
            self._replaced = record["conn"]
        elif exited := re.fullmatch(r"executor exits with code (\d+)|SIGKILL the top .*", text):
            assert not self._container(record).end, "The stand-in killed the executor too soon"
            self._container(record).end = Termination(int(exited[1]) << 8 if exited[1] else 9)
        elif text == "executor process is gone" and record["conn"] != self._replaced:
            self._hang_up(record["conn"])
            assert self._container(record).end, "The stand-in let the executor live"
        elif text.startswith("all processes stopped"):
            for process in self._processes.values():
                process.signal("SIGKILL")
            self._directory /= "fresh"

    def _start(self, name: str, arguments: list[str]) -> None:
        process = self._processes[name] = Process(self._timeline)
        settings: MasterFlags | AgentFlags
        if name.startswith("master"):
            settings = flags.parse(MasterFlags, arguments, {})
            self._allocation_interval = settings.allocation_interval
            master = Master(settings, process)
            agents.await_known_agents(master)
            process.handle = partial(master_routes.handle, master)
        else:
            settings = flags.parse(AgentFlags, arguments, {})
            agent = Agent(settings, process, PretendContainers(self._containers, process),
                          dial=partial(self._dial, process, settings.master), leave=lambda: None)
            process.after(STARTUP_SECONDS, partial(lifecycle.recover, agent))
            process.handle = partial(agent_routes.handle, agent)
            process.on_sigusr1 = partial(lifecycle.shut_down, agent)
        self._addresses[f"{settings.ip}:{settings.port}"] = process

    def _dial(self, agent: Process, address: str, link: Channel) -> None:
        master = self._addresses[address]
        if master.alive and (far_end := master.handle(Request("POST", LINK_PATH)).channel):
            agent.connect(link, master, far_end)
            master.connect(far_end, agent, link)
        else:
            link.received(None)
