"""Compiles the suite and its images' programs from Debian's source package, once."""

import fcntl
import hashlib
import os
import re
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path

from cluster import REPOSITORY
from cluster.commands import Argument, require_program, run
from cluster.console import step
from cluster.tools import cache_directory, find_old_go

from .edits import EDITS

_GO_PROGRAMS = {"agnhost": "./test/images/agnhost", "nnp": "./test/images/nonewprivs"}
# Without optimisation the compiler is quicker, and the tests mostly wait.
_GO_FLAGS = ("-mod=vendor", "-trimpath", "-gcflags=all=-N -l -dwarf=false")
_DATA = ("test/e2e/testing-manifests", "test/fixtures", "test/images/agnhost/porter",
         "test/images/kitten/html", "test/images/nautilus/html")
_HOURS = 3600


@dataclass(frozen=True)
class Build:
    """Has e2e.test, agnhost, nnp and pause, and data files at their paths in the source."""

    directory: Path

    @property
    def version(self) -> str:
        return (self.directory / "version").read_text()


def conformance_cache() -> Path:
    return cache_directory() / "conformance"


def find_build() -> Build:
    recipe = hashlib.sha256(repr((EDITS, _GO_PROGRAMS, _GO_FLAGS, _DATA)).encode()).hexdigest()
    directory = conformance_cache() / f"build-{recipe[:12]}"
    if not directory.exists():
        directory.parent.mkdir(parents=True, exist_ok=True)
        with directory.with_name("build.lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not directory.exists():
                _make(directory)
    return Build(directory)


def _make(directory: Path) -> None:
    for outdated in directory.parent.glob("build-*"):
        shutil.rmtree(outdated)
    with tempfile.TemporaryDirectory(prefix="build-draft-", dir=directory.parent) as name:
        work = Path(name)
        source, made = work / "source", work / "made"
        with step("Fetching Debian's source package of Kubernetes"):
            run("bash", "-c", 'source "$0" && fetch_debian_source kubernetes "$1"',
                REPOSITORY / "packaging/lib/curl.sh", work, env=os.environ, timeout=_HOURS)
        for edit in EDITS:
            edit.apply(source)
        for folder in _DATA:
            shutil.copytree(source / folder, made / folder)
        heading = (source / "debian/changelog").read_text()
        (made / "version").write_text(re.split("[()]", heading)[1])
        with step("Compiling the suite (once; a few minutes on two cores)"):
            _compile(source, made)
        made.replace(directory)


def _compile(source: Path, made: Path) -> None:
    program = find_old_go()
    settings = {"CGO_ENABLED": "0", "GOPROXY": "off", "GOPATH": f"{source.parent}/go",
                "GOCACHE": os.environ.get("GOCACHE") or f"{source.parent}/go-cache",
                "TMPDIR": str(source.parent)}

    def go(verb: str, *arguments: Argument) -> None:
        run("env", f"--chdir={source}", program, verb, *_GO_FLAGS, *arguments, env=settings,
            timeout=3 * _HOURS)

    go("test", "-c", "-vet=off", "-ldflags=-s -w", "-o", made / "e2e.test", "./test/e2e")
    for name, package in _GO_PROGRAMS.items():
        go("build", "-ldflags=-s -w", "-o", made / name, package)
    run(require_program("gcc", "gcc"), "-Os", "-static", "-s", "-o", made / "pause",
        source / "build/pause/linux/pause.c")
