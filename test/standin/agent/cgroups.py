"""What the two cgroup versions have in common."""

import asyncio
import contextlib
import errno
import math
import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path

from ..flags import Fatal
from .containers import Limits
from .settings import AgentFlags

CPU_PERIOD = 100_000
POLL_SECONDS = 0.05


class Cgroups(ABC):
    """A container is named by its cgroup's path below --cgroups_root."""

    def __init__(self, flags: AgentFlags, controllers: set[str]) -> None:
        if os.geteuid() != 0:
            raise Fatal("The Linux launcher and the cgroups isolators need root; "
                        "use --launcher=posix --isolation=posix/cpu,posix/mem")
        self._flags = flags
        self._controllers = controllers

    @abstractmethod
    def create(self, name: str, limits: Limits) -> list[Path]:
        """Returns the cgroups that the container's top process must join."""

    @abstractmethod
    def update(self, name: str, limits: Limits, first: bool = False) -> None: ...

    @abstractmethod
    def watch_memory(self, name: str, on_oom: Callable[[float, str], None]) -> Callable[[], None]:
        """Reports the peak in MiB and a message. Returns the function that ends the watch."""

    @abstractmethod
    async def kill(self, name: str) -> None: ...

    @abstractmethod
    async def remove(self, name: str) -> None:
        """Waits for as long as a process is left anywhere below."""

    @abstractmethod
    def orphans(self, known: set[str]) -> list[str]:
        """The cgroups that a starting agent treats as orphaned containers."""


def cpu_quota(limits: Limits) -> int | None:
    if limits.cpu_limit is None or math.isinf(limits.cpu_limit):
        return None
    # Mesos counts nanoseconds in 64 bits. On x86-64 a larger number turns negative.
    nanoseconds = limits.cpu_limit * CPU_PERIOD * 1000
    return max(round(nanoseconds / 1000) if nanoseconds < 2**63 else 0, 1000)


def memory_bytes(mebibytes: float) -> int | None:
    """Mesos counts bytes in 64 bits, which wrap round."""
    return None if math.isinf(mebibytes) else max((int(mebibytes) << 20) % 2**64, 32 << 20)


def set_control(file: Path, value: object) -> None:
    try:
        file.write_text(str(value))
    except OSError as error:
        raise OSError(f"Failed to update '{file.name}': {error.strerror}") from error


def oom_report(limit: Path, peak: Path) -> tuple[float, str]:
    """A parent's OOM is reported too, so the limit may be "max"."""
    allowed, used = (int(file.read_text().replace("max", "0")) >> 20 for file in (limit, peak))
    statistics = limit.with_name("memory.stat").read_text()
    return float(used), (f"Memory limit exceeded: Requested: {allowed}MB Maximum Used: {used}MB\n\n"
                         f"MEMORY STATISTICS: \n{statistics}\n")


def subtree(cgroup: Path) -> list[Path]:
    """The cgroup and all below it, children first. Empty if it does not exist."""
    return [Path(path) for path, _, _ in os.walk(cgroup, topdown=False)]


async def remove_subtree(cgroup: Path) -> None:
    while members := subtree(cgroup):
        try:
            for member in members:
                with contextlib.suppress(FileNotFoundError):
                    member.rmdir()
        except OSError as error:
            if error.errno != errno.EBUSY:
                raise
            await asyncio.sleep(POLL_SECONDS)
