"""The last release, built from the repository's history, for the tests of upgrading from it.

The first call builds it, which takes minutes. Its programs and .deb packages then stay in
build/released.
"""

import fcntl
import re
import shutil
import subprocess
from pathlib import Path

from .commands import REPOSITORY, require_program, run
from .errors import ClusterError
from .logs import tail

COMMIT = "d5f582769add8e4e406b8c74a0d60cd78fee4cbf"
RELEASE = COMMIT[:7]

_CACHE = REPOSITORY / "build" / "released"
_PROGRAMS = ("minion", "minion-scheduler")


def released_binary(name: str) -> Path:
    """`minion` or `minion-scheduler`. The scheduler serves the minion that is beside it."""
    return build_release() / "bin" / name


def released_packages() -> list[Path]:
    """The two .deb packages. To dpkg they are older than those of any later commit."""
    return sorted((build_release() / "packages").glob("*.deb"))


def build_release() -> Path:
    """The directory that has bin/ and packages/. It appears only when it is complete."""
    built, work = _CACHE / RELEASE, _CACHE / "work"
    _CACHE.mkdir(parents=True, exist_ok=True)
    with (_CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not built.exists():
            shutil.rmtree(work, ignore_errors=True)
            _extract(work / "source")
            _package(work / "source", work / "build.log")
            _collect(work / "source", work / "result")
            (work / "result").rename(built)
            shutil.rmtree(work)
    return built


def _extract(source: Path) -> None:
    source.mkdir(parents=True)
    archive = source.with_suffix(".tar")
    exported = run(require_program("git", "git"), "-c", f"safe.directory={REPOSITORY}",
                   "-C", REPOSITORY, "archive", f"--output={archive}", COMMIT, check=False)
    if exported.returncode != 0:
        raise ClusterError(
            f"cannot take the last release, commit {RELEASE}, from the history of {REPOSITORY}; "
            f"use a git clone, and run `git fetch --unshallow` if it is a shallow one: "
            f"{exported.stderr.strip()}")
    run("tar", "--extract", f"--file={archive}", f"--directory={source}")
    # The release would download and build the same libcurl as this checkout has.
    if (REPOSITORY / "build" / "deps").is_dir():
        shutil.copytree(REPOSITORY / "build" / "deps", source / "build" / "deps")


def _package(source: Path, log: Path) -> None:
    """Runs the release's own script, with the caller's proxies and compiler cache."""
    print(f"Building the last release, {RELEASE}; its log is {log}", flush=True)
    with log.open("wb") as output:
        code = subprocess.call([source / "packaging" / "package"], stdin=subprocess.DEVNULL,
                               stdout=output, stderr=output)
    if code != 0:
        raise ClusterError(f"cannot build the last release, {RELEASE}; {log} ends:\n"
                           + tail(log, 30))


def _collect(source: Path, result: Path) -> None:
    for folder in ("bin", "packages"):
        (result / folder).mkdir(parents=True)
    for name in _PROGRAMS:
        shutil.copy(source / "build" / "release" / "bin" / name, result / "bin")
        [package] = (source / "build" / "packages").glob(f"{name}_*.deb")
        _lower_version(package, result / "packages")


def _lower_version(package: Path, output: Path) -> None:
    """Later commits may have the same version number, and VERSION~COMMIT sorts before VERSION."""
    version = run("dpkg-deb", "--field", package, "Version").stdout.strip()
    unpacked = package.with_suffix("")
    run("dpkg-deb", "--raw-extract", package, unpacked)
    control = unpacked / "DEBIAN" / "control"
    control.write_text(re.sub(rf"(^Version: |\bminion \(= ){re.escape(version)}",
                              rf"\g<0>~{RELEASE}", control.read_text(), flags=re.MULTILINE))
    run("dpkg-deb", "--root-owner-group", "-Zgzip", "--build", unpacked, output)
