"""A host that can run pods."""

from pathlib import Path

from . import network
from .cgroups import Cgroup
from .commands import Argument, require_program
from .docker import SOCKET_NAME, Docker
from .host import Host

_HIDE_VAR = """
cd "$1"
mount -t tmpfs tmpfs /var/lib
mkdir "$1"
mount --no-canonicalize --rbind . "$1"
# New mounts must not be copied to the hidden original, where nothing could unmount them.
mount --make-rslave --make-rshared "$1"
"""


class Node(Host):
    """Has `docker` once that is started. `runtime_dir` is its /run/minion, seen from outside."""

    docker: Docker

    def __init__(self, name: str, number: int, switch: Host, directory: Path, cgroup: Cgroup, *,
                 far: bool = False) -> None:
        self.host_dir = directory / "minion-host"  # Host's constructor runs commands here.
        super().__init__(name, network.node_address(number, far), directory, cgroup)
        self.runtime_dir = self.run_dir / "minion"
        self.docker_endpoint = f"unix://{self.run_dir / SOCKET_NAME}"
        self.docker_config = directory / "docker-config.json"
        self._number = number
        self.switch = switch
        self.port = f"node{number}"
        network.plug_in(switch, self, self.port)

    def wrapper(self) -> list[Argument]:
        """The nodes share the machine's /var/lib, so each has a --host-dir of its own."""
        return [*super().wrapper(), "env", f"MINION_HOST_DIR={self.host_dir}"]

    def start_docker(self, *flags: Argument, cgroup_driver: str = "cgroupfs") -> Docker:
        self.docker = Docker(self, network.docker_bridge(self._number),
                             cgroup_driver=cgroup_driver, flags=flags)
        return self.docker

    def hide_var(self) -> None:
        """Gives this node a /var/lib that holds only the cluster."""
        self.run("sh", "-ec", _HIDE_VAR, "sh", self.directory.parent)

    def hide_program(self, name: str) -> None:
        """As if the program were not installed on this node."""
        self.run("mount", "--bind", "/dev/null", require_program(name, name).resolve())

    def disconnect(self) -> None:
        """Drops all traffic between this node and the other hosts, without telling either side."""
        self.switch.run("ip", "link", "set", self.port, "nomaster")

    def reconnect(self) -> None:
        self.switch.run("ip", "link", "set", self.port, "master", "br0")
