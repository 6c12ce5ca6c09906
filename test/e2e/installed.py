"""What the tests of installing share: the packages, a root to put them in, and the main job."""

import configparser
import shlex
import shutil
from pathlib import Path

from cluster import REPOSITORY, wait_for
from cluster.commands import run
from pods import UNTIL_STOPPED, container, pod, wait_until_ready
from scheduling import tasks_of

PROGRAMS = ("minion", "minion-scheduler")
PROTECT_KUBECONFIG = "cd /etc/minion; chgrp minion-scheduler *.kubeconfig; chmod 640 *.kubeconfig"

_MAKE_ROOT = """
mkdir /run/private && cd /run/private && mkdir changes work root
mount -t overlay -o lowerdir=/,upperdir=$PWD/changes,workdir=$PWD/work overlay root
for folder in /dev /run /tmp "$1"; do mount --mkdir -t tmpfs tmpfs "root$folder"; done
cp -a /dev/null /dev/random /dev/urandom root/dev
mount -t proc proc root/proc
"""


def make_packages(directory):
    """Packages the release build, which must exist already."""
    run(REPOSITORY / "packaging" / "package", "--no-build", directory)


class PrivateRoot:
    """A copy-on-write view of this machine without the checkout, which only one host can see."""

    def __init__(self, host):
        self.host = host
        self.directory = Path("/run/private/root")
        host.run("sh", "-ec", _MAKE_ROOT, "sh", REPOSITORY)

    def path(self, path):
        return self.host.path(self.directory / Path(path).relative_to("/"))

    def command(self, *words, user="root"):
        return ["chroot", f"--userspec={user}:{user}", self.directory, "env", "--chdir=/tmp",
                "PATH=/usr/local/bin:/usr/sbin:/usr/bin", *words]

    def run(self, *words, check=True):
        return self.host.run(*self.command(*words), check=check)

    def shell(self, script):
        return self.run("sh", "-ec", script)

    def receive(self, *files):
        """Puts them in the directory in which commands run."""
        for file in files:
            self.path(f"/tmp/{file.name}").write_bytes(file.read_bytes())

    def start_unit(self, path):
        """Runs a unit's command as its user. Only a virtual machine has a systemd to do it."""
        unit = configparser.ConfigParser(strict=False, interpolation=None)
        unit.read_string(self.path(path).read_text())
        service = unit["Service"]
        return self.host.start(Path(path).stem, *self.command(*shlex.split(service["ExecStart"]),
                                                              user=service["User"]))


def run_main_job(cluster, name="greeter"):
    """A pod is placed through Mesos and becomes ready, and kubectl reads its log."""
    kube = cluster.control_plane.admin
    kube.create(pod(name, container(f"echo hello from {name}; {UNTIL_STOPPED}")))
    ready = wait_until_ready(kube, name)
    wait_for("its task to run", lambda: [task["state"] for task in tasks_of(cluster, ready)],
             until=lambda states: states == ["TASK_RUNNING"])
    wait_for("its log", lambda: kube.kubectl("logs", name).stdout,
             until=lambda log: log == f"hello from {name}\n")
    return ready


def assert_undisturbed(cluster, before):
    """The pod that `run_main_job` returned still has its task and its container."""
    now = wait_until_ready(cluster.control_plane.admin, before["metadata"]["name"])
    assert now["status"]["containerStatuses"] == before["status"]["containerStatuses"]
    assert [task["state"] for task in tasks_of(cluster, before)] == ["TASK_RUNNING"]


def run_main_job_from(root, cluster, unit_folder):
    cluster.start_infrastructure(agents=1)
    shutil.copy(cluster.credentials.scheduler_kubeconfig(),
                root.path("/etc/minion/scheduler.kubeconfig"))
    root.shell(PROTECT_KUBECONFIG)
    settings = root.path("/etc/minion/scheduler.yaml")
    settings.write_text(settings.read_text().replace("localhost:5050", cluster.master.address))
    scheduler = root.start_unit(f"{unit_folder}/minion-scheduler.service")
    run_main_job(cluster)
    assert Path(f"/proc/{scheduler.pid}").stat().st_uid != 0
