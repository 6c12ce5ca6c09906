"""Removing a cluster, from any process and in whatever state it was left."""

import contextlib
import fcntl
import os
import re
import shutil
from pathlib import Path

from .cgroups import Cgroup, systemd_runs
from .commands import run
from .errors import ClusterError
from .processes import Process, process_table, with_descendants
from .state import FILE_NAME, State, cluster_directories
from .waiting import wait_for


def remove_cluster(directory: Path) -> None:
    """May be interrupted and run again: every step can be repeated, and the state file goes last.

    Namespaces, with their links, firewall rules and mounts, end with their last process.
    """
    try:
        lock = os.open(directory, os.O_RDONLY | os.O_DIRECTORY)
    except FileNotFoundError:
        return
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not directory.exists():
            return
        if state := State.load(directory):
            _remove_cgroups(state)
        for mount in reversed(mounts_beneath(directory)):
            run("umount", "--lazy", mount, check=False)
        if left := mounts_beneath(directory):
            raise ClusterError(f"cannot unmount {left[-1]}; unmount it and try again")
        for entry in directory.iterdir():
            if entry.is_dir() and not entry.is_symlink():
                shutil.rmtree(entry)
            elif entry.name != FILE_NAME:
                entry.unlink()
        shutil.rmtree(directory)
    finally:
        os.close(lock)


def remove_abandoned_clusters() -> None:
    """Removes the clusters of test runs that were killed before they could clean up."""
    for directory in cluster_directories():
        try:
            state = State.load(directory)
        except ClusterError:
            continue
        if state and state.abandoned:
            remove_cluster(directory)


def kill_all(cgroup: Cgroup) -> None:
    """Kills the cgroup's processes and their descendants, which may be outside it: Docker's
    systemd driver puts containers in scopes of their own."""
    doomed: set[Process] = set()

    def kill_survivors() -> list[int]:
        table = process_table()
        members = {process for process in table if process in doomed or cgroup.holds(process.pid)}
        survivors = with_descendants(members, table)
        if any(process.pid == os.getpid() for process in survivors):
            raise ClusterError("a cluster cannot be removed from inside; leave its host first")
        doomed.update(survivors)
        for process in survivors:
            process.kill()
        cgroup.thaw()
        return sorted(process.pid for process in survivors)

    wait_for(f"the processes in {cgroup} to end", kill_survivors, until=lambda pids: not pids)


def mounts_beneath(directory: Path) -> list[Path]:
    def unescape(text: str) -> str:
        return re.sub(r"\\([0-7]{3})", lambda match: chr(int(match[1], 8)), text)

    lines = os.fsdecode(Path("/proc/self/mountinfo").read_bytes()).splitlines()
    points = (Path(unescape(line.split(" ")[4])) for line in lines)
    return [point for point in points if point.is_relative_to(directory.resolve())]


def _remove_cgroups(state: State) -> None:
    def remove() -> bool:
        kill_all(state.cgroup)
        state.cgroup.remove()
        return True

    wait_for(f"the cgroup {state.cgroup} to be removed", remove)
    if state.cgroup.path.suffix == ".scope" and systemd_runs():
        for verb in ("stop", "reset-failed"):
            run("systemctl", verb, state.cgroup.path.name, check=False)
    for parent in state.borrowed_parents:
        # This fails while another cluster uses the parent. That cluster removes it later.
        with contextlib.suppress(OSError):
            parent.rmdir()
