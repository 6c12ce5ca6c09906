"""`minion-scheduler roll` moves running minions to a new revision, or leaves them as they were.

The pods are bare, so no roll here could evict them. Traffic flows throughout every test.
"""

import json
import os
import re
import signal
import threading

import pytest

from cluster import Cluster, Process, binary, minion_status, wait_for
from cluster.upgrades import (another_program, digest_of, lasting_pids, release, roll,
                              running_programs, start_servers, steady_traffic, write_program)
from extensions import MINION, extension_tasks
from pods import (PRINT_LIMITS, container_id, container_status, minion_process, parse_limits,
                  wait_until_ready)
from rolls import (annotation, assert_roll_fails, assert_rolled, going_back, impostor, reply_with,
                   start_roll, static_pods, status, wait_for_trial)
from scheduling import PREFIX, amounts, create_pod, wait_for_event, wait_for_refusal

NODES = ["agent-1", "agent-2"]
# No trial ends by itself under this flag, so a test can act during one.
ENDLESS_TRIAL = "--upgrade-min-ready=1h"


@pytest.fixture(scope="module")
def cluster(cluster_host):
    with Cluster() as cluster:
        cluster.start_infrastructure(agents=2)
        cluster.start_scheduler()
        yield cluster


@pytest.fixture(scope="module")
def servers(cluster):
    """Their namespace, and their Service's address."""
    kube = cluster.control_plane.new_namespace()
    return kube.namespace, start_servers(cluster, kube, 4)


@pytest.fixture
def kube(cluster):
    return cluster.control_plane.admin


@pytest.fixture(autouse=True)
def no_harm(cluster, kube, servers):
    namespace, address = servers

    def pids_and_tasks():
        return {**lasting_pids(cluster, f"io.kubernetes.pod.namespace={namespace}"),
                **{task["task_id"]["value"]: task["state"] for task in cluster.master.tasks()
                   if task["name"].startswith("server-")}}

    before = pids_and_tasks()
    # Each pod has a sandbox, a container and a task.
    assert len(before) == len(NODES) + 3 * 4
    with steady_traffic(cluster, address):
        yield
    assert pids_and_tasks() == before
    for node in kube.list("nodes"):
        assert not node["spec"].get("unschedulable")
        assert PREFIX + "retire" not in node["metadata"]["annotations"]


def test_a_roll_brings_a_new_program_and_flags(cluster, kube, tmp_path):
    program = another_program(tmp_path)
    release(cluster.scheduler, f"--minion-path={program}", "--minion-arg=--log-format=json")
    assert roll(cluster, "--dry-run").stdout.splitlines()[1:] == [
        f"{node}: in place, because running pods can follow what changes: the program, --log-format"
        for node in NODES]
    assert running_programs(cluster.nodes[0]) == {digest_of(binary("minion"))}

    assert_rolled(roll(cluster))
    shown = json.loads(status(cluster, "--json"))
    revision, version = shown["executor"], shown["version"]
    for node in cluster.nodes:
        assert running_programs(node) == {digest_of(program)}
        assert revision in wait_for_event(kube, node.name, "MinionUpgraded")
        assert (annotation(kube, node.name, "revision"),
                annotation(kube, node.name, "minionVersion")) == (revision, version)
        assert re.search(rf"{node.name} .* current +{version} +{revision}", status(cluster))
        log = cluster.agents[node.name].sandboxes()[-1] / "executor.log"
        assert json.loads(log.read_text().splitlines()[-1])["level"]
        for command, line in (("status", f"Revision: {revision}"),
                              ("metrics", f'minion_revision_info{{revision="{revision}"}} 1')):
            assert line in node.run(binary("minion"), command, f"--runtime-dir={node.runtime_dir}",
                                    check=False).stdout
    assert (f'minion_scheduler_minions{{revision="{revision}",version="{version}"}} 2'
            in cluster.hub.http(cluster.scheduler.url + "/metrics").text)

    # A new scheduler learns from the minions that they no longer are what Mesos started.
    release(cluster.scheduler)
    assert_rolled(roll(cluster, "--max-unavailable=2"))
    assert running_programs(cluster.nodes[1]) == {digest_of(binary("minion"))}


