"""Containment without Mesos: static pods beneath --cgroup-root, on each of Docker's drivers."""

import json
import resource
import signal
from pathlib import Path

import pytest

from cluster import Cluster, binary, cgroups, memory_cgroup_of, minion_status, wait_for
from containment import (DRIVERS, GROW_IN_ONE_CALL, IDLE, LIMIT, OPEN_A_DEVICE, assert_limited,
                         control_file, executor_pid, held_in, limits_seen, main_process, pod,
                         pod_cgroup, replace_executor, running, setting)


@pytest.fixture(scope="module", params=DRIVERS)
def driver(request):
    return request.param


@pytest.fixture(scope="module")
def cluster(cluster_host, driver):
    with Cluster() as cluster:
        cluster.add_node().start_docker(cgroup_driver=driver)
        yield cluster


@pytest.fixture
def node(cluster):
    node = cluster.nodes[0]
    earlier = len(node.daemons)
    yield node
    for daemon in node.daemons[earlier:]:
        daemon.stop()
    node.docker.remove_containers()


@pytest.fixture
def start(cluster, node, tmp_path_factory):
    """Starts a minion, whose static pods are the files in its `manifests`."""
    def start(*pods, flags=(), wait=True):
        manifests = tmp_path_factory.mktemp("manifests")
        for each in pods:
            (manifests / each["metadata"]["name"]).write_text(json.dumps(each))
        minion = cluster.start_minion(node, f"--static-pods-config={manifests}",
                                      "--run-proxy=false", *flags, wait=wait)
        minion.manifests = manifests
        return minion

    return start


def wait_for_pod(node, **expected):
    wait_for(f"a pod with {expected}", lambda: minion_status(node)[0]["pods"][0],
             until=lambda seen: expected.items() <= seen.items())


def cgroup_mounts():
    return [line for line in Path("/proc/mounts").read_text().splitlines()
            if line.split()[1].startswith(str(cgroups.MOUNT))]


def test_a_container_is_held_from_its_first_instruction_to_its_stop(node, start):
    options = cgroup_mounts()
    minion = start(pod("web", {"app": f"head -99 /proc/self/cgroup; {OPEN_A_DEVICE}; {IDLE}"}))
    app, sandbox = running(node, "app"), running(node, "POD")
    log = wait_for("the script to run", lambda: node.docker.logs(app["Id"]),
                   until=lambda log: "not permitted" in log and "::" in log)

    assert held_in(app, minion.cgroup) and held_in(sandbox, minion.cgroup)
    assert_limited(app)
    assert cgroup_mounts() == options
    private_view = app["HostConfig"]["CgroupnsMode"] == "private"
    assert ("0::/\n" if private_view else f":{memory_cgroup_of(app['State']['Pid'])}\n") in log
    assert limits_seen(node, app) == (50000, LIMIT)
    assert app["HostConfig"]["LogConfig"]["Config"] == {
        "max-file": "5", "max-size": "10485760", "compress": "false"}

    code, output = node.docker.exec(app["Id"], "sh", "-c", f"""{OPEN_A_DEVICE}
        until [ "$(cat /proc/self/cgroup)" = "$(cat /proc/1/cgroup)" ]; do sleep 0.1; done""")
    assert (code, "not permitted" in output) == (0, True)

    node.docker.request("POST", f"/containers/{app['Id']}/stop")
    assert node.docker.inspect(app["Id"])["State"]["ExitCode"] == 7
    (minion.manifests / "web").unlink()
    wait_for("the containers to go", node.docker.containers, until=lambda left: not left)
    wait_for("their cgroups to go", minion.cgroup.directories,
             until=lambda left: pod_cgroup(app).path.name not in {path.name for path in left})


