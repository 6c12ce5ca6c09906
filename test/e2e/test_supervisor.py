"""`minion run` as an init, with its real children, and `minion status` and `minion logs` on it."""

import json
import os
import shutil
import signal
import socket
from pathlib import Path

import pytest

from cluster import BUSYBOX_IMAGE, Process, binary, is_ready, minion_status, scaled, wait_for


def ask(node, *arguments):
    return node.run(binary("minion"), *arguments, check=False)


def processes(node):
    return {process["name"]: process for process in minion_status(node)[0]["processes"]}


def running(node, name, restarts=0):
    return wait_for(f"the {name} to run", lambda: processes(node)[name],
                    until=lambda seen: (seen["state"], seen["restarts"]) == ("running", restarts))


def wait_healthy(node):
    return wait_for("minion status to pass", lambda: ask(node, "status"),
                    until=lambda result: result.returncode == 0).stdout


def wait_until_shown(node, pod):
    wait_for(f"{pod} in minion status", lambda: wait_healthy(node),
             until=lambda screen: pod in screen)


def pod_named(name):
    return {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": name},
            "spec": {"terminationGracePeriodSeconds": 1, "containers": [
                {"name": "main", "image": BUSYBOX_IMAGE, "imagePullPolicy": "Never",
                 "command": ["sleep", "1000"]}]}}


def write_pod(directory, name):
    directory.mkdir(exist_ok=True)
    (directory / f"{name}.json").write_text(json.dumps(pod_named(name)))
    return f"--static-pods-config={directory}"


def running_pods(node):
    return sorted(pod["name"] for instance in minion_status(node) for pod in instance["pods"]
                  if pod["phase"] == "Running")


def container_starts(node):
    return {each["Id"]: node.docker.inspect(each["Id"])["State"]["StartedAt"]
            for each in node.docker.containers(stopped=False)}


def test_a_restarted_child_does_not_read_an_edited_config(parts, docker_node, tmp_path):
    config = tmp_path / "config.yaml"
    config.write_text(write_pod(tmp_path / "pods", "clock")[2:].replace("=", ": "))
    parts.start_minion(docker_node, env={"MINION_CONFIG": str(config)})
    wait_for("the pod", lambda: running_pods(docker_node))
    config.write_text("no-such-flag: 1")
    os.kill(running(docker_node, "executor")["pid"], signal.SIGKILL)
    running(docker_node, "executor", restarts=1)
    wait_until_shown(docker_node, "default/clock-node-1")
    log = ask(docker_node, "logs", "executor").stdout
    assert "INFO" in log and "DEBUG" not in log


def test_a_minion_without_mesos_keeps_off_an_agents_node(parts, docker_node, kube, tmp_path):
    node = kube.create({"apiVersion": "v1", "kind": "Node", "metadata": {
        "name": "agent-9", "annotations": {"k8s.mesosphere.io/scheduler": "default-scheduler"}}})
    bound = pod_named("bound")
    kube.create({**bound, "spec": {**bound["spec"], "nodeName": "agent-9"}})
    parts.start_minion(docker_node, write_pod(tmp_path, "clock"), "--hostname-override=agent-9",
                       f"--kubeconfig={parts.credentials.node_kubeconfig('agent-9')}",
                       "--run-proxy=false")
    wait_for("the clash to be reported", lambda: ask(docker_node, "status").stdout,
             until=lambda screen: "--hostname-override" in screen and "Running" in screen)
    assert [pod["name"] for pod in minion_status(docker_node)[0]["pods"]] == ["clock-agent-9"]
    assert kube.get("nodes", "agent-9")["status"]["nodeInfo"] == node["status"]["nodeInfo"]


@pytest.mark.smoke
def test_pods_outlive_the_executor_the_supervisor_and_a_restart(parts, docker_node, tmp_path):
    node = docker_node
    minion = parts.start_minion(node, write_pod(tmp_path, "clock"))
    wait_for("the pod", lambda: running_pods(node))
    assert "default/clock-node-1" in wait_healthy(node)
    assert list(processes(node)) == ["executor"]
    before = container_starts(node)

    for restarts, number in enumerate([signal.SIGKILL, signal.SIGTERM]):
        os.kill(running(node, "executor", restarts)["pid"], number)
        assert running(node, "executor", restarts + 1)["lastExit"]["code"] == 128 + number

    executor = Process.find(processes(node)["executor"]["pid"])
    minion.kill()
    wait_for("the executor to die with the supervisor", lambda: not executor.alive)
    assert ask(node, "status").returncode == 3

    for _ in range(2):
        minion.start()
        wait_for("the pod", lambda: running_pods(node))
        assert minion.stop() == 0
    assert container_starts(node) == before
    assert not list((node.runtime_dir / "status").iterdir())


