"""What a local cluster could leave on the machine."""

import os
from pathlib import Path

from cluster.cgroups import MOUNT, systemd_runs
from cluster.commands import run
from cluster.processes import process_table
from cluster.state import cluster_directory

SHARED_PATHS = ["/run/docker", "/run/docker.pid", "/run/containerd", "/run/mesos", "/run/minion",
                "/run/xtables.lock", "/opt/containerd", "/etc/docker/key.json"]


def traces(name):
    """The cgroups, mounts, files, units and processes that have the cluster's name."""
    directory = cluster_directory(name)
    found = [path for path, _, _ in os.walk(MOUNT) if directory.name in path]
    found += [line for line in Path("/proc/mounts").read_text().splitlines()
              if directory.name in line]
    found += [directory] if directory.exists() else []
    if systemd_runs():
        found += run("systemctl", "list-units", "--all", "--no-legend",
                     f"{directory.name}*").stdout.splitlines()
    for process in process_table():
        try:
            if any(directory.name.encode() in Path(f"/proc/{process.pid}/{file}").read_bytes()
                   for file in ("cgroup", "cmdline")):
                found.append(process)
        except OSError:
            continue
    return found


def machine_state():
    """What Docker, Mesos and Minion change where they run, and a cluster must leave as it is."""
    return {"paths": [path for path in SHARED_PATHS if os.path.exists(path)],
            "links": run("ip", "-brief", "link").stdout,
            "firewall": run("nft", "--stateless", "list", "ruleset").stdout,
            "forwarding": Path("/proc/sys/net/ipv4/ip_forward").read_text()}
