"""Containers as real processes: sandbox, fetch, fork, cgroups and destruction."""

import asyncio
import contextlib
import json
import logging
import os
import pwd
import signal
import subprocess
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from .. import program
from ..flags import Fatal, format_duration
from ..messages import Json
from .cgroups import Cgroups
from .cgroups_v1 import CgroupsV1
from .cgroups_v2 import CgroupsV2
from .containers import Launch, Limits, OnEnded, Termination
from .fetcher import Fetcher
from .settings import AgentFlags

_INIT = Path(__file__).with_name("container_init.py")
# Each isolator that is modelled, with the cgroup controller that it uses.
_ISOLATORS = {"posix/cpu": "", "posix/mem": "", "filesystem/posix": "", "filesystem/linux": "",
              "cgroups/cpu": "cpu", "cgroups/mem": "memory"}


@dataclass
class _Container:
    id: str
    pid: int
    on_ended: OnEnded
    process: subprocess.Popen[bytes] | None = None
    exited: asyncio.Event = field(default_factory=asyncio.Event)
    destroying: bool = False
    cause: Json = field(default_factory=dict)
    stop_watching: Callable[[], None] = lambda: None


class Containerizer:
    def __init__(self, flags: AgentFlags) -> None:
        isolators = set(flags.isolation.split(","))
        if unknown := isolators - set(_ISOLATORS):
            raise Fatal(f"Unknown or unsupported isolator '{min(unknown)}'")
        if flags.launcher not in ("linux", "posix"):
            raise Fatal(f"Unknown or unsupported launcher: {flags.launcher}")
        self._flags = flags
        self._own_mounts = "filesystem/linux" in isolators
        if self._own_mounts and flags.launcher != "linux":
            raise Fatal("'filesystem/linux' isolator requires 'linux' launcher")
        self._controllers = {_ISOLATORS[name] for name in isolators} - {""}
        self._cgroups: Cgroups | None = None
        if self._controllers or flags.launcher == "linux":
            unified = Path(flags.cgroups_hierarchy, "cgroup.controllers").exists()
            self._cgroups = (CgroupsV2 if unified else CgroupsV1)(flags, self._controllers)
        self._statuses = Path(flags.runtime_dir or flags.work_dir, "containers").absolute()
        self._statuses.mkdir(parents=True, exist_ok=True)
        self._fetcher = Fetcher(Path(flags.fetcher_cache_dir or flags.work_dir, "fetched"),
                                flags.fetcher_stall_timeout)
        self._containers: dict[str, _Container] = {}

    def make_sandbox(self, sandbox: Path, user: str | None) -> None:
        sandbox.mkdir(mode=0o750, parents=True)
        try:
            _give(sandbox, user)
        except (KeyError, OSError) as error:
            sandbox.rmdir()
            cause = f"No such user '{user}'" if isinstance(error, KeyError) else error
            raise OSError(f"Failed to chown directory to '{user}': {cause}") from error
        sandbox.with_name("latest").unlink(missing_ok=True)
        sandbox.with_name("latest").symlink_to(sandbox)

    def launch(self, launch: Launch, on_ended: OnEnded) -> int:
        with open(launch.sandbox / "stdout", "a") as stdout, \
                open(launch.sandbox / "stderr", "a") as stderr:
            process = subprocess.Popen(
                [sys.executable, "-IS", _INIT, self._statuses / launch.container_id],
                stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, cwd=launch.sandbox,
                start_new_session=True)
        container = _Container(launch.container_id, process.pid, on_ended, process)
        self._containers[container.id] = container
        self._watch_exit(container)
        program.start(self._prepare(container, launch))
        return process.pid

    async def _prepare(self, container: _Container, launch: Launch) -> None:
        """The top process waits for this, and exits if its input closes with no command."""
        assert container.process and container.process.stdin
        command = launch.command
        program_name, arguments = command.get("value", ""), command.get("arguments", [""])
        if command["shell"]:
            program_name, arguments = "sh", ["sh", "-c", program_name]
        with contextlib.suppress(BrokenPipeError), container.process.stdin as orders:
            try:
                cgroups = self._cgroups.create(container.id, launch.limits) if self._cgroups else []
                self._watch_memory(container)
                if not await asyncio.to_thread(self._fetcher.fetch, command.get("uris", []),
                                               launch.sandbox, launch.user):
                    raise OSError(f"Failed to fetch all URIs for container '{container.id}': "
                                  "exited with status 1")
                _give(launch.sandbox, launch.user)
            except OSError as error:
                container.cause = {"reason": "REASON_CONTAINER_LAUNCH_FAILED",
                                   "message": f"Failed to launch container: {error}"}
                return
            if not container.destroying:
                orders.write(json.dumps({
                    "program": program_name, "arguments": arguments, "user": launch.user,
                    "environment": launch.environment, "own_mounts": self._own_mounts,
                    "cgroups": [str(cgroup) for cgroup in cgroups]}).encode())
                launch.on_started()

    def adopt(self, container_id: str, pid: int, on_ended: OnEnded) -> None:
        container = self._containers[container_id] = _Container(container_id, pid, on_ended)
        with contextlib.suppress(OSError):
            # The pid may belong to another process by now.
            if container_id in Path(f"/proc/{pid}/cmdline").read_text(errors="replace"):
                self._watch_memory(container)
                self._watch_exit(container)
                return
        container.exited.set()
        self.destroy(container_id)

    def _watch_exit(self, container: _Container) -> None:
        loop, handle = asyncio.get_running_loop(), os.pidfd_open(container.pid)

        def exited() -> None:
            loop.remove_reader(handle)
            os.close(handle)
            if container.process:
                container.process.wait()
            container.exited.set()
            self.destroy(container.id)

        loop.add_reader(handle, exited)

    def _watch_memory(self, container: _Container) -> None:
        def on_oom(used: float, message: str) -> None:
            container.cause = {
                "state": "TASK_FAILED", "reason": "REASON_CONTAINER_LIMITATION_MEMORY",
                "message": message, "limitation": {"resources": [
                    {"name": "mem", "type": "SCALAR", "scalar": {"value": used}}]}}
            self.destroy(container.id)

        if self._cgroups and "memory" in self._controllers:
            container.stop_watching = self._cgroups.watch_memory(container.id, on_oom)

    def remove_orphans(self) -> None:
        for name in self._cgroups.orphans(set(self._containers)) if self._cgroups else []:
            logging.info("Cleaning up orphan container %s", name)
            orphan = _Container(name, 0, lambda termination: None)
            orphan.exited.set()
            program.start(self._destroy(orphan))

    def update(self, container_id: str, limits: Limits) -> bool:
        container = self._containers.get(container_id)
        if self._cgroups and container and not container.destroying:
            try:
                self._cgroups.update(container_id, limits)
            except OSError as error:
                # The kernel refuses a CPU quota of 2^44 µs, a weight above 10,000, and on v1 a
                # quota that is below a child cgroup's or above the parent's.
                container.cause = {
                    "state": "TASK_GONE", "reason": "REASON_CONTAINER_UPDATE_FAILED",
                    "message": f"Failed to update resources for container: {error}"}
                self.destroy(container_id)
        return not container or container.cause.get("reason") != "REASON_CONTAINER_UPDATE_FAILED"

    def destroy(self, container_id: str) -> None:
        container = self._containers.get(container_id)
        if container and not container.destroying:
            container.destroying = True
            program.start(self._destroy(container))

    async def _destroy(self, container: _Container) -> None:
        timeout = self._flags.cgroups_destroy_timeout
        try:
            async with asyncio.timeout(timeout):
                if self._cgroups:
                    await self._cgroups.kill(container.id)
                if container.pid and (self._flags.launcher == "posix"
                                      or not container.exited.is_set()):
                    _kill_tree(container.pid)
                await container.exited.wait()
                container.stop_watching()
                if self._cgroups:
                    await self._cgroups.remove(container.id)
            termination = Termination(self._take_wait_status(container.id), container.cause)
        except TimeoutError:
            termination = Termination(-1, {"message": (
                "Abnormal executor termination: Failed to clean up an isolator when destroying "
                f"container: Failed to destroy cgroups: Timed out after {format_duration(timeout)}"
            )})
        self._containers.pop(container.id, None)
        container.on_ended(termination)

    def _take_wait_status(self, container_id: str) -> int:
        """A top process that left no status was killed."""
        file = self._statuses / Path(container_id).name
        text = file.read_text() if file.exists() else ""
        file.unlink(missing_ok=True)
        return int(text or signal.SIGKILL)


def _give(sandbox: Path, user: str | None) -> None:
    if user:
        account = pwd.getpwnam(user)
        for path in (sandbox, *sandbox.rglob("*")):
            os.chown(path, account.pw_uid, account.pw_gid, follow_symlinks=False)


def _kill_tree(leader: int) -> None:
    """Kills a session and all its descendants. A daemon that left both survives, as in Mesos."""
    relations = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            _, parent, _, session = stat.read_bytes().rpartition(b")")[2].split()[:4]
            relations[int(stat.parent.name)] = {int(parent), int(session)}
    doomed = {leader}
    while found := {pid for pid, related in relations.items() if related & doomed} - doomed:
        doomed |= found
    for pid in sorted(doomed & relations.keys(), key=lambda pid: pid != leader):
        with contextlib.suppress(ProcessLookupError):
            os.kill(pid, signal.SIGKILL)
