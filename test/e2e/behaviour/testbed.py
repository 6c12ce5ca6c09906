"""A control plane, a registry and one node. All that depends on the kind of node is here."""

from cluster import BUSYBOX_IMAGE, in_parallel, is_ready, wait_for
from cluster.image import layered_image
from cluster.kubelet import Kubelet
from cluster.registry import PASSWORD, USER, CredentialProviders, Registry, answering, docker_config

from .history import History

CLUSTER_DNS = "10.96.0.10"
NODE_RESOLV_CONF = "nameserver 10.77.0.1\nsearch node.test\noptions timeout:1\n"

OTHER_IMAGE = "minion.test/other:1"
ENTRYPOINT_IMAGE = "minion.test/entrypoint:1"
NUMBERED_USER_IMAGE = "minion.test/numbered-user:1"
NAMED_USER_IMAGE = "minion.test/named-user:1"
STOP_SIGNAL_IMAGE = "minion.test/stop-signal:1"
IMAGES = {
    OTHER_IMAGE: {"Env": ["PATH=/bin", "IMAGE=other", "KEPT=image"], "WorkingDir": "/www"},
    ENTRYPOINT_IMAGE: {"Entrypoint": ["echo", "entrypoint"], "Cmd": ["cmd"]},
    NUMBERED_USER_IMAGE: {"User": "1234:5678"},
    NAMED_USER_IMAGE: {"User": "nobody"},
    STOP_SIGNAL_IMAGE: {"StopSignal": "SIGUSR1"},
}

# In both images the user 1000 is in the group 44. The second runs as that user, and its /etc/passwd
# and /etc/group are symlinks.
GROUPS_IMAGE = "minion.test/groups:1"
LINKED_GROUPS_IMAGE = "minion.test/groups:linked"
ACCOUNTS = {"passwd": b"app:x:1000:1000::/home/app:/bin/sh\n",
            "group": b"app:x:1000:\nvideo:x:44:other,app\naudio:x:29:other\n"}

# The node's own Docker credentials open the registry under this name alone.
TRUSTED_REGISTRY = "hub:5000"
STALLING_REGISTRY = "10.77.0.1:5001"
TOKEN_AUDIENCE = "registry.minion.test"


class Testbed:
    def __init__(self, cluster, kind):
        self.cluster = cluster
        self.on_kubelet = kind == "kubelet"
        self.node = cluster.add_node("node-1")
        if not self.on_kubelet:
            self.node.hide_var()
        self._resolv_conf = self.node.directory / "resolv.conf"
        self._resolv_conf.write_text(NODE_RESOLV_CONF)
        self.node.docker_config.write_text(docker_config(TRUSTED_REGISTRY))
        self.control_plane, self.registry, _ = in_parallel(
            cluster.start_control_plane, lambda: Registry(cluster.hub),
            lambda: self.on_kubelet or self.node.start_docker("--insecure-registry=10.77.0.0/24"))
        self.history = History(self.control_plane.admin)
        self.providers = self._add_credential_providers()

        runtime = self._start_kubelet() if self.on_kubelet else self._start_minion()
        for name, settings in IMAGES.items():
            runtime.load_image(layered_image([name], **settings))
        runtime.load_image(layered_image(
            [GROUPS_IMAGE], {f"etc/{name}": text for name, text in ACCOUNTS.items()}))
        runtime.load_image(layered_image([LINKED_GROUPS_IMAGE], {
            **{f"var/{name}": text for name, text in ACCOUNTS.items()},
            **{f"etc/{name}": f"../var/{name}" for name in ACCOUNTS}}, User="1000:1000"))
        wait_for("the node to be ready", lambda: self.control_plane.admin.get(
            "nodes", self.node.name), until=is_ready)

    def _add_credential_providers(self):
        """Each serves the repositories beneath its own name."""
        providers = CredentialProviders(self.node.directory / "providers")
        address = self.registry.address
        providers.add("by-node", f"{address}/by-node/", answering(address, "$1", "$SECRET"),
                      args=[USER], env=[{"name": "SECRET", "value": PASSWORD}])
        providers.add("by-account", f"{address}/by-account/", answering(address), tokenAttributes={
            "serviceAccountTokenAudience": TOKEN_AUDIENCE, "cacheType": "ServiceAccount",
            "requireServiceAccount": True,
            "requiredServiceAccountAnnotationKeys": ["minion.test/role"],
            "optionalServiceAccountAnnotationKeys": ["minion.test/region", "minion.test/zone"]})
        return providers

    def _start_kubelet(self):
        # By default a kubelet syncs an unchanged pod, and so its volumes, only once a minute.
        kubelet = Kubelet(
            self.node, self.cluster.credentials, syncFrequency="10s",
            insecure_registries=[self.registry.address, TRUSTED_REGISTRY, STALLING_REGISTRY],
            flags=self.providers.flags, featureGates={"KubeletEnsureSecretPulledImages": True},
            clusterDNS=[CLUSTER_DNS], clusterDomain="cluster.local",
            resolvConf=str(self._resolv_conf))
        kubelet.load_image(layered_image([BUSYBOX_IMAGE], Cmd=["sh"]))
        return kubelet

    def _start_minion(self):
        self.cluster.start_minion(
            self.node, "--run-proxy=false", f"--cluster-dns={CLUSTER_DNS}",
            f"--resolv-conf={self._resolv_conf}", *self.providers.flags, joined=True)
        return self.node.docker