def test_a_hung_executor_is_shown_and_replaced(parts, docker_node, tmp_path):
    node = docker_node
    parts.start_minion(node, write_pod(tmp_path, "clock"), "--heartbeat-timeout=9s")
    wait_for("the pod", lambda: running_pods(node))
    os.kill(running(node, "executor")["pid"], signal.SIGSTOP)

    shown = wait_for("the silence to show", lambda: ask(node, "status"),
                     until=lambda result: "has sent no heartbeat" in result.stdout)
    assert shown.returncode == 1 and "default/clock-node-1" in shown.stdout
    assert "stopped sending heartbeats" in running(node, "executor", 1)["lastExit"]["reason"]


def test_children_are_the_running_binary_after_it_is_replaced(docker_node, tmp_path):
    node, program = docker_node, tmp_path / "minion"
    shutil.copy(binary("minion"), program)
    node.start("minion", program, "run", f"--root-dir={tmp_path}/root")
    pid = running(node, "executor")["pid"]
    program.unlink()
    os.kill(pid, signal.SIGKILL)
    assert Path(f"/proc/{running(node, 'executor', 1)['pid']}/comm").read_text() == (
        "minion-executor\n")


def test_two_minions_share_a_host_and_one_proxy_serves(parts, control_plane, docker_node, tmp_path):
    node = docker_node
    flags = ["--hostname-override=node-1",
             f"--proxy-kubeconfig={parts.credentials.node_kubeconfig(node.name)}"]

    def proxies():
        return {each["pid"]: each["proxy"]["state"] for each in minion_status(node)}

    first = parts.start_minion(node, write_pod(tmp_path / "a", "a"), *flags)
    wait_for("the first proxy", proxies, until={first.pid: "serving"}.__eq__)
    second = parts.start_minion(node, write_pod(tmp_path / "b", "b"), *flags)
    wait_for("a standby", proxies, until={first.pid: "serving", second.pid: "standby"}.__eq__)
    wait_for("both pods", lambda: running_pods(node), until=["a-node-1", "b-node-1"].__eq__)
    before = container_starts(node)

    assert f"--root-dir={first.root_dir}" in ask(node, "logs", "proxy").stderr
    intruder = ask(node, "run", f"--root-dir={first.root_dir}")
    assert intruder.returncode == 1 and "another minion is running in" in intruder.stderr

    assert first.stop() == 0
    wait_for("the standby to serve", proxies, until={second.pid: "serving"}.__eq__)
    assert "standing by" in ask(node, "logs", "proxy").stdout

    os.kill(running(node, "proxy")["pid"], signal.SIGKILL)
    running(node, "proxy", 1)
    assert processes(node)["executor"]["restarts"] == 0
    assert container_starts(node) == before


def test_a_proxy_that_cannot_run_is_a_problem_until_mended(parts, control_plane, docker_node,
                                                           tmp_path):
    node, kubeconfig = docker_node, tmp_path / "kubeconfig"
    minion = parts.start_minion(node, f"--proxy-kubeconfig={kubeconfig}")
    wait_for("the proxy to fail", lambda: processes(node)["proxy"]["state"] == "failed")
    status = ask(node, "status")
    assert status.returncode == 1 and str(kubeconfig) in status.stdout
    assert str(kubeconfig) in minion.output()

    shutil.copy(parts.credentials.node_kubeconfig(node.name), kubeconfig)
    minion.send_signal(signal.SIGHUP)
    wait_healthy(node)
    minion.restart("--run-proxy=false")
    assert list(processes(node)) == ["executor"]


def test_status_names_a_missing_docker_from_paths_too_long_for_a_socket(parts, docker_node,
                                                                        tmp_path):
    node, deep = docker_node, tmp_path / ("d" * 200)
    parts.start_minion(node, f"--root-dir={deep}/root", f"--runtime-dir={deep}/run",
                       f"--docker-endpoint=unix://{tmp_path}/no.sock", wait=False)
    shown = wait_for("the problem", lambda: ask(node, "status", f"--runtime-dir={deep}/run"),
                     until=lambda result: "no.sock" in result.stdout.partition("Problems:")[2])
    assert shown.returncode == 1
    assert "no.sock" in ask(node, "logs", "executor", f"--runtime-dir={deep}/run").stdout


