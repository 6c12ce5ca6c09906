"""The file from which a later process can enter a cluster or remove it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path, PurePosixPath

from .cgroups import Cgroup
from .errors import ClusterError
from .processes import Process, own_pid_namespace

VERSION = 1
FILE_NAME = "state.json"

# Only root may write here: teardown acts on what it reads. The path is short because sockets
# live beneath it.
_PARENT = Path("/var/lib")
_PREFIX = "minion-cluster-"


def cluster_directory(name: str) -> Path:
    return _PARENT / f"{_PREFIX}{name}"


def cluster_directories() -> list[Path]:
    return sorted(_PARENT.glob(f"{_PREFIX}*"))


@dataclass
class State:
    """It is saved before its cgroup is made, so a crash leaves no cgroup unrecorded."""

    cgroup: Cgroup
    borrowed_parents: list[Path]
    # The process that must remove the cluster. None if the cluster is meant to outlive its maker.
    owner: Process | None
    # The process that keeps each host's namespaces alive.
    holders: dict[str, Process] = field(default_factory=dict)
    # The PID namespace to which the pids above belong.
    pid_namespace: str = field(default_factory=own_pid_namespace)

    @property
    def abandoned(self) -> bool:
        """Always false in another PID namespace, where a live owner would look dead."""
        return (self.owner is not None and self.pid_namespace == own_pid_namespace()
                and not self.owner.alive)

    def save(self, directory: Path) -> None:
        draft = directory / f"{FILE_NAME}.new"
        draft.write_text(json.dumps({
            "version": VERSION,
            "cgroup": str(self.cgroup),
            "borrowed_parents": list(map(str, self.borrowed_parents)),
            "owner": asdict(self.owner) if self.owner else None,
            "holders": {name: asdict(holder) for name, holder in self.holders.items()},
            "pid_namespace": self.pid_namespace,
        }, indent=2))
        draft.replace(directory / FILE_NAME)

    @staticmethod
    def load(directory: Path) -> "State | None":
        """Returns None if the process that made the cluster died before it saved the state."""
        path = directory / FILE_NAME
        try:
            saved = json.loads(path.read_text())
            if saved["version"] != VERSION:
                raise ValueError(f"it has version {saved['version']}, not {VERSION}")
            cgroup = PurePosixPath(saved["cgroup"])
            # Teardown kills all that is in this cgroup.
            if cgroup.name.removesuffix(".scope") != directory.name:
                raise ValueError(f"the cgroup {cgroup} is not this cluster's")
            return State(Cgroup(cgroup), list(map(Path, saved["borrowed_parents"])),
                         Process(**saved["owner"]) if saved["owner"] else None,
                         {name: Process(**holder) for name, holder in saved["holders"].items()},
                         saved["pid_namespace"])
        except FileNotFoundError:
            return None
        except (ValueError, KeyError, TypeError) as error:
            raise ClusterError(f"cannot use {path}: {error}; remove the cluster with the checkout "
                               f"that made it, or reboot and delete {directory}") from None
