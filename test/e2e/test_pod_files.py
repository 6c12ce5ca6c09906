"""Under Mesos a pod's files and logs last until the pod is deleted, and nothing else stays."""

import os
import re
import shutil
import signal

import pytest

from cluster import Cluster, Process, find_mesos, in_parallel, minion_status, wait_for
from cluster.upgrades import another_program, roll
from container_logs import ROTATED, LogFiles, cached_bytes, print_numbered
from neighbours import Neighbours
from pod_files import (DATA, diarist, directories_of, kill_minion, logs, wait_for_logs,
                       wait_for_new_task, wait_for_runs)
from pods import (UNTIL_STOPPED, container, container_id, container_status, minion_process, pod,
                  wait_until_ready)
from scheduling import PREFIX, executor_on, scheduler_flags

QUOTAS = ["--isolation=cgroups/cpu,cgroups/mem,disk/du", "--enforce_container_disk_quota",
          "--container_disk_watch_interval=200ms"]


@pytest.fixture(scope="module")
def cluster(cluster_host):
    with Cluster() as cluster:
        cluster.start_infrastructure(agents=1, agent_flags=QUOTAS if find_mesos().real else [])
        cluster.start_scheduler()
        yield cluster


@pytest.fixture
def node(cluster):
    return cluster.nodes[0]


@pytest.fixture
def kube(cluster, node):
    client = cluster.control_plane.new_namespace()
    yield client
    wait_for("the pods and their files to go",
             lambda: [*client.delete("pods")["items"], *node.host_dir.glob("pods/*/*"),
                      *node.var_log.glob("*/*")],
             until=lambda left: not left)


def finish(kube, name, **fields):
    kube.create(pod(name, container("echo one; echo two", **fields), restartPolicy="Never"))
    return kube.wait_for_phase(name, "Succeeded")


def run_with_secret_and_tmpfs(kube, name):
    kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name},
                 "stringData": {"password": "hunter2"}})
    mounts = [{"name": each, "mountPath": f"/{each}"} for each in ("secret", "memory")]
    kube.create(pod(
        name, container(f"head -c 8m /dev/zero >/memory/file; echo last words; {UNTIL_STOPPED}",
                        volumeMounts=mounts),
        restartPolicy="Never",
        volumes=[{"name": "secret", "secret": {"secretName": name}},
                 {"name": "memory", "emptyDir": {"medium": "Memory"}}]))
    wait_for_logs(kube, name, "last words\n")
    return kube.get("pods", name)


def remains_of(cluster, node, instance):
    """What there is of a minion on its host, by kind."""
    found = {
        "secrets": list(node.runtime_dir.glob(f"pods/{instance}/*/volumes/secret/password")),
        "files": list(node.runtime_dir.glob(f"pods/{instance}*")),
        "mounts": [line for line in node.run("cat", "/proc/self/mountinfo").stdout.splitlines()
                   if instance in line],
        "containers": node.docker.containers(f"minion.instance={instance}"),
        "cgroups": [path for path in cluster.cgroup.directories() if instance in str(path)]}
    return {kind: left for kind, left in found.items() if left}


def current_instance(cluster, node):
    instance = cluster.agents[node.name].sandboxes()[-1].name
    assert len(remains_of(cluster, node, instance)) == 5
    return instance


def wait_until_cleared(cluster, node, instance):
    wait_for("nothing of the dead minion to be left", lambda: remains_of(cluster, node, instance),
             until=lambda left: not left, timeout=60)


def test_after_a_minions_death_a_pod_finds_its_data_and_its_last_log(cluster, node, kube):
    kube.create(diarist("diarist"))
    first = wait_for_runs(kube, "diarist", 1)
    assert not [path for sandbox in cluster.agents[node.name].sandboxes()
                for path in sandbox.rglob("diary")]
    kill_minion(node)
    wait_for_new_task(kube, first)
    second = wait_for_runs(kube, "diarist", 2)
    assert [container_status(second, name)["restartCount"] for name in ("init", "main")] == [1, 1]
    assert logs(kube, "diarist", "--previous") == "init\nmain\n"


def test_a_dead_minion_is_cleared_up_though_no_pod_needs_another(cluster, node, kube):
    finish(kube, "done", tty=True)
    lost = run_with_secret_and_tmpfs(kube, "lost")
    instance = current_instance(cluster, node)
    kill_minion(node)
    wait_until_cleared(cluster, node, instance)

    kube.wait_for_phase("lost", "Failed")
    wait_for_logs(kube, "lost", "last words\n")
    path = kube.path("pods", "done/log")
    assert kube.request("GET", path).body == b"one\r\ntwo\r\n"
    assert kube.request("GET", path, query={"tailLines": 1}).body == b"two\r\n"
    assert directories_of(node, lost)


def print_in(node, manifest, script):
    assert node.docker.exec(container_id(manifest), "sh", "-c",
                            f"{script} >/proc/1/fd/1") == (0, "")


