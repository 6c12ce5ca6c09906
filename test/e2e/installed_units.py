"""The .deb packages under a real systemd.

test_install_packages.py runs this in a virtual machine, with the packages beside the programs.
"""

import hashlib
import subprocess
from pathlib import Path
from urllib.request import urlopen

import pytest

from cluster import BUSYBOX_IMAGE, binary, wait_for
from cluster.commands import run
from cluster.image import busybox_archive
from installed import PROGRAMS, PROTECT_KUBECONFIG
from test_systemd_unit import assert_adopted, container_processes, wait_for_pods, write_pod

pytestmark = pytest.mark.vm

KUBECONFIG = """
clusters: [{name: absent, cluster: {server: "https://127.0.0.1:6443"}}]
contexts: [{name: absent, context: {cluster: absent}}]
"""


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


def test_the_confined_scheduler_serves_the_minion_before_and_after_an_upgrade():
    """It waits for a master and an API server, which an emulated machine is too slow to run."""
    unit = "minion-scheduler"
    Path("/etc/minion/scheduler.kubeconfig").write_text(KUBECONFIG)
    run("sh", "-ec", PROTECT_KUBECONFIG)
    program = Path("/usr/bin/minion").read_bytes()
    url = f"http://127.0.0.1:10251/artifacts/{hashlib.sha256(program).hexdigest()}/minion"

    def wait_until_it_serves():
        wait_for("the minion to be served", lambda: urlopen(url).read() == program)
        return show(unit, "MainPID")

    run("systemctl", "enable", "--now", unit)
    scheduler = wait_until_it_serves()
    assert Path(f"/proc/{scheduler}").owner() == "minion-scheduler"
    run("systemd-analyze", "security", "--threshold=20", unit)

    install()
    assert wait_until_it_serves() != scheduler
    assert show("minion", "ActiveState") == "inactive"

    # To find this, the scheduler must be allowed to run its copy of the minion, which is in memory.
    with open("/etc/minion/scheduler.yaml", "a") as settings:
        settings.write("minion-arg: --no-such-flag\n")
    run("systemctl", "restart", unit, check=False)
    wait_for("the unit to fail", lambda: (show(unit, "ActiveState"), show(unit, "ExecMainStatus")),
             until=lambda seen: seen == ("failed", "78"))
