"""A pod finds the data that the last release kept in its Mesos sandbox."""

import pytest

from cluster import Process, binary, wait_for
from cluster.release import released_binary
from pod_files import diarist, directories_of, kill_minion, wait_for_new_task, wait_for_runs
from pods import minion_process

ODD_FILES = ("cd /data; mkdir -m 2750 dir; chown 12:34 dir; ln -s /nowhere link; mkfifo fifo; "
             "echo x >dir/a; ln dir/a dir/b; truncate -s 1G holes")
DESCRIBE = "cd /data; stat -c '%N %F %a %u:%g %h' dir dir/* link fifo holes; du -k holes"
# Its first run stops half way, and waits to be killed.
STALLING_CP = """#!/bin/sh
[ -e "$0.pid" ] && exec /bin/cp "$@"
/bin/cp "$@" && rm "$3/volumes/data/diary" && echo $$ >"$0.pid" && exec sleep 3600
"""


@pytest.mark.full
@pytest.mark.parametrize("across_file_systems", [False, True])
def test_a_pod_finds_the_data_of_an_earlier_version(new_cluster, tmp_path, across_file_systems):
    cluster = new_cluster
    (tmp_path / "cp").write_text(STALLING_CP)
    (tmp_path / "cp").chmod(0o755)
    cluster.start_infrastructure(agents=1, environments={
        "agent-1": {"MINION_PATH_OVERRIDE": f"{tmp_path}:/usr/sbin:/usr/bin:/sbin:/bin"}})
    [node] = cluster.nodes
    if across_file_systems:
        node.host_dir.mkdir()
        node.run("mount", "-t", "tmpfs", "-o", "size=16m", "tmpfs", node.host_dir)
    scheduler = cluster.start_scheduler(program=released_binary("minion-scheduler"))

    kube = cluster.control_plane.new_namespace()
    for name in ("kept", "deleted"):
        kube.create(diarist(name))
    kept, deleted = (wait_for_runs(kube, name, 1) for name in ("kept", "deleted"))
    described = kube.kubectl("exec", "kept", "--", "sh", "-ec", f"{ODD_FILES}; {DESCRIBE}").stdout
    scheduler.stop()
    kill_minion(node)
    old_pods = cluster.agents[node.name].sandboxes()[-1] / "pods"
    assert len(list(old_pods.glob("*/volumes/data/diary"))) == 2
    kube.delete("pods", "deleted", grace=0)
    scheduler.command[0] = str(binary("minion-scheduler"))
    scheduler.start()

    if across_file_systems:
        copier = Process.find(int(wait_for("the copy", (tmp_path / "cp.pid").read_text)))
        assert not directories_of(node, kept)
        Process.find(minion_process(node, "executor")["pid"]).kill()
        wait_for("the copy to end with its executor", lambda: not copier.alive)
    wait_for_new_task(kube, kept)
    wait_for_runs(kube, "kept", 2)
    assert kube.kubectl("exec", "kept", "--", "sh", "-ec", DESCRIBE).stdout == described
    wait_for("the sandbox to be emptied", lambda: not any(old_pods.iterdir()))
    assert list(node.path(node.host_dir).glob("pods/*/*")) == directories_of(node, kept)
    assert not directories_of(node, deleted)
