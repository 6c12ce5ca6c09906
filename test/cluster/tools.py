"""Finding Kubernetes and programs that run on it: on PATH, from conda-forge, or from upstream."""

import contextlib
import fcntl
import hashlib
import http.client
import os
import platform
import re
import shutil
import subprocess
import tarfile
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .commands import run
from .errors import ClusterError
from .waiting import scaled

VERSION = "1.34.3"
COREDNS_VERSION = "1.8.4"  # conda-forge has this one, the first that reads today's EndpointSlices.
# kubectl is last, because an old one is common. Its version is asked only if the servers are found.
PROGRAMS = ("kube-apiserver", "kube-controller-manager", "kubectl")
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


@dataclass(frozen=True)
class Programs:
    origin: str
    paths: dict[str, Path]

    def __getitem__(self, name: str) -> Path:
        return self.paths[name]


@dataclass(frozen=True)
class _Software:
    title: str
    version: str
    oldest: tuple[int, ...]
    conda_packages: tuple[str, ...]
    upstream: str = ""  # Empty if it has no download of the form below.
    download: str = ""  # Beneath the version's folder. Its checksum is beside it.

    @property
    def mirror_variable(self) -> str:
        return f"MINION_{self.title.upper()}_MIRROR"

    @property
    def other_way(self) -> str:
        oldest = ".".join(map(str, self.oldest))
        return f"put the programs of {self.title} {oldest} or later on PATH"


_KUBERNETES = _Software("Kubernetes", VERSION, (1, 34), ("kubernetes-server", "kubernetes-client"),
                        "https://dl.k8s.io/release", "bin/linux/{architecture}/{program}")
_COREDNS = _Software("CoreDNS", COREDNS_VERSION, (1, 8, 4), ("coredns",),
                     "https://github.com/coredns/coredns/releases/download",
                     "coredns_{version}_linux_{architecture}.tgz")
_GO = _Software("Go", "1.16.10", (1, 15), ("go-nocgo",))
_TRAEFIK = _Software("Traefik", "3.7.1", (3, 1), ("traefik",))
_PROMETHEUS = _Software("Prometheus", "2.34.0", (2, 34), ("prometheus",))
_HELM = _Software("Helm", "4.2.0", (3, 14), ("kubernetes-helm",))
_VERSION_ARGUMENTS = {"kubectl": ("version", "--client"), "kubeadm": ("version",),
                      "traefik": ("version",), "helm": ("version",)}


def cache_directory() -> Path:
    return Path(os.environ.get("MINION_CACHE_DIR") or "/var/cache/minion").absolute()


def find_kubernetes(programs: tuple[str, ...] = PROGRAMS) -> Programs:
    """Downloads go to MINION_CACHE_DIR, and come from MINION_KUBERNETES_MIRROR if it is set."""
    return _on_path(_KUBERNETES, programs) or _from_cache(_KUBERNETES, programs)


def find_coredns() -> Programs:
    """Like `find_kubernetes`. The program must be static, since its image has no libraries."""
    found = _on_path(_COREDNS, ("coredns",))
    if found and not loads_libraries(found["coredns"]):
        return found
    return _from_cache(_COREDNS, ("coredns",))


def find_old_go() -> Path:
    """For Kubernetes 1.20, whose JSON library reads internals that Go changed in 1.18."""
    found = shutil.which("go")
    if found and re.search(r" go1\.1[5-7]\b", run(found, "version", check=False).stdout):
        return Path(found).absolute()
    return _from_cache(_GO, ("go",))["go"]


def find_traefik() -> Path:
    return (_on_path(_TRAEFIK, ("traefik",)) or _from_cache(_TRAEFIK, ("traefik",)))["traefik"]


def find_prometheus() -> Path:
    """Never the one on PATH, since Debian's is built without discovery through Kubernetes."""
    return _from_cache(_PROMETHEUS, ("prometheus",))["prometheus"]


def find_helm() -> Path:
    return (_on_path(_HELM, ("helm",)) or _from_cache(_HELM, ("helm",)))["helm"]


def loads_libraries(program: Path) -> bool:
    return "=>" in run("/usr/bin/ldd", program, check=False).stdout


