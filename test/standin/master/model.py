"""What the master knows. The other modules of this package are functions on it."""

import itertools
import logging
import socket
import uuid
from collections import Counter, deque
from dataclasses import dataclass, field
from pathlib import Path

from ..channel import Channel
from ..clock import Clock, Timer
from ..flags import CommonFlags, Seconds
from ..messages import VERSION, Json, has_capability, is_live, tagged, unwrap
from ..program import StateFile
from ..resources import Resources

HEARTBEAT_SECONDS = 15.0


@dataclass
class MasterFlags(CommonFlags):
    port: int = 5050
    registry: str = "replicated_log"
    allocation_interval: Seconds = Seconds(1)
    offer_timeout: Seconds = Seconds(0)
    agent_ping_timeout: Seconds = Seconds(15)
    max_agent_ping_timeouts: int = 5
    agent_reregister_timeout: Seconds = Seconds(600)
    authenticate_http_frameworks: bool = False
    authenticate_http_readwrite: bool = False
    credentials: str = ""  # The path of a file in Mesos's JSON form.
    roles: str = ""
    root_submissions: bool = True
    # The rest are accepted and change nothing.
    authorizers: str = "local"
    cluster: str = ""
    http_framework_authenticators: str = ""
    quorum: int = 1
    webui_dir: str = ""
    registry_fetch_timeout: Seconds = Seconds(60)
    registry_store_timeout: Seconds = Seconds(20)


@dataclass(eq=False)
class Agent:
    info: Json
    ip: str
    link: Channel
    registered_at: float
    reregistered_at: float | None = None
    missed_pings: int = 0
    deactivated: bool = False
    draining: bool = False  # Or drained.
    # The keys are a framework id and an executor id or task id.
    executors: dict[tuple[str, str], Json] = field(default_factory=dict)
    tasks: dict[tuple[str, str], Json] = field(default_factory=dict)
    killed: set[tuple[str, str]] = field(default_factory=set)

    @property
    def id(self) -> str:
        return unwrap(self.info, "id")

    @property
    def pid(self) -> str:
        return f"slave(1)@{self.ip}:{self.info['port']}"

    def used(self, framework_id: str | None = None) -> Resources:
        live = [item for item in self.tasks.items() if is_live(item[1])]
        return Resources.of(*(message for key, message in [*self.executors.items(), *live]
                              if framework_id in (None, key[0])))


@dataclass(eq=False)
class Filter:
    """Resources that a framework does not want to see again for a while."""

    role: str
    agent_id: str
    resources: Resources


@dataclass(eq=False)
class Framework:
    info: Json
    registered_at: float = 0.0
    reregistered_at: float | None = None
    removed_at: float | None = None
    # None while the framework is known only from agents, after a restart of the master.
    stream: Channel | None = None
    stream_id: str = ""
    failover_timer: Timer | None = None
    suppressed: set[str] = field(default_factory=set)
    filters: list[Filter] = field(default_factory=list)
    unreachable_tasks: dict[str, Json] = field(default_factory=dict)
    completed_tasks: deque[Json] = field(default_factory=lambda: deque(maxlen=1000))

    @property
    def id(self) -> str:
        return unwrap(self.info, "id")

    @property
    def connected(self) -> bool:
        return self.stream is not None and self.stream.is_open

    @property
    def roles(self) -> list[str]:
        return roles_of(self.info)

    def send(self, kind: str, **body: object) -> None:
        if self.stream:
            self.stream.send(tagged(kind, **body))

    def send_status(self, status: Json) -> None:
        logging.info("Task %s is %s %s", unwrap(status, "task_id"), status["state"],
                     status.get("message", ""))
        self.send("UPDATE", status=status)


def roles_of(framework_info: Json) -> list[str]:
    if has_capability(framework_info, "MULTI_ROLE"):
        return list(framework_info.get("roles", []))
    return [framework_info.get("role", "*")]


@dataclass(eq=False)
class Offer:
    id: str
    framework: Framework
    agent: Agent
    role: str
    resources: Resources


class Master:
    def __init__(self, flags: MasterFlags, clock: Clock) -> None:
        self.flags = flags
        self.clock = clock
        self.id = str(uuid.uuid4())
        self.started_at = clock.now()
        self.frameworks: dict[str, Framework] = {}
        self.removed_frameworks: dict[str, Framework] = {}
        self.offers: dict[str, Offer] = {}
        self.allocation_due = False
        self.maintenance_schedule: Json = {}
        # How often each role or framework id was given resources, which breaks ties.
        self.allocations: Counter[str] = Counter()
        self.operator_streams: list[Channel] = []
        self.framework_ids = (f"{self.id}-{number:04}" for number in itertools.count())
        self.agent_ids = (f"{self.id}-S{number}" for number in itertools.count())
        self.offer_ids = (f"{self.id}-O{number}" for number in itertools.count())

        self.agents: dict[str, Agent] = {}
        self._registry = StateFile(Path(flags.work_dir, "registry.json"))
        saved = (flags.registry != "in_memory" and self._registry.load()) or {}
        # Agents that the previous master had admitted, and that have not come back yet.
        self.awaited_agents: dict[str, Json] = saved.get("admitted", {})
        self.unreachable_since: dict[str, float] = saved.get("unreachable", {})
        self.gone_agents: list[str] = saved.get("gone", [])

    def save_registry(self) -> None:
        admitted = self.awaited_agents | {agent.id: agent.info for agent in self.agents.values()}
        self._registry.save(
            {"admitted": admitted, "unreachable": self.unreachable_since, "gone": self.gone_agents})

    @property
    def info(self) -> Json:
        flags = self.flags
        return {
            "id": self.id,
            "ip": int.from_bytes(socket.inet_aton(flags.ip), "little"),
            "port": flags.port,
            "pid": f"master@{flags.ip}:{flags.port}",
            "hostname": flags.hostname,
            "version": VERSION,
            "address": {"hostname": flags.hostname, "ip": flags.ip, "port": flags.port},
            "capabilities": [{"type": name}
                             for name in ("AGENT_UPDATE", "AGENT_DRAINING", "QUOTA_V2")],
        }

    def tasks_of(self, framework: Framework) -> list[Json]:
        return [task for agent in self.agents.values()
                for key, task in agent.tasks.items() if key[0] == framework.id]

    def find_task(self, framework: Framework, task_id: str) -> Json | None:
        key = (framework.id, task_id)
        return next((agent.tasks[key] for agent in self.agents.values() if key in agent.tasks),
                    None)

    def offered(self, holder: Agent | Framework) -> Resources:
        return Resources.total(offer.resources for offer in self.offers.values()
                               if holder in (offer.agent, offer.framework))

    def publish(self, kind: str, **body: object) -> None:
        """Tells the subscribers of the operator API."""
        self.operator_streams = [stream for stream in self.operator_streams if stream.is_open]
        for stream in self.operator_streams:
            stream.send(tagged(kind, **body))
