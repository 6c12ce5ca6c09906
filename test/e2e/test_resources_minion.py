"""Minion's own memory stays small whatever the API server holds, and nobody else is harmed."""

import ipaddress
import re
from pathlib import Path

import pytest

from cluster import Cluster, Process, is_ready, minion_status, wait_for
from cluster.cgroups import is_v2, memory_cgroup_of
from cluster.minion import is_sanitized
from neighbours import Neighbours
from pods import container, minion_process, pod, wait_for_event, wait_until_ready
from proxy_world import dial

pytestmark = pytest.mark.full

MIB = 1 << 20


@pytest.fixture
def cluster(cluster_host):
    with Cluster() as made:
        made.start_infrastructure(agents=1)
        made.start_scheduler()
        yield made


def anonymous_peak(pid):
    """The peak of a process's own memory in MiB. The program's file is shared, and is left out."""
    sizes = dict(re.findall(r"(\w+):\s+(\d+) kB", Path(f"/proc/{pid}/status").read_text()))
    return (int(sizes["VmHWM"]) - int(sizes["RssFile"])) / 1024


def kernel_memory(pid):
    """What the kernel has charged to the process's cgroup, in MiB."""
    cgroup = memory_cgroup_of(pid).relative_to("/")
    if not is_v2():
        usage = Path("/sys/fs/cgroup/memory", cgroup, "memory.kmem.usage_in_bytes")
        return int(usage.read_text()) / MIB
    stat = Path("/sys/fs/cgroup", cgroup, "memory.stat").read_text()
    return int(re.search(r"^slab_unreclaimable (\d+)", stat, re.MULTILINE)[1]) / MIB


def assert_small(cluster, **most):
    """`most` has the bound for each process, and for the kernel, in MiB."""
    pids = {name: minion_process(cluster.nodes[0], name)["pid"] for name in ("executor", "proxy")}
    pids["scheduler"] = cluster.scheduler.pid
    used = {name: round(anonymous_peak(pid), 1) for name, pid in pids.items()}
    used["kernel"] = round(kernel_memory(pids["proxy"]), 1)
    print(f"MiB: {used}")
    assert is_sanitized() or all(used[name] <= most[name] for name in most), (used, most)


def service(name, ports=1, metadata=None, **spec):
    return {"apiVersion": "v1", "kind": "Service", "metadata": {"name": name, **(metadata or {})},
            "spec": {"ports": [{"name": f"p{n}", "port": 80 + n} for n in range(ports)], **spec}}


def create_wide_service(kube, name):
    """It has 20 ports and 1,000 endpoints. Nothing dials it, so the addresses lead nowhere."""
    ports = kube.create(service(name, ports=20))["spec"]["ports"]
    kube.create({
        "apiVersion": "discovery.k8s.io/v1", "kind": "EndpointSlice", "addressType": "IPv4",
        "metadata": {"name": name, "labels": {"kubernetes.io/service-name": name}},
        "ports": [{"name": port["name"], "port": port["port"]} for port in ports],
        "endpoints": [{"addresses": [str(ipaddress.ip_address("198.18.0.1") + number)]}
                      for number in range(1000)]})


class SmallService:
    """A web server in a namespace of its own."""

    def __init__(self, cluster):
        self._node = cluster.nodes[0]
        self._kube = cluster.control_plane.new_namespace("small")
        self._kube.create(pod("web", container("exec httpd -f -p 80 -h /www",
                                               ports=[{"containerPort": 80}]),
                              metadata={"labels": {"app": "web"}}))
        self._addresses = []
        self.assert_answers()

    def assert_answers(self):
        """A new Service must answer too, which shows that the watches have caught up."""
        made = self._kube.create(service(f"web-{len(self._addresses)}", selector={"app": "web"}))
        self._addresses.append((made["spec"]["clusterIP"], 80))
        wait_for("the newest small Service to answer", lambda: self._fetch(self._addresses[-1]))
        assert all(self._fetch(address) for address in self._addresses)

    def _fetch(self, address):
        with dial(self._node, address, timeout=2) as connection:
            connection.sendall(b"GET / HTTP/1.0\r\n\r\n")
            return b"200 OK" in connection.recv(100)


