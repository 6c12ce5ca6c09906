"""Control planes of several hosts, and on a host that is an agent too."""

import json
import shutil

import pytest

from cluster import wait_for
from cluster.commands import require_program

from .control_host import SETTINGS, ControlHost, start_agent, start_mesos

pytestmark = [pytest.mark.full, pytest.mark.mesos_ssl]


def start_balancer(cluster, hosts):
    config = cluster.directory / "haproxy.cfg"
    config.write_text("listen api\n  bind :7443\n  timeout connect 1s\n  timeout client 1h\n"
                      "  timeout server 1h\n  option redispatch 1\n" + "".join(
                          f"  server {host.node.name} {host.address}:6443 check inter 500 "
                          "on-marked-down shutdown-sessions\n" for host in hosts))
    cluster.hub.start("haproxy", require_program("haproxy", "haproxy"), "-db", "-f", config)
    return f"{cluster.hub.address}:7443"


def members(host):
    return json.loads(host.etcdctl("member list --write-out=json"))["members"]


def test_three_hosts_survive_the_loss_of_the_first(new_cluster):
    master = start_mesos(new_cluster)
    first, second, third = hosts = [ControlHost(new_cluster, f"control-{n}") for n in (1, 2, 3)]
    first.write_cluster_file(f"controlPlaneEndpoint: {start_balancer(new_cluster, hosts)}\n")
    for host in hosts:
        host.load_images()
    first.init(master)
    pod = first.start_pod("first")

    first.follow("tar --create --file=/root/join.tar")
    for host in (second, third):
        shutil.copy(first.node.directory / "home/join.tar", host.node.directory / "home")
    # Without --join, these keys would found a second cluster.
    second.run("tar", "--extract", f"--file={second.node.directory}/home/join.tar", "-C", "/")
    assert "give --join" in second.init(check=False).stderr
    # A host that stops half-way has no vote, so the first keeps its quorum.
    second.kill_init_at("phase etcd local", f"--join={first.address}")
    second.node.disconnect()
    first.kubectl("create", "configmap", "meanwhile")
    second.node.reconnect()
    for host in (second, third):
        host.follow("--join", FIRST=first.address)
    assert sorted((each["name"], each.get("isLearner", False)) for each in members(third)) == [
        (host.node.name, False) for host in hosts]
    assert "cannot join another" in first.init(f"--join={second.address}", check=False).stderr

    first.node.disconnect()
    third.start_pod("second")
    third.assert_undisturbed(pod)
    second.init()
    [lost] = (each["ID"] for each in members(third) if each["name"] == first.node.name)
    third.etcdctl(f"member remove {lost:x}")
    wait_for("two members", lambda: len(members(third)) == 2)


def test_one_host_for_everything(new_cluster):
    new_cluster.start_master()
    host = ControlHost(new_cluster)
    start_agent(new_cluster, host.node)
    host.load_images()
    host.write_cluster_file()
    shown = host.init(f"--mesos-master={new_cluster.master.address}").stdout
    assert "its minion takes the place of a gateway" in shown and "The cluster is up. " in shown
    assert "minion-gateway.service" not in host.enabled_units()
    assert "run-on-all-agents: true" in host.path(SETTINGS).read_text()
    containers = host.containers()

    host.start_pod("first")
    [dns, _] = host.get("pods", "--namespace=kube-system")["items"]
    path = f"/api/v1/namespaces/kube-system/pods/{dns['metadata']['name']}:8080/proxy/health"
    wait_for("CoreDNS to answer", lambda: host.kubectl("get", "--raw", path, check=False) == "OK")
    assert host.run("minion", "status").stdout.count(": healthy") == 2
    assert host.containers() == containers
