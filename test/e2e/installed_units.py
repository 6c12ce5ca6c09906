"""The .deb packages under a real systemd.

test_install_packages.py runs this in a virtual machine, with the packages beside the programs.
"""

import subprocess
from pathlib import Path

import pytest

from cluster import BUSYBOX_IMAGE, binary, wait_for
from cluster.commands import run
from cluster.image import busybox_archive
from installed import PROGRAMS, assert_undisturbed, configure_scheduler, run_main_job
from test_systemd_unit import assert_adopted, container_processes, wait_for_pods, write_pod

pytestmark = pytest.mark.vm


def install():
    run("dpkg", "--install", *binary("minion").parent.glob("*.deb"))


def show(unit, name):
    return run("systemctl", "show", "--value", f"--property={name}", unit).stdout.strip()


@pytest.fixture(autouse=True)
def installed():
    install()
    assert [show(unit, "ActiveState") for unit in PROGRAMS] == ["inactive", "inactive"]
    yield
    print(run("journalctl", "--unit=minion*", "--output=cat").stdout)
    run("dpkg", "--purge", *PROGRAMS)


def test_an_upgrade_and_a_removal_leave_a_nodes_pods_running():
    run("systemctl", "start", "docker")
    subprocess.run(["docker", "import", "-", BUSYBOX_IMAGE], input=busybox_archive(), check=True)
    write_pod("first")
    run("systemctl", "enable", "--now", "minion")
    wait_for_pods(1)
    pod, supervisor = container_processes(), show("minion", "MainPID")

    install()
    assert show("minion", "MainPID") not in ("0", supervisor)
    assert show("minion-scheduler", "ActiveState") == "inactive"
    assert_adopted(pod)

    run("dpkg", "--remove", *PROGRAMS)
    assert show("minion", "ActiveState") == "inactive"
    assert len(pod) == 2 and all(process.alive for process in pod)
    run("systemctl", "stop", "docker.socket", "docker", "containerd")


def test_the_confined_scheduler_places_pods_before_and_after_an_upgrade(new_cluster):
    cluster, unit = new_cluster, "minion-scheduler"
    cluster.start_infrastructure(agents=1)
    configure_scheduler(cluster, Path("/etc/minion"), lambda script: run("sh", "-ec", script))
    drop_in = Path(f"/run/systemd/system/{unit}.service.d/hub.conf")
    drop_in.parent.mkdir()
    drop_in.write_text(f"[Service]\nNetworkNamespacePath=/proc/{cluster.hub.holder.pid}/ns/net\n")
    run("systemctl", "daemon-reload")
    run("systemctl", "start", unit)
    before, scheduler = run_main_job(cluster, "before"), show(unit, "MainPID")
    assert Path(f"/proc/{scheduler}").stat().st_uid != 0
    run("systemd-analyze", "security", "--threshold=20", unit)

    install()
    assert show(unit, "MainPID") not in ("0", scheduler)
    assert show("minion", "ActiveState") == "inactive"
    run_main_job(cluster, "after")
    assert_undisturbed(cluster, before)

    # To find this, the scheduler must be allowed to run its copy of the minion, which is in memory.
    with open("/etc/minion/scheduler.yaml", "a") as settings:
        settings.write("minion-arg: --no-such-flag\n")
    run("systemctl", "restart", unit, check=False)
    wait_for("the unit to fail", lambda: (show(unit, "ActiveState"), show(unit, "ExecMainStatus")),
             until=lambda seen: seen == ("failed", "78"))