def running_executor(node):
    return wait_for("an executor", lambda: Process.find(minion_process(node, "executor")["pid"]))


def test_no_line_is_lost_or_doubled_while_the_executor_is_killed(node, kube):
    kube.create(pod("counter", restartPolicy="Never"))
    counter = wait_until_ready(kube, "counter")
    files = LogFiles(node, counter)

    def kill_when_copying(first):
        executor = running_executor(node)
        wait_for("the copy to get there", files.last_number, until=first.__le__)
        executor.kill()
        wait_for("the executor to die", lambda: not executor.alive)

    for first in range(0, 42_000, 7000):
        in_parallel(lambda: print_in(node, counter, print_numbered(first, 7000)),
                    lambda: kill_when_copying(first))

    # The last lines are written, and the container ends, while no executor is looking.
    executor = running_executor(node)
    os.kill(executor.pid, signal.SIGSTOP)
    print_in(node, counter, print_numbered(42_000, 1000))
    node.docker.request("POST", f"/containers/{container_id(counter)}/stop")
    executor.kill()
    wait_for("the last line", files.last_number, until=(42_999).__eq__)
    assert files.numbers() == list(range(43_000))
    assert re.fullmatch(rf"0\.log( {ROTATED}\.gz){{3}} {ROTATED}", " ".join(files.names()))


def test_the_next_minion_completes_the_logs_of_a_dead_one(cluster, node, kube):
    lost = run_with_secret_and_tmpfs(kube, "lost")
    instance = current_instance(cluster, node)
    os.kill(running_executor(node).pid, signal.SIGSTOP)
    print_in(node, lost, "echo unseen")
    kill_minion(node)
    wait_until_cleared(cluster, node, instance)
    assert LogFiles(node, lost).lines() == ["last words", "unseen"]


@pytest.mark.full
def test_no_line_is_lost_or_doubled_in_an_upgrade_in_place(cluster, node, kube, tmp_path):
    script = (f"n=0; until [ -e /tmp/enough ]; do {print_numbered('n', 200)}; n=$((n + 200)); "
              "sleep 0.5; done")
    kube.create(pod("counter", container(script), restartPolicy="Never"))
    counter = wait_until_ready(kube, "counter")
    files = LogFiles(node, counter)
    with scheduler_flags(cluster, f"--minion-path={another_program(tmp_path)}"):
        wait_for("a rotation to be near", files.last_number, until=(8000).__le__)
        executor = running_executor(node)
        assert roll(cluster).returncode == 0 and not executor.alive
        node.docker.exec(container_id(counter), "touch", "/tmp/enough")
        kube.wait_for_phase("counter", "Succeeded")
        count = int(logs(kube, "counter", "--tail=1").split()[0])
        wait_for("all the lines", files.numbers, until=list(range(count + 1)).__eq__)
    assert roll(cluster).returncode == 0


@pytest.mark.full
def test_a_flood_harms_no_neighbour_and_its_files_are_bounded(cluster, node, kube):
    with Neighbours(cluster, node):
        kube.create(pod("flood", container("yes $(printf %1000s x)"),
                        terminationGracePeriodSeconds=1))
        flood = LogFiles(node, wait_until_ready(kube, "flood"))
        wait_for("five files", flood.names, until=lambda names: len(names) == 5)
        oldest = flood.names()[1]
        quiet = LogFiles(node, finish(kube, "quiet"))
        wait_for("the quiet pod's log", quiet.lines, until=["one", "two"].__eq__)
        wait_for("the oldest file to go", flood.names, until=lambda names: oldest not in names)
        assert len(flood.names()) <= 5
        os.kill((executor := running_executor(node)).pid, signal.SIGSTOP)
        try:
            sizes = {path: path.stat().st_size for path in flood.directory.iterdir()}
            assert max(sizes.values()) < (10 << 20) + 2000
            # The executor wrote them, so their page cache is charged to its cgroup.
            assert sum(cached_bytes(path) for path, size in sizes.items() if size) < 4 << 20
        finally:
            os.kill(executor.pid, signal.SIGCONT)


@pytest.mark.full
def test_a_new_scheduler_clears_up_after_a_minion_whose_pods_are_gone(cluster, node, kube):
    deleted = run_with_secret_and_tmpfs(kube, "deleted")
    instance = current_instance(cluster, node)
    wait_for("the Node's annotation", lambda: kube.get("nodes", node.name)["metadata"],
             until=lambda metadata: metadata["annotations"][PREFIX + "minionFiles"])
    cluster.scheduler.kill()
    kill_minion(node)
    kube.delete("pods", "deleted", grace=0)
    wait_for("the master to notice", lambda: executor_on(cluster, node.name) is None)
    assert directories_of(node, deleted)
    cluster.scheduler.start()
    wait_until_cleared(cluster, node, instance)
    wait_for("its files to go", lambda: not directories_of(node, deleted), timeout=60)


