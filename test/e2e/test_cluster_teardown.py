"""Removing a local cluster leaves nothing of it, and harms nothing else."""

import dataclasses
import json
import os
import secrets
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from cluster import REPOSITORY, Cluster, ClusterError, Process, wait_for
from cluster.cgroups import MOUNT, is_v2
from cluster.state import State, cluster_directory
from cluster.teardown import remove_abandoned_clusters, remove_cluster
from leftovers import machine_state, traces

pytestmark = pytest.mark.harness


def in_another_process(code, prefix=()):
    code = f"import os\nfrom cluster import *\n{code}"
    return subprocess.run([*prefix, sys.executable, "-c", code],
                          env={**os.environ, "PYTHONPATH": str(REPOSITORY / "test")}).returncode


@pytest.fixture
def name(cluster_host):
    name = secrets.token_hex(4)
    yield name
    remove_cluster(cluster_directory(name))


def test_nothing_is_left_of_containers_stubborn_daemons_and_mounts(name, tmp_path):
    before = machine_state()
    (tmp_path / "precious").write_text("not the cluster's")
    with Cluster(name) as cluster:
        node = cluster.add_node()
        docker = node.start_docker()
        containers = [docker.start_container("sleep", "600", HostConfig={"NetworkMode": mode})
                      for mode in ("bridge", "host")]
        processes = [Process.find(docker.inspect(one)["State"]["Pid"]) for one in containers]
        docker.request("POST", f"/containers/{containers[0]}/pause")
        docker.daemon.send_signal(signal.SIGSTOP)
        orphan = node.run("sh", "-c", "trap '' TERM; setsid sleep 600 >&- 2>&- & echo $!")
        processes += [Process.find(int(orphan.stdout)), node.holder, cluster.hub.holder]
        (node.directory / "a mount").mkdir()
        subprocess.run(["mount", "--bind", tmp_path, node.directory / "a mount"], check=True)
        (cluster.directory / "link").symlink_to(tmp_path)
        assert all(process.alive for process in processes) and set(processes) < set(traces(name))

    assert traces(name) == []
    assert not any(process.alive for process in processes)
    assert machine_state() == before
    assert (tmp_path / "precious").exists()


def test_a_child_that_left_the_cgroup_is_killed_too(name):
    with Cluster(name) as cluster:
        parent = cluster.hub.start("parent", "sh", "-c", "sleep 600 & echo $!; wait")
        child = Process.find(int(wait_for("its child", parent.output)))
        for line in Path("/proc/self/cgroup").read_text().splitlines():
            _, controllers, path = line.split(":", 2)
            hierarchy = "" if is_v2() else controllers.removeprefix("name=") or "unified"
            procs = MOUNT / hierarchy / path.lstrip("/") / "cgroup.procs"
            if procs.exists():
                procs.write_text(str(child.pid))
        assert child.alive and not cluster.cgroup.holds(child.pid)
    assert not child.alive


@pytest.mark.parametrize("step", ["state.State.save", "cgroups.Cgroup.create",
                                  "host.Host._mount_private_files", "network.plug_in",
                                  "docker.Docker.import_image"])
def test_a_cluster_whose_maker_died_half_way_is_removed_later(name, step):
    assert in_another_process(
        f"import cluster\ncluster.{step} = lambda *_: os.kill(os.getpid(), 9)\n"
        f"Cluster({name!r}, lasting=True).add_node().start_docker()") == -signal.SIGKILL
    assert traces(name)
    remove_cluster(cluster_directory(name))
    assert traces(name) == []


def test_only_abandoned_clusters_are_swept_away(name, new_cluster):
    assert in_another_process(f"Cluster({name!r}, lasting=True)") == 0
    abandoned = secrets.token_hex(4)
    assert in_another_process(f"Cluster({abandoned!r})") == 0
    remove_abandoned_clusters()
    assert traces(abandoned) == []
    assert State.load(cluster_directory(name)).holders["hub"].alive
    assert new_cluster.hub.holder.alive


def test_a_live_cluster_does_not_look_abandoned_from_another_pid_namespace(new_cluster):
    code = ("import sys, pathlib\nfrom cluster.state import State\n"
            f"state = State.load(pathlib.Path({str(new_cluster.directory)!r}))\n"
            "sys.exit(state.owner.alive or state.abandoned)")
    assert in_another_process(code, prefix=["unshare", "--pid", "--fork", "--mount-proc"]) == 0


def test_a_process_that_took_over_a_recorded_pid_is_not_signalled(name):
    assert in_another_process(f"Cluster({name!r}, lasting=True)") == 0
    directory = cluster_directory(name)
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as stranger:
        state = State.load(directory)
        earlier = dataclasses.replace(state.holders["hub"], pid=stranger.pid)
        state.holders["hub"] = earlier
        state.save(directory)
        earlier.kill()
        remove_cluster(directory)
        assert stranger.communicate(b"alive")[0] == b"alive"
    assert traces(name) == []


@pytest.mark.parametrize("change, complaint", [
    ({"version": 2}, "version 2"),
    ({"cgroup": "/another-cgroup"}, "is not this cluster's"),
    ({"holders": {"hub": {}}}, "cannot use"),
])
def test_a_state_file_that_cannot_be_trusted_removes_nothing(new_cluster, change, complaint):
    path = new_cluster.directory / "state.json"
    saved = path.read_text()
    path.write_text(json.dumps({**json.loads(saved), **change}))
    try:
        with pytest.raises(ClusterError, match=complaint):
            remove_cluster(new_cluster.directory)
        assert new_cluster.hub.holder.alive
    finally:
        path.write_text(saved)
