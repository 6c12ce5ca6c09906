"""A storage system for the tests: driver.py on the nodes, and its controller in this process."""

import hashlib
import json
import os
import sys
import threading
from pathlib import Path

from cluster import BUSYBOX_IMAGE, Cluster, HttpError, Process, is_ready, wait_for
from cluster.commands import run
from pods import container, container_status, docker_containers, pod
from scheduling import HOSTNAME

DRIVER = "disks.minion.test"
PROGRAM = [sys.executable, "-B", str(Path(__file__).with_name("driver.py"))]
STORAGE_API = "storage.k8s.io/v1"
SIZE = {"storage": "64Mi"}
STEPS = ("NodeStageVolume", "NodePublishVolume", "NodeUnpublishVolume", "NodeUnstageVolume")


def start_cluster(cluster: Cluster, *scheduler_flags, agents=2, agent_flags=()):
    cluster.start_infrastructure(agents=agents, agent_flags=agent_flags, hide_var=True)
    cluster.start_scheduler(*scheduler_flags)


def user(name, volume, *, on=None, script=None, mount=None, **spec):
    """A pod that has the volume at /data. A text stands for the claim of that name."""
    source = {"persistentVolumeClaim": {"claimName": volume}} if isinstance(volume, str) else volume
    mounts = [{"name": "data", "mountPath": "/data", **(mount or {})}]
    main = container(*filter(None, [script]), volumeMounts=mounts,
                     resources={"requests": {"cpu": "10m", "memory": "16Mi"}})
    return pod(name, main, volumes=[{"name": "data", **source}],
               nodeSelector={HOSTNAME: on} if on else None, **spec)


def shell(kube, name, script, check=True):
    result = kube.kubectl("exec", name, "--", "sh", "-c", script, check=check)
    return result.stdout + result.stderr


def wait_for_warning(kube, name, reason, words):
    def messages():
        return [each["message"] for each in kube.events(name) if each["reason"] == reason]

    found = wait_for(f"a {reason} event on {name} with {words!r}", messages,
                     until=lambda seen: any(words in each for each in seen))
    return next(each for each in found if words in each)


def kill_container(node, manifest):
    [main] = docker_containers(node, manifest, "main", stopped=False)
    Process.find(node.docker.inspect(main["Id"])["State"]["Pid"]).kill()


def wait_for_restarts(kube, name, count):
    wait_for(f"{name} to run again", lambda: kube.get("pods", name),
             until=lambda seen: is_ready(seen) and container_status(seen)["restartCount"] == count)


def remains_on(node):
    """The mounts, mount points and records that pods' volumes have on the node."""
    mounts = [line.split()[4]
              for line in Path(f"/proc/{node.holder.pid}/mountinfo").read_text().splitlines()]
    kubelet_dirs = [node.path("/var/lib/kubelet"), *node.host_dir.glob("storage/*/kubelet")]
    return [*(each for each in mounts if "kubernetes.io" in each or "/nfs/" in each),
            *node.host_dir.glob("storage/*/mounts/*"), *node.host_dir.glob("storage/*/nfs/*"),
            *(path for each in kubelet_dirs for pattern in ("pods/*", "plugins/*/csi/*.*/*")
              for path in each.glob(pattern))]


