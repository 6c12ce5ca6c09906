"""The Mesos master and agents: the real programs if there are any, else the stand-in."""

import json
import os
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from . import cgroups
from .commands import REPOSITORY, Argument, merge_flags, run, sanitizer_options, search_path
from .daemon import Daemon
from .errors import ClusterError
from .host import Host
from .network import MESOS_PORTS
from .pki import Identity
from .web import Json

STAND_IN = REPOSITORY / "test" / "standin" / "bin"
# More than the machine has, so that 110 pods with the default limits fit on one agent.
AGENT_RESOURCES = f"cpus:32;mem:16384;disk:16384;ports:[{MESOS_PORTS}]"

# Of the ids of the tasks that tests run beside Minion's, and so of their executors.
SECOND_FRAMEWORK_PREFIX = "second-"


@dataclass(frozen=True)
class MesosPrograms:
    directory: Path

    @property
    def real(self) -> bool:
        return self.directory.resolve() != STAND_IN

    @property
    def has_tokens(self) -> bool:
        """Only a Mesos that was built with SSL authenticates executors."""
        if not self.real:
            return True
        shown = run(self.directory / "mesos-agent", "--help", check=False)
        return "authenticate_http_executors" in shown.stdout + shown.stderr

    def __str__(self) -> str:
        if self.real:
            return f"the real programs in {self.directory}"
        return "the stand-in (set MESOS_BIN_DIR to use the real programs)"


def find_mesos() -> MesosPrograms:
    def has_both(directory: Path) -> bool:
        return all(shutil.which(directory / name) for name in ("mesos-master", "mesos-agent"))

    if named := os.environ.get("MESOS_BIN_DIR"):
        if not has_both(Path(named).absolute()):
            raise ClusterError(f"MESOS_BIN_DIR is {named}, which lacks mesos-master or "
                               "mesos-agent; correct it, or unset it to use the stand-in")
        return MesosPrograms(Path(named).absolute())
    on_path = (Path(entry).absolute() for entry in search_path().split(":"))
    return MesosPrograms(next(filter(has_both, on_path), STAND_IN))


@dataclass(frozen=True)
class MesosTls:
    identity: Identity
    mutual: bool  # Clients need a certificate too.

    def variables(self) -> dict[str, str]:
        settings = {"ENABLED": 1, "CERT_FILE": self.identity.certificate,
                    "KEY_FILE": self.identity.key, "CA_FILE": self.identity.authority,
                    "REQUIRE_CLIENT_CERT": int(self.mutual), "VERIFY_SERVER_CERT": 1,
                    "HOSTNAME_VALIDATION_SCHEME": "openssl", "VERIFY_IPADD": 1,
                    # Mesos's own list has none for an elliptic-curve key.
                    "CIPHERS": "ECDHE+AESGCM"}
        return {f"LIBPROCESS_SSL_{name}": str(value) for name, value in settings.items()}


class Master(Daemon):
    """Agents find a restarted master only after five missed pings: see --agent_ping_timeout."""

    def __init__(self, host: Host, flags: Sequence[Argument] = (), *, port: int = 5050,
                 tls: MesosTls | None = None) -> None:
        self.host = host
        self.address = f"{host.address}:{port}"
        self.url = f"{'https' if tls else 'http'}://{self.address}"
        self._tls = tls.identity.tls() if tls else None
        self.login: dict[str, str] = {}  # Headers for `call`.
        command = merge_flags([
            find_mesos().directory / "mesos-master", f"--ip={host.address}", f"--port={port}",
            f"--hostname={host.address}", f"--work_dir={host.run_dir}/mesos-master-{port}",
            "--allocation_interval=100ms"], flags)
        super().__init__(f"mesos-master on {host.name}", command, host.new_log("mesos-master"),
                         wrapper=host.wrapper(), env=tls.variables() if tls else None,
                         ready=lambda: self.call("GET_AGENTS"))

    def call(self, kind: str, **fields: Json) -> Json:
        """Makes a call of the v1 operator API."""
        return self.host.http(f"{self.url}/api/v1", "POST", {"type": kind, **fields}, tls=self._tls,
                              headers={"Accept": "application/json", **self.login}).json()

    def state(self) -> Json:
        return self.host.http(f"{self.url}/master/state", tls=self._tls).json()

    def agents(self) -> list[Json]:
        return list(self.call("GET_AGENTS").get("get_agents", {}).get("agents", []))

    def frameworks(self) -> list[Json]:
        return list(self.call("GET_FRAMEWORKS").get("get_frameworks", {}).get("frameworks", []))

    def tasks(self, *, everything: bool = False) -> list[Json]:
        """The tasks that have not ended, or whose end is not yet acknowledged. Minion tasks and
        extension tasks, which no pod runs in, are listed only with `everything`."""
        return [task for task in self.call("GET_TASKS").get("get_tasks", {}).get("tasks", [])
                if everything or not task["task_id"]["value"].startswith(("minion.", "extension."))]


