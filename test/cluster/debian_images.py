"""Images of real applications, made from Debian's packages, so that no registry is needed.

    JVM.import_into(node.docker)
    container = {"name": "main", "image": JVM.name, "command": ["java", "Heap", "100"]}

Each is made once, with mmdebstrap, and kept in MINION_CACHE_DIR. The virtual machine has no
network, and gets the host's copies. Every image has busybox too.
"""

import fcntl
import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .commands import require_program, run
from .docker import Docker
from .errors import ClusterError
from .tools import cache_directory

_IN_THE_VM = Path("/opt/host/images")
_HEAP = Path(__file__).with_name("programs") / "Heap.java"
_ACCOUNTS = {"passwd": "root:x:0:0::/root:/bin/sh\npostgres:x:999:999::/tmp:/bin/sh\n",
             "group": "root:x:0:\npostgres:x:999:\n"}
_DOCUMENTS = ("usr/share/doc", "usr/share/locale", "usr/share/man")


@dataclass(frozen=True)
class DebianImage:
    """`unused` has patterns of large files that the packages bring and the tests do not need."""

    application: str
    package: str
    settings: tuple[str, ...]
    unused: tuple[str, ...] = ()
    finish: Callable[[Path], None] = lambda root: None
    suite: str = "bookworm"

    @property
    def name(self) -> str:
        return f"minion.test/{self.application}:1"

    def import_into(self, docker: Docker) -> None:
        """Does nothing if that Docker has the image."""
        if docker.request("GET", f"/images/{self.name}/json", check=False).status == 404:
            docker.import_image(self.name, self.archive().read_bytes(), *self.settings)

    def archive(self) -> Path:
        """The root file system, as a tar archive."""
        recipe = f"{self.package} {self.unused} {_ACCOUNTS} {_HEAP.read_text()}"
        file_name = f"{self.application}-{hashlib.sha256(recipe.encode()).hexdigest()[:12]}.tar"
        if os.environ.get("MINION_IN_VM"):
            if not (_IN_THE_VM / file_name).exists():
                raise ClusterError(f"the host has not made the image {self.name}; run "
                                   "`test/prepare --full` there first")
            return _IN_THE_VM / file_name
        path = cache_directory() / "debian-images" / file_name
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.with_name(f"{self.application}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not path.exists():
                self._make(path)
        return path

    def _make(self, path: Path) -> None:
        with tempfile.TemporaryDirectory(dir=path.parent) as draft:
            root = Path(draft, "root")
            _extract(self.package, self.suite, root)
            for pattern in (*_DOCUMENTS, *self.unused):
                for found in list(root.glob(pattern)):
                    if found.is_dir() and not found.is_symlink():
                        shutil.rmtree(found)
                    else:
                        found.unlink()
            _add_basics(root)
            self.finish(root)
            run("tar", "--create", f"--file={draft}/image.tar", f"--directory={root}", ".")
            for outdated in path.parent.glob(f"{self.application}-*.tar"):
                outdated.unlink()
            Path(draft, "image.tar").replace(path)


def _extract(package: str, suite: str, root: Path) -> None:
    """Unpacks the package and what it depends on, from this machine's apt sources."""
    targets = run("apt-get", "indextargets", "--format", "deb $(REPO_URI) $(RELEASE) main",
                  "Origin: Debian", "Component: main", "Identifier: Packages").stdout
    sources = sorted({line.replace(" bookworm", f" {suite}")
                      for line in targets.splitlines() if " bookworm" in line})
    if not sources:
        raise ClusterError("apt has no source for Debian 12; add one, and run apt-get update")
    proxies = {name: value for name, value in os.environ.items() if name.lower().endswith("_proxy")}
    run(require_program("mmdebstrap", "mmdebstrap"), "--variant=extract",
        f"--include=busybox-static,{package}", suite, root, *sources, env=proxies,
        timeout=1800)


def _add_basics(root: Path) -> None:
    """What the packages' scripts, which do not run, and Debian's base system would provide."""
    for name, text in _ACCOUNTS.items():
        (root / "etc" / name).write_text(text)
    (root / "tmp").mkdir(exist_ok=True)
    (root / "tmp").chmod(0o1777)
    shutil.rmtree(root / "dev", ignore_errors=True)
    # From Debian 13 on, packages put nothing in /bin.
    if not (root / "bin").exists():
        for name in ("bin", "lib", "lib64"):
            (root / name).symlink_to(f"usr/{name}")
    for applet in run(root / "bin" / "busybox", "--list").stdout.split():
        if not os.path.lexists(root / "bin" / applet):
            (root / "bin" / applet).symlink_to("busybox")


def _add_heap(root: Path) -> None:
    [home] = (path for path in (root / "usr/lib/jvm").glob("java-17-*") if not path.is_symlink())
    (root / "usr/bin/java").symlink_to(Path("/", home.relative_to(root), "bin/java"))
    # Debian's runtime has the compiler's module, though not the javac program.
    run(require_program("java", "default-jre-headless"), "-m",
        "jdk.compiler/com.sun.tools.javac.Main", "-source", "17", "-target", "17",
        "-d", root / "opt", _HEAP)


# It runs as the user postgres. initdb, postgres, psql and pgbench are on its PATH.
POSTGRESQL = DebianImage(
    "postgresql", "postgresql-15",
    ("ENV PATH=/usr/lib/postgresql/15/bin:/bin", "ENV PGDATA=/tmp/data", "ENV PGHOST=/tmp",
     "USER 999:999"),
    ("usr/lib/*/libLLVM*", "usr/lib/*/libz3*", "usr/lib/*/libperl*", "usr/lib/*/perl*",
     "usr/share/perl*", "usr/share/i18n", "usr/lib/postgresql/15/lib/bitcode",
     "usr/lib/postgresql/15/lib/llvmjit*"))
# `java Heap` runs programs/Heap.java.
JVM = DebianImage("jvm", "openjdk-17-jre-headless",
                  ("ENV PATH=/usr/bin:/bin", "ENV CLASSPATH=/opt"),
                  ("usr/lib/*/libperl*", "usr/lib/*/perl*", "usr/share/perl*"), _add_heap)
PYTHON = DebianImage("python", "python3", ("ENV PATH=/usr/bin:/bin", "ENV PYTHONUNBUFFERED=1"))
# What the image of a CSI driver needs beside the driver.
MOUNT_PROGRAMS = DebianImage(
    "mount-programs", "coreutils,mount,netbase,nfs-common,util-linux",
    ("ENV PATH=/usr/sbin:/usr/bin:/sbin:/bin",), ("usr/lib/python3*", "usr/bin/python3*"))
# Debian 12's etcd lacks the health checks that kubeadm's manifest probes, and etcdutl.
ETCD = DebianImage("etcd", "etcd-server,etcd-client", (), ("usr/lib/*/gconv",), suite="trixie")
IMAGES = (ETCD, JVM, MOUNT_PROGRAMS, POSTGRESQL, PYTHON)
