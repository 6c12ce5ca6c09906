"""A simulated machine: network, mount and host-name namespaces, a cgroup and a directory."""

import ctypes
import os
import socket
import ssl
from collections.abc import Callable, Mapping
from pathlib import Path
from urllib.parse import urlsplit

from .cgroups import Cgroup, systemd_runs
from .commands import Argument, Result, run
from .daemon import Daemon
from .errors import ClusterError
from .processes import Process, has_become_sleep
from .waiting import in_parallel, scaled
from .web import Json, Response, exchange

_CLONE_NEWNET = 0x40000000
_LIBC = ctypes.CDLL(None, use_errno=True)
# On v1 systemd removes empty cgroups from the hierarchies that it does not delegate.
_JOIN_CGROUPS = ('while [ "$1" != -- ]; do [ -e "$1" ] || mkdir -p "${1%/*}"; echo $$ >"$1"; '
                 'shift; done; shift; exec "$@"')


def in_cgroup(cgroup: Cgroup) -> list[Argument]:
    """A prefix for a command. Like `in_namespaces` it execs, so the command keeps the pid."""
    return ["sh", "-ec", _JOIN_CGROUPS, "sh", *cgroup.procs_files(), "--"]


def in_namespaces(name: str, holder: Process) -> list[Argument]:
    if not holder.alive:
        raise ClusterError(f"the host {name} is no longer running")
    return ["nsenter", f"--target={holder.pid}", "--net", "--mount", "--uts",
            f"--wdns={os.getcwd()}", "--"]


def open_socket_beside(process: Process, name: str, kind: int = socket.SOCK_STREAM,
                       family: int = socket.AF_INET, protocol: int = 0) -> socket.socket:
    """A new socket in the network of a process, such as a container's. `name` is for errors."""
    def enter_and_open() -> socket.socket:
        with open(f"/proc/{process.pid}/ns/net", "rb") as namespace:
            if not process.alive:
                raise ClusterError(f"the host {name} is no longer running")
            if _LIBC.setns(namespace.fileno(), _CLONE_NEWNET) != 0:
                raise OSError(ctypes.get_errno(), f"cannot enter the network of {name}")
        return socket.socket(family, kind, protocol)

    # setns moves only the calling thread, and this one ends at once.
    return in_parallel(enter_and_open)[0]


