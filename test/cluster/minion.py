"""Minion's own two programs, as daemons of the cluster."""

import json
import os
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from .commands import REPOSITORY, Argument, merge_flags
from .daemon import Daemon
from .errors import ClusterError
from .host import Host
from .mesos import Master
from .node import Node
from .web import Json

# How full the machine's disk is must not decide a test, or keep the quickstart's pods away.
WITHOUT_DISK_THRESHOLDS = {"MINION_EVICTION_HARD": "memory.available<100Mi",
                           "MINION_IMAGE_GC_HIGH_THRESHOLD": "100"}


def binary(name: str) -> Path:
    """`minion` or `minion-scheduler`, from MINION_BIN_DIR or else the release build."""
    directory = os.environ.get("MINION_BIN_DIR") or REPOSITORY / "build" / "release" / "bin"
    path = Path(directory, name).absolute()
    if not (path.is_file() and os.access(path, os.X_OK)):
        raise ClusterError(f"there is no program {path}; run packaging/build, or set "
                           "MINION_BIN_DIR to the directory that has it")
    return path


def minion_status(node: Node) -> list[Json]:
    """The instances that `minion status --json` reports on a node, healthy or not."""
    result = node.run(binary("minion"), "status", "--json", f"--runtime-dir={node.runtime_dir}",
                      check=False)
    try:
        return list(json.loads(result.stdout)["instances"])
    except ValueError:
        raise LookupError(f"minion status printed: {result.stdout}{result.stderr}") from None


def is_sanitized() -> bool:
    """AddressSanitizer alone needs several times an executor's usual memory."""
    with binary("minion").open("rb") as program:
        return b"libasan.so" in program.read(1 << 20)


class Scheduler(Daemon):
    """Is ready once it listens and the master has an active framework."""

    def __init__(self, host: Host, master: Master, kubeconfig: Path,
                 flags: Sequence[Argument] = (), *, port: int = 10251,
                 program: Path | None = None) -> None:
        self.host = host
        self.port = port
        self.url = f"http://{host.address}:{port}"
        self._master = master
        command = merge_flags([
            program or binary("minion-scheduler"), f"--kubeconfig={kubeconfig}",
            f"--mesos-master={master.address}", f"--address={host.address}",
            f"--port={port}", *(["--mesos-executor-mem=2Gi"] if is_sanitized() else [])], flags)
        super().__init__("minion-scheduler", command, host.new_log("minion-scheduler"),
                         wrapper=host.wrapper(), ready=self._subscribed)

    def command_line(self, command: str, *flags: Argument) -> list[Argument]:
        """For one of the operator's commands, such as "roll", against this scheduler's cluster."""
        shared = ("--kubeconfig=", "--scheduler-name=", "--mesos-master=",
                  "--mesos-authentication-")
        settings = [word for word in self.command if word.startswith(shared)]
        return [self.command[0], command, *merge_flags(settings, flags)]

    def _subscribed(self) -> bool:
        self.host.connect(self.host.address, self.port).close()
        return any(framework.get("active") for framework in self._master.frameworks())


class Minion(Daemon):
    """`minion run` without Mesos. Is ready once `minion status` reports an instance on the node."""

    def __init__(self, node: Node, flags: Sequence[Argument] = (), *,
                 env: Mapping[str, str] | None = None, wrapper: Sequence[Argument] = (),
                 program: Path | None = None) -> None:
        self.node = node
        self.root_dir = Path(tempfile.mkdtemp(prefix="minion-", dir=node.directory))
        self.cgroup = node.cgroup / "pods"
        self.cgroup.create()
        self.cgroup.enable_controllers()
        command = merge_flags([
            program or binary("minion"), "run", f"--root-dir={self.root_dir}",
            f"--runtime-dir={node.runtime_dir}", f"--docker-endpoint={node.docker_endpoint}",
            f"--hostname-override={node.name}", f"--node-ip={node.address}",
            f"--cgroup-root={self.cgroup}", f"--docker-config={node.docker_config}"], flags)
        super().__init__(f"minion on {node.name}", command, node.new_log("minion"),
                         wrapper=[*node.wrapper(), *wrapper],
                         env={**WITHOUT_DISK_THRESHOLDS, **(env or {})},
                         ready=lambda: minion_status(node))
