"""A host of the local cluster on which `minion-scheduler init` can run."""

import hashlib
import json
import shutil
import subprocess

from cluster import REPOSITORY, binary, wait_for
from cluster.commands import clean_environment
from cluster.kubeadm_images import (ETCD_SETTING, IMPORT_SETTING, REGISTRY, control_plane_images,
                                    coredns_image)
from cluster.minion import WITHOUT_DISK_THRESHOLDS, is_sanitized
from cluster.tools import VERSION, find_kubernetes
from manual import commands_in

CLUSTER_FILE = "/etc/minion/kubeadm.yaml"
SETTINGS = "/etc/minion/scheduler.yaml"
OURS = "minion.root-dir=/var/lib/minion-control-plane"

# The host's own /etc/hosts and resolv.conf are mounts, which an overlay would hide.
_PRIVATE_FOLDERS = """
cd "$1"
mkdir -p etc/changes etc/work usr/changes usr/work home
cp /etc/hosts /etc/resolv.conf etc/changes
for name in etc usr; do
  mount -t overlay -o "lowerdir=/$name,upperdir=$PWD/$name/changes,workdir=$PWD/$name/work" \
    overlay "/$name"
done
rm -rf /etc/kubernetes /etc/minion
mkdir -p /etc/minion /usr/local/lib/systemd/system /usr/share/minion/config
"""