@pytest.mark.full
def test_after_a_reboot_a_pod_finds_its_data_and_a_deleted_ones_is_removed(cluster, node, kube):
    for name in ("kept", "deleted"):
        kube.create(diarist(name))
    kept, deleted = (wait_for_runs(kube, name, 1) for name in ("kept", "deleted"))
    agent = cluster.agents[node.name]
    old_id = agent.id

    cluster.scheduler.stop()
    kill_minion(node)
    agent.send_signal(signal.SIGUSR1)
    agent.wait()
    node.docker.daemon.restart()
    for directory in (agent.work_dir / "meta", node.runtime_dir):
        shutil.rmtree(directory)
    kube.delete("pods", "deleted", grace=0)
    agent.start()
    cluster.scheduler.start()

    assert agent.id != old_id
    wait_for_new_task(kube, kept)
    assert container_status(wait_for_runs(kube, "kept", 2))["restartCount"] == 1
    wait_for("the deleted pod's files to go", lambda: not directories_of(node, deleted))


@pytest.mark.full
def test_a_pod_that_outlives_a_shutdown_finds_its_data(cluster, node, kube):
    kube.create(diarist("diarist"))
    first = wait_for_runs(kube, "diarist", 1)
    api_server = cluster.control_plane.api_server
    api_server.kill()
    [instance] = minion_status(node)
    os.kill(instance["pid"], signal.SIGTERM)
    wait_for("the minion to end", lambda: executor_on(cluster, node.name) is None)
    api_server.start()
    wait_for_new_task(kube, first)
    wait_for_runs(kube, "diarist", 2)


@pytest.mark.full
def test_a_finished_pods_log_outlasts_the_idle_timeout_and_a_roll(cluster, node, kube):
    done = finish(kube, "done")
    old = executor_on(cluster, node.name)["executor_id"]
    with scheduler_flags(cluster, "--executor-suicide-timeout=1s", "--minion-arg=--max-log-age=6"):
        # A request that the scheduler has answered shows that it has considered a shutdown.
        kube.kubectl("annotate", "node", node.name, PREFIX + "retire=idle")
        wait_for("the answer", lambda: kube.get("nodes", node.name)["metadata"]["annotations"],
                 until=lambda annotations: PREFIX + "retire" not in annotations)
        assert executor_on(cluster, node.name)["executor_id"] == old
        assert logs(kube, "done") == "one\ntwo\n"

        assert roll(cluster, "--evict").returncode == 0
        assert executor_on(cluster, node.name)["executor_id"] != old
        assert not node.docker.containers()
        wait_for_logs(kube, "done", "one\ntwo\n")

        kube.delete("pods", "done")
        wait_for("the minion to end for good",
                 lambda: kube.get("nodes", node.name)["metadata"]["annotations"],
                 until=lambda found: not {PREFIX + "minionFiles", PREFIX + "executorId"} & {*found})
        assert not directories_of(node, done)


@pytest.mark.full
def test_logs_outlast_their_containers_when_more_than_100_pods_have_finished(node, kube):
    first = finish(kube, "first")
    for number in range(100):
        kube.create(pod(f"job-{number}", container("true"), restartPolicy="Never",
                        hostNetwork=True, automountServiceAccountToken=False))
    label = f"io.kubernetes.pod.uid={first['metadata']['uid']}"
    wait_for("the first pod's container to go", lambda: not node.docker.containers(label),
             timeout=600)
    wait_for_logs(kube, "first", "one\ntwo\n")


@pytest.mark.real_mesos
def test_an_empty_dir_and_a_small_request_trip_no_disk_quota(cluster, node, kube):
    agent = cluster.agents[node.name]

    def largest_sandbox():
        return max(each["statistics"].get("disk_used_bytes", 0)
                   for each in node.http(f"{agent.url}/containers").json())

    with Neighbours(cluster, node) as neighbours:
        kube.create(pod(
            "writer", container(f"head -c 250m /dev/zero >/data/big; echo full; {UNTIL_STOPPED}",
                                resources={"requests": {"ephemeral-storage": "1Mi"}}, **DATA),
            volumes=[{"name": "data", "emptyDir": {"sizeLimit": "300Mi"}}]))
        wait_for_logs(kube, "writer", "full\n")
        # The most that the minion's logs can take.
        sandbox = agent.sandboxes()[-1]
        node.run("dd", "if=/dev/zero", f"of={sandbox}/as-if-logs", "bs=1M", "count=120")
        wait_for("Mesos to measure the sandbox", largest_sandbox,
                 until=lambda used: used > 120 << 20)
        neighbours.assert_unharmed()
        assert container_status(wait_until_ready(kube, "writer"))["restartCount"] == 0
        (sandbox / "as-if-logs").unlink()
