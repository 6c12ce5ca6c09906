"""What the agent asks of the host. The containerizer does it; a replay uses a fake."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ..messages import Json


@dataclass
class Limits:
    """Of an executor and its tasks together. Memory is in MiB, and a limit may be infinite."""

    cpus: float
    memory: float
    cpu_limit: float | None
    memory_limit: float


@dataclass
class Launch:
    container_id: str
    sandbox: Path
    user: str | None
    command: Json
    environment: dict[str, str]
    limits: Limits
    on_started: Callable[[], object]


@dataclass
class Termination:
    wait_status: int
    # Fields for the final update of each task, if there is more to say than that it ended.
    cause: Json = field(default_factory=dict)


OnEnded = Callable[[Termination], object]


class Containers(Protocol):
    def make_sandbox(self, sandbox: Path, user: str | None) -> None:
        """Raises OSError."""

    def launch(self, launch: Launch, on_ended: OnEnded) -> int:
        """Returns the pid of the container's top process."""

    def adopt(self, container_id: str, pid: int, on_ended: OnEnded) -> None:
        """Takes back a container of the previous agent, alive or not."""

    def remove_orphans(self) -> None: ...

    def update(self, container_id: str, limits: Limits) -> bool:
        """Tells whether it worked. If not, the container is destroyed."""

    def destroy(self, container_id: str) -> None: ...
