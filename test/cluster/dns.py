"""CoreDNS, as a pod of the local cluster."""

from .cluster import Cluster
from .commands import REPOSITORY
from .image import archive_of, layered_image
from .tools import find_coredns

# These are the values in docs/examples/coredns.yaml.
DNS_ADDRESS = "10.96.0.10"
DOMAIN = "cluster.local"
_IMAGE = "minion.test/coredns:1"
_MANIFEST = REPOSITORY / "docs" / "examples" / "coredns.yaml"


def dns_flags(domain: str = DOMAIN) -> list[str]:
    """The flags that make the scheduler, or a minion without Mesos, use this CoreDNS."""
    return [f"--cluster-dns={DNS_ADDRESS}", f"--cluster-domain={domain}"]


def dns_image() -> bytes:
    """For the node of a stock kubelet, which has no Docker."""
    return layered_image([_IMAGE], _files())


def start_dns(cluster: Cluster, domain: str = DOMAIN, *, on_docker: bool = True) -> None:
    """Does not wait for the pod, so that others can start beside it."""
    if on_docker:
        cluster.import_image(_IMAGE, archive_of(_files()))
    cluster.control_plane.admin.kubectl("apply", "--filename=-",
                                        input=_MANIFEST.read_text().replace(DOMAIN, domain))


def _files() -> dict[str, bytes]:
    return {"coredns": find_coredns()["coredns"].read_bytes()}
