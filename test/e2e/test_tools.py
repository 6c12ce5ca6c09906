"""Where the local cluster gets Kubernetes, CoreDNS and Mesos. Downloads use a loopback mirror."""

import functools
import gzip
import hashlib
import http.server
import os
import platform
import subprocess
import threading
from types import SimpleNamespace

import pytest

from cluster import ClusterError, binary, find_mesos, in_parallel
from cluster.image import archive_of
from cluster.tools import COREDNS_VERSION, PROGRAMS, VERSION, find_coredns, find_kubernetes

pytestmark = pytest.mark.harness


def script(text):
    return f"#!/bin/sh\n{text}\n"


def install(directory, name, text):
    directory.mkdir(parents=True, exist_ok=True)
    (directory / name).write_text(script(text))
    (directory / name).chmod(0o755)


def publish_archive(path, program):
    content = gzip.compress(archive_of({program: script(f"echo mirrored {program}").encode()}))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(content)
    path.with_suffix(".tgz.sha256").write_text(
        f"{hashlib.sha256(content).hexdigest()}  {path.name}\n")


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """An empty PATH and cache, and a mirror that has a release."""
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}[platform.machine()]
    release = tmp_path / f"mirror/v{VERSION}/bin/linux/{architecture}"
    release.mkdir(parents=True)
    for name in PROGRAMS:
        content = script(f"echo mirrored {name}").encode()
        (release / name).write_bytes(content)
        (release / f"{name}.sha256").write_text(hashlib.sha256(content).hexdigest() + "\n")
    coredns = tmp_path / (f"mirror/v{COREDNS_VERSION}/"
                          f"coredns_{COREDNS_VERSION}_linux_{architecture}.tgz")
    publish_archive(coredns, "coredns")
    requests = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def log_request(self, *_):
            requests.append(self.path)

    handler = functools.partial(Handler, directory=tmp_path / "mirror")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setenv("MINION_CACHE_DIR", str(tmp_path / "cache"))
        for variable in ("MINION_KUBERNETES_MIRROR", "MINION_COREDNS_MIRROR"):
            monkeypatch.setenv(variable, f"http://127.0.0.1:{server.server_port}/")
        yield SimpleNamespace(bin=tmp_path / "bin", cache=tmp_path / "cache", release=release,
                              coredns=coredns, requests=requests)
        server.shutdown()


@pytest.mark.parametrize("servers, kubectl, origin", [
    ("v1.34.0", "v1.34.0", "PATH"),
    ("v1.100.2", "v2.0.0", "PATH"),
    ("v1.33.9", "v1.34.0", "the upstream release"),
    ("v1.34.0", "v1.9.4", "the upstream release"),
    ("v1.34.0", "no version at all", "the upstream release"),
])
def test_programs_on_path_are_used_if_all_are_recent(machine, servers, kubectl, origin):
    for name in PROGRAMS:
        install(machine.bin, name, f"echo Version: {kubectl if name == 'kubectl' else servers}")
    programs = find_kubernetes()
    assert programs.origin == origin
    assert (programs["kubectl"] == machine.bin / "kubectl") == (origin == "PATH")


def test_the_upstream_release_is_downloaded_once_for_all_callers(machine):
    for programs in in_parallel(find_kubernetes, find_kubernetes, find_kubernetes):
        for name in PROGRAMS:
            assert subprocess.check_output([programs[name]], text=True) == f"mirrored {name}\n"
    assert len(machine.requests) == 2 * len(PROGRAMS)


@pytest.mark.parametrize("published", ["0" * 64, "", "<html>Sign in</html>"])
def test_a_wrong_checksum_is_refused_and_nothing_of_it_is_kept(machine, published):
    checksum = machine.release / "kubectl.sha256"
    right = checksum.read_text()
    checksum.write_text(published)
    with pytest.raises(ClusterError, match="kubectl has the SHA-256 checksum .* discarded"):
        find_kubernetes()
    assert not list(machine.cache.rglob("kubectl*"))

    checksum.write_text(right)
    assert find_kubernetes()["kubectl"].is_file()


