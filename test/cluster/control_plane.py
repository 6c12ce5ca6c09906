"""etcd, kube-apiserver and kube-controller-manager, with TLS, RBAC and NodeRestriction."""

import shutil
import threading
from collections.abc import Sequence
from pathlib import Path

from . import network
from .commands import REPOSITORY, Argument, merge_flags, require_program
from .host import Host
from .kube import Kube
from .pki import Authority
from .tools import find_kubernetes
from .waiting import in_parallel, wait_for

API_PORT = 6443
API_SERVER = f"https://{network.HUB_ADDRESS}:{API_PORT}"
SCHEDULER_USER = "minion-scheduler"
_RBAC = REPOSITORY / "packaging" / "rbac.yaml"
_ETCD = "http://127.0.0.1:2379"


class Credentials:
    """Kubeconfigs for the control plane. They can be written before it runs."""

    def __init__(self, directory: Path) -> None:
        self.authority = Authority(directory)
        self.admin = self.authority.issue("admin", ["system:masters"])
        self.front_proxy = Authority(directory / "front-proxy").issue("front-proxy-client")
        self._lock = threading.Lock()

    def kubeconfig(self, user: str, groups: Sequence[str] = ()) -> Path:
        identity = self.authority.issue(user, groups)
        path = identity.key.with_suffix(".kubeconfig")
        with self._lock:
            return path if path.exists() else identity.write_kubeconfig(path, API_SERVER)

    def scheduler_kubeconfig(self) -> Path:
        return self.kubeconfig(SCHEDULER_USER)

    def node_kubeconfig(self, name: str) -> Path:
        return self.kubeconfig(f"system:node:{name}", ["system:nodes"])


