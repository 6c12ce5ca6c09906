"""The .deb packages under a real systemd.

test_install_packages.py runs this in a virtual machine, with the present packages and those of the
last release beside the programs.
"""

import hashlib
import subprocess
from pathlib import Path
from urllib.request import urlopen

import pytest

from cluster import BUSYBOX_IMAGE, binary, wait_for
from cluster.commands import run
from cluster.image import busybox_archive
from cluster.release import RELEASE
from installed import PROGRAMS, PROTECT_KUBECONFIG
from test_systemd_unit import assert_adopted, container_processes, wait_for_pods, write_pod

pytestmark = pytest.mark.vm

KUBECONFIG = """
clusters: [{name: absent, cluster: {server: "https://127.0.0.1:6443"}}]
contexts: [{name: absent, context: {cluster: absent}}]
"""


def install(released=False):
    """Returns the version that is now installed."""
    run("dpkg", "--install", *(package for package in binary("minion").parent.glob("*.deb")
                               if (RELEASE in package.name) == released))
    return run("dpkg-query", "--show", "--showformat=${Version}", "minion").stdout


def digest(path):
    return hashlib.sha256(Path(path).read_bytes()).hexdigest()


def show(unit, name):
    return run("systemctl", "show", "--value", f"--property={name}", unit).stdout.strip()


def running_program(unit):
    """The digest of what the unit runs, which need not be the file that is installed."""
    return digest(f"/proc/{show(unit, 'MainPID')}/exe")


@pytest.fixture(autouse=True)
def purge_afterwards():
    yield
    # This fails if no such unit has ever logged.
    print(run("journalctl", "--unit=minion*", "--output=cat", check=False).stdout)
    run("dpkg", "--purge", *PROGRAMS)


def test_installing_starts_nothing():
    install()
    assert [show(unit, "ActiveState") for unit in PROGRAMS] == ["inactive", "inactive"]


def test_an_upgrade_and_a_removal_leave_a_nodes_pods_running():
    old_version = install(released=True)
    run("systemctl", "start", "docker")
    subprocess.run(["docker", "import", "-", BUSYBOX_IMAGE], input=busybox_archive(), check=True)
    write_pod("first")
    run("systemctl", "enable", "--now", "minion")
    wait_for_pods(1)
    pod, old_program = container_processes(), running_program("minion")
    containers = run("docker", "ps", "--all", "--quiet").stdout

    run("dpkg", "--compare-versions", install(), "gt", old_version)
    assert running_program("minion") == digest(binary("minion")) != old_program
    assert show("minion-scheduler", "ActiveState") == "inactive"
    assert_adopted(pod)
    assert run("docker", "ps", "--all", "--quiet").stdout == containers

    # An upgrade also runs the scripts of the package that it replaces, now the present one.
    supervisor = show("minion", "MainPID")
    install()
    assert show("minion", "MainPID") not in ("0", supervisor)
    assert_adopted(pod)

    run("dpkg", "--remove", *PROGRAMS)
    assert show("minion", "ActiveState") == "inactive"
    assert len(pod) == 2 and all(process.alive for process in pod)
    run("systemctl", "stop", "docker.socket", "docker", "containerd")


def test_the_confined_scheduler_serves_the_minion_before_and_after_an_upgrade():
    """It waits for a master and an API server, which an emulated machine is too slow to run."""
    unit = "minion-scheduler"
    install(released=True)
    Path("/etc/minion/scheduler.kubeconfig").write_text(KUBECONFIG)
    run("sh", "-ec", PROTECT_KUBECONFIG)

    def wait_until_it_serves():
        """Returns the digest of the installed minion."""
        program = Path("/usr/bin/minion")
        url = f"http://127.0.0.1:10251/artifacts/{digest(program)}/minion"
        wait_for("the minion to be served", lambda: urlopen(url).read() == program.read_bytes())
        return digest(program)

    run("systemctl", "enable", "--now", unit)
    old_program = wait_until_it_serves()

    install()
    assert wait_until_it_serves() == digest(binary("minion")) != old_program
    assert running_program(unit) == digest(binary(unit))
    assert Path(f"/proc/{show(unit, 'MainPID')}").owner() == "minion-scheduler"
    run("systemd-analyze", "security", "--threshold=20", unit)
    assert show("minion", "ActiveState") == "inactive"

    # To find this, the scheduler must be allowed to run its copy of the minion, which is in memory.
    with open("/etc/minion/scheduler.yaml", "a") as settings:
        settings.write("minion-arg: --no-such-flag\n")
    run("systemctl", "restart", unit, check=False)
    wait_for("the unit to fail", lambda: (show(unit, "ActiveState"), show(unit, "ExecMainStatus")),
             until=lambda seen: seen == ("failed", "78"))