class Host:
    """Shares the machine's files and pids, but has its own /run, /var/log, hosts and resolv.conf.

    Its /run is a tmpfs that everyone sees at `run_dir`, and its /var/log is `var_log`. Mounts made
    inside stay inside; `path` shows them.
    """

    def __init__(self, name: str, address: str, directory: Path, cgroup: Cgroup) -> None:
        self.name = name
        self.address = address
        self.directory = directory
        self.run_dir = directory / "run"
        self.var_log = directory / "var-log"
        self.cgroup = cgroup
        self.daemons: list[Daemon] = []

        for path in (self.run_dir, self.var_log, directory / "logs"):
            path.mkdir(parents=True)
        cgroup.create()
        cgroup.enable_controllers()
        (cgroup / "daemons").create()
        run("mount", "-t", "tmpfs", "-o", "mode=755", "--make-shared", "tmpfs", self.run_dir)
        self._holder = self._hold_namespaces()
        holder = Process.find(self._holder.pid)
        assert holder is not None
        self.holder = holder
        self._mount_private_files()

    def run(self, *command: Argument, check: bool = True, input: str = "",
            env: Mapping[str, str] | None = None, timeout: float = 120) -> Result:
        """Runs a command here and captures its output."""
        return run(*command, wrapper=self.wrapper(), check=check, input=input, env=env,
                   timeout=timeout)

    def start(self, name: str, *command: Argument, env: Mapping[str, str] | None = None,
              ready: Callable[[], object] | None = None, wait: bool = True) -> Daemon:
        """Starts a daemon here, and waits until `ready` returns something true."""
        daemon = Daemon(f"{name} on {self.name}", command, self.new_log(name),
                        wrapper=self.wrapper(), env=env, ready=ready)
        self.launch(daemon, wait=wait)
        return daemon

    def launch(self, daemon: Daemon, *, wait: bool = True) -> None:
        self.daemons.append(daemon)
        daemon.start(wait=wait)

    def new_log(self, name: str) -> Path:
        """An empty log file: NAME.log, or NAME-2.log and so on if that was used before."""
        path, number = self.directory / "logs" / f"{name}.log", 1
        while path.exists():
            number += 1
            path = path.with_name(f"{name}-{number}.log")
        path.touch()
        return path

    def wrapper(self) -> list[Argument]:
        """What to put before a command to run it here, for callers that need their own Popen."""
        return in_cgroup(self.cgroup / "daemons") + in_namespaces(self.name, self.holder)

    def path(self, path: Argument) -> Path:
        """An absolute path as this host sees it, mounts included."""
        return Path(f"/proc/{self.holder.pid}/root") / Path(path).relative_to("/")

    def open_socket(self, kind: int = socket.SOCK_STREAM,
                    family: int = socket.AF_INET) -> socket.socket:
        """A new socket in this host's network. Any thread can use it."""
        return open_socket_beside(self.holder, self.name, kind, family)

    def connect(self, address: str, port: int, *, kind: int = socket.SOCK_STREAM,
                tls: ssl.SSLContext | None = None, timeout: float = 30) -> socket.socket:
        """Connects from this host to an IP address."""
        connection = self.open_socket(kind, socket.AF_INET6 if ":" in address else socket.AF_INET)
        try:
            connection.settimeout(scaled(timeout))
            connection.connect((address, port))
            return tls.wrap_socket(connection, server_hostname=address) if tls else connection
        except OSError:
            connection.close()
            raise

    def http(self, url: str, method: str = "GET", body: Json = None, *,
             query: Mapping[str, object] | None = None, headers: Mapping[str, str] | None = None,
             tls: ssl.SSLContext | None = None, check: bool = True,
             timeout: float = 30) -> Response:
        """Makes one request from this host. With `check`, a status from 400 up raises HttpError."""
        parts = urlsplit(url)
        secure = parts.scheme == "https"
        connection = self.connect(
            parts.hostname or "", parts.port or (443 if secure else 80), timeout=timeout,
            tls=(tls or ssl.create_default_context()) if secure else None)
        path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
        return exchange(connection, parts.netloc, method, path, body, query=query,
                        headers=headers, check=check)

    def reap(self) -> None:
        """Reaps the daemons' processes after the cluster's teardown has killed them."""
        for daemon in (*self.daemons, self._holder):
            if daemon.running:
                daemon.kill()

    def _hold_namespaces(self) -> Daemon:
        holder: Daemon = Daemon(
            f"the namespaces of {self.name}",
            ["unshare", "--net", "--uts", "--mount", "--propagation=slave", "sleep", "infinity"],
            self.new_log("namespaces"), wrapper=in_cgroup(self.cgroup / "daemons"),
            ready=lambda: has_become_sleep(holder.pid))
        holder.start()
        return holder

    def _mount_private_files(self) -> None:
        # As under systemd, mounts are shared, though only with namespaces made from this one.
        self.run("mount", "--make-rshared", "/")
        if systemd_runs():
            # Docker's systemd cgroup driver and systemctl reach systemd through these.
            for name in ("systemd", "dbus"):
                if Path("/run", name).is_dir():
                    (self.run_dir / name).mkdir()
                    self.run("mount", "--bind", Path("/run", name), self.run_dir / name)
        self.run("mount", "--rbind", self.run_dir, "/run")
        self.run("mount", "--bind", self.var_log, "/var/log")
        for name in ("hosts", "resolv.conf"):
            target = Path("/etc", name).resolve()
            if target.is_relative_to("/run") and not self.path(target).exists():
                self.path(target).parent.mkdir(parents=True, exist_ok=True)
                self.path(target).touch()
            if self.path(target).exists():
                self.run("mount", "--bind", self.directory.parent / name, target)
        self.run("hostname", self.name)
