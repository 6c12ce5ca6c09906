"""Simulated time, processes and containers for the real cores of master and agent."""

import heapq
import itertools
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from ..agent.containers import Launch, Limits, OnEnded, Termination
from ..channel import Channel
from ..clock import Action, Timer
from ..web import Request, Response, not_found


@dataclass(order=True)
class _Alarm:
    time: float
    number: int
    action: Action = field(compare=False)

    def cancel(self) -> None:
        self.action = lambda: None


class Timeline:
    def __init__(self) -> None:
        self.now = 0.0
        self._alarms: list[_Alarm] = []
        self._numbers = itertools.count()

    def after(self, seconds: float, action: Action) -> Timer:
        alarm = _Alarm(self.now + seconds, next(self._numbers), action)
        heapq.heappush(self._alarms, alarm)
        return alarm

    def run_until(self, time: float) -> None:
        while self._alarms and self._alarms[0].time <= max(time, self.now):
            alarm = heapq.heappop(self._alarms)
            self.now = max(self.now, alarm.time)
            alarm.action()
        self.now = max(self.now, time)


class Process:
    """The clock of a master or agent. Its timers and connections die with it."""

    def __init__(self, timeline: Timeline) -> None:
        self.handle: Callable[[Request], Response] = lambda request: not_found()
        self.on_sigusr1: Action = lambda: None
        self.alive = True
        self._timeline = timeline
        self._held: list[Action] | None = None
        self._tick_actions: list[Action] = []
        self._hang_ups: list[Action] = []

    def now(self) -> float:
        return 1e9 + self._timeline.now

    def after(self, seconds: float, action: Action) -> Timer:
        def run() -> None:
            if self._held is not None:
                self._held.append(action)
            elif self.alive:
                action()

        return self._timeline.after(seconds, run)

    def at_next_tick(self, interval: float, action: Action) -> None:
        """Ticks come from the replay, since the recorded master's ticks drift."""
        self._tick_actions.append(action)

    def tick(self) -> None:
        while self._tick_actions:
            self.after(0, self._tick_actions.pop(0))

    def connect(self, own: Channel, peer: "Process", peer_end: Channel) -> None:
        """Carries what this process sends on its end of a link."""
        def deliver(data: bytes | None) -> None:
            peer.after(0, lambda: peer_end.received(data))

        own.attach(deliver)
        self._hang_ups.append(lambda: deliver(None))

    def signal(self, name: str) -> None:
        match name:
            case "SIGKILL":
                self.alive = False
                for hang_up in self._hang_ups:
                    hang_up()
            case "SIGSTOP":
                self._held = []
            case "SIGCONT":
                held, self._held = self._held or [], None
                for action in held:
                    self.after(0, action)
            case "SIGUSR1":
                self.on_sigusr1()


@dataclass
class Container:
    launch: Launch
    agent: Process
    on_ended: OnEnded | None
    end: Termination | None = None

    def reap(self) -> None:
        if self.end and self.on_ended and self.agent.alive:
            on_ended, self.on_ended = self.on_ended, None
            on_ended(self.end)


class PretendContainers:
    """Fails as the real containerizer does; test_containers.py checks the real one."""

    def __init__(self, containers: dict[str, Container], agent: Process) -> None:
        self._containers = containers
        self._agent = agent

    def make_sandbox(self, sandbox: Path, user: str | None) -> None:
        if user != "root":
            raise OSError(f"Failed to chown directory to '{user}': No such user '{user}'")

    def launch(self, launch: Launch, on_ended: OnEnded) -> int:
        container = self._containers[launch.container_id] = Container(launch, self._agent, on_ended)
        program = launch.command["uris"][0]
        if program["value"].endswith("/missing"):
            container.end = Termination(256, {
                "reason": "REASON_CONTAINER_LAUNCH_FAILED",
                "message": "Failed to launch container: Failed to fetch all URIs for container "
                           f"'{launch.container_id}': exited with status 1"})
        elif not program.get("executable"):
            container.end = Termination(256256)
        return len(self._containers)

    def adopt(self, container_id: str, pid: int, on_ended: OnEnded) -> None:
        container = self._containers[container_id]
        container.agent, container.on_ended = self._agent, on_ended
        self._agent.after(0, container.reap)

    def remove_orphans(self) -> None:
        """The recorded POSIX launcher finds none."""

    def update(self, container_id: str, limits: Limits) -> bool:
        self._containers[container_id].launch.limits = limits
        return True

    def destroy(self, container_id: str) -> None:
        container = self._containers[container_id]
        container.end = container.end or Termination(9)