class StorageSystem:
    def __init__(self, cluster):
        self.cluster = cluster
        self.admin = cluster.control_plane.admin
        self.system = self.admin.in_namespace("kube-system")
        self.store = cluster.directory / "storage-system"
        for name in ("volumes", "attached", "staged", "published", "faults"):
            (self.store / name).mkdir(parents=True)
        for name in ("calls", "violations"):
            (self.store / name).touch()
        self.attaches = threading.Event()
        self.attaches.set()
        for resource, act in (("volumeattachments", self._attach),
                              ("persistentvolumeclaims", self._provision)):
            threading.Thread(target=self._follow, args=(resource, act), daemon=True).start()

    def declare(self, name=DRIVER, **spec):
        self.admin.create({"apiVersion": STORAGE_API, "kind": "CSIDriver",
                           "metadata": {"name": name}, "spec": spec})
        self.admin.create({"apiVersion": STORAGE_API, "kind": "StorageClass", "provisioner": name,
                           "metadata": {"name": name}, "allowVolumeExpansion": True,
                           "volumeBindingMode": "WaitForFirstConsumer"})

    def deploy(self, *flags, name=DRIVER, on=None, private=False):
        """As a DaemonSet. Bidirectional propagation takes a privileged container, so the driver
        enters its node's mount namespace instead. It must then be told of a `private` directory."""
        for node in self.cluster.nodes:
            (node.run_dir / "host.pid").write_text(str(node.holder.pid))
        paths = {"/registration": "/var/lib/kubelet/plugins_registry", "/pid": "/run/host.pid"}
        labels = {"app": name}
        script = 'exec nsenter -t "$$(cat /pid)" -m -- "$@"'
        if private:
            [node] = self.cluster.nodes
            script += f" --kubelet-dir={node.host_dir}/storage/$$(ls /storage)/kubelet"
            paths["/storage"] = str(node.host_dir / "storage")
        spec = {
            "hostPID": True, "tolerations": [{"operator": "Exists"}],
            "nodeSelector": {HOSTNAME: on} if on else None,
            "containers": [{
                "name": "main", "image": BUSYBOX_IMAGE,
                "command": ["sh", "-c", script, "-", *PROGRAM,
                            str(self.store), "$(NODE)", f"--name={name}", *flags],
                "env": [{"name": "PATH", "value": "/usr/sbin:/usr/bin:/sbin:/bin"},
                        {"name": "NODE",
                         "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
                "resources": {"requests": {"cpu": "100m", "memory": "96Mi"}},
                "securityContext": {
                    "appArmorProfile": {"type": "Unconfined"},
                    "capabilities": {"add": ["SYS_ADMIN", "SYS_PTRACE"]}},
                "volumeMounts": [{"name": each[1:], "mountPath": each} for each in paths]}],
            "volumes": [{"name": inside[1:], "hostPath": {
                "path": path, "type": "File" if inside == "/pid" else "Directory"}}
                for inside, path in paths.items()]}
        self.system.create({
            "apiVersion": "apps/v1", "kind": "DaemonSet", "metadata": {"name": name},
            "spec": {"selector": {"matchLabels": labels},
                     "template": {"metadata": {"labels": labels}, "spec": spec}}})

    def start_service(self, node, *flags, name=DRIVER):
        """As a service of the host's, which unlike a pod may use loop devices."""
        socket = node.path(f"/var/lib/kubelet/plugins_registry/{name}-reg.sock")
        return node.start("csi-driver", *PROGRAM, self.store, node.name, f"--name={name}", *flags,
                          ready=socket.exists)

    def wait_until_registered(self, *nodes, name=DRIVER):
        for node in nodes or self.cluster.nodes:
            wait_for(f"{name} to register on {node.name}",
                     lambda: self.admin.get("csinodes", node.name)["spec"]["drivers"] or [],
                     until=lambda drivers: name in [each["name"] for each in drivers])

    def driver_pod(self, node):
        return self.system.list("pods", labels=f"app={DRIVER}",
                                fields=f"spec.nodeName={node.name}")[0]

    def create_claim(self, kube, name, *, modes=("ReadWriteOnce",), csi=None, disk=None, **spec):
        """Makes a volume, and a claim that is bound to it. Returns the volume's handle.

        `disk` is "ext4" or "Block", for a volume that is not just a directory."""
        handle = f"{kube.namespace}-{name}"
        mode = spec.pop("volumeMode", "Block" if disk == "Block" else "Filesystem")
        common = {"accessModes": modes, "storageClassName": DRIVER, "volumeMode": mode}
        if disk:
            run("truncate", "--size=256M", self.files(f"{handle}.img"))
        if disk == "ext4":
            run("mkfs.ext4", "-q", self.files(f"{handle}.img"))
        self._create_volume(handle, {"namespace": kube.namespace, "name": name}, csi, **common,
                            **spec)
        kube.create({"apiVersion": "v1", "kind": "PersistentVolumeClaim",
                     "metadata": {"name": name},
                     "spec": {**common, "volumeName": handle, "resources": {"requests": SIZE}}})
        return handle

    def files(self, handle):
        return self.store / "volumes" / handle

    @staticmethod
    def inline_handle(manifest, volume="data"):
        return "csi-" + hashlib.sha256((manifest["metadata"]["uid"] + volume).encode()).hexdigest()

    def calls(self, handle=None, method=None):
        """In their order. Those for usage figures are left out unless they are asked for."""
        calls = map(json.loads, (self.store / "calls").read_text().split("\n")[:-1])
        return [call for call in calls if handle in (None, call.get("id"))
                and (call["method"] == method or not method and "Stats" not in call["method"])]

    def steps(self, handle):
        return [call["method"] for call in self.calls(handle)]

    def inject(self, handle, method, fault):
        draft = self.store / "faults" / "draft"
        draft.write_text(fault)
        os.replace(draft, draft.with_name(f"{handle}.{method}"))

    def wait_until_hanging(self, handle, method):
        wait_for(f"{method} of {handle}",
                 (self.store / "faults" / f"{handle}.{method}.reached").exists)

    def mend(self):
        for fault in (self.store / "faults").iterdir():
            fault.unlink()

    def in_use(self, node):
        names = self.admin.get("nodes", node.name)["status"].get("volumesInUse", [])
        return [name.removeprefix(f"kubernetes.io/csi/{DRIVER}^") for name in names]

    def wait_until_released(self):
        """Waits until no node has anything of any volume, and checks that none broke a rule."""
        def remains():
            return [*(left for node in self.cluster.nodes
                      for left in (*remains_on(node), *self.in_use(node))),
                    *(path for kind in ("attached", "staged", "published")
                      for path in (self.store / kind).iterdir())]

        wait_for("every volume to be released", remains, until=lambda left: not left)
        assert (self.store / "violations").read_text() == ""

    def detach_loop_devices(self):
        """They are the machine's, and would outlast a cluster whose test has failed."""
        for disk in self.store.glob("volumes/*.img"):
            for line in run("losetup", "--associated", disk).stdout.splitlines():
                run("losetup", "--detach", line.partition(":")[0], check=False)

    def _create_volume(self, handle, claim, csi=None, **spec):
        self.files(handle).mkdir(exist_ok=True)
        if "local" not in spec:
            spec["csi"] = {"driver": DRIVER, "volumeHandle": handle, **(csi or {})}
        self.admin.create({"apiVersion": "v1", "kind": "PersistentVolume",
                           "metadata": {"name": handle},
                           "spec": {"capacity": SIZE, "claimRef": claim, **spec}})

    def _follow(self, resource, act):
        while self.cluster in Cluster.live:
            try:
                for event in self.admin.in_namespace("").watch(resource):
                    try:
                        act(event["type"], event["object"])
                    except HttpError:
                        continue  # The object has changed, and another event will come.
            except Exception:
                threading.Event().wait(0.2)  # The API server is away, or the cluster is going.

    def _attach(self, change, attachment):
        handle = attachment["spec"]["source"]["persistentVolumeName"]
        node = attachment["spec"]["nodeName"]
        if change == "DELETED":
            if (self.store / "staged" / f"{handle}@{node}").exists():
                with (self.store / "violations").open("a") as file:
                    file.write(f"{node}: {handle} is detached while it is staged\n")
            (self.store / "attached" / f"{handle}@{node}").unlink(missing_ok=True)
        elif not attachment["status"]["attached"]:
            self.attaches.wait()
            (self.store / "attached" / f"{handle}@{node}").touch()
            self.admin.patch("volumeattachments", attachment["metadata"]["name"] + "/status",
                             {"status": {"attached": True, "attachmentMetadata": {"lun": handle}}},
                             style="merge")

    def _provision(self, change, claim):
        meta, spec = claim["metadata"], claim["spec"]
        annotations = meta.get("annotations", {})
        if "volume.kubernetes.io/selected-node" in annotations and not spec.get("volumeName"):
            self._create_volume(
                f"pvc-{meta['uid']}", {key: meta[key] for key in ("namespace", "name", "uid")},
                {"driver": spec["storageClassName"]}, accessModes=spec["accessModes"],
                storageClassName=spec["storageClassName"])
