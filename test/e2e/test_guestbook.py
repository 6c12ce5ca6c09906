"""Follows docs/guestbook.md across two agents, running its commands as they are written."""

import concurrent.futures
import contextlib
import re
import threading

import pytest

from cluster import REPOSITORY, in_parallel, minion_status, wait_for
from service_cluster import MODES, ROUTED, service_cluster

ENTRY = "Hello from the walkthrough"


class Walkthrough:
    """Runs one section at a time. Variables last from one to the next, as in a shell."""

    def __init__(self, cluster):
        self._cluster = cluster
        self._variables = cluster.directory / "variables"
        self._variables.touch()
        _, *sections = (REPOSITORY / "docs" / "guestbook.md").read_text().split("\n## ")
        self.unread = {section.partition("\n")[0]: re.findall(r"(?s)```sh\n(.*?)```", section)
                       for section in sections}

    def follow(self, title, hosts=()):
        """Returns what each block of commands printed."""
        assert title == next(iter(self.unread))
        return ["".join(in_parallel(*(lambda host=host: self._run(host, block)
                                      for host in hosts or [self._cluster.hub])))
                for block in self.unread.pop(title)]

    def _run(self, host, block):
        control_plane = self._cluster.control_plane
        script = (f'cd "$0"; source "$1"; PATH=$2:$PATH\n{block}'
                  'if [[ -v url ]]; then declare -p url >"$1"; fi')
        return host.run(
            "bash", "-euo", "pipefail", "-c", script, REPOSITORY, self._variables,
            control_plane.programs["kubectl"].parent, timeout=300,
            env={"KUBECONFIG": str(control_plane.admin.kubeconfig), "HOME": str(host.directory),
                 "DOCKER_HOST": "unix:///run/docker.sock"}).stdout


@contextlib.contextmanager
def steady_load(*targets):
    """Gives, for each list of clients with their URLs, the pages that it got. None may fail."""
    done = threading.Event()
    pages = [[] for _ in targets]

    def load(calls, seen):
        while not done.is_set():
            for client, url in calls:
                seen.append(client.http(url).text)
                done.wait(0.02)

    with concurrent.futures.ThreadPoolExecutor() as pool:
        loads = [pool.submit(load, *pair) for pair in zip(targets, pages)]
        try:
            yield pages
        finally:
            done.set()
    for each in loads:
        each.result()


def names_of(kube, tier):
    return {pod["metadata"]["name"] for pod in kube.list("pods", labels=f"tier={tier}")}


def proxy_of(node):
    [instance] = minion_status(node)
    return instance["proxy"]


def update_under_load(cluster, guide):
    """One stream of requests goes through each agent's proxy, from inside and from outside."""
    kube = cluster.control_plane.admin
    address = kube.get("services", "frontend")["spec"]["clusterIP"]
    for node in cluster.nodes:
        assert proxy_of(node)["mode"] == MODES[node.name]
    old = names_of(kube, "frontend")
    with steady_load(*([(node, f"http://{address}/"), (cluster.hub, f"http://{node.address}:30080")]
                       for node in cluster.nodes)) as streams:
        guide.follow("Update it")
        new = wait_for("the old servers to be gone", lambda: names_of(kube, "frontend"),
                       until=old.isdisjoint)
    for pages in streams:
        assert all(page.endswith(f"\n- {ENTRY}\n") for page in pages)
        servers = {re.search(r"served by (\S+)", page)[1] for page in pages}
        assert servers & old and servers & new


@pytest.mark.parametrize("flags", [
    pytest.param((), id="overlay"), pytest.param(ROUTED, id="routed", marks=pytest.mark.full)])
def test_the_walkthrough_works_and_its_update_fails_no_request_in_either_mode(cluster_host, flags):
    with service_cluster(*flags) as cluster:
        kube, guide = cluster.control_plane.admin, Walkthrough(cluster)
        guide.follow("Make the images", cluster.nodes)
        [started] = guide.follow("Start it")
        assert len(re.findall(r"(?m)^(frontend|redis)-\S+ +1/1 +Running", started)) == 6
        replicas = kube.list("pods", labels="tier=redis-replica")
        assert {pod["spec"]["nodeName"] for pod in replicas} == set(MODES)

        signed, copies = guide.follow("Sign it")
        assert re.fullmatch(r"Guestbook, served by frontend-\S+\nSigned.\n", signed)
        assert copies.splitlines() == [ENTRY, ENTRY]

        update_under_load(cluster, guide)

        [scaled] = guide.follow("Scale it")
        assert re.search(rf"\nVisitors, served by frontend-\S+\n- {ENTRY}\n$", scaled)
        assert len(names_of(kube, "redis-replica")) == 3

        guide.follow("Remove it")
        assert not guide.unread
        for node in cluster.nodes:
            wait_for(f"{node.name} to serve only the cluster's own Services",
                     lambda: {service["name"] for service in proxy_of(node)["services"]},
                     until=lambda names: names == {"kubernetes", "kube-dns"})
