"""packaging/minion.service under the real systemd, with Debian's Docker as it is installed."""

import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from cluster import BUSYBOX_IMAGE, REPOSITORY, Process, binary, wait_for
from cluster.commands import run
from cluster.image import busybox_archive

pytestmark = pytest.mark.vm

PODS = Path("/etc/minion/pods")
SETTINGS = Path("/etc/default/minion")
UNIT = Path("/etc/systemd/system/minion.service")


def unit(property):
    return run("systemctl", "show", "--value", f"--property={property}", "minion").stdout.strip()


def journal():
    return run("journalctl", f"--unit={UNIT.name}", "--boot", "--output=cat").stdout


def instance():
    [found] = json.loads(run("minion", "status", "--json", check=False).stdout)["instances"]
    return found


def write_pod(name):
    (PODS / f"{name}.json").write_text(json.dumps({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": name},
        "spec": {"terminationGracePeriodSeconds": 1, "containers": [
            {"name": "main", "image": BUSYBOX_IMAGE, "command": ["/bin/sleep", "86400"]}]}}))


def wait_for_pods(count):
    wait_for(f"{count} running pods", instance, until=lambda seen: seen["healthy"] and [
        pod["phase"] for pod in seen["pods"]] == ["Running"] * count)


def container_processes():
    containers = run("docker", "ps", "--quiet").stdout.split()
    pids = run("docker", "inspect", "--format={{.State.Pid}}", *containers).stdout.split()
    return {Process.find(int(pid)) for pid in pids}


@pytest.fixture(scope="module")
def installed():
    """Follows docs/node.md. Afterwards the machine's Docker is stopped again."""
    run("systemctl", "start", "docker")
    subprocess.run(["docker", "import", "-", BUSYBOX_IMAGE], input=busybox_archive(), check=True)
    shutil.copy(binary("minion"), "/usr/bin/minion")
    shutil.copy(REPOSITORY / "packaging" / UNIT.name, UNIT)
    PODS.mkdir(parents=True)
    SETTINGS.write_text(f"MINION_STATIC_PODS_CONFIG={PODS}\n")
    write_pod("first")
    run("systemctl", "enable", "minion")
    yield
    run("systemctl", "disable", "--now", "minion")
    run("systemctl", "stop", "docker.socket", "docker", "containerd")


@pytest.fixture
def pod(installed):
    """The processes of a static pod that the unit runs."""
    run("systemctl", "start", "minion")
    wait_for_pods(1)
    processes = container_processes()
    assert len(processes) == 2
    yield processes
    print(journal(), run("minion", "logs", "executor", "--root-dir=/var/lib/minion").stdout)


def assert_adopted(pod):
    wait_for_pods(1)
    assert container_processes() == pod
    assert instance()["pods"][0]["restarts"] == 0


def test_the_start_returns_only_when_the_executor_runs(installed):
    run("systemd-analyze", "verify", "--recursive-errors=no", "--man=no", UNIT)
    run("systemctl", "restart", "minion")
    started = instance()
    assert unit("ActiveState") == "active" and started["pid"] == int(unit("MainPID"))
    assert {child["name"]: child["state"] for child in started["processes"]}[
        "executor"] == "running"


def test_a_reload_keeps_the_supervisor_and_its_pods(pod):
    main = unit("MainPID")
    write_pod("second")
    run("systemctl", "reload", "minion")
    wait_for("the supervisor to reload", journal, until=lambda text: "reloading on SIGHUP" in text)
    wait_for_pods(2)
    (PODS / "second.json").unlink()
    wait_for("the second pod to go", lambda: run("docker", "ps", "-q").stdout.split(),
             until=lambda containers: len(containers) == len(pod))
    assert (unit("ActiveState"), unit("MainPID")) == ("active", main)
    assert_adopted(pod)


def test_a_stop_and_a_restart_leave_the_pods_running(pod):
    main = unit("MainPID")
    run("systemctl", "restart", "minion")
    assert unit("MainPID") != main
    assert_adopted(pod)

    run("systemctl", "stop", "minion")
    assert (unit("Result"), unit("ExecMainStatus")) == ("success", "0")
    assert all(process.alive for process in pod)
    run("systemctl", "start", "minion")
    assert_adopted(pod)


def test_the_watchdog_is_fed_and_replaces_a_frozen_supervisor(pod):
    main, fed = unit("MainPID"), unit("WatchdogTimestampMonotonic")
    wait_for("the watchdog to be fed", lambda: unit("WatchdogTimestampMonotonic") != fed)
    assert unit("MainPID") == main

    os.kill(int(main), signal.SIGSTOP)
    wait_for("a new supervisor", lambda: unit("MainPID") not in ("0", main))
    wait_for("the unit to be ready", lambda: unit("ActiveState") == "active")
    assert "Watchdog timeout" in journal()
    assert_adopted(pod)


def test_a_wrong_setting_fails_the_unit_once_and_spares_the_pods(pod):
    right = SETTINGS.read_text()
    SETTINGS.write_text(f"{right}MINION_MAX_LOG_SIZE=huge\n")
    try:
        assert run("systemctl", "restart", "minion", check=False).returncode != 0
        assert (unit("ActiveState"), unit("ExecMainStatus")) == ("failed", "2")
        wait_for("the reason", journal, until=lambda text: "huge" in text)
        assert all(process.alive for process in pod)
    finally:
        SETTINGS.write_text(right)
