"""How a proxy starts, shares its host, and ends."""

import contextlib
import json

import pytest

from cluster import binary, wait_for
from cluster.minion import minion_status
from proxy_world import SERVER_PORT, Service, answerers, ask, wait_for_answer, world_in

both_modes = pytest.mark.parametrize("mode", ["nftables", "userspace"])


@pytest.fixture
def world(parts, control_plane):
    world = world_in(parts)
    yield world
    world.delete_services()


@contextlib.contextmanager
def running(world, *flags, env=None):
    """A proxy on the first node."""
    proxy = world.one.start("proxy", *world.command(world.one, *flags), env=env)
    try:
        yield proxy
    finally:
        proxy.stop()


def wait_for_log(proxy, text):
    wait_for(f"the proxy to say {text!r}", proxy.output, until=lambda log: text in log)


def marked_routing(node):
    lines = (node.run("ip", "route", "show", "table", "all").stdout
             + node.run("ip", "rule").stdout).splitlines()
    return [line for line in lines if "proto 77" in line or "lookup 77" in line]


@both_modes
def test_one_proxy_serves_and_the_other_stands_by(world, mode, tmp_path):
    service = Service(world.kube, world.b1)
    with running(world, f"--proxy-mode={mode}") as first:
        wait_for_log(first, "serving the Services")
        wait_for_answer(world.a1, service.address)
        flags = (f"--proxy-mode={mode}", f"--root-dir={tmp_path}", f"--runtime-dir={tmp_path}")
        with running(world, *flags) as passing:
            wait_for_log(passing, "standing by")
        assert passing.wait() == 0
        assert ask(world.a1, service.address) == "b1"

        with running(world, *flags) as second:
            wait_for_log(second, "standing by")
            assert wait_for_answer(world.a1, Service(world.kube, world.a2).address) == "a2"
            assert "serving the Services" not in second.output()
            first.kill()
            assert wait_for_answer(world.a1, Service(world.kube, world.b2).address) == "b2"
            assert ask(world.a1, service.address) == "b1"


@pytest.mark.smoke
def test_each_mode_removes_what_the_other_left(world):
    service = Service(world.kube, world.b1, externalIPs=["192.0.2.50"])
    with running(world, "--proxy-mode=nftables") as proxy:
        wait_for_answer(world.a1, service.address)
        proxy.restart("--proxy-mode=userspace")
        wait_for("routes and a rule", lambda: marked_routing(world.one),
                 until=lambda lines: any("192.0.2.50" in line for line in lines))
        assert "minion" not in world.one.run("nft", "list", "tables").stdout
        proxy.kill()
        proxy.start("--proxy-mode=nftables")
        assert wait_for_answer(world.a1, service.address) == "b1"
        assert marked_routing(world.one) == []

        proxy.restart("--proxy-mode=userspace")
        wait_for("routes", lambda: marked_routing(world.one))
    assert marked_routing(world.one) == []


def test_auto_falls_back_where_nft_fails_and_nftables_refuses(world, tmp_path):
    nft = tmp_path / "nft"
    nft.write_text("#!/bin/sh\necho 'Error: Operation not supported' >&2\nexit 1\n")
    nft.chmod(0o755)
    env = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
    world.one.run("nft", "add table ip minion; delete table ip minion")

    refused = world.one.run(*world.command(world.one, "--proxy-mode=nftables"), env=env,
                            check=False)
    assert refused.returncode == 78
    assert "Operation not supported" in refused.stderr
    assert "--proxy-mode=userspace" in refused.stderr
    with running(world, env=env) as proxy:
        assert wait_for_answer(world.a1, Service(world.kube, world.b1).address) == "b1"
        assert "using the userspace mode: nft failed" in proxy.output()


def test_the_rules_serve_while_the_api_server_is_away(world):
    service = Service(world.kube, world.b1)
    with running(world) as proxy:
        wait_for_answer(world.a1, service.address)
        proxy.stop()
        world.one.run("ip", "route", "add", "unreachable", world.cluster.hub.address)
        try:
            earlier = len(proxy.output())
            proxy.start()
            wait_for("a warning", proxy.output, until=lambda log: "WARN" in log[earlier:])
            assert ask(world.a1, service.address) == "b1"
            later = Service(world.kube, world.b2)
        finally:
            world.one.run("ip", "route", "delete", "unreachable", world.cluster.hub.address)
        assert wait_for_answer(world.a1, later.address) == "b2"