class Agent(Daemon):
    """Is ready once it has registered. Its executors' cgroups are directly beneath `cgroup`."""

    def __init__(self, host: Host, master: Master, executor_environment: Mapping[str, str],
                 flags: Sequence[Argument] = (), tls: MesosTls | None = None) -> None:
        self.host = host
        self.url = f"{'https' if tls else 'http'}://{host.address}:5051"
        self._tls = tls.identity.tls() if tls else None
        self.work_dir = host.directory / "mesos"
        self.cgroup = host.cgroup / "mesos"
        self._master = master
        # On v2 the agent makes only the last level of its root, and enables controllers only
        # in the machine's root and in each container's cgroup. The levels between are left to us.
        self.cgroup.create()
        self.cgroup.enable_controllers()

        programs = find_mesos().directory
        environment = {"PATH": search_path(), **sanitizer_options(), **executor_environment}
        command = merge_flags([
            programs / "mesos-agent", f"--launcher_dir={programs}", f"--master={master.address}",
            f"--ip={host.address}", "--port=5051", f"--hostname={host.name}",
            f"--work_dir={self.work_dir}", f"--runtime_dir={host.run_dir}/mesos",
            f"--fetcher_cache_dir={host.directory}/mesos-fetcher-cache",
            "--launcher=linux", "--isolation=cgroups/cpu,cgroups/mem", "--cgroups_enable_cfs=true",
            # Recovery compares this with paths that have no leading slash.
            f"--cgroups_root={self.cgroup.path.relative_to('/')}",
            *(["--agent_subsystems=cpu,memory"] if cgroups.is_v2() else []),
            "--systemd_enable_support=false", f"--resources={AGENT_RESOURCES}",
            "--registration_backoff_factor=50ms",
            f"--executor_environment_variables={json.dumps(environment)}"], flags)
        super().__init__(f"mesos-agent on {host.name}", command, host.new_log("mesos-agent"),
                         wrapper=host.wrapper(), env=tls.variables() if tls else None,
                         ready=self._serves)

    @property
    def id(self) -> str:
        """The agent's id at the master. Raises LookupError while it is not connected."""
        for agent in self._master.agents():
            connected = agent.get("active") or agent.get("deactivated")
            if connected and agent["pid"].endswith(f"@{self.host.address}:5051"):
                return str(agent["agent_info"]["id"]["value"])
        raise LookupError(f"the master has no active agent at {self.url}")

    def sandboxes(self) -> list[Path]:
        """The sandbox of each minion's run, oldest first. Each is named by its container's id."""
        runs = [run for run in self.work_dir.glob("slaves/*-*/frameworks/*/executors/*/runs/*-*")
                if not run.parents[1].name.startswith(SECOND_FRAMEWORK_PREFIX)]
        # A sandbox's own time changes when a later minion sweeps it.
        return sorted(runs, key=lambda run: next(run.glob("stdout"), run).stat().st_mtime)

    def _serves(self) -> bool:
        # Just after a kill the master may still list the old process as active.
        return bool(self.host.http(f"{self.url}/state", tls=self._tls) and self.id)
