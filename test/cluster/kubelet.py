"""The stock kubelet, with containerd and CNI, and kube-proxy, to compare Minion with."""

import json
from collections.abc import Sequence
from pathlib import Path

from . import cgroups
from .commands import Argument, require_program
from .control_plane import Credentials
from .errors import ClusterError
from .image import layered_image
from .node import Node
from .tools import find_kubernetes
from .web import Json

CNI_PLUGINS = Path("/usr/lib/cni")
_PAUSE_IMAGE = "minion.test/pause:1"
# Docker may run on the same node, with a containerd of its own.
_SOCKET = "/run/cri/containerd.sock"

# A kubelet sets these for the whole machine. To stop that, files with these values are bind-mounted
# over the real sysctls.
_SYSCTLS = {"vm/overcommit_memory": 1, "vm/panic_on_oom": 0, "kernel/panic": 10,
            "kernel/panic_on_oops": 1, "kernel/keys/root_maxkeys": 1000000,
            "kernel/keys/root_maxbytes": 25000000}

_CONTAINERD_CONFIG = """\
version = 2
root = "{directory}/containerd"
state = "/run/cri"
grpc.address = "{socket}"
disabled_plugins = ["io.containerd.internal.v1.opt"]
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{pause}"
restrict_oom_score_adj = true
cni = {{bin_dir = "{plugins}", conf_dir = "{directory}/cni"}}
"""


def kube_proxy_command(node: Node, credentials: Credentials) -> list[str]:
    """In nftables mode, syncing without delay. Its flags keep it from the machine's settings."""
    return [str(find_kubernetes(("kube-proxy",))["kube-proxy"]), "--proxy-mode=nftables",
            f"--kubeconfig={credentials.kubeconfig('system:kube-proxy')}",
            f"--hostname-override={node.name}", "--iptables-min-sync-period=10ms",
            "--conntrack-max-per-core=0", "--oom-score-adj=0"]


class Kubelet:
    """Takes over a node that has no Docker yet. `settings` are fields of KubeletConfiguration."""

    def __init__(self, node: Node, credentials: Credentials, *, insecure_registries: Sequence[str],
                 flags: Sequence[str] = (), pod_range: str = "10.79.0.0/22",
                 **settings: Json) -> None:
        if not (CNI_PLUGINS / "bridge").exists():
            raise ClusterError(f"{CNI_PLUGINS} has no CNI plugins; install Debian's "
                               "containernetworking-plugins package")
        self._node = node
        self._directory = node.directory / "kubelet"
        self._directory.mkdir()
        self._shield_the_machine()
        self._start_containerd(insecure_registries, pod_range)
        self.load_image(layered_image(
            [_PAUSE_IMAGE], Entrypoint=["sh", "-c", "trap exit TERM; sleep 1000d & wait"]))

        (self._directory / "root").mkdir()
        (self._directory / "root" / "config.json").symlink_to(node.docker_config)
        config = self._directory / "config.json"
        config.write_text(json.dumps({**self._settings(credentials), **settings}))
        self.daemon = node.start(
            "kubelet", find_kubernetes(("kubelet",))["kubelet"], f"--config={config}",
            f"--kubeconfig={credentials.node_kubeconfig(node.name)}",
            f"--root-dir={self._directory}/root", f"--cert-dir={self._directory}/pki",
            f"--hostname-override={node.name}", f"--node-ip={node.address}", *flags,
            ready=lambda: node.http("http://127.0.0.1:10248/healthz"))

    def load_image(self, archive: bytes) -> None:
        """Loads an archive that `layered_image` has made."""
        path = self._directory / "image.tar"
        path.write_bytes(archive)
        self._images("import", path)

    def pull_image(self, name: str) -> None:
        self._images("pull", "--plain-http", name)

    def _images(self, *arguments: Argument) -> None:
        self._node.run(require_program("ctr", "containerd"), f"--address={_SOCKET}",
                       "--namespace=k8s.io", "images", *arguments)

    def _shield_the_machine(self) -> None:
        for name, value in _SYSCTLS.items():
            stand_in = self._directory / name.replace("/", ".")
            stand_in.write_text(f"{value}\n")
            self._node.run("mount", "--bind", stand_in, f"/proc/sys/{name}")
        # The kubelet and CNI have fixed paths there.
        self._node.hide_var()

    def _start_containerd(self, registries: Sequence[str], pod_range: str) -> None:
        plugins: Sequence[Json] = [
            {"type": "bridge", "bridge": "cni0", "isDefaultGateway": True, "ipMasq": True,
             "hairpinMode": True, "ipam": {"type": "host-local", "subnet": pod_range}},
            {"type": "portmap", "capabilities": {"portMappings": True}}]
        (self._directory / "cni").mkdir()
        (self._directory / "cni" / "pods.conflist").write_text(
            json.dumps({"cniVersion": "1.0.0", "name": "pods", "plugins": plugins}))
        config = self._directory / "containerd.toml"
        config.write_text(_CONTAINERD_CONFIG.format(
            directory=self._directory, socket=_SOCKET, pause=_PAUSE_IMAGE,
            plugins=CNI_PLUGINS) + "".join(
            f'registry.mirrors."{name}".endpoint = ["http://{name}"]\n' for name in registries))
        self._node.start("containerd", require_program("containerd", "containerd"),
                         f"--config={config}", "--log-level=warn",
                         ready=self._node.path(_SOCKET).exists)

    def _settings(self, credentials: Credentials) -> dict[str, Json]:
        root = self._node.cgroup / "pods"
        root.create()
        root.enable_controllers()
        # The kubelet needs its root cgroup in every hierarchy, cpuset included.
        for hierarchy in cgroups.hierarchies():
            root.directory(hierarchy).mkdir(parents=True, exist_ok=True)
        return {
            "apiVersion": "kubelet.config.k8s.io/v1beta1", "kind": "KubeletConfiguration",
            "containerRuntimeEndpoint": f"unix://{_SOCKET}",
            "authentication": {"x509": {"clientCAFile": str(credentials.authority.certificate)}},
            "cgroupDriver": "cgroupfs", "cgroupRoot": str(root), "oomScoreAdj": 0,
            "protectKernelDefaults": True, "failSwapOn": False,
            "volumePluginDir": f"{self._directory}/volume-plugins",
            # How full the machine's disk is must not decide a test.
            "evictionHard": {"memory.available": "1Mi"}, "imageGCHighThresholdPercent": 100,
            "registryPullQPS": 0, "serializeImagePulls": False}