def test_only_the_static_pods_that_change_restart_and_mesos_holds_theirs(cluster, kube, tmp_path):
    def containers(*names):
        return [container_id(wait_until_ready(kube, f"{name}-agent-1")) for name in names]

    def held_on_first_agent():
        return amounts({"resources": [
            resource for task in extension_tasks(cluster, MINION) for resource in task["resources"]
            if task["agent_id"]["value"] == cluster.agents["agent-1"].id]})

    small = {"resources": {"requests": {"cpu": "100m", "memory": "60Mi"}}}
    large = {"resources": {"requests": {"cpu": "1", "memory": "196Mi"}},
             "ports": [{"containerPort": 8080, "hostPort": 31999}]}
    release(cluster.scheduler, static_pods(tmp_path, kept=small, changed=small))
    assert_rolled(roll(cluster, "--max-unavailable=2"))
    kept, changed = containers("kept", "changed")
    assert held_on_first_agent() == {"cpus": 0.2, "mem": 128}

    release(cluster.scheduler, static_pods(tmp_path, kept=small, changed=large))
    assert_rolled(roll(cluster, "--max-unavailable=2"))
    assert held_on_first_agent() == {"cpus": 1.1, "mem": 264, "ports": [31999]}
    cluster.hub.http(f"http://{cluster.nodes[0].address}:31999/")
    # An executor that is replaced hears the ExecutorInfo again, which has no static pods.
    executor = minion_process(cluster.nodes[0], "executor")["pid"]
    Process.find(executor).kill()
    wait_for("a new executor", lambda: minion_status(cluster.nodes[0])[0], until=lambda found: (
        found["healthy"] and found["processes"][0]["pid"] != executor))
    create_pod(kube, "rival", {"ports": large["ports"]})
    wait_for_refusal(kube, "rival", "31999")
    assert containers("kept") == [kept] and containers("changed") != [changed]

    release(cluster.scheduler)
    assert_rolled(roll(cluster, "--max-unavailable=2"))
    wait_until_ready(kube, "rival")
    kube.delete("pods", "rival")
    kube.wait_until_gone("pods", "kept-agent-1")
    wait_for("the CPU to go back", held_on_first_agent, until=lambda held: "cpus" not in held)


def test_a_supervisor_that_crashes_is_replaced_by_the_old_one(cluster, kube, tmp_path):
    crashing = write_program(tmp_path, b"#!/bin/sh\necho out of luck; kill -SEGV $$\n")
    release(cluster.scheduler, f"--minion-path={crashing}")
    assert_roll_fails(cluster, kube, "the new minion was killed by SIGSEGV: out of luck")
    assert "out of luck" in wait_for_event(kube, "agent-1", "MinionUpgradeFailed")
    assert re.search("Upgrades: +0 under way, 1 failed\n(.*\n)*agent-1 +failed: .*luck",
                     status(cluster))


@pytest.mark.full
def test_a_minion_that_stays_unhealthy_is_replaced_by_the_old_one(cluster, kube, tmp_path):
    absent = {"image": "absent", "imagePullPolicy": "Never"}
    release(cluster.scheduler, static_pods(tmp_path, broken=absent), "--upgrade-timeout=8s")
    assert_roll_fails(cluster, kube, "not healthy after 8s: .*static pod default/broken-agent-1")
    kube.wait_until_gone("pods", "broken-agent-1")


@pytest.mark.full
@pytest.mark.parametrize("script, cause", [
    ("exec sleep 3600", "has not worked for 20s: it has not reported"),
    ('exec MINION "$@" --kubeconfig=/absent', "the new proxy exited with code 78: .*/absent"),
    ('exec MINION "$@" --mesos-tls', "has not worked for 20s: cannot reach the Mesos agent"),
    ('exec MINION "$@" --no-such-flag', "exited with code 2: .*unknown flag --no-such-flag"),
    ('exec MINION "$@" --pid-file=/absent/pid', "exited with code 78: --pid-file"),
    ('MINION_HOST_DIR=/elsewhere exec MINION "$@"', "--host-dir changes .* roll with --evict")])
