"""`minion doctor`, on a sound node and on one that is broken in one way at a time."""

import json
import shutil

import pytest

from cluster import binary
from cluster.control_plane import API_SERVER


@pytest.fixture
def doctor(docker_node, tmp_path):
    """Gives one check's findings as "RESULT: MESSAGE" lines."""
    def examine(check, *flags, **options):
        result = docker_node.run(binary("minion"), "doctor", "--json",
                                 f"--root-dir={tmp_path}/root", *flags, check=False, **options)
        findings = json.loads(result.stdout)["findings"]
        assert result.returncode == any(each["result"] == "error" for each in findings)
        assert not result.stderr
        return "\n".join(f"{each['result']}: {each['message']}" for each in findings
                         if each["check"] == check)

    return examine


def test_a_sound_node_passes_and_is_left_as_it_was(parts, control_plane, docker_node, tmp_path):
    node = docker_node
    rules = node.run("nft", "--stateless", "list", "ruleset").stdout
    result = node.run(binary("minion"), "doctor", f"--root-dir={tmp_path}/root",
                      f"--static-pods-config={tmp_path}", f"--cgroup-root={node.cgroup / 'new'}",
                      f"--kubeconfig={parts.credentials.node_kubeconfig(node.name)}")
    passed = {line.split()[1] for line in result.stdout.splitlines() if line.startswith("ok ")}
    assert passed == {"docker", "cgroups", "containment", "nftables", "static-pods", "ports",
                      "disk", "credentials"}, result.stdout
    assert "the cgroupfs cgroup driver" in result.stdout
    assert not list(tmp_path.iterdir()) and not node.runtime_dir.exists()
    assert node.run("nft", "--stateless", "list", "ruleset").stdout == rules


def test_docker_and_cgroups(doctor):
    away = doctor("docker", "--docker-endpoint=unix:///run/no.sock")
    assert away.startswith("error: ") and "/run/no.sock" in away
    assert "error: pods cannot be contained" in doctor("containment", "--cgroup-root=/a/../b")


def test_an_ordinary_user_is_told_to_be_root(docker_node):
    docker_node.runtime_dir.mkdir()
    shutil.copy(binary("minion"), docker_node.runtime_dir)
    result = docker_node.run("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups",
                             "/run/minion/minion", "doctor", "--root-dir=/run/root", check=False)
    assert result.returncode == 1 and "Permission denied; run as root" in result.stdout


def test_a_missing_nft_is_an_error_only_if_there_is_no_other_way(doctor, docker_node):
    nft = docker_node.run("sh", "-c", "command -v nft").stdout.strip()
    docker_node.run("mount", "--bind", "/dev/null", nft)
    try:
        assert doctor("nftables").startswith("warning: ")
        assert doctor("nftables", "--proxy-mode=nftables").startswith("error: ")
        assert doctor("nftables", "--proxy-mode=userspace").startswith("skipped: ")
    finally:
        docker_node.run("umount", nft)


def test_static_pods_and_their_ports(doctor, docker_node, tmp_path):
    manifest = tmp_path / "web.json"
    manifest.write_text(json.dumps({
        "apiVersion": "v1", "kind": "Pod", "metadata": {"name": "web"}, "spec": {"containers": [
            {"name": "web", "image": "web", "ports": [{"containerPort": 80, "hostPort": 8088}]}]}}))
    flag = f"--static-pods-config={manifest}"
    assert "error" not in doctor("ports", flag)
    with docker_node.open_socket() as holder:
        holder.bind(("", 8088))
        holder.listen()
        assert "error: the static pod default/web needs port 8088/TCP" in doctor("ports", flag)
    manifest.write_text(manifest.read_text().replace('"image"', '"imag"'))
    assert 'did you mean "image"' in doctor("static-pods", flag)


def test_mesos_ports_that_outgoing_connections_may_take(doctor):
    assert doctor("ports").startswith("ok: ")
    assert "add 40000-41000 to the sysctl" in doctor("ports", "--mesos-ports=40000-41000")


@pytest.mark.parametrize("options, expected", [
    ("size=8m", "warning: --root-dir {} has 8Mi free, and may need 120Mi"),
    ("size=4k", "error: --root-dir {} is full"),
    ("nr_inodes=1", "error: --root-dir {} has no free inodes"),
    ("ro", "error: --root-dir {} cannot be written to: Read-only file system"),
])
def test_disk(doctor, docker_node, tmp_path, options, expected):
    docker_node.run("mount", "-t", "tmpfs", "-o", options, "tmpfs", tmp_path)
    try:
        assert expected.format(tmp_path / "root") in doctor("disk")
    finally:
        docker_node.run("umount", tmp_path)


def test_the_directory_of_pods_files_is_checked_too(doctor, docker_node, tmp_path):
    docker_node.run("mount", "-t", "tmpfs", "-o", "size=8m", "tmpfs", tmp_path)
    try:
        assert f"warning: --host-dir {tmp_path} has 8Mi free" in doctor(
            "disk", f"--host-dir={tmp_path}")
    finally:
        docker_node.run("umount", tmp_path)


def test_credentials(doctor, parts, control_plane, tmp_path):
    def examine(kubeconfig, *flags):
        return doctor("credentials", f"--kubeconfig={kubeconfig}", *flags)

    assert examine(tmp_path / "missing").startswith("error: ")
    own = shutil.copy(parts.credentials.node_kubeconfig("node-1"), tmp_path / "own")
    assert "is for the node node-1, not other" in examine(own, "--hostname-override=other")
    own.chmod(0o644)
    assert f"warning: {own} is open to every user" in examine(own)
    assert "error: stranger may not get nodes, update leases" in examine(
        parts.credentials.kubeconfig("stranger"))
    own.write_text(own.read_text().replace(":6443", ":6444"))
    assert f"error: cannot use {own} at https://" in examine(own)


@pytest.mark.parametrize("days, expected", [(20, "in 19 days; renew it"), (-1, "expired at")])
def test_a_certificate_near_or_past_its_end(doctor, parts, control_plane, tmp_path, days, expected):
    identity = parts.credentials.authority.issue_aged("system:node:node-1", ["system:nodes"],
                                                      days_left=days)
    kubeconfig = identity.write_kubeconfig(tmp_path / "kubeconfig", API_SERVER)
    findings = doctor("credentials", f"--kubeconfig={kubeconfig}")
    assert expected in findings and findings.startswith("ok" if days > 0 else "error")
