"""What a node asks of the API server for its pods' ConfigMaps and Secrets."""

import re

import pytest

from cluster import wait_for
from pods import container, container_id, docker_containers, pod, wait_until_ready


def add_secret(kube, name, value, **fields):
    kube.create({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name},
                 "stringData": {"key": value}, **fields})


def run(kube, node, name, *secrets):
    kube.create(pod(
        name, container(volumeMounts=[{"name": each, "mountPath": f"/{each}"} for each in secrets]),
        volumes=[{"name": each, "secret": {"secretName": each}} for each in secrets],
        nodeName=node.name))
    return wait_until_ready(kube, name)


def read(node, manifest, secret):
    return node.docker.exec(container_id(manifest), "cat", f"/{secret}/key")[1]


def wait_for_watches(kube, count):
    """By the API server's own count of watches on single Secrets."""
    def watches():
        return sum(int(line.split()[-1]) for line in re.findall(
            r'^apiserver_longrunning_requests\{.*resource="secrets",scope="resource".*"WATCH".*',
            kube.request("GET", "/metrics").text, re.MULTILINE))

    wait_for(f"{count} watches", watches, until=lambda seen: seen == count, timeout=20)


def test_pods_share_one_watch_which_ends_with_the_last(kube, node):
    add_secret(kube, "shared", "old")
    add_secret(kube, "fixed", "old", immutable=True)
    first, second = (run(kube, node, name, "shared", "fixed") for name in ("first", "second"))
    wait_for_watches(kube, 1)
    kube.patch("secrets", "shared", {"stringData": {"key": "new"}})
    for each in (first, second):
        wait_for("the change", lambda: read(node, each, "shared") == "new")

    kube.delete("pods", "first")
    wait_for("the first pod to go", lambda: not docker_containers(node, first))
    kube.delete("secrets", "shared")
    add_secret(kube, "shared", "newer")
    wait_for("the replacement", lambda: read(node, second, "shared") == "newer")
    kube.delete("pods", "second")
    wait_for_watches(kube, 0)


@pytest.mark.full
def test_a_pod_with_more_secrets_than_the_node_watches_sees_them_change(kube, node):
    names = [f"secret-{number}" for number in range(70)]
    for name in names:
        add_secret(kube, name, "old")
    greedy = run(kube, node, "greedy", *names)
    wait_for_watches(kube, 68)
    kube.patch("secrets", names[-1], {"stringData": {"key": "new"}})
    wait_for("the change", lambda: read(node, greedy, names[-1]) == "new", timeout=240)


def test_a_new_pod_gets_an_immutable_secrets_replacement(kube, node):
    add_secret(kube, "fixed", "old", immutable=True)
    assert read(node, run(kube, node, "first", "fixed"), "fixed") == "old"
    kube.delete("secrets", "fixed")
    add_secret(kube, "fixed", "new", immutable=True)
    assert read(node, run(kube, node, "second", "fixed"), "fixed") == "new"