def test_a_guaranteed_pod_is_spared_as_far_as_the_host_allows(node, start):
    manifest = pod("web", {"app": IDLE})
    del manifest["spec"]["containers"][0]["resources"]["requests"]
    minion = start(manifest)
    pids = [running(node, name)["State"]["Pid"] for name in ("app", "POD")] + [minion.pid]
    scores = [int(Path(f"/proc/{pid}/oom_score_adj").read_text()) for pid in pids]
    lowered = node.run("choom", "-n", "-999", "true", check=False).returncode == 0
    assert scores[:2] == ([-997, -998] if lowered else [0, 0])
    assert (scores[2] == -999) == lowered


def test_the_executor_takes_all_the_descriptors_that_it_may(node, start):
    minion = start()
    hard = resource.prlimit(minion.pid, resource.RLIMIT_NOFILE)[1]
    resource.prlimit(minion.pid, resource.RLIMIT_NOFILE, (256, hard))
    replace_executor(node)
    wait_for("its limit to rise", lambda: resource.prlimit(
        executor_pid(node), resource.RLIMIT_NOFILE), until=lambda limits: limits == (hard, hard))


def test_the_kernel_kills_a_container_at_its_limit(node, start):
    start(pod("hog", {"hog": GROW_IN_ONE_CALL}))
    wait_for_pod(node, phase="Failed", reason="OOMKilled")


@pytest.mark.skipif(cgroups.is_v2(), reason="on v2 only Docker hears of it, without Mesos")
def test_an_oom_kill_that_docker_misses_is_reported(node, start):
    node.docker.daemon.restart("--live-restore")
    start(pod("hog", {"hog": f"until [ -e /tmp/go ]; do sleep 0.1; done; {GROW_IN_ONE_CALL}"}))
    process = main_process(running(node, "hog"))
    wait_for_pod(node, phase="Running")
    node.docker.daemon.kill()
    Path(f"/proc/{process.pid}/root/tmp/go").touch()
    wait_for("the kill", lambda: not process.alive)
    node.docker.daemon.start()
    wait_for_pod(node, phase="Failed", reason="OOMKilled")


@pytest.mark.parametrize("flag, expected", [("100", "100"), ("-1", "max")])
def test_a_flag_sets_the_pid_limit(node, start, flag, expected):
    start(pod("web", {"app": IDLE}), flags=[f"--pod-max-pids={flag}"])
    assert control_file(pod_cgroup(running(node, "app")), "pids.max").read_text() == expected + "\n"


def test_a_missing_command_ends_the_container_with_127(node, start):
    manifest = pod("typo", {"app": ""})
    manifest["spec"]["containers"][0]["command"] = ["no-such-program"]
    start(manifest)
    wait_for_pod(node, phase="Failed")
    (app,) = node.docker.containers("io.kubernetes.container.name=app")
    state = node.docker.inspect(app["Id"])["State"]
    assert state["ExitCode"] == 127
    assert "no-such-program" in state["Error"] + node.docker.logs(app["Id"])


def restart_without(minion):
    """Stops the minion, and has Docker restart its container, which has printed a line by then."""
    docker, app = minion.node.docker, running(minion.node, "app")
    wait_for("the script to run", lambda: docker.logs(app["Id"]))
    minion.stop()
    docker.request("POST", f"/containers/{app['Id']}/restart")
    return running(minion.node, "app")


def test_a_container_that_starts_while_no_executor_runs_does_no_work_uncontained(node, start):
    minion = start(pod("web", {"app": f"echo working; {IDLE}"}))
    app = restart_without(minion)
    program = Path(f"/proc/{app['State']['Pid']}/comm")
    wait_for("it to be held", lambda: held_in(app, minion.cgroup) or "gate" in program.read_text())

    minion.start()
    wait_for("the script to run again", lambda: node.docker.logs(app["Id"]).count("working") == 2)
    assert held_in(app, minion.cgroup)
    assert_limited(app)