def _on_path(software: _Software, programs: tuple[str, ...]) -> Programs | None:
    paths = {}
    for name in programs:
        found = shutil.which(name)
        if not found or _version_of(Path(found)) < software.oldest:
            return None
        paths[name] = Path(found).absolute()
    return Programs("PATH", paths)


def _version_of(program: Path) -> tuple[int, ...]:
    arguments = _VERSION_ARGUMENTS.get(program.name, ("--version",))
    match = re.search(r"(\d+)\.(\d+)\.(\d+)", run(program, *arguments, check=False).stdout)
    return tuple(map(int, match.groups())) if match else ()


def _from_cache(software: _Software, programs: tuple[str, ...]) -> Programs:
    cache = cache_directory()
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / f"{software.title.lower()}.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return _fill_cache(cache, software, programs)
    except OSError as error:
        raise ClusterError(f"cannot keep {software.title} in {cache}: {error.strerror}; "
                           "set MINION_CACHE_DIR to a directory that you can write") from None


def _fill_cache(cache: Path, software: _Software, programs: tuple[str, ...]) -> Programs:
    stem = f"{software.title.lower()}-{software.version}"
    prefix = cache / f"{stem}-conda"
    complete = prefix / "complete"
    if not complete.exists() and (micromamba := shutil.which("micromamba")):
        _install_from_conda_forge(micromamba, software, prefix)
        complete.touch()
    if complete.exists():
        return Programs("conda-forge", {name: prefix / "bin" / name for name in programs})

    if not software.upstream:
        raise ClusterError(f"install micromamba, or {software.other_way}")
    directory = cache / f"{stem}-upstream"
    directory.mkdir(exist_ok=True)
    for name in programs:
        if not (directory / name).exists():
            _download(software, directory / name)
    return Programs("the upstream release", {name: directory / name for name in programs})


def _install_from_conda_forge(micromamba: str, software: _Software, prefix: Path) -> None:
    shutil.rmtree(prefix, ignore_errors=True)
    # It keeps the caller's environment, which may name a proxy or a mirror.
    result = subprocess.run(
        [micromamba, "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels",
         "--channel", "conda-forge",
         *(f"{package}={software.version}" for package in software.conda_packages)],
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        raise ClusterError(f"micromamba could not install {software.title} {software.version}; "
                           f"mend that, or {software.other_way}. It said:\n{result.stdout.strip()}")


def _download(software: _Software, program: Path) -> None:
    mirror = (os.environ.get(software.mirror_variable) or software.upstream).rstrip("/")
    url = f"{mirror}/v{software.version}/" + software.download.format(
        architecture=ARCHITECTURES.get(platform.machine(), platform.machine()),
        program=program.name, version=software.version)
    checksum = bytearray()
    _fetch(software, f"{url}.sha256", checksum.extend)
    published = checksum[:64].decode(errors="replace").lower()

    draft = program.with_suffix(".part")
    try:
        with draft.open("w+b") as file:
            _fetch(software, url, file.write)
            file.seek(0)
            actual = hashlib.file_digest(file, "sha256").hexdigest()
        if actual != published:
            raise ClusterError(f"{url} has the SHA-256 checksum {actual}, not the published "
                               f"{published!r}, and was discarded; try again, or name another "
                               f"mirror in {software.mirror_variable}")
        if url.endswith(".tgz"):
            draft.write_bytes(_unpacked(draft, program.name, url))
        draft.chmod(0o755)
        draft.replace(program)
    finally:
        draft.unlink(missing_ok=True)


def _unpacked(archive: Path, name: str, url: str) -> bytes:
    with contextlib.suppress(tarfile.TarError, KeyError), tarfile.open(archive) as opened:
        if member := opened.extractfile(name):
            return member.read()
    raise ClusterError(f"{url} is not an archive that holds {name}; use another mirror")


def _fetch(software: _Software, url: str, write: Callable[[bytes], object]) -> None:
    try:
        with urllib.request.urlopen(url, timeout=scaled(60)) as reply:
            while block := reply.read(1 << 20):
                write(block)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise ClusterError(f"cannot download {url}: {error}; name a mirror in "
                           f"{software.mirror_variable}, or {software.other_way}") from None
