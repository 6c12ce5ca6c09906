"""A cluster on this machine, made of whichever parts the caller starts."""

import functools
import json
import os
import secrets
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from types import TracebackType
from typing import ClassVar

from . import cgroups, network
from .cgroups import Cgroup
from .commands import Argument, require_program
from .control_plane import ControlPlane, Credentials
from .daemon import Daemon
from .errors import ClusterError
from .host import Host
from .logs import log_sizes, log_tails
from .mesos import Agent, Master, MesosTls
from .minion import WITHOUT_DISK_THRESHOLDS, Minion, Scheduler, binary
from .node import Node
from .processes import Process, has_become_sleep
from .stalls import STALLS
from .state import State, cluster_directory
from .teardown import remove_cluster
from .tools import find_kubernetes
from .waiting import in_parallel


class Cluster:
    """Begins as a hub with a bridge. Each `start_` method returns once its part serves.

    A cluster is removed by `remove`, by leaving its `with` block, or by a later test run if its
    maker dies. A `lasting` one is left alone when its maker ends.
    """

    # The clusters that this process has made and not removed.
    live: ClassVar[list["Cluster"]] = []

    control_plane: ControlPlane
    master: Master
    scheduler: Scheduler

    def __init__(self, name: str | None = None, *, lasting: bool = False) -> None:
        if os.geteuid() != 0:
            raise ClusterError("a local cluster needs root, for namespaces and cgroups; use sudo")
        require_program("ip", "iproute2")
        self.directory = cluster_directory(name or secrets.token_hex(3))
        self.nodes: list[Node] = []
        self.agents: dict[str, Agent] = {}
        self.router: Host | None = None
        self._hosts: list[Host] = []
        self._scope_keeper: Daemon | None = None
        self._lock = threading.Lock()
        try:
            self.directory.mkdir(mode=0o755)
        except FileExistsError:
            raise ClusterError(f"{self.directory} exists; remove that cluster first") from None
        Cluster.live.append(self)
        try:
            self.cgroup = self._make_cgroup(lasting)
            (self.directory / "hosts").write_text("127.0.0.1 localhost\n::1 localhost\n")
            # Nothing listens there, so a look-up fails at once.
            (self.directory / "resolv.conf").write_text(f"nameserver {network.HUB_ADDRESS}\n")
            self.hub = Host("hub", network.HUB_ADDRESS, self.directory / "hub", self.cgroup / "hub")
            self._record(self.hub)
            network.make_bridge(self.hub)
            self.credentials = Credentials(self.directory / "pki")
        except BaseException:
            self.remove()
            raise

    def __enter__(self) -> "Cluster":
        return self

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None,
                 traceback: TracebackType | None) -> None:
        if isinstance(error, Exception):
            for title, text in log_tails(self.directory).items():
                error.add_note(f"--- {title} ---\n{text}")
        self.remove()

    def remove(self) -> None:
        STALLS.read(log_sizes(self.directory))
        remove_cluster(self.directory)
        for host in self._hosts:
            host.reap()
        if self._scope_keeper:
            self._scope_keeper.wait()
        if self in Cluster.live:
            Cluster.live.remove(self)

    def add_node(self, name: str | None = None, *, far: bool = False) -> Node:
        """A node with nothing running on it, called agent-1, agent-2 and so on by default.

        A `far` one is on a second subnet, behind `router`.
        """
        with self._lock:
            number = len(self.nodes) + 1
            name = name or f"agent-{number}"
            node = Node(name, number, self._find_router() if far else self.hub,
                        self.directory / name, self.cgroup / name, far=far)
            if self.router and not far:
                network.route_to_far_subnet(node)
            self._record(node)
            self.nodes.append(node)
        return node

    def node(self, name: str) -> Node:
        return {node.name: node for node in self.nodes}[name]

    def start_control_plane(self, *, api_server_flags: Sequence[Argument] = (),
                            pod_cidrs: bool = True) -> ControlPlane:
        self.control_plane = ControlPlane(self.hub, self.credentials,
                                          api_server_flags=api_server_flags, pod_cidrs=pod_cidrs)
        return self.control_plane

    def mesos_tls(self, host: Host, *, mutual: bool) -> MesosTls:
        names = [f"IP:{host.address}", f"DNS:{host.name}"]
        return MesosTls(self.credentials.authority.issue(host.name, serves=names), mutual)

    def token_flags(self) -> list[str]:
        """For an agent that authenticates its executors."""
        key = self.credentials.authority.directory / "executor-tokens.key"
        logins = key.with_name("agent-logins.json")  # Mesos insists on one, and nobody uses it.
        if not key.exists():
            key.write_text(secrets.token_hex(32))
            logins.write_text(json.dumps(
                {"credentials": [{"principal": "nobody", "secret": secrets.token_hex(16)}]}))
        return ["--authenticate_http_executors=true", f"--jwt_secret_key={key}",
                f"--http_credentials={logins}"]

    def start_master(self, *flags: Argument, wait: bool = True,
                     tls: MesosTls | None = None) -> Master:
        self.master = Master(self.hub, flags, tls=tls)
        self.hub.launch(self.master, wait=wait)
        return self.master

    def start_agent(self, node: Node, *flags: Argument, wait: bool = True, kubeconfig: bool = True,
                    tls: MesosTls | None = None,
                    executor_environment: Mapping[str, str] | None = None) -> Agent:
        environment = {**WITHOUT_DISK_THRESHOLDS,
                       "MINION_DOCKER_ENDPOINT": node.docker_endpoint,
                       "MINION_DOCKER_CONFIG": str(node.docker_config),
                       "MINION_HOST_DIR": str(node.host_dir),
                       "MINION_RUNTIME_DIR": str(node.runtime_dir), **(executor_environment or {})}
        if kubeconfig:
            environment.setdefault("MINION_KUBECONFIG",
                                   str(self.credentials.node_kubeconfig(node.name)))
        agent = self.agents[node.name] = Agent(node, self.master, environment, flags, tls)
        node.launch(agent, wait=wait)
        return agent

    def start_scheduler(self, *flags: Argument, port: int = 10251, wait: bool = True,
                        program: Path | None = None) -> Scheduler:
        self.scheduler = Scheduler(self.hub, self.master, self.credentials.scheduler_kubeconfig(),
                                   flags, port=port, program=program)
        self.hub.launch(self.scheduler, wait=wait)
        return self.scheduler

    def start_gateway(self) -> Daemon:
        """Lets the hub, and so the API server, reach pods and Services."""
        # A real host's default route would do this.
        self.hub.run("ip", "route", "replace", network.SERVICE_RANGE, "dev", "br0")
        gateway: Daemon = self.hub.start(
            "minion-gateway", binary("minion"), "gateway", f"--node-ip={self.hub.address}",
            f"--kubeconfig={self.credentials.kubeconfig('minion-gateway')}", wait=False,
            ready=lambda: "on the pod network" in gateway.output())
        gateway.wait_ready()
        return gateway

    def start_kube_scheduler(self) -> Daemon:
        """The stock scheduler, for nodes without Mesos."""
        return self.hub.start(
            "kube-scheduler", find_kubernetes(("kube-scheduler",))["kube-scheduler"],
            f"--kubeconfig={self.credentials.kubeconfig('system:kube-scheduler')}",
            "--leader-elect=false", "--secure-port=0")

    def start_minion(self, node: Node, *flags: Argument, joined: bool = False, wait: bool = True,
                     env: Mapping[str, str] | None = None,
                     wrapper: Sequence[Argument] = (), program: Path | None = None) -> Minion:
        """Runs `minion run` without Mesos. If `joined`, it has the node's kubeconfig."""
        if joined:
            flags = (f"--kubeconfig={self.credentials.node_kubeconfig(node.name)}", *flags)
        minion = Minion(node, flags, env=env, wrapper=wrapper, program=program)
        node.launch(minion, wait=wait)
        return minion

    def start_infrastructure(self, agents: int = 2, *, cgroup_driver: str = "cgroupfs",
                             master_flags: Sequence[Argument] = (),
                             agent_flags: Sequence[Argument] = (), kubeconfigs: bool = True,
                             environments: Mapping[str, Mapping[str, str]] | None = None,
                             far_agents: int = 0, pod_cidrs: bool = True,
                             docker_flags: Sequence[Argument] = (), hide_var: bool = False) -> None:
        """Starts all but the scheduler: the control plane, a master, and agents with Docker.

        `environments` has more variables for executors, by the name of their agent. The last
        `far_agents` are on a second subnet. Without `pod_cidrs` the controller manager gives Nodes
        no ranges. With `hide_var` each agent has a /var/lib, and so a /var/lib/kubelet, of its own.
        """
        def start_nodes() -> None:
            nodes = [self.add_node(far=number >= agents - far_agents) for number in range(agents)]
            for node in nodes if hide_var else ():
                node.hide_var()
            in_parallel(functools.partial(start_mesos, nodes),
                        *(functools.partial(node.start_docker, *docker_flags,
                                            cgroup_driver=cgroup_driver) for node in nodes))

        def start_mesos(nodes: list[Node]) -> None:
            self.start_master(*master_flags)
            in_parallel(*(functools.partial(
                self.start_agent, node, *agent_flags, kubeconfig=kubeconfigs,
                executor_environment=(environments or {}).get(node.name)) for node in nodes))

        in_parallel(functools.partial(self.start_control_plane, pod_cidrs=pod_cidrs), start_nodes)

    def import_image(self, name: str, archive: bytes) -> None:
        """Gives every node's Docker an image of that root file system."""
        in_parallel(*(functools.partial(node.docker.import_image, name, archive)
                      for node in self.nodes))

    def _find_router(self) -> Host:
        if not self.router:
            self.router = Host("router", network.ROUTER_ADDRESS, self.directory / "router",
                               self.cgroup / "router")
            self._record(self.router)
            network.make_router(self.hub, self.router)
            for node in self.nodes:
                network.route_to_far_subnet(node)
        return self.router

    def _make_cgroup(self, lasting: bool) -> Cgroup:
        name = self.directory.name
        if cgroups.systemd_runs():
            cgroup = Cgroup(PurePosixPath("/system.slice", f"{name}.scope"))
        else:
            cgroup = Cgroup(cgroups.memory_cgroup_of(os.getpid()) / name)
        self._state = State(cgroup, [] if cgroups.systemd_runs() else cgroup.borrowed_parents(),
                            None if lasting else Process.find(os.getpid()))
        self._state.save(self.directory)
        if cgroups.systemd_runs():
            self._start_scope(cgroup)
        else:
            Cgroup(cgroup.path.parent).enable_controllers()
        cgroup.create()
        cgroup.enable_controllers()
        return cgroup

    def _start_scope(self, scope: Cgroup) -> None:
        """Has systemd delegate a scope, which lasts while a process is in or beneath it."""
        keeper: Daemon = Daemon(
            f"the systemd scope {scope.path.name}",
            ["systemd-run", "--scope", "--quiet", "--collect", f"--unit={scope.path.name}",
             "--slice=system.slice", "--description=Minion's local cluster",
             "--property=Delegate=yes", "--property=TasksMax=infinity", "sleep", "infinity"],
            self.directory / "scope.log", ready=lambda: has_become_sleep(keeper.pid))
        self._scope_keeper = keeper
        keeper.start()
        (scope / "keeper").create()
        for procs in (scope / "keeper").procs_files():
            procs.write_text(str(keeper.pid))

    def _record(self, host: Host) -> None:
        self._hosts.append(host)
        self._state.holders[host.name] = host.holder
        self._state.save(self.directory)
        with (self.directory / "hosts").open("a") as hosts:
            hosts.write(f"{host.address} {host.name}\n")