@pytest.mark.parametrize("missing", ["kube-apiserver", "kube-apiserver.sha256"])
def test_a_missing_download_names_the_address_and_the_remedy(machine, missing):
    (machine.release / missing).unlink()
    with pytest.raises(ClusterError, match=f"/{missing}: .*404.*MINION_KUBERNETES_MIRROR"):
        find_kubernetes()


def test_micromamba_comes_before_the_upstream_release_and_is_retried_after_a_failure(machine):
    install(machine.bin, "micromamba", "echo no route to the channel; exit 1")
    with pytest.raises(ClusterError, match="(?s)micromamba could not .*no route to the channel"):
        find_kubernetes()

    calls = machine.bin / "calls"
    install(machine.bin, "micromamba", f'echo "$@" >> {calls}\n'
            'while [ "$1" != --prefix ]; do shift; done; /bin/mkdir -p "$2/bin"')
    assert find_kubernetes().origin == find_kubernetes().origin == "conda-forge"
    [call] = calls.read_text().splitlines()
    assert f"--channel conda-forge kubernetes-server={VERSION}" in call
    assert machine.requests == []


def test_coredns_comes_from_path_then_conda_forge_then_the_upstream_archive(machine):
    install(machine.bin, "coredns", "echo CoreDNS-1.11.3")
    assert find_coredns().origin == "PATH"
    install(machine.bin, "coredns", "echo CoreDNS-1.8.3")
    assert subprocess.check_output([find_coredns()["coredns"]], text=True) == "mirrored coredns\n"
    install(machine.bin, "micromamba",
            'while [ "$1" != --prefix ]; do shift; done; /bin/mkdir "$2"; echo "$@" > "$2/call"')
    call = find_coredns()["coredns"].parent.parent / "call"
    assert call.read_text().endswith(f"--channel conda-forge coredns={COREDNS_VERSION}\n")


def test_a_wrong_archive_of_coredns_is_refused(machine):
    machine.coredns.write_bytes(b"cut short")
    with pytest.raises(ClusterError, match="has the SHA-256 checksum .*MINION_COREDNS_MIRROR"):
        find_coredns()
    publish_archive(machine.coredns, "other")
    with pytest.raises(ClusterError, match="is not an archive that holds coredns"):
        find_coredns()
    assert not list(machine.cache.glob("*-upstream/*"))


def test_an_unusable_cache_is_named(machine):
    machine.cache.write_text("a file")
    with pytest.raises(ClusterError, match=f"{machine.cache}.*MINION_CACHE_DIR"):
        find_kubernetes()


def test_mesos_comes_from_its_variable_and_then_from_path(tmp_path, monkeypatch):
    for directory in ("named", "on-path"):
        for name in ("mesos-master", "mesos-agent"):
            install(tmp_path / directory, name, "exit 0")
    monkeypatch.setenv("PATH", f"{tmp_path}/on-path:{os.environ['PATH']}")
    monkeypatch.setenv("MESOS_BIN_DIR", str(tmp_path / "named"))
    assert str(find_mesos()) == f"the real programs in {tmp_path}/named"

    (tmp_path / "named" / "mesos-agent").unlink()
    with pytest.raises(ClusterError, match="MESOS_BIN_DIR is .*named, which lacks"):
        find_mesos()

    monkeypatch.delenv("MESOS_BIN_DIR")
    assert find_mesos().directory == tmp_path / "on-path"


def test_a_missing_binary_names_the_build(tmp_path, monkeypatch):
    monkeypatch.setenv("MINION_BIN_DIR", str(tmp_path))
    with pytest.raises(ClusterError, match=f"{tmp_path}/minion; run packaging/build"):
        binary("minion")
