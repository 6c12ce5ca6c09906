"""From a Mesos cluster to the guestbook by the guide's own commands, and through a reboot.

test_init_in_vm.py runs this in a virtual machine, with the packages beside the programs. The
machine itself is the control plane's host. The agent is a second host: a network namespace with a
Docker of its own.
"""

import json
import os
import shlex
import subprocess
import sys
import urllib.request
from pathlib import Path

from cluster import binary, find_mesos, is_ready, wait_for
from cluster.commands import run
from cluster.demo import GUESTBOOK, image_files
from cluster.kubeadm_images import (ETCD_SETTING, IMPORT_SETTING, control_plane_images,
                                    coredns_image)
from cluster.tools import VERSION
from manual import commands_in

REBOOT = 194  # See test/vm/run.
HOST, AGENT = "10.77.0.1", "10.77.0.2"
AGENT_DOCKER = "unix:///run/agent-docker.sock"
BEFORE_THE_REBOOT = Path("/var/lib/before-the-reboot.json")
UNITS = ("minion-control-plane", "minion-scheduler", "minion-gateway", "minion-renew.timer")

NETWORK = f"""
ip netns add agent
ip link add eth0 type veth peer name eth0 netns agent
ip address add {HOST}/24 dev eth0; ip link set eth0 up; ip route add default via 10.77.0.254
ip -n agent address add {AGENT}/24 dev eth0; ip -n agent link set eth0 up
ip -n agent link set lo up; ip -n agent route add default via {HOST}
"""
ON_THE_AGENT = "NetworkNamespacePath=/run/netns/agent\nKillMode=process\nDelegate=yes"


def show(*command, **options):
    """Runs a command with its output on ours."""
    print("#", shlex.join(map(str, command)), flush=True)
    subprocess.run(command, check=True, stderr=subprocess.STDOUT, **options)


def add_service(name, script, settings="", **variables):
    Path(f"/etc/{name}.sh").write_text(script)
    Path(f"/etc/systemd/system/{name}.service").write_text(
        f"[Unit]\nAfter=test-network.service\nStartLimitIntervalSec=0\n[Service]\n"
        f"ExecStart=/bin/sh -e /etc/{name}.sh\nRestart=on-failure\nRestartSec=2\n{settings}\n"
        + "".join(f"Environment='{key}={value}'\n" for key, value in variables.items())
        + "[Install]\nWantedBy=multi-user.target network-online.target\n")
    show("systemctl", "enable", "--now", name)


def start_mesos():
    Path("/etc/systemd/system/test-network.service").write_text(
        "[Unit]\nBefore=network-online.target\n[Service]\nType=oneshot\nRemainAfterExit=yes\n"
        "ExecStart=/bin/sh -e /etc/test-network.sh\n[Install]\nWantedBy=multi-user.target\n")
    Path("/etc/test-network.sh").write_text(NETWORK)
    # Nothing listens there. CoreDNS does not start without a name server to forward to.
    Path("/etc/resolv.conf").write_text(f"nameserver {HOST}\n")
    show("systemctl", "enable", "--now", "test-network", "containerd", "docker")
    add_service("agent-docker",
                f"exec dockerd --host={AGENT_DOCKER} --data-root=/var/lib/agent-docker "
                "--exec-root=/run/agent-docker --pidfile=/run/agent-docker.pid --containerd="
                "/run/containerd/containerd.sock --containerd-namespace=agent",
                f"Type=notify\n{ON_THE_AGENT}")

    programs = find_mesos().directory
    path = f"{programs}:{os.environ['PATH']}"
    show("sh", "-ec", commands_in("install.md", "openssl rand"))
    add_service("mesos-master", "exec " + commands_in("install.md", "mesos-master --ip"),
                PATH=path, IP=HOST, MESOS_HOSTNAME=HOST)
    # These variables only tell the two hosts apart, and make up for the emulated processor.
    add_service("mesos-agent", "exec " + commands_in("install.md", "mesos-agent --master"),
                ON_THE_AGENT, PATH=path, IP=AGENT, MASTER=f"{HOST}:5050", MESOS_HOSTNAME="agent-1",
                MESOS_LAUNCHER_DIR=programs, MESOS_EXECUTOR_REGISTRATION_TIMEOUT="10mins",
                MESOS_EXECUTOR_ENVIRONMENT_VARIABLES=json.dumps(
                    {"PATH": path, "MINION_DOCKER_ENDPOINT": AGENT_DOCKER,
                     "MINION_RUNTIME_DIR": "/run/agent-minion"}))
    wait_for("the agent", lambda: json.load(urllib.request.urlopen(f"http://{HOST}:5050/slaves")),
             until=lambda state: state["slaves"], timeout=30)


