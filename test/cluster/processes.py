"""Telling processes apart although the kernel reuses their numbers."""

import contextlib
import os
import signal
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

_BOOT_ID = Path("/proc/sys/kernel/random/boot_id").read_text().strip()


@dataclass(frozen=True)
class Process:
    """One particular process: a later one with the same pid does not compare equal."""

    pid: int
    start_time: int
    boot_id: str

    @staticmethod
    def find(pid: int) -> "Process | None":
        """The live process that has this pid now. A zombie is not live."""
        found = _inspect(pid)
        return found[0] if found else None

    @property
    def alive(self) -> bool:
        return Process.find(self.pid) == self

    def kill(self) -> None:
        with contextlib.suppress(ProcessLookupError):
            # The descriptor pins the process, so the check cannot go stale before the signal.
            descriptor = os.pidfd_open(self.pid)
            try:
                if self.alive:
                    signal.pidfd_send_signal(descriptor, signal.SIGKILL)
            finally:
                os.close(descriptor)


def _inspect(pid: int) -> tuple[Process, int] | None:
    """A live process and the pid of its parent."""
    try:
        fields = Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    state, parent, threads, start_time = fields[0], fields[1], fields[17], fields[19]
    # The first thread shows as a zombie while the others still run.
    if state in (b"Z", b"X") and int(threads) <= 1:
        return None
    return Process(pid, int(start_time), _BOOT_ID), int(parent)


def process_table() -> dict[Process, int]:
    """Every live process, with the pid of its parent."""
    found = (_inspect(int(entry)) for entry in os.listdir("/proc") if entry.isdigit())
    return dict(entry for entry in found if entry)


def with_descendants(roots: Iterable[Process], table: dict[Process, int]) -> set[Process]:
    family = set(roots)
    generation = set(family)
    while generation:
        parents = {process.pid: process for process in generation}
        generation = {child for child, parent in table.items()
                      if parent in parents and child.start_time >= parents[parent].start_time}
        generation -= family
        family |= generation
    return family


def own_pid_namespace() -> str:
    return os.readlink("/proc/self/ns/pid")


def has_become_sleep(pid: int) -> bool:
    """Whether a wrapper such as unshare has done its work and gone on to exec `sleep`."""
    return Path(f"/proc/{pid}/comm").read_text() == "sleep\n"