if "systemd" in DRIVERS:
    @pytest.mark.parametrize("driver", ["systemd"], indirect=True)
    def test_a_moved_container_that_shares_its_pids_is_killed_without_dockers_help(node, start):
        script = "trap 'touch /tmp/asked' TERM; while :; do sleep 9999 & wait; done"
        minion = start(pod("web", {"app": f"touch /tmp/up; {script}"}, shareProcessNamespace=True))
        process = main_process(running(node, "app"))
        files = Path(f"/proc/{process.pid}/root/tmp")
        wait_for("the script to run", (files / "up").exists)
        (minion.manifests / "web").unlink()
        wait_for("its stop signal", (files / "asked").exists)
        # From version 1.2 runc sends SIGKILL only to the scope that the container has left.
        node.docker.daemon.send_signal(signal.SIGSTOP)
        try:
            wait_for("the container to be killed", lambda: not process.alive)
        finally:
            node.docker.daemon.send_signal(signal.SIGCONT)


if "systemd" in DRIVERS and cgroups.is_v2():
    @pytest.mark.parametrize("driver", ["systemd"], indirect=True)
    def test_a_container_that_cannot_be_moved_is_killed_before_it_works(node, start):
        minion = start(pod("web", {"app": f"echo working; {IDLE}"}))
        app = restart_without(minion)
        # From now on it can take no process.
        (pod_cgroup(app) / "app.0").enable_controllers()

        minion.start()
        wait_for_pod(node, phase="Failed")
        assert node.docker.logs(app["Id"]) == "working\n"
        wait_for("the reason", (minion.root_dir / "executor.log").read_text,
                 until=lambda log: "cannot be contained" in log)


def test_two_minions_with_the_same_pod_leave_each_other_alone(node, start):
    manifest = pod("web", {"app": IDLE})
    first = start(manifest)
    kept = main_process(running(node, "app", f"minion.root-dir={first.root_dir}"))
    first.stop()

    second = start(manifest)
    running(node, "app", f"minion.root-dir={second.root_dir}")
    (second.manifests / "web").unlink()
    wait_for("the second's pod to go", node.docker.containers, until=lambda left: len(left) == 2)
    assert kept.alive

    intruder = node.run(binary("minion"), "executor", f"--root-dir={second.root_dir}",
                        f"--runtime-dir={node.runtime_dir}",
                        f"--docker-endpoint={node.docker_endpoint}", check=False)
    assert (intruder.returncode, "another executor runs" in intruder.stderr) == (78, True)


def test_pods_run_again_after_docker_was_pruned_and_away(node, start):
    manifest = pod("web", {"app": IDLE})
    minion = start(manifest)
    image = running(node, "POD")["Image"]
    (minion.manifests / "web").unlink()
    wait_for("the containers to go", node.docker.containers, until=lambda left: not left)
    node.docker.request("DELETE", f"/images/{image}")

    node.docker.daemon.stop()
    wait_for("the outage to show", lambda: json.dumps(minion_status(node)),
             until=lambda status: "start Docker, or correct --docker-endpoint" in status)
    (minion.manifests / "web").write_text(json.dumps(manifest))
    node.docker.daemon.start()
    app = running(node, "app")
    wait_for("the new container to be held", lambda: held_in(app, minion.cgroup))


def test_where_containment_is_impossible_pods_run_only_if_it_is_turned_off(node, start):
    # On v2 a cgroup with processes can have no containers beneath it.
    unfit = node.cgroup / "daemons" if cgroups.is_v2() else f"{node.cgroup}/../pods"
    minion = start(pod("web", {"app": IDLE}), flags=[f"--cgroup-root={unfit}"], wait=False)
    assert minion.wait() == 78
    assert "or pass --contain-pod-resources=false" in minion.output()
    assert not node.docker.containers()

    minion.start("--contain-pod-resources=false")
    app = running(node, "app")
    assert not minion.cgroup.holds(app["State"]["Pid"])
    assert setting(app, "pids.max") != "max"
    assert_limited(app)