def test_24_wide_services_and_a_restart_of_the_proxy(cluster):
    node, kube = cluster.nodes[0], cluster.control_plane.new_namespace()
    with Neighbours(cluster, node, restartable=["proxy"]):
        small = SmallService(cluster)
        for number in range(24):
            create_wide_service(kube, f"wide-{number}")
        small.assert_answers()
        assert_small(cluster, proxy=16, kernel=16)

        old = minion_process(node, "proxy")["pid"]
        Process.find(old).kill()
        wait_for("a new proxy", lambda: minion_process(node, "proxy")["pid"] not in (0, None, old))
        small.assert_answers()
        assert_small(cluster, executor=8, proxy=16, scheduler=24, kernel=16)
        assert not kube.list("events"), "they are all served in full"


def test_200_annotated_services_at_a_restart_of_the_api_server(cluster):
    node, kube = cluster.nodes[0], cluster.control_plane.new_namespace()
    with Neighbours(cluster, node):
        small = SmallService(cluster)
        for number in range(200):
            kube.create(service(f"s-{number}", metadata={"annotations": {"bulk": "x" * 250_000}}))
        cluster.control_plane.api_server.kill()
        cluster.control_plane.api_server.start()
        small.assert_answers()
        kube.create(pod("after"))
        wait_until_ready(kube, "after")
        wait_for("the executor to have listed again", lambda: minion_status(node)[0],
                 until=lambda instance: instance["healthy"])
        assert_small(cluster, executor=8, proxy=8, scheduler=24)


def test_a_service_and_a_pod_whose_managed_fields_nest_deeply(cluster):
    kube = cluster.control_plane.new_namespace()
    fields = {}
    for _ in range(300):
        fields = {"f:a": fields}
    entry = {"manager": "tenant", "operation": "Update", "apiVersion": "v1",
             "fieldsType": "FieldsV1", "fieldsV1": fields}
    small = SmallService(cluster)
    for kind, made in (("services", service("deep")), ("pods", pod("deep"))):
        kube.create(made)
        stored = kube.patch(kind, "deep", {"metadata": {"managedFields": [entry]}})
        assert stored["metadata"]["managedFields"][0]["fieldsV1"] == fields
    small.assert_answers()
    kube.create(pod("after"))
    for name in ("deep", "after"):
        wait_until_ready(kube, name)


def large_pod(name, node, cpu):
    """It has 1 MB of variables, each of which is short enough for Linux."""
    variables = [{"name": f"V{number}", "value": "x" * 100_000} for number in range(10)]
    return pod(name, container(env=variables, resources={"requests": {"cpu": cpu}}),
               nodeName=node.name)


def test_140_large_pods_that_cannot_fit(cluster):
    node, kube = cluster.nodes[0], cluster.control_plane.new_namespace()
    with Neighbours(cluster, node, restartable=["executor"]):
        small = SmallService(cluster)
        executor = Process.find(minion_process(node, "executor")["pid"])
        for number in range(140):
            kube.create(large_pod(f"large-{number}", node, cpu="1000"))
        # The node hears of this one last, and it is read whole when it gets its task.
        kube.create(large_pod("fits", node, cpu="10m"))
        wait_until_ready(kube, "fits")
        small.assert_answers()
        assert executor.alive
        assert_small(cluster, executor=24, scheduler=24)

        executor.kill()
        kube.create(pod("too-large", container(args=["x"] * 50_000), nodeName=node.name))
        assert kube.wait_for_phase("too-large", "Failed")["status"]["reason"] == "PodTooLarge"
        assert "ConfigMap" in wait_for_event(kube, "too-large", "PodTooLarge")["message"]
        assert is_ready(kube.get("pods", "fits"))
        assert_small(cluster, executor=24, scheduler=24)