class ControlPlane:
    """The constructor returns once pods can be created. `admin` is an administrator's client."""

    def __init__(self, hub: Host, credentials: Credentials, *,
                 api_server_flags: Sequence[Argument] = (), pod_cidrs: bool = True) -> None:
        self.hub = hub
        self.credentials = credentials
        self.programs = find_kubernetes()
        self.admin = self.client("admin", ["system:masters"])
        self._etcd_data = hub.run_dir / "etcd"
        self._token_key = credentials.authority.new_key("service-accounts")

        self.etcd = hub.start("etcd", *self._etcd_command(),
                              ready=lambda: hub.http(f"{_ETCD}/health").json()["health"] == "true")
        self.api_server = hub.start(
            "kube-apiserver", *merge_flags(self._api_server_command(), api_server_flags),
            ready=lambda: self.admin.request("GET", "/readyz"))
        self.controller_manager = hub.start(
            "kube-controller-manager", *self._controller_command(pod_cidrs),
            ready=lambda: self._namespace_is_usable("default"), wait=False)
        in_parallel(self.controller_manager.wait_ready, self._apply_rbac)

    def client(self, user: str, groups: Sequence[str] = ()) -> Kube:
        return Kube(self.hub, API_SERVER, self.credentials.authority.issue(user, groups),
                    self.credentials.kubeconfig(user, groups), self.programs["kubectl"])

    def scheduler_client(self) -> Kube:
        return self.client(SCHEDULER_USER)

    def node_client(self, name: str) -> Kube:
        return self.client(f"system:node:{name}", ["system:nodes"])

    def new_namespace(self, prefix: str = "test") -> Kube:
        """An administrator's client in a new namespace that is ready for pods."""
        name = self.admin.create({"apiVersion": "v1", "kind": "Namespace",
                                  "metadata": {"generateName": f"{prefix}-"}})["metadata"]["name"]
        wait_for(f"the service account and CA of namespace {name}",
                 lambda: self._namespace_is_usable(name))
        return self.admin.in_namespace(name)

    def allow_issuing(self) -> None:
        """Grants the scheduler the permissions that --issue-node-certificates needs."""
        self.admin.kubectl("apply", "--validate=false", "--filename",
                           REPOSITORY / "packaging" / "rbac-certificates.yaml")

    def rename_scheduler(self, name: str) -> None:
        """Applies rbac.yaml for another --scheduler-name, as that file's header describes."""
        self.admin.kubectl("apply", "--validate=false", "--filename=-",
                           input=_RBAC.read_text().replace("default-scheduler", name))

    def save_etcd(self, snapshot: Path) -> None:
        self._etcdctl("snapshot", "save", snapshot)

    def restore_etcd(self, snapshot: Path) -> None:
        """Replaces etcd's data, which takes its revision back. It leaves the API server alone."""
        self.etcd.kill()
        shutil.rmtree(self._etcd_data)
        self._etcdctl("snapshot", "restore", snapshot, f"--data-dir={self._etcd_data}")
        self.etcd.start()

    def advance_etcd(self, revisions: int) -> None:
        """Uses up revisions, as a busy cluster does, with a key that Kubernetes does not read."""
        for _ in range(revisions):
            self.hub.http(f"{_ETCD}/v3/kv/put", "POST", {"key": "dGVzdA==", "value": ""})

    def _etcdctl(self, *arguments: Argument) -> None:
        self.hub.run(require_program("etcdctl", "etcd-client"), f"--endpoints={_ETCD}", *arguments)

    def _namespace_is_usable(self, name: str) -> bool:
        client = self.admin.in_namespace(name)
        return bool(client.get("serviceaccounts", "default")
                    and client.get("configmaps", "kube-root-ca.crt"))

    def _apply_rbac(self) -> None:
        self.admin.kubectl("create", "--validate=false", "--save-config", "--filename", _RBAC)

    def _etcd_command(self) -> list[Argument]:
        # Its data is on the tmpfs, where a sync costs nothing.
        return [require_program("etcd", "etcd-server"), f"--data-dir={self._etcd_data}",
                f"--listen-client-urls={_ETCD}", f"--advertise-client-urls={_ETCD}",
                "--listen-peer-urls=http://127.0.0.1:2380", "--logger=zap", "--log-level=warn"]

    def _api_server_command(self) -> list[Argument]:
        authority = self.credentials.authority
        serving = authority.issue("kube-apiserver", serves=[
            "IP:127.0.0.1", f"IP:{network.HUB_ADDRESS}", f"IP:{network.API_SERVICE_ADDRESS}",
            "DNS:localhost", "DNS:kubernetes", "DNS:kubernetes.default",
            "DNS:kubernetes.default.svc", "DNS:kubernetes.default.svc.cluster.local"])
        to_nodes = authority.issue("kube-apiserver-kubelet-client", ["system:masters"])
        front_proxy = self.credentials.front_proxy
        return [
            self.programs["kube-apiserver"], f"--etcd-servers={_ETCD}",
            f"--advertise-address={network.HUB_ADDRESS}", f"--secure-port={API_PORT}",
            f"--tls-cert-file={serving.certificate}", f"--tls-private-key-file={serving.key}",
            f"--client-ca-file={authority.certificate}",
            "--authorization-mode=Node,RBAC", "--enable-admission-plugins=NodeRestriction",
            "--service-account-issuer=https://kubernetes.default.svc",
            f"--service-account-key-file={self._token_key}",
            f"--service-account-signing-key-file={self._token_key}",
            f"--service-cluster-ip-range={network.SERVICE_RANGE}",
            f"--service-node-port-range={network.NODE_PORTS}",
            f"--kubelet-client-certificate={to_nodes.certificate}",
            f"--kubelet-client-key={to_nodes.key}", "--kubelet-preferred-address-types=InternalIP",
            "--allow-privileged=true",
            # An aggregated API, such as metrics-server's, learns from these who the caller is.
            f"--proxy-client-cert-file={front_proxy.certificate}",
            f"--proxy-client-key-file={front_proxy.key}",
            f"--requestheader-client-ca-file={front_proxy.authority}",
            "--requestheader-username-headers=X-Remote-User",
            "--requestheader-group-headers=X-Remote-Group",
            "--requestheader-extra-headers-prefix=X-Remote-Extra-",
            # Otherwise open watches hold up a graceful stop for a minute.
            "--shutdown-send-retry-after=true",
            # Debian's etcd is too old to answer the progress requests that this feature makes.
            "--feature-gates=WatchList=false"]

    def _controller_command(self, pod_cidrs: bool) -> list[Argument]:
        authority = self.credentials.authority
        # An account for each controller would add several seconds to every start.
        kubeconfig = self.credentials.kubeconfig("kube-controller-manager", ["system:masters"])
        return [
            self.programs["kube-controller-manager"], f"--kubeconfig={kubeconfig}",
            f"--service-account-private-key-file={self._token_key}",
            f"--root-ca-file={authority.certificate}",
            f"--cluster-signing-cert-file={authority.certificate}",
            f"--cluster-signing-key-file={authority.key}",
            *["--allocate-node-cidrs", f"--cluster-cidr={network.ROUTED_POD_RANGE}"] * pod_cidrs,
            "--leader-elect=false", "--secure-port=0", "--kube-api-qps=200", "--kube-api-burst=400",
            f"--flex-volume-plugin-dir={self.hub.run_dir}/flex-volumes"]
