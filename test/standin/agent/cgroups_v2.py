"""cgroup v2: limits on ROOT/ID, and processes in ROOT/ID/leaf."""

import asyncio
import contextlib
import os
import select
from collections.abc import Callable
from pathlib import Path

from ..flags import Fatal
from .cgroups import (CPU_PERIOD, Cgroups, cpu_quota, memory_bytes, oom_report, remove_subtree,
                      set_control, subtree)
from .containers import Limits
from .settings import AgentFlags


def _enable(cgroup: Path, controllers: set[str]) -> None:
    for controller in controllers:
        try:
            (cgroup / "cgroup.subtree_control").write_text(f"+{controller}")
        except OSError as error:
            raise OSError(f"Failed to enable controller '{controller}' in cgroup '{cgroup}': "
                          f"{error.strerror}; enable it in every cgroup above") from error


class CgroupsV2(Cgroups):
    def __init__(self, flags: AgentFlags, controllers: set[str]) -> None:
        super().__init__(flags, controllers)
        self._root = Path(flags.cgroups_hierarchy, flags.cgroups_root.strip("/"))
        self._root.mkdir(parents=True, exist_ok=True)
        if flags.agent_subsystems:
            own = self._root / "agent" / "leaf"
            own.mkdir(parents=True, exist_ok=True)
            _enable(Path(flags.cgroups_hierarchy), set(flags.agent_subsystems.split(",")))
            (own / "cgroup.procs").write_text(str(os.getpid()))

    def create(self, name: str, limits: Limits) -> list[Path]:
        leaf = self._root / name / "leaf"
        leaf.mkdir(parents=True)
        _enable(leaf.parent, self._controllers)
        self.update(name, limits, first=True)
        return [leaf]

    def update(self, name: str, limits: Limits, first: bool = False) -> None:
        cgroup = self._root / name
        if "cpu" in self._controllers:
            set_control(cgroup / "cpu.weight", max(int(100 * limits.cpus), 1))
            set_control(cgroup / "cpu.max", f"{cpu_quota(limits) or 'max'} {CPU_PERIOD}")
        if "memory" in self._controllers:
            set_control(cgroup / "memory.low", memory_bytes(limits.memory))
            # Clusterd's head lowers this too. The releases only raise it, which is more lenient.
            set_control(cgroup / "memory.max", memory_bytes(limits.memory_limit) or "max")

    def watch_memory(self, name: str, on_oom: Callable[[float, str], None]) -> Callable[[], None]:
        """memory.events counts the OOMs of descendants too, so one child's ends the container."""
        cgroup = self._root / name
        events = os.open(cgroup / "memory.events", os.O_RDONLY)
        # The file signals with POLLPRI, which asyncio can wait for only through another epoll.
        loop, poller = asyncio.get_running_loop(), select.epoll()
        poller.register(events, select.EPOLLPRI)

        def changed() -> None:
            with contextlib.suppress(OSError):
                if b"\noom 0\n" in os.pread(events, 4096, 0):
                    return
                on_oom(*oom_report(cgroup / "memory.max", cgroup / "memory.current"))
            loop.remove_reader(poller)

        def stop() -> None:
            loop.remove_reader(poller)
            poller.close()
            os.close(events)

        loop.add_reader(poller, changed)
        return stop

    async def kill(self, name: str) -> None:
        with contextlib.suppress(FileNotFoundError):
            (self._root / name / "cgroup.kill").write_text("1")

    async def remove(self, name: str) -> None:
        await remove_subtree(self._root / name)

    def orphans(self, known: set[str]) -> list[str]:
        """Mesos takes ID/child for a nested container, and looks for that at ID/mesos/child.

        It makes the cgroup that it misses there, but not its parent, and gives up if that fails.
        """
        names = set()
        for cgroup in subtree(self._root)[:-1]:
            parts = str(cgroup.relative_to(self._root)).removesuffix("/leaf").split("/")
            if parts[-1] != "agent":
                names.add("/mesos/".join(part for part in parts if part != "mesos"))
        orphans = sorted(names - known - {""})
        for name in orphans:
            try:
                (self._root / name).mkdir(exist_ok=True)
            except OSError as error:
                raise Fatal("Failed to recover orphan containers: Failed to create cgroup "
                            f"'{self._flags.cgroups_root}/{name}': {error.strerror}") from error
        return orphans