def make_images():
    for name, files in control_plane_images().items():
        show("docker", "import", f"--change={IMPORT_SETTING}", "-", name, input=files)
    for name, files in (coredns_image(), *((f"minion.test/{name}:1", image_files(name))
                                           for name in ("redis", "guestbook"))):
        show("docker", f"--host={AGENT_DOCKER}", "import", "-", name, input=files)


def kubectl(*words):
    result = run("kubectl", "--kubeconfig=/etc/kubernetes/admin.conf", *words, check=False)
    assert result.returncode == 0, result.stderr
    return result.stdout


def wait_for_guestbook(started_after=""):
    """Returns its URL, which this host reaches through the gateway."""
    def ready_pods():
        pods = json.loads(kubectl("get", "pods", "--all-namespaces", "--output=json"))["items"]
        return [pod["metadata"]["name"] for pod in pods if is_ready(pod) and all(
            each["state"]["running"]["startedAt"] > started_after
            for each in pod["status"]["containerStatuses"])]

    wait_for("CoreDNS and the guestbook", ready_pods, until=lambda names: len(names) == 8,
             timeout=240)
    print(kubectl("get", "pods", "--all-namespaces", "--output=wide"), flush=True)
    return f"http://{kubectl('get', 'service', 'frontend', '--output=jsonpath={.spec.clusterIP}')}/"


def sign(url, message):
    def page(data=None):
        return urllib.request.urlopen(url, data, timeout=60).read().decode()

    wait_for("the guestbook to take an entry", lambda: page(f"message={message}".encode()))
    print(wait_for("the entry", page, until=lambda text: message in text), flush=True)


def assert_healthy():
    print(wait_for("doctor to pass", lambda: run("minion-scheduler", "doctor", check=False),
                   until=lambda result: result.returncode == 0).stdout, flush=True)
    for unit in UNITS:
        show("systemctl", "is-active", unit)


def install():
    assert run("stat", "-fc", "%T", "/sys/fs/cgroup").stdout == "cgroup2fs\n"
    start_mesos()
    make_images()
    installing, initialising = commands_in("install.md", "minion-scheduler init").splitlines()
    show("sh", "-ec", installing, cwd=binary("minion").parent)
    Path("/etc/minion/kubeadm.yaml").write_text(
        "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n"
        f"kubernetesVersion: v{VERSION}\n{ETCD_SETTING}")
    show("sh", "-ec", initialising, env=os.environ | {"MASTER": f"{HOST}:5050"})
    show("systemctl", "start", "minion-renew.service")

    kubectl("apply", "--filename", GUESTBOOK)
    sign(wait_for_guestbook(), "before-the-reboot")
    assert_healthy()
    BEFORE_THE_REBOOT.write_text(json.dumps({
        "time": run("date", "--utc", "+%FT%TZ").stdout.strip(), "framework": framework_id()}))


def framework_id():
    return kubectl("get", "configmap", "--namespace=kube-system", "minion.default-scheduler",
                   "--output=jsonpath={.data.frameworkId}")


def check_after_the_reboot():
    """Nothing is started here: it all has to come back by itself."""
    before = json.loads(BEFORE_THE_REBOOT.read_text())
    sign(wait_for_guestbook(started_after=before["time"]), "after-the-reboot")
    assert framework_id() == before["framework"]
    assert_healthy()
    show("minion", "status")
    show("bash", "-ec", commands_in("control-plane.md", "etcdctl() {")
         + commands_in("control-plane.md", "snapshot save"))
    show("minion-scheduler", "renew", "--all")
    assert_healthy()


def main():
    try:
        if BEFORE_THE_REBOOT.exists():
            return check_after_the_reboot()
        install()
        return REBOOT
    except Exception:
        subprocess.run(["sh", "-c", "minion status; minion status --runtime-dir=/run/agent-minion; "
                        "for unit in 'minion*' mesos-agent; do journalctl --boot --output=cat "
                        '--lines=40 --unit="$unit"; done'])
        raise


if __name__ == "__main__":
    sys.exit(main())
