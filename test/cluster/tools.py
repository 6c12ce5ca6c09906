"""Finding the Kubernetes programs: on PATH, from conda-forge, or from the upstream release."""

import fcntl
import hashlib
import http.client
import os
import platform
import re
import shutil
import subprocess
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from .commands import run
from .errors import ClusterError
from .waiting import scaled

VERSION = "1.34.3"
OLDEST = (1, 34)
# kubectl is last: an old one is common, and is not even run unless the servers are there.
PROGRAMS = ("kube-apiserver", "kube-controller-manager", "kubectl")
_UPSTREAM = "https://dl.k8s.io/release"
ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}


@dataclass(frozen=True)
class KubernetesPrograms:
    origin: str
    paths: dict[str, Path]

    def __getitem__(self, name: str) -> Path:
        return self.paths[name]


def cache_directory() -> Path:
    return Path(os.environ.get("MINION_CACHE_DIR") or "/var/cache/minion").absolute()


def find_kubernetes(programs: tuple[str, ...] = PROGRAMS) -> KubernetesPrograms:
    """Downloads go to MINION_CACHE_DIR, and come from MINION_KUBERNETES_MIRROR if it is set."""
    if paths := _on_path(programs):
        return KubernetesPrograms("PATH", paths)

    cache = cache_directory()
    try:
        cache.mkdir(parents=True, exist_ok=True)
        with (cache / "kubernetes.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            return _from_cache(cache, programs)
    except OSError as error:
        raise ClusterError(f"cannot keep the Kubernetes programs in {cache}: {error.strerror}; "
                           "set MINION_CACHE_DIR to a directory that you can write") from None


def _on_path(programs: tuple[str, ...]) -> dict[str, Path] | None:
    paths = {}
    for name in programs:
        found = shutil.which(name)
        if not found or _version_of(Path(found)) < OLDEST:
            return None
        paths[name] = Path(found).absolute()
    return paths


def _version_of(program: Path) -> tuple[int, int]:
    arguments = ("version", "--client") if program.name == "kubectl" else ("--version",)
    match = re.search(r"v(\d+)\.(\d+)\.", run(program, *arguments, check=False).stdout)
    return (int(match[1]), int(match[2])) if match else (0, 0)


def _from_cache(cache: Path, programs: tuple[str, ...]) -> KubernetesPrograms:
    prefix = cache / f"kubernetes-{VERSION}-conda"
    complete = prefix / "complete"
    if not complete.exists() and (micromamba := shutil.which("micromamba")):
        _install_from_conda_forge(micromamba, prefix)
        complete.touch()
    if complete.exists():
        return KubernetesPrograms("conda-forge", {name: prefix / "bin" / name for name in programs})

    directory = cache / f"kubernetes-{VERSION}-upstream"
    directory.mkdir(exist_ok=True)
    for name in programs:
        if not (directory / name).exists():
            _download(directory / name)
    return KubernetesPrograms("the upstream release", {name: directory / name for name in programs})


def _install_from_conda_forge(micromamba: str, prefix: Path) -> None:
    shutil.rmtree(prefix, ignore_errors=True)
    # It keeps the caller's environment, which may name a proxy or a mirror.
    result = subprocess.run(
        [micromamba, "create", "--yes", "--quiet", "--prefix", prefix, "--override-channels",
         "--channel", "conda-forge", f"kubernetes-server={VERSION}",
         f"kubernetes-client={VERSION}"],
        stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        raise ClusterError(f"micromamba could not install Kubernetes {VERSION}; mend that, or put "
                           f"{', '.join(PROGRAMS)} on PATH. It said:\n{result.stdout.strip()}")


def _download(program: Path) -> None:
    mirror = (os.environ.get("MINION_KUBERNETES_MIRROR") or _UPSTREAM).rstrip("/")
    architecture = ARCHITECTURES.get(platform.machine(), platform.machine())
    url = f"{mirror}/v{VERSION}/bin/linux/{architecture}/{program.name}"
    checksum = bytearray()
    _fetch(f"{url}.sha256", checksum.extend)
    published = checksum[:64].decode(errors="replace").lower()

    draft = program.with_suffix(".part")
    try:
        with draft.open("w+b") as file:
            _fetch(url, file.write)
            file.seek(0)
            actual = hashlib.file_digest(file, "sha256").hexdigest()
        if actual != published:
            raise ClusterError(f"{url} has the SHA-256 checksum {actual}, not the published "
                               f"{published!r}, and was discarded; try again, or name another "
                               "mirror in MINION_KUBERNETES_MIRROR")
        draft.chmod(0o755)
        draft.replace(program)
    finally:
        draft.unlink(missing_ok=True)


def _fetch(url: str, write: Callable[[bytes], object]) -> None:
    try:
        with urllib.request.urlopen(url, timeout=scaled(60)) as reply:
            while block := reply.read(1 << 20):
                write(block)
    except (OSError, ValueError, http.client.HTTPException) as error:
        raise ClusterError(f"cannot download {url}: {error}; name a mirror in "
                           f"MINION_KUBERNETES_MIRROR, or put {', '.join(PROGRAMS)} "
                           f"{OLDEST[0]}.{OLDEST[1]} or later on PATH") from None
