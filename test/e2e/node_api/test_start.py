"""The server's flags, and its start when its port, its certificate or the API server is missing."""

import functools
import json

import pytest

from cluster import binary, minion_status, wait_for
from cluster.pki import Authority
from pods import pod, wait_until_ready

from .clients import PORT, tls_of


def test_a_taken_port_stops_no_pod_and_then_serves_as_the_flags_say(parts, kube, tmp_path):
    node = parts.add_node("crowded")
    node.start_docker()
    own = Authority(tmp_path / "own")
    serving = own.issue("crowded", serves=[f"IP:{node.address}"])
    trusted = tmp_path / "clients.crt"
    trusted.write_text(own.certificate.read_text())
    with node.open_socket() as other_server:
        other_server.bind((node.address, 20250))
        other_server.listen()
        minion = parts.start_minion(
            node, "--run-proxy=false", "--port=20250", f"--client-ca-file={trusted}",
            f"--address={node.address}",
            f"--tls-cert-file={serving.certificate}", f"--tls-private-key-file={serving.key}",
            joined=True)
        try:
            kube.create(pod("web-pod", nodeName=node.name))
            wait_until_ready(kube, "web-pod")
            wait_for("the problem", lambda: "port 20250: Address already in use" in json.dumps(
                minion_status(node)))
            endpoints = kube.get("nodes", node.name)["status"]["daemonEndpoints"]
            assert endpoints == {"kubeletEndpoint": {"Port": 20250}}
            other_server.close()
            wait_for("the problem to end", lambda: "in use" not in json.dumps(minion_status(node)))

            get = functools.partial(parts.hub.http, f"https://{node.address}:20250/pods")
            assert "web-pod" in get(tls=own.issue("admin", ["system:masters"]).tls()).text
            assert get(tls=tls_of(parts.credentials.admin), check=False).status == 401
            trusted.write_text(parts.credentials.authority.certificate.read_text())
            wait_for("the new authority", lambda: get(tls=tls_of(parts.credentials.admin)))
            with pytest.raises(ConnectionRefusedError):
                node.connect("127.0.0.1", 20250)
        finally:
            minion.stop()
            node.docker.remove_containers()
            node.docker.daemon.stop()


def test_a_certificate_that_cannot_be_used_stops_the_start(parts, shared_docker_node, tmp_path):
    one, other = (parts.credentials.authority.issue(name) for name in ("one", "other"))
    for flags, words in [
            ([f"--client-ca-file={one.key}"], "--client-ca-file: there is no certificate"),
            ([f"--tls-cert-file={one.certificate}"], "give both or neither"),
            ([f"--tls-cert-file={one.certificate}", f"--tls-private-key-file={other.key}"],
             "cannot be used together")]:
        result = shared_docker_node.run(binary("minion"), "run", f"--root-dir={tmp_path}/root",
                                        f"--runtime-dir={tmp_path}/run", *flags, check=False)
        assert result.returncode == 78 and words in result.stderr


def test_nobody_gets_in_while_the_api_server_cannot_be_asked(parts, tmp_path):
    node = parts.add_node("alone")
    admin = parts.credentials.admin
    kubeconfig = admin.write_kubeconfig(tmp_path / "kubeconfig", "https://127.0.0.1:1")
    minion = parts.start_minion(node, "--run-proxy=false", f"--kubeconfig={kubeconfig}")
    try:
        reply = wait_for("an answer", lambda: parts.hub.http(
            f"https://{node.address}:{PORT}/pods", tls=tls_of(admin), check=False))
        assert reply.status == 503 and "does not reach the API server" in reply.text
    finally:
        minion.stop()