def test_under_mesos_node_ports_wait_for_the_executor_to_name_the_node(world, tmp_path):
    service = Service(world.kube, world.a1, world.b1, type="NodePort",
                      externalTrafficPolicy="Local")
    with running(world, f"--root-dir={tmp_path}", "--hostname-override=",
                 env={"MESOS_AGENT_ENDPOINT": f"{world.one.address}:5051"}):
        wait_for_answer(world.a2, service.address)
        with pytest.raises(ConnectionRefusedError):
            ask(world.outside, service.node_port(world.one))
        (tmp_path / "draft").write_text(
            json.dumps({"version": 1, "name": world.one.name, "ip": world.one.address}))
        (tmp_path / "draft").rename(tmp_path / "node.json")
        assert wait_for_answer(world.outside, service.node_port(world.one)) == "a1"


def test_without_host_port_endpoints_services_go_to_pod_addresses(world):
    service = Service(world.kube, world.b1)
    service.write_slice("pods", (world.a2.address, SERVER_PORT), manager="someone")
    with running(world, "--host-port-endpoints=false"):
        wait_for_answer(world.a1, service.address)
        assert answerers(world.a1, service.address) == {"a2"}


@pytest.mark.parametrize("flags, backend", [([], "a2"), (["--pod-network=bridge"], "b1")])
def test_under_mesos_only_dockers_bridge_has_host_port_endpoints_by_default(world, flags, backend):
    service = Service(world.kube, world.b1)
    service.write_slice("pods", (world.a2.address, SERVER_PORT), manager="someone")
    command = [word for word in world.command(world.one, *flags)
               if word != "--host-port-endpoints=true"]
    proxy = world.one.start("proxy", *command,
                            env={"MESOS_AGENT_ENDPOINT": f"{world.one.address}:5051"})
    try:
        assert wait_for_answer(world.a1, service.address) == backend
    finally:
        proxy.stop()


@both_modes
def test_while_networks_differ_each_backend_is_reached_in_the_nearest_way(world, mode):
    def expect(pods):
        wait_for(f"answers from {pods}", lambda: answerers(world.a1, service.address),
                 until=lambda seen: seen == pods)

    near = world.linked_pods[0]
    service = Service(world.kube)
    # Kubernetes' controller would delete a slice that bore its name.
    service.write_slice("stock", near.endpoint, manager="someone")
    with running(world, f"--proxy-mode={mode}", "--pod-network=overlay",
                 "--host-port-endpoints=false"):
        assert wait_for_answer(world.a1, service.address) == "c1"
        # Nothing listens on the first one's host port, so only its own address answers.
        for pod, host_port, space in ((near, 31009, "flat"), (world.b1, world.b1.host_port, "")):
            key = f"k8s.mesosphere.io/podAddress_TCP_{pod.node.address}_{host_port}"
            service.write_slice(pod.name, (pod.node.address, host_port),
                                labels={"k8s.mesosphere.io/mixedNetworks": "true"},
                                annotations={key: f"{space} {pod.address}:{SERVER_PORT}"})
        expect({"c1", "b1"})
        service.remove(near)
        expect({"b1"})
        service.remove(world.b1)
        expect({"c1"})


def test_status_shows_a_service_with_its_backends_and_what_is_refused(world):
    service = Service(world.kube, world.a1, world.b1, externalIPs=["2001:db8::1"])
    node = world.two
    minion = world.cluster.start_minion(
        node, f"--proxy-kubeconfig={world.cluster.credentials.node_kubeconfig(node.name)}")
    try:
        wait_for("the proxy to serve", lambda: minion_status(node)[0]["proxy"]["state"],
                 until=lambda state: state == "serving")
        assert answerers(world.b2, service.address) == {"a1", "b1"}
        screen = node.run(binary("minion"), "status", f"--runtime-dir={node.runtime_dir}",
                          check=False).stdout
    finally:
        minion.stop()
    row = next(line for line in screen.splitlines() if f"{service.address[0]}:80/TCP" in line)
    for part in (service.name, f"{world.one.address}:31001", f"{world.two.address}:31001"):
        assert part in row
    assert "2001:db8::1 is not served" in " ".join(screen.split())


@pytest.mark.parametrize("flags, exit_code, message", [
    ([], 78, "give --kubeconfig or --proxy-kubeconfig"),
    (["--proxy-kubeconfig=/no/such/file"], 78, "/no/such/file"),
    (["--proxy-mode=ipvs"], 2, '"ipvs" is not a mode; use auto, nftables or userspace'),
    (["--mesos-ports=9-1"], 2, '"9-1" is not a range of ports'),
    (["--proxy-idle-timeout=0"], 2, "give between 1s and 24h")])
def test_bad_flags_are_named(world, flags, exit_code, message):
    result = world.one.run(binary("minion"), "proxy", *flags, check=False)
    assert (result.returncode, message in result.stderr) == (exit_code, True), result.stderr