def test_only_root_and_the_owner_are_answered(parts, docker_node):
    node = docker_node
    parts.start_minion(node)
    program = shutil.copy(binary("minion"), node.runtime_dir)
    (path,) = (node.runtime_dir / "status").iterdir()
    for mode, refusal in [(None, "ask as root"), (0o666, "no complete answer")]:
        if mode:
            path.chmod(mode)
        result = node.run("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                          f"/run/minion/{Path(program).name}", "status", check=False)
        assert result.returncode == 1 and refusal in result.stdout
        assert "executor" not in result.stdout


def test_status_survives_idle_clients_and_the_loss_of_its_socket(parts, docker_node):
    node = docker_node
    parts.start_minion(node)
    (path,) = (node.runtime_dir / "status").iterdir()
    clients = [socket.socket(socket.AF_UNIX) for _ in range(50)]
    for client in clients:
        client.connect(str(path))
    wait_healthy(node)
    shutil.rmtree(path.parent)
    wait_healthy(node)
    for client in clients:
        client.close()


def test_a_log_that_cannot_be_written_is_shown_and_stops_no_child(parts, docker_node):
    node = docker_node
    minion = parts.start_minion(node)
    wait_healthy(node)
    log = minion.root_dir / "executor.log"
    node.run("mount", "--bind", "/dev/full", log)
    try:
        os.kill(running(node, "executor")["pid"], signal.SIGTERM)
        assert running(node, "executor", 1)["logBytesDropped"] > 0
        assert "output is dropped" in ask(node, "status").stdout
    finally:
        node.run("umount", log)
    wait_healthy(node)
    assert "bytes of this log were dropped" in ask(node, "logs", "executor").stdout


def test_systemd_hears_of_readiness_reloads_and_the_end(parts, docker_node, tmp_path):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind(str(tmp_path / "notify"))
        systemd.settimeout(scaled(60))
        minion = parts.start_minion(docker_node, wait=False, env={
            "NOTIFY_SOCKET": str(tmp_path / "notify"), "WATCHDOG_USEC": "900000"})

        def next_news():
            while (message := systemd.recv(4096)) == b"WATCHDOG=1":
                pass
            return message.split()[0]

        assert next_news() == b"READY=1"
        executor = processes(docker_node)["executor"]
        assert executor["state"] == "running"
        assert [systemd.recv(4096) for _ in range(2)] == [b"WATCHDOG=1"] * 2

        minion.send_signal(signal.SIGHUP)
        assert [next_news(), next_news()] == [b"RELOADING=1", b"READY=1"]
        assert processes(docker_node)["executor"]["pid"] == executor["pid"]
        minion.send_signal(signal.SIGTERM)
        assert next_news() == b"STOPPING=1"
        assert minion.wait() == 0


def test_daemonize_returns_once_the_minion_runs(docker_node, tmp_path):
    node, pid_file = docker_node, tmp_path / "minion.pid"
    started = ask(node, "run", "--daemonize", f"--pid-file={pid_file}", f"--root-dir={tmp_path}")
    assert started.returncode == 0, started.stderr
    daemon = Process.find(int(pid_file.read_text()))
    try:
        (instance,) = minion_status(node)
        assert instance["pid"] == daemon.pid == os.getsid(daemon.pid)
        assert instance["processes"][0]["state"] == "running"
        os.kill(daemon.pid, signal.SIGTERM)
        wait_for("the daemon to end", lambda: not daemon.alive)
    finally:
        daemon.kill()
    assert not pid_file.exists()
    assert "stopping on SIGTERM" in (tmp_path / "minion.log").read_text()


@pytest.mark.parametrize("daemonize", ["false", "true"])
@pytest.mark.parametrize("flag, code, message", [
    ("--kubeconfig=/run/no-kubeconfig", 78, "/run/no-kubeconfig"),
    ("--cgroup-root=/a/../b", 78, "pods cannot be contained"),
    ("--root-dir=/dev/null/root", 78, "give --root-dir a directory"),
    ("--pid-file=/run/no/minion.pid", 78, "--pid-file"),
    ("--run-proxi", 2, "did you mean --run-proxy?"),
    ("--v=3", 2, "unknown flag --v;"),
    ("--proxy-logv=3", 2, "unknown flag --proxy-logv"),
    ("--proxy-mode=iptables", 2, "use auto, nftables or userspace"),
])
def test_what_cannot_work_ends_with_the_reason(docker_node, tmp_path, daemonize, flag, code,
                                               message):
    result = ask(docker_node, "run", f"--daemonize={daemonize}", f"--root-dir={tmp_path}", flag)
    assert result.returncode == code and message in result.stderr, result.stderr
    assert not minion_status(docker_node)


def test_settings_reach_the_children_from_a_file_and_the_environment(parts, control_plane,
                                                                     docker_node, tmp_path):
    node, config = docker_node, tmp_path / "minion.yaml"
    path = f"{os.environ['PATH']}:/opt/more"
    config.write_text(f"log-level: debug\nmax-log-size: 256\npath-override: {path}\n"
                      f"proxy-kubeconfig: {parts.credentials.node_kubeconfig(node.name)}\n")
    minion = parts.start_minion(node, f"--config={config}", env={"MINION_MAX_LOG_BACKUPS": "0"})
    wait_for("the proxy's requests", lambda: ask(node, "logs", "proxy").stdout,
             until=lambda log: "DEBUG GET https://" in log)
    wait_healthy(node)
    assert "DEBUG" in ask(node, "logs", "executor").stdout
    assert list(minion.root_dir.glob("proxy-*.log"))
    environment = Path(f"/proc/{processes(node)['executor']['pid']}/environ").read_text()
    assert f"PATH={path}" in environment.split("\0")


def test_a_child_runs_alone_too(docker_node, tmp_path):
    executor = docker_node.start("executor", binary("minion"), "executor", "--log-level=debug",
                                 f"--root-dir={tmp_path}/root", write_pod(tmp_path / "a", "clock"))
    wait_for("the pod's containers", lambda: container_starts(docker_node),
             until=lambda containers: len(containers) == 2)
    assert "DEBUG POST" in executor.output()
    assert executor.stop() == 0


def test_under_mesos_a_minion_is_found_and_shares_its_host(mesos_cluster, mesos_kube):
    mesos_kube.create(pod_named("clock"))
    name = wait_for("the pod to run", lambda: mesos_kube.get("pods", "clock"),
                    until=is_ready)["spec"]["nodeName"]
    node = mesos_cluster.node(name)
    wait_until_shown(node, f"{mesos_kube.namespace}/clock")
    (instance,) = wait_for("the pod's task", lambda: minion_status(node), until=lambda seen: any(
        pod["task"] and pod["namespace"] == mesos_kube.namespace for pod in seen[0]["pods"]))
    assert instance["mode"] == "mesos" and instance["cgroup"]["contained"]
    assert instance["cgroup"]["memoryBytes"] > 0 and not instance["cgroup"].get("memoryLimitBytes")
    assert {peer["state"] for peer in instance["connections"].values()} == {"connected"}
    assert "is running" in Path(instance["rootDir"], "stderr").read_text()
    assert f"{mesos_kube.namespace}/clock" in ask(node, "logs", "executor").stdout

    before = container_starts(node)
    other = mesos_cluster.start_minion(
        node, f"--proxy-kubeconfig={mesos_cluster.credentials.node_kubeconfig(name)}")
    try:
        wait_for("a standby", lambda: {each["mode"]: each["proxy"]["state"]
                                       for each in minion_status(node)},
                 until={"mesos": "serving", "standalone": "standby"}.__eq__)
        wait_healthy(node)
    finally:
        assert other.stop() == 0
    assert container_starts(node) == before


def test_commands_explain_themselves(docker_node):
    assert ask(docker_node, "--version").stdout.startswith("minion 0.")
    listed = ask(docker_node, "--help").stdout
    for name in ["run", "status", "logs", "check", "doctor", "logrotate", "executor", "proxy"]:
        assert f"\n  {name} " in listed
        assert ask(docker_node, "help", name).stdout.startswith(f"usage: minion {name} ")
    misspelt = ask(docker_node, "statsu")
    assert misspelt.returncode == 2 and "did you mean status?" in misspelt.stderr