class ControlHost:
    """It has Docker, kubeadm, and what the packages install. Its /etc, /usr and /var/lib are its
    own. `systemctl` is a stand-in."""

    def __init__(self, cluster, name="control-1"):
        self.cluster = cluster
        self.node = node = cluster.add_node(name)
        self.address = node.address
        node.hide_var()
        node.run("sh", "-ec", _PRIVATE_FOLDERS, "sh", node.directory)
        self._install()
        self.docker = node.start_docker()
        cgroup = node.cgroup / "control-plane"
        cgroup.create()
        cgroup.enable_controllers()
        self.environment = {"MINION_CGROUP_ROOT": str(cgroup),
                            "PATH": "/usr/local/bin:/usr/sbin:/usr/bin",
                            "KUBECONFIG": "/etc/kubernetes/admin.conf",
                            "HOME": str(node.directory / "home"),
                            "UNIT_LOGS": str(node.directory / "logs"), **WITHOUT_DISK_THRESHOLDS}
        self.path = node.path

    def _install(self):
        packaging, path = REPOSITORY / "packaging", self.node.path
        for program in (binary("minion"), binary("minion-scheduler"),
                        REPOSITORY / "test/cluster/programs/systemctl"):
            path(f"/usr/local/bin/{program.name}").unlink(missing_ok=True)
            shutil.copy(program, path("/usr/local/bin"))
        for name, program in find_kubernetes(("kubeadm", "kubectl")).paths.items():
            self.node.run("ln", "-sf", program.resolve(), f"/usr/local/bin/{name}")
        for unit in (*packaging.glob("*.service"), *packaging.glob("*.timer")):
            shutil.copy(unit, path("/usr/local/lib/systemd/system"))
        for folder in ("/etc/minion", "/usr/share/minion/config"):
            shutil.copy(packaging / "config/scheduler.yaml", path(folder))
        if is_sanitized():
            self.append(SETTINGS, "mesos-executor-mem: 2Gi\n")
        self.node.run("systemd-sysusers", packaging / "minion-scheduler.sysusers")

    def load_images(self, repository=REGISTRY):
        for name, files in control_plane_images(repository).items():
            self.docker.import_image(name, files, IMPORT_SETTING)

    def write_cluster_file(self, more=""):
        """As an operator does who has an etcd other than kubeadm's."""
        self.path(CLUSTER_FILE).write_text(
            "apiVersion: kubeadm.k8s.io/v1beta4\nkind: ClusterConfiguration\n"
            f"kubernetesVersion: v{VERSION}\n{ETCD_SETTING}{more}")

    def append(self, path, text):
        with self.path(path).open("a") as file:
            file.write(text)

    def run(self, *command, check=True, **variables):
        return self.node.run(*command, check=check, env=self.environment | variables, timeout=600)

    def init(self, *flags, check=True):
        return self.run("minion-scheduler", "init", *flags, check=check)

    def kill_init_at(self, words, *flags):
        """Kills it, and not its children, as soon as it has printed those words."""
        with subprocess.Popen([*self.node.wrapper(), "minion-scheduler", "init", *flags], text=True,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                              env=clean_environment(self.environment)) as process:
            printed = ""
            while words not in printed:
                line = process.stdout.readline()
                assert line, f"init ended before it printed {words!r}:\n{printed}"
                printed += line
            process.kill()
        wait_for("its children to end", lambda: self.run(
            "flock", "--nonblock", "/run/minion-init.lock", "true", check=False).returncode == 0)

    def follow(self, containing, before="", **variables):
        """Runs a block of docs/control-plane.md. This host's /root is a directory of its own."""
        script = (before + commands_in("control-plane.md", containing)).replace(
            "/root/", f"{self.node.directory}/home/")
        return self.run("bash", "-eo", "pipefail", "-c", script, **variables)

    def etcdctl(self, words):
        return self.run("bash", "-c", f"{commands_in('control-plane.md', 'etcdctl() {')}\n"
                                      f"etcdctl {words}").stdout

    def kubectl(self, *arguments, check=True):
        return self.run("kubectl", *arguments, check=check).stdout

    def get(self, *arguments):
        result = self.run("kubectl", "get", *arguments, "--output=json", check=False)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def files(self, *folders):
        """The digest of each file there. By default, of all that `init` may write."""
        roots = map(self.path, folders or ("/etc/kubernetes", "/etc/minion", "/etc/default",
                                           "/var/lib/etcd", "/run/units"))
        return {"/" + str(file.relative_to(self.path("/"))):
                hashlib.sha256(file.read_bytes()).hexdigest()
                for root in roots for file in root.rglob("*") if file.is_file()}

    def containers(self):
        """The id of each running container of the control plane, by its name."""
        return {name: each["Id"] for each in self.docker.containers(OURS, stopped=False)
                if (name := each["Labels"]["io.kubernetes.container.name"]) != "POD"}

    def enabled_units(self):
        return {file.stem for file in self.path("/run/units").glob("*.enabled")}

    def start_pod(self, name):
        """Returns a pod that has looked up the API server's Service, and keeps running."""
        script = ("until nslookup kubernetes.default.svc.cluster.local; do sleep 1; done; "
                  "trap exit TERM; sleep 86400 & wait")
        wait_for("the pod to be accepted", lambda: self.kubectl(
            "run", name, "--image=minion.test/busybox:1", "--", "sh", "-c", script, check=False))
        wait_for(f"{name} to look up a name", lambda: self.kubectl("logs", name, check=False),
                 until=lambda log: "Address: 10.96.0.1\n" in log)
        return self.get("pod", name)

    def assert_undisturbed(self, pod):
        def containers(seen):
            return [(each["containerID"], each["restartCount"], list(each["state"]))
                    for each in seen["status"]["containerStatuses"]]

        name = pod["metadata"]["name"]
        wait_for("its node to answer", lambda: self.kubectl("exec", name, "--", "echo", "here",
                                                            check=False))
        assert containers(self.get("pod", name)) == containers(pod)


def start_agent(cluster, node, repository=REGISTRY):
    """With the flags of the guide, and with no kubeconfig. The node must have Docker."""
    node.docker.import_image(*coredns_image(repository))
    return cluster.start_agent(node, *cluster.token_flags(), kubeconfig=False)


def start_mesos(cluster, repository=REGISTRY):
    """A master and one agent. Returns the flag that leads `init` to them."""
    cluster.start_master()
    node = cluster.add_node("agent-1")
    node.start_docker()
    start_agent(cluster, node, repository)
    return f"--mesos-master={cluster.master.address}"
