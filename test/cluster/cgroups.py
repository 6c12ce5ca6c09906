"""The cgroups that hold a cluster, on v1, hybrid and v2 hosts.

A cluster has the same path in every hierarchy, because Mesos and Docker take only one. All its
processes start beneath that path, which is how teardown finds them.
"""

import contextlib
import errno
import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from .errors import ClusterError

MOUNT = Path("/sys/fs/cgroup")


def is_v2() -> bool:
    return (MOUNT / "cgroup.controllers").exists()


def systemd_runs() -> bool:
    return Path("/run/systemd/system").is_dir()


def hierarchies() -> list[Path]:
    if is_v2():
        return [MOUNT]
    return sorted(path for path in MOUNT.iterdir()
                  if not path.is_symlink() and (path / "cgroup.procs").exists())


def cgroups_of(pid: int) -> dict[str, PurePosixPath]:
    """A process's cgroup for each controller. The v2 hierarchy has the key ""."""
    lines = Path(f"/proc/{pid}/cgroup").read_text().splitlines()
    return {controller: PurePosixPath(path)
            for _, controllers, path in (line.split(":", 2) for line in lines)
            for controller in controllers.split(",")}


def memory_cgroup_of(pid: int) -> PurePosixPath:
    found = cgroups_of(pid)
    return found.get("memory") or found[""]


@dataclass(frozen=True)
class Cgroup:
    """One path, in all hierarchies."""

    path: PurePosixPath

    def __truediv__(self, name: str) -> "Cgroup":
        return Cgroup(self.path / name)

    def __str__(self) -> str:
        return str(self.path)

    def directory(self, hierarchy: Path) -> Path:
        return hierarchy / self.path.relative_to("/")

    def directories(self) -> list[Path]:
        """This cgroup and all beneath it, in every hierarchy, children first."""
        return [Path(directory) for hierarchy in hierarchies()
                for directory, _, _ in os.walk(self.directory(hierarchy), topdown=False)]

    def create(self) -> None:
        for directory in self._managed_directories():
            # Another cluster's teardown may remove a shared, empty parent between two steps.
            while not directory.is_dir():
                with contextlib.suppress(FileNotFoundError):
                    directory.mkdir(parents=True, exist_ok=True)

    def enable_controllers(self) -> None:
        """On v2, gives the children every controller. This cgroup can then hold no process."""
        if not is_v2():
            return
        directory = self.directory(MOUNT)
        available = (directory / "cgroup.controllers").read_text().split()
        try:
            if not {"cpu", "memory"} <= set(available):
                raise OSError(errno.ENOENT, "it lacks the cpu or the memory controller")
            (directory / "cgroup.subtree_control").write_text(
                " ".join(f"+{name}" for name in available))
        except OSError as error:
            raise ClusterError(
                f"cannot enable controllers beneath {directory}: {error.strerror}; on cgroup v2 "
                "run the cluster on a host with systemd, or from the root cgroup") from None

    def scale_cpu_weight(self, factor: int) -> None:
        """While the processors are busy, it gets `factor` times the CPU time of each sibling."""
        if is_v2():
            (self.directory(MOUNT) / "cpu.weight").write_text(str(100 * factor))
        else:
            (self.directory(MOUNT / "cpu") / "cpu.shares").write_text(str(1024 * factor))

    def procs_files(self) -> list[Path]:
        """The files to which a process writes its pid to join this cgroup."""
        return [directory / "cgroup.procs" for directory in self._managed_directories()]

    def holds(self, pid: int) -> bool:
        """Whether the process is in or beneath this cgroup, in any hierarchy."""
        try:
            return any(path.is_relative_to(self.path) for path in cgroups_of(pid).values())
        except (FileNotFoundError, ProcessLookupError):
            return False

    def thaw(self) -> None:
        """A process that v1 has frozen does not die until it is thawed."""
        for directory, _, _ in os.walk(self.directory(MOUNT / "freezer")):
            with contextlib.suppress(OSError):
                Path(directory, "freezer.state").write_text("THAWED")

    def remove(self) -> None:
        """Removes the whole tree. Raises OSError while a process is in it."""
        for directory in self.directories():
            with contextlib.suppress(FileNotFoundError):
                directory.rmdir()

    def borrowed_parents(self) -> list[Path]:
        """Ancestors that exist only to give every hierarchy the same path, children first.

        They are found from the caller's own cgroups, so only the process that creates this cgroup
        gets the right answer.
        """
        own = cgroups_of(os.getpid())
        parents = []
        for hierarchy in hierarchies():
            name = hierarchy.name.split(",")[0]
            home = next(own[key] for key in (name, f"name={name}", "") if key in own)
            parents += [Cgroup(parent).directory(hierarchy) for parent in self.path.parents
                        if not home.is_relative_to(parent)]
        return parents

    def _managed_directories(self) -> list[Path]:
        # A v1 cpuset takes no process until it is given CPUs. Docker sets up those it needs.
        return [self.directory(hierarchy) for hierarchy in hierarchies()
                if hierarchy.name != "cpuset"]
