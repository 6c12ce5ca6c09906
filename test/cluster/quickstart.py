"""What packaging/quickstart does, once it has checked its arguments, installed and built."""

import os
import re
import shlex
import sys
from pathlib import Path

from .cluster import Cluster
from .commands import REPOSITORY, search_path
from .console import section, step, table
from .control_plane import API_PORT, API_SERVER
from .demo import STATIC_PODS, run_demo
from .dns import dns_flags
from .errors import ClusterError
from .host import in_cgroup, in_namespaces
from .mesos import find_mesos
from .minion import binary
from .network import HUB_ADDRESS
from .relay import start_relay
from .state import State, cluster_directory
from .teardown import remove_cluster
from .tools import cache_directory, find_coredns, find_kubernetes
from .waiting import scaled

_DEFAULT_NAME = "quickstart"
_BINARIES = ("minion", "minion-scheduler")
# The administrator's kubeconfig for use on the cluster's own hosts, where no relay is needed.
_INSIDE_KUBECONFIG = "pki/admin.kubeconfig"
# Links to Minion's programs, for the PATH of the cluster's hosts. They stay off the user's PATH,
# because there they would look for the cluster in the machine's own network.
_INSIDE_PROGRAMS = "hosts-bin"
# Variables that would lead a command on one of the cluster's hosts somewhere else.
_MISLEADING = re.compile(r"PYTHONPATH|(?i:.*_proxy)|DOCKER_.*|MESOS_.*|MINION_(?!CLUSTER_NAME$).*")

# The Mesos master has no relay, since any user of this machine could run tasks as root through it.
_SCHEDULER_SCRIPT = """\
#!/bin/sh
# minion-scheduler, for the local cluster. What needs Mesos runs on the hub, and so as root.
case ${{1-}} in
  status | why | roll | kamikaze | -h | --help | --version)
    MINION_KUBECONFIG={kubeconfig} MINION_SERVER=127.0.0.1:{port} exec {program} "$@" ;;
esac
set -- env MINION_CLUSTER_NAME={name} {quickstart} exec hub minion-scheduler "$@"
[ "$(id -u)" = 0 ] || set -- sudo "$@"
exec "$@"
"""


def cluster_name() -> str:
    name = os.environ.get("MINION_CLUSTER_NAME") or _DEFAULT_NAME
    if not re.fullmatch(r"[a-z0-9][a-z0-9-]{0,15}", name):
        raise ClusterError(f"MINION_CLUSTER_NAME is {name!r}; use up to 16 lower-case letters, "
                           "digits and hyphens")
    return name


def command_line(name: str, arguments: str = "") -> str:
    """How the user calls the quickstart for this cluster."""
    setting = "" if name == _DEFAULT_NAME else f"MINION_CLUSTER_NAME={name} "
    return f"sudo {setting}packaging/quickstart {arguments}".rstrip()


def check(name: str) -> None:
    """Raises the errors that would stop `up` and that can be found before the build."""
    if cluster_directory(name).exists():
        raise ClusterError(f"a cluster already exists in {cluster_directory(name)}; to start "
                           f"afresh, first run: {command_line(name, 'down')}")
    scaled(1)
    find_mesos()
    if os.environ.get("MINION_BIN_DIR"):
        for program in _BINARIES:
            binary(program)


def up(name: str) -> None:
    check(name)
    with step("Finding Kubernetes and CoreDNS"):
        kubernetes, coredns = find_kubernetes(), find_coredns()
    print(f"    Kubernetes: from {kubernetes.origin}\n    CoreDNS: from {coredns.origin}\n"
          f"    Mesos: {find_mesos()}", flush=True)

    issuing = find_mesos().has_tokens
    cluster = Cluster(name, lasting=True)
    try:
        with step("Starting Kubernetes, Mesos and two agents with Docker"):
            cluster.start_infrastructure(agents=2, agent_flags=cluster.token_flags() * issuing,
                                         hide_var=True,
                                         kubeconfigs=not issuing)
            kubeconfig = open_to_user(cluster)
        with step("Starting minion-scheduler, with one static pod"):
            if issuing:
                cluster.control_plane.allow_issuing()
            scheduler = cluster.start_scheduler(
                f"--static-pods-config={STATIC_PODS}", f"--issue-node-certificates={int(issuing)}",
                "--anonymous-access=full", *dns_flags())
            cluster.start_gateway()
            port = start_relay(cluster.hub, cluster.hub.address, scheduler.port)
            write_scheduler_script(cluster, name, kubeconfig, port)
        page = run_demo(cluster)
    except KeyboardInterrupt:
        down(name)
        raise
    except ClusterError as error:
        raise ClusterError(
            f"{error}\nThe cluster is left as it is, with its logs in {cluster.directory}/*/logs. "
            f"Remove it with: {command_line(name, 'down')}") from None

    section("The guestbook, for your browser:", page)
    section("The scheduler's page:", f"http://127.0.0.1:{port}/")
    section("The cluster is up. To point kubectl and minion-scheduler at it:",
            f"export KUBECONFIG={kubeconfig}\nexport PATH={cluster.directory}/bin:$PATH\n"
            "kubectl get pods\nminion-scheduler status")
    section("Its nodes, pods and Services have addresses only on its own hosts:", table([
        [command_line(name, "exec agent-1 minion status"), "# run a command on an agent"],
        [command_line(name, "exec hub bash"), "# follow docs/guestbook.md"],
        [command_line(name, "down"), "# remove the cluster"]]))