def test_a_minion_that_does_not_work_is_replaced(cluster, kube, tmp_path, script, cause):
    script = script.replace(" MINION ", f" {binary('minion')} ")
    program = write_program(tmp_path, f"#!/bin/sh\n{script}\n".encode())
    release(cluster.scheduler, f"--minion-path={program}")
    assert_roll_fails(cluster, kube, cause)


@pytest.mark.full
def test_a_mistyped_threshold_evicts_no_pod(cluster, kube):
    release(cluster.scheduler, "--minion-arg=--eviction-hard=memory.available<100Ti",
            "--upgrade-timeout=5s")
    assert_roll_fails(cluster, kube, "the node has MemoryPressure")


@pytest.mark.parametrize("fault, cause", [
    ("wrong", r"its SHA-256 is \w+, and the scheduler sent \w+ through Mesos"),
    pytest.param("cut short", r"it was cut short after 1000 of \d+ bytes", marks=pytest.mark.full),
    pytest.param("too large", r"it is larger than the \d+ bytes", marks=pytest.mark.full)])
def test_a_bad_download_leaves_the_old_minion_running(cluster, kube, tmp_path, fault, cause):
    program = another_program(tmp_path)
    right = program.read_bytes()
    answer = {"wrong": reply_with(another_program(tmp_path).read_bytes()),
              "cut short": reply_with(right[:1000], len(right)),
              "too large": reply_with(right + bytes(1 << 20), 1 << 40)}[fault]
    executor = minion_process(cluster.nodes[0], "executor")["pid"]
    with impostor(cluster, answer) as flag:
        release(cluster.scheduler, f"--minion-path={program}", flag)
        assert_roll_fails(cluster, kube, cause)
    assert minion_process(cluster.nodes[0], "executor")["pid"] == executor


@pytest.mark.full
def test_a_full_disk_leaves_the_old_minion_running(cluster, kube, tmp_path):
    node = cluster.nodes[0]
    staging = cluster.agents[node.name].sandboxes()[-1] / "upgrade"
    node.run("mount", "--mkdir", "-t", "tmpfs", "-o", "size=1m", "tmpfs", staging)
    try:
        release(cluster.scheduler, f"--minion-path={another_program(tmp_path)}")
        assert_roll_fails(cluster, kube, "cannot store it in the sandbox: .*No space left")
    finally:
        node.run("umount", staging)
    assert_rolled(roll(cluster, "--max-unavailable=2"))


@pytest.mark.full
def test_a_static_pods_port_that_is_taken_stops_the_roll(cluster, kube, tmp_path):
    ports = {"ports": [{"containerPort": 8080, "hostPort": 31998}]}
    create_pod(kube, "holder", ports, nodeName="agent-1")
    wait_until_ready(kube, "holder")
    release(cluster.scheduler, static_pods(tmp_path, late=ports), "--upgrade-timeout=10s")
    assert_roll_fails(cluster, kube, "need the port 31998, which Mesos has not offered within 10s")
    kube.delete("pods", "holder")


@pytest.mark.parametrize("victim", [
    "minion", *(pytest.param(name, marks=pytest.mark.full) for name in ("executor", "proxy"))])
def test_a_process_that_is_killed_on_trial_stops_the_roll(cluster, kube, tmp_path, victim):
    release(cluster.scheduler, f"--minion-path={another_program(tmp_path)}", ENDLESS_TRIAL)
    cause = f"the new {victim} was killed by SIGKILL"
    with going_back(cluster, kube, cause):
        rolling = start_roll(cluster)
        pids = wait_for_trial(cluster.nodes[0])
        wait_for("the progress", lambda: status(cluster),
                 until=lambda text: re.search("agent-1 +on trial", text))
        os.kill(pids[victim], signal.SIGKILL)
        assert rolling.wait() == 1 and cause in rolling.output()


@pytest.mark.full
def test_a_roll_that_is_interrupted_ends_its_trial(cluster, kube, tmp_path):
    release(cluster.scheduler, f"--minion-path={another_program(tmp_path)}", ENDLESS_TRIAL)
    with going_back(cluster, kube, "the scheduler has called the upgrade off"):
        rolling = start_roll(cluster)
        wait_for_trial(cluster.nodes[0])
        rolling.send_signal(signal.SIGINT)
        assert rolling.wait() == 1


