"""What the agent knows. The modules that talk to master and executors are functions on it."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ..channel import Channel
from ..clock import Clock, Timer
from ..messages import Json, is_live, new_task, tagged, unwrap
from ..program import StateFile
from . import settings
from .containers import Containers
from .updates import Updates


@dataclass(eq=False)
class Executor:
    info: Json
    container_id: str
    sandbox: str
    # A task with a command of its own. The agent plays the part of Mesos's command executor.
    is_command: bool
    pid: int = 0
    ever_reported: bool = False
    # Task messages, kept until the terminal update is acknowledged.
    tasks: dict[str, Json] = field(default_factory=dict)
    # TaskInfo messages that wait for the first subscription.
    queued: dict[str, Json] = field(default_factory=dict)
    state: Literal["registering", "running", "terminating", "terminated"] = "registering"
    # Why the agent is ending it, as fields for the final update of each task.
    cause: Json = field(default_factory=dict)
    stream: Channel | None = None

    @property
    def id(self) -> str:
        return unwrap(self.info, "executor_id")

    @property
    def framework_id(self) -> str:
        return unwrap(self.info, "framework_id")

    def all_tasks(self) -> dict[str, Json]:
        return self.tasks | {task_id: new_task(task_info, self.framework_id)
                             for task_id, task_info in self.queued.items()}

    def live_tasks(self) -> list[Json]:
        return [task for task in self.all_tasks().values() if is_live(task)]

    def send(self, kind: str, **body: object) -> None:
        """An event for an executor that is not connected is lost."""
        if self.stream:
            self.stream.send(tagged(kind, **body))


@dataclass(eq=False)
class Framework:
    info: Json
    executors: dict[str, Executor] = field(default_factory=dict)
    terminating: bool = False

    @property
    def id(self) -> str:
        return unwrap(self.info, "id")

    def executor_of(self, task_id: str) -> Executor | None:
        return next((executor for executor in self.executors.values()
                     if task_id in executor.tasks or task_id in executor.queued), None)


class Agent:
    def __init__(self, flags: settings.AgentFlags, clock: Clock, containers: Containers,
                 dial: Callable[[Channel], object], leave: Callable[[], object]) -> None:
        self.flags = flags
        self.clock = clock
        self.containers = containers
        self.dial = dial
        self.leave = leave
        self.info = settings.agent_info(flags)
        self.executor_variables = settings.executor_variables(flags)
        self.checkpoint = StateFile(Path(flags.work_dir, "meta", "agent.json"))
        # While "reconnecting", executors may subscribe and do nothing else.
        self.phase: Literal["recovering", "reconnecting", "running", "terminating"] = "recovering"
        self.link: Channel | None = None  # Set once the master has answered on it.
        self.draining = False  # Until its last framework has gone, whatever the master says.
        self.ping_timeout = 0.0
        self.ping_timer: Timer | None = None
        self.frameworks: dict[str, Framework] = {}
        self.updates = Updates(clock, self._forward)

    @property
    def id(self) -> str:
        return unwrap(self.info, "id")

    @property
    def pid(self) -> str:
        return f"slave(1)@{self.flags.ip}:{self.flags.port}"

    def executors(self) -> list[Executor]:
        return [executor for framework in self.frameworks.values()
                for executor in framework.executors.values()]

    def tell_master(self, kind: str, **body: object) -> None:
        if self.link:
            self.link.send({"type": kind, **body})

    def _forward(self, framework_id: str, status: Json) -> None:
        task_id, framework = unwrap(status, "task_id"), self.frameworks.get(framework_id)
        executor = framework.executor_of(task_id) if framework else None
        task = executor.tasks.get(task_id, {}) if executor else {}
        task.update(status_update_state=status["state"], status_update_uuid=status["uuid"])
        self.tell_master("update", framework_id=framework_id, status=status,
                         latest_state=task.get("state", status["state"]))

    def save(self) -> None:
        """Queued tasks are saved as staging ones, so a restart drops them as Mesos does."""
        if self.id and self.phase != "terminating":
            self.checkpoint.save({"info": self.info, "frameworks": [{
                "info": framework.info,
                "updates": self.updates.save(framework.id),
                "executors": [
                    {name: getattr(executor, name) for name in (
                        "info", "container_id", "sandbox", "is_command", "pid", "ever_reported")}
                    | {"tasks": executor.all_tasks()}
                    for executor in framework.executors.values()],
            } for framework in self.frameworks.values() if framework.info["checkpoint"]]})
