"""CoreDNS, as a pod of the local cluster."""

from .cluster import Cluster
from .commands import REPOSITORY
from .image import archive_of
from .tools import find_coredns

# These are the values in docs/examples/coredns.yaml.
DNS_ADDRESS = "10.96.0.10"
DOMAIN = "cluster.local"
_IMAGE = "minion.test/coredns:1"
_MANIFEST = REPOSITORY / "docs" / "examples" / "coredns.yaml"


def dns_flags(domain: str = DOMAIN) -> list[str]:
    """The flags that make the scheduler, or a minion without Mesos, use this CoreDNS."""
    return [f"--cluster-dns={DNS_ADDRESS}", f"--cluster-domain={domain}"]


def start_dns(cluster: Cluster, domain: str = DOMAIN) -> None:
    """Does not wait for the pod, so that others can start beside it."""
    cluster.import_image(_IMAGE, archive_of({"coredns": find_coredns()["coredns"].read_bytes()}))
    cluster.control_plane.admin.kubectl("apply", "--filename=-",
                                        input=_MANIFEST.read_text().replace(DOMAIN, domain))