def open_to_user(cluster: Cluster) -> Path:
    """Links the programs, and returns a kubeconfig for the user who called sudo."""
    for folder in ("bin", _INSIDE_PROGRAMS):
        (cluster.directory / folder).mkdir()
    (cluster.directory / "bin" / "kubectl").symlink_to(cluster.control_plane.programs["kubectl"])
    for program in _BINARIES:
        (cluster.directory / _INSIDE_PROGRAMS / program).symlink_to(binary(program))

    admin = cluster.credentials.admin
    admin.write_kubeconfig(cluster.directory / _INSIDE_KUBECONFIG, API_SERVER)
    port = start_relay(cluster.hub, cluster.hub.address, API_PORT)
    path = admin.write_kubeconfig(cluster.directory / "kubeconfig", f"https://127.0.0.1:{port}")
    os.chown(path, int(os.environ.get("SUDO_UID", -1)), int(os.environ.get("SUDO_GID", -1)))
    return path


def write_scheduler_script(cluster: Cluster, name: str, kubeconfig: Path, port: int) -> None:
    """`port` is the one on this machine that leads to the scheduler."""
    values = {"name": name, "kubeconfig": kubeconfig, "port": port,
              "program": binary("minion-scheduler"),
              "quickstart": REPOSITORY / "packaging" / "quickstart"}
    script = cluster.directory / "bin" / "minion-scheduler"
    script.write_text(_SCHEDULER_SCRIPT.format_map(
        {key: shlex.quote(str(value)) for key, value in values.items()}))
    script.chmod(0o755)


def down(name: str) -> None:
    if not cluster_directory(name).exists():
        print("No cluster is up, so there is nothing to remove.")
        return
    with step("Removing the cluster"):
        remove_cluster(cluster_directory(name))
    print("Its processes, containers, networks, cgroups and files are gone. Installed packages, "
          f"build/ and\nthe downloads in {cache_directory()} stay for the next run.")


def execute(name: str, host: str, command: list[str]) -> None:
    directory = cluster_directory(name)
    state = State.load(directory)
    if state is None:
        raise ClusterError(f"no cluster is up; start one with: {command_line(name)}")
    if host not in state.holders:
        raise ClusterError(f"there is no host {host!r}; choose one of {', '.join(state.holders)}")
    if not state.holders[host].alive:
        raise ClusterError(f"{host} no longer runs, perhaps since a reboot; remove what is left "
                           f"with: {command_line(name, 'down')}")
    words = [*in_cgroup(state.cgroup / host / "daemons"),
             *in_namespaces(host, state.holders[host]), *command]
    environment = {
        **{key: value for key, value in os.environ.items() if not _MISLEADING.fullmatch(key)},
        "PATH": f"{directory / _INSIDE_PROGRAMS}:{directory}/bin:{search_path()}",
        "KUBECONFIG": str(directory / _INSIDE_KUBECONFIG),
        "MINION_MESOS_MASTER": f"{HUB_ADDRESS}:5050", "DOCKER_HOST": "unix:///run/docker.sock"}
    # Python ignores these, and a program that inherited that would misbehave in a pipeline.
    os.execvpe("env", ["env", "--default-signal=PIPE,XFSZ", *map(str, words)], environment)


def main(action: str, *arguments: str) -> int:
    try:
        if action == "exec":
            execute(cluster_name(), arguments[0], list(arguments[1:]))
        else:
            {"check": check, "up": up, "down": down}[action](cluster_name())
    except ClusterError as error:
        print(f"quickstart: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