@pytest.mark.full
def test_a_roll_outlasts_restarts_of_the_scheduler_and_the_agent(cluster, kube, tmp_path):
    program = another_program(tmp_path)
    asked = threading.Event()

    def stall(client):
        asked.set()
        client.recv(1)

    with impostor(cluster, stall) as flag:
        release(cluster.scheduler, f"--minion-path={program}", flag)
        rolling = start_roll(cluster)
        wait_for("a download", asked.is_set)
        asked.clear()
        Process.find(minion_process(cluster.nodes[0], "executor")["pid"]).kill()
        wait_for("another download", asked.is_set)
        cluster.scheduler.kill()
        release(cluster.scheduler, f"--minion-path={program}", "--upgrade-min-ready=10s")
        for node in cluster.nodes:
            wait_for_trial(node)
            for daemon in (cluster.agents[node.name], cluster.scheduler):
                daemon.kill()
                daemon.start()
    assert rolling.wait() == 0, rolling.output()
    assert [running_programs(node) for node in cluster.nodes] == [{digest_of(program)}] * 2


@pytest.mark.full
def test_an_agent_may_restart_while_a_minion_on_trial_hangs(cluster, kube, tmp_path):
    hanging = write_program(tmp_path, f"#!/bin/sh\n>{tmp_path}/began\nexec sleep 3600\n".encode())
    release(cluster.scheduler, f"--minion-path={hanging}")
    with going_back(cluster, kube, "the Mesos agent went down before"):
        rolling = start_roll(cluster)
        wait_for("the trial", (tmp_path / "began").exists)
        cluster.agents["agent-1"].kill()
        cluster.agents["agent-1"].start()
        assert rolling.wait() == 1


@pytest.mark.full
def test_a_roll_waits_for_a_hook_that_must_not_run_twice(cluster, kube, tmp_path):
    hook = "mkdir /once && until [ -e /go ]; do sleep 0.1; done"
    lifecycle = {"postStart": {"exec": {"command": ["sh", "-c", hook]}}}
    create_pod(kube, "hooked", {"lifecycle": lifecycle}, nodeName="agent-1")
    docker = cluster.nodes[0].docker
    [main] = wait_for("the container", lambda: docker.containers(
        "io.kubernetes.pod.name=hooked", "io.kubernetes.container.name=main", stopped=False))
    release(cluster.scheduler, f"--minion-path={another_program(tmp_path)}")
    rolling = start_roll(cluster)
    wait_for("the wait", rolling.output, until=lambda text: "default/hooked runs a hook" in text)
    docker.exec(main["Id"], "touch", "/go")
    assert rolling.wait() == 0
    assert container_status(wait_until_ready(kube, "hooked"))["restartCount"] == 0
    kube.delete("pods", "hooked")


@pytest.mark.full
def test_a_running_static_pod_follows_a_new_default_limit(cluster, kube, tmp_path):
    def limits():
        return parse_limits(cluster.nodes[0].docker.exec(main, "sh", "-c", PRINT_LIMITS)[1])

    flag = static_pods(tmp_path, plain={})
    release(cluster.scheduler, flag)
    assert_rolled(roll(cluster, "--max-unavailable=2"))
    main = container_id(wait_until_ready(kube, "plain-agent-1"))
    assert limits() == (None, None)
    release(cluster.scheduler, flag, "--default-container-mem-limit=200Mi")
    assert_rolled(roll(cluster, "--max-unavailable=2"))
    wait_for("the limit", limits, until=lambda found: found == (None, 200))
    release(cluster.scheduler, flag)
    assert_rolled(roll(cluster, "--max-unavailable=2"))
    wait_for("no limit", limits, until=lambda found: found == (None, None))


def test_a_dry_run_names_the_change_that_takes_new_pods(cluster, servers):
    release(cluster.scheduler, "--pod-network=bridge")
    lines = roll(cluster, "--dry-run").stdout.splitlines()
    assert lines[1] == (
        'agent-1: by eviction, because --host-port-endpoints changes from "false" to "true" and '
        '--pod-network changes from "overlay" to "bridge", which '
        "running pods cannot follow; but it would be left as it is, since no controller would "
        f"replace the pod {servers[0]}/server-0; give --force to evict it all the same")
