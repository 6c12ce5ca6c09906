"""Host names, /etc/hosts and /etc/resolv.conf."""

import pytest

from pods import container

from .testbed import CLUSTER_DNS

NODE = {"nameserver": ["10.77.0.1"], "search": ["node.test"], "options": ["timeout:1"]}


def resolver(case, **spec):
    settings = {}
    for key, *words in filter(None, map(str.split, case.output(
            container("grep -v '^#' /etc/resolv.conf"), **spec))):
        settings.setdefault(key, []).extend(words)
    return {**settings, "options": sorted(settings["options"])}


def of_the_cluster(case):
    return {"nameserver": [CLUSTER_DNS], "options": ["ndots:5"], "search": [
        f"{case.namespace}.svc.cluster.local", "svc.cluster.local", "cluster.local", "node.test"]}


def hosts(pod):
    return [line.split() for line in pod.run("cat /etc/hosts").splitlines()]


def test_the_host_name_is_the_pods_and_resolves_to_its_address(case):
    pod = case.start()
    address = pod.ready()["status"]["podIP"]
    assert pod.run("hostname; cat /etc/hostname; hostname -i").split() == ["test", "test", address]
    assert ["127.0.0.1", "localhost"] in hosts(pod)


def test_a_long_name_is_cut_to_a_valid_host_name(case):
    assert case.output(container("hostname"), name="a" * 62 + "-tail") == ["a" * 62]


def test_hostname_and_subdomain(case):
    assert case.output(container("hostname; hostname -f"), hostname="db", subdomain="peers") == [
        "db", f"db.peers.{case.namespace}.svc.cluster.local"]


def test_the_full_name_as_host_name(case):
    assert case.output(container("hostname"), subdomain="peers", setHostnameAsFQDN=True) == [
        f"test.peers.{case.namespace}.svc.cluster.local"]


@pytest.mark.parametrize("host_network", [False, True], ids=["pod", "host"])
def test_host_aliases(case, host_network):
    pod = case.start(hostAliases=[{"ip": "10.77.0.99", "hostnames": ["one.test", "two.test"]}],
                     hostNetwork=host_network)
    pod.ready()
    entries = hosts(pod)
    assert ["10.77.0.99", "one.test", "two.test"] in entries
    assert ([case.node_address, case.node_name] in entries) == host_network


def test_a_mount_replaces_the_hosts_file(case):
    case.config_map("files", hosts="10.77.0.99 mine\n")
    assert case.output(container("cat /etc/hosts", volumeMounts=[
        {"name": "v", "mountPath": "/etc/hosts", "subPath": "hosts"}]),
        volumes=[{"name": "v", "configMap": {"name": "files"}}]) == ["10.77.0.99 mine"]


def test_dns_policy_cluster_first(case):
    assert resolver(case) == of_the_cluster(case)


def test_dns_policy_default(case):
    assert resolver(case, dnsPolicy="Default") == NODE


def test_cluster_first_gives_way_on_the_hosts_network(case):
    assert resolver(case, hostNetwork=True) == NODE


def test_dns_policy_cluster_first_with_host_net(case):
    assert resolver(case, hostNetwork=True,
                    dnsPolicy="ClusterFirstWithHostNet") == of_the_cluster(case)


def test_dns_policy_none(case):
    assert resolver(case, dnsPolicy="None", dnsConfig={
        "nameservers": ["10.77.0.53"], "searches": ["own.test"], "options": [{"name": "edns0"}]}
    ) == {"nameserver": ["10.77.0.53"], "search": ["own.test"], "options": ["edns0"]}


def test_dns_config_is_merged_in(case):
    assert resolver(case, dnsConfig={
        "nameservers": ["10.77.0.53", CLUSTER_DNS], "searches": ["own.test", "cluster.local"],
        "options": [{"name": "ndots", "value": "2"}, {"name": "edns0"}]}) == {
        "nameserver": [CLUSTER_DNS, "10.77.0.53"], "options": ["edns0", "ndots:2"],
        "search": of_the_cluster(case)["search"] + ["own.test"]}
