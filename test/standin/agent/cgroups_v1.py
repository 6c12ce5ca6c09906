"""cgroup v1, also on a hybrid host: ROOT/ID in the cpu, cpuacct, memory and freezer hierarchies."""

import asyncio
import contextlib
import os
import signal
from collections.abc import Callable
from pathlib import Path

from ..flags import Fatal
from .cgroups import (CPU_PERIOD, POLL_SECONDS, Cgroups, cpu_quota, memory_bytes, oom_report,
                      remove_subtree, set_control, subtree)
from .containers import Limits
from .settings import AgentFlags


class CgroupsV1(Cgroups):
    def __init__(self, flags: AgentFlags, controllers: set[str]) -> None:
        super().__init__(flags, controllers)
        names = (controllers | ({"cpuacct"} if "cpu" in controllers else set())
                 | ({"freezer"} if flags.launcher == "linux" else set()))
        self._roots = {name: self._make_root(name) for name in names}
        for name in filter(None, flags.agent_subsystems.split(",")):
            own = self._make_root(name) / "slave"
            own.mkdir(exist_ok=True)
            (own / "cgroup.procs").write_text(str(os.getpid()))

    def _make_root(self, controller: str) -> Path:
        # Resolving makes the paths of cpu and cpuacct equal where they share a hierarchy.
        hierarchy = Path(self._flags.cgroups_hierarchy, controller).resolve()
        if not (hierarchy / "cgroup.procs").exists():
            raise Fatal(f"The cgroup controller '{controller}' is not mounted at {hierarchy}")
        root = hierarchy / self._flags.cgroups_root.strip("/")
        root.mkdir(parents=True, exist_ok=True)
        return root

    def create(self, name: str, limits: Limits) -> list[Path]:
        cgroups = [root / name for root in set(self._roots.values())]
        for cgroup in cgroups:
            cgroup.mkdir()
        self.update(name, limits, first=True)
        return cgroups

    def update(self, name: str, limits: Limits, first: bool = False) -> None:
        if "cpu" in self._controllers:
            cgroup = self._roots["cpu"] / name
            set_control(cgroup / "cpu.shares", max(int(1024 * limits.cpus), 2))
            if limits.cpu_limit is not None:
                set_control(cgroup / "cpu.cfs_period_us", CPU_PERIOD)
                set_control(cgroup / "cpu.cfs_quota_us", cpu_quota(limits) or -1)
        if "memory" in self._controllers:
            cgroup = self._roots["memory"] / name
            set_control(cgroup / "memory.soft_limit_in_bytes", memory_bytes(limits.memory))
            file, limit = cgroup / "memory.limit_in_bytes", memory_bytes(limits.memory_limit)
            if first or limit is None or limit > int(file.read_text()):
                set_control(file, limit or -1)

    def watch_memory(self, name: str, on_oom: Callable[[float, str], None]) -> Callable[[], None]:
        cgroup = self._roots["memory"] / name
        loop = asyncio.get_running_loop()
        event = getattr(os, "eventfd")(0)  # The stubs of mypy 1.0 lack it.
        with open(cgroup / "memory.oom_control") as control:
            (cgroup / "cgroup.event_control").write_text(f"{event} {control.fileno()}")

        def fired() -> None:
            loop.remove_reader(event)
            # The kernel also signals when the cgroup is removed.
            with contextlib.suppress(OSError):
                on_oom(*oom_report(cgroup / "memory.limit_in_bytes",
                                   cgroup / "memory.max_usage_in_bytes"))

        def stop() -> None:
            loop.remove_reader(event)
            os.close(event)

        loop.add_reader(event, fired)
        return stop

    async def kill(self, name: str) -> None:
        """Reaches only what is in the freezer hierarchy, and waits until all of it is reaped."""
        if "freezer" not in self._roots:
            return
        killed: list[int] = []
        for cgroup in subtree(self._roots["freezer"] / name):
            # Docker removes a container's cgroup as soon as it sees the container end.
            with contextlib.suppress(OSError):
                killed += await _freeze_and_kill(cgroup)
        while any(os.path.exists(f"/proc/{pid}") for pid in killed):
            await asyncio.sleep(POLL_SECONDS)

    async def remove(self, name: str) -> None:
        await asyncio.gather(*(remove_subtree(root / name) for root in set(self._roots.values())))

    def orphans(self, known: set[str]) -> list[str]:
        """Whatever lies beside a known container, or in a child of it named `mesos`."""
        found = {str(path.relative_to(root)) for root in self._roots.values()
                 for pattern in ("*", *(f"{name}/mesos/*" for name in known))
                 for path in root.glob(pattern) if path.is_dir()}
        return sorted(found - known - {"slave"})


async def _freeze_and_kill(cgroup: Path) -> list[int]:
    state = cgroup / "freezer.state"
    try:
        while state.write_text("FROZEN") and state.read_text().strip() != "FROZEN":
            await asyncio.sleep(POLL_SECONDS)
        pids = [int(pid) for pid in (cgroup / "cgroup.procs").read_text().split()]
        # A process outside the agent's PID namespace is listed as 0.
        for pid in filter(None, pids):
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return pids
    finally:
        state.write_text("THAWED")
