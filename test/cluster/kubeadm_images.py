"""The images that kubeadm names, made from the programs that the tests have anyway."""

from pathlib import Path

from .debian_images import ETCD
from .image import archive_of
from .tools import VERSION, find_coredns, find_kubernetes

# kubeadm chooses etcd's flags by this tag. Debian has no etcd of the version that it would name.
ETCD_TAG = "3.5.16-0"
ETCD_SETTING = f"etcd: {{local: {{imageTag: {ETCD_TAG}}}}}\n"
REGISTRY = "registry.k8s.io"
IMPORT_SETTING = "ENV PATH=/usr/bin"


def control_plane_images(repository: str = REGISTRY) -> dict[str, bytes]:
    """Root file systems by their images' names. Import them with IMPORT_SETTING."""
    programs = find_kubernetes()
    # conda-forge's programs load no library, but need the loader.
    loader = {"lib64/ld-linux-x86-64.so.2": Path("/lib64/ld-linux-x86-64.so.2").read_bytes()}
    images = {f"{repository}/{name}:v{VERSION}":
              archive_of({f"usr/bin/{name}": programs[name].read_bytes(), **loader})
              for name in ("kube-apiserver", "kube-controller-manager")}
    return images | {f"{repository}/etcd:{ETCD_TAG}": ETCD.archive().read_bytes()}


def coredns_image(repository: str = REGISTRY) -> tuple[str, bytes]:
    """It has the name that kubeadm gives, although its CoreDNS is older."""
    path = "coredns/coredns" if repository == REGISTRY else "coredns"
    return (f"{repository}/{path}:v1.12.1",
            archive_of({"coredns": find_coredns()["coredns"].read_bytes()}))
