"""Fixtures for the local cluster. A shared cluster starts at its first use.

In a parallel run each worker has a session of its own; groups.py says which tests share one.

| Fixture         | Gives                                                    | Made for each |
|-----------------|----------------------------------------------------------|---------------|
| `new_cluster`   | an empty Cluster, for tests that break or configure it   | test          |
| `parts`         | the Cluster, without Mesos, that holds the next two      | session       |
| `docker_node`   | a Node with Docker, emptied after each test              | session       |
| `control_plane` | a ControlPlane with no scheduler                         | session       |
| `kube`          | a client in a new namespace of `control_plane`           | test          |
| `minion`        | a minion without Mesos, joined to `control_plane`        | module        |
| `node`          | the Node with Docker on which `minion` runs              | module        |
| `mesos_cluster` | a whole Cluster: two agents and minion-scheduler         | session       |
| `mesos_kube`    | a client in a new namespace of `mesos_cluster`           | test          |
| `two_subnets`   | the same with DNS and a gateway, and a third agent afar  | session       |
| `subnets_kube`  | a client in a new namespace of `two_subnets`             | test          |
"""

import functools
import os
import shutil

import pytest

from cluster import Cluster, ClusterError, binary, find_mesos, wait_for
from cluster.dns import dns_flags, start_dns
from cluster.logs import log_sizes, log_tails
from cluster.stalls import STALLS
from cluster.teardown import remove_abandoned_clusters
from groups import assign_groups, sort_longest_first

LOG_SIZES = pytest.StashKey()


def pytest_addoption(parser):
    parser.addoption("--full", action="store_true",
                     help="also run the slow tests, and those of the harness")
    parser.addoption("--node", choices=("minion", "kubelet"),
                     help="the one kind of node on which to run test/e2e/behaviour")


def pytest_configure(config):
    if config.getoption("dist", "no") not in ("no", "loadgroup"):
        raise pytest.UsageError("tests that share a cluster must run in one worker; "
                                "add --dist=loadgroup")


def pytest_report_header():
    try:
        return f"Mesos: {find_mesos()}"
    except ClusterError as error:
        raise pytest.UsageError(str(error)) from None


@pytest.hookimpl(hookwrapper=True)
def pytest_collection_modifyitems(config, items):
    """Sets markers before `-m` and xdist read them, and sorts after pytest's own reordering."""
    for item in items:
        if "cluster_host" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.root)
    deselect_by_markers(config, items)
    in_parallel = hasattr(config, "workerinput")
    if in_parallel:
        assign_groups(items)
    yield
    if in_parallel:
        sort_longest_first(items)


def deselect_by_markers(config, items):
    allowed = {"full": config.getoption("--full"), "harness": config.getoption("--full"),
               "vm": os.environ.get("MINION_IN_VM"),
               "real_mesos": find_mesos().real, "mesos_ssl": find_mesos().has_tokens}
    for marker in (marker for marker in allowed if not allowed[marker]):
        config.hook.pytest_deselected(
            items=[item for item in items if item.get_closest_marker(marker)])
        items[:] = [item for item in items if not item.get_closest_marker(marker)]


def pytest_runtest_setup(item):
    if item.get_closest_marker("root") and os.geteuid() != 0:
        if os.environ.get("CI") == "true":
            pytest.fail("this test needs root, and CI may skip nothing", pytrace=False)
        pytest.skip("needs root")
    item.stash[LOG_SIZES] = {path: size for cluster in Cluster.live
                             for path, size in log_sizes(cluster.directory).items()}


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(item):
    """Fails a test if an event loop stalled. Shows, with any failure, the logs that grew."""
    report = (yield).get_result()
    if stalls := find_stalls(item):
        if report.failed:
            report.sections.append(("stalls", stalls))
        else:
            report.outcome, report.longrepr = "failed", f"an event loop stalled:\n{stalls}"
    if report.failed:
        for cluster in Cluster.live:
            report.sections += log_tails(cluster.directory, item.stash.get(LOG_SIZES, {})).items()


def find_stalls(item):
    for cluster in Cluster.live:
        STALLS.read(log_sizes(cluster.directory))
    # Some tests run a minion outside any cluster.
    if directory := (getattr(item, "funcargs", None) or {}).get("tmp_path"):
        STALLS.read(path for name in ("executor.log", "proxy.log", "minion.log")
                    for depth in ("", "*/") for path in directory.glob(depth + name))
    return "\n".join(STALLS.take())


@pytest.fixture(scope="session")
def cluster_host():
    """Removes the clusters that killed test runs have left on this machine."""
    remove_abandoned_clusters()


@pytest.fixture
def new_cluster(cluster_host):
    with Cluster() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def parts(cluster_host):
    with Cluster() as cluster:
        yield cluster


@pytest.fixture(scope="session")
def shared_docker_node(parts):
    node = parts.add_node("node-1")
    node.start_docker()
    return node


@pytest.fixture
def docker_node(shared_docker_node):
    """After the test its daemons are stopped, Docker runs again, and no container is left."""
    node = shared_docker_node
    earlier = len(node.daemons)
    yield node
    for daemon in (node.docker.containerd, node.docker.daemon):
        if not daemon.running:
            daemon.start()
    for daemon in reversed(node.daemons[earlier:]):
        daemon.stop(grace=10)
    node.docker.remove_containers()
    shutil.rmtree(node.runtime_dir, ignore_errors=True)


@pytest.fixture(scope="session")
def control_plane(parts):
    return parts.start_control_plane()


@pytest.fixture(autouse=True)
def no_node_left(request):
    """Deletes the Nodes that a test has added to `control_plane`, since one that is left stays
    Ready for a minute and takes the next test's pods.

    This ends after the test's other fixtures have stopped its minions, which would register again.
    """
    if "control_plane" not in request.fixturenames:
        yield
        return
    admin = request.getfixturevalue("control_plane").admin

    def names():
        return {node["metadata"]["name"] for node in admin.list("nodes")}

    kept = names()
    if "start_minion" in request.fixturenames:  # The module's minion may not have registered yet.
        kept.add(request.getfixturevalue("shared_docker_node").name)
    yield
    for name in names() - kept:
        admin.delete("nodes", name)


@pytest.fixture
def kube(control_plane):
    client = control_plane.new_namespace()
    yield client
    empty_namespace(client, grace=0)


@pytest.fixture(scope="module")
def start_minion(parts, control_plane, shared_docker_node):
    """For a module that defines its own `minion`, with more flags. Call it once."""
    node = shared_docker_node
    earlier = len(node.daemons)
    yield functools.partial(parts.start_minion, node, "--run-proxy=false", joined=True)
    for daemon in node.daemons[earlier:]:
        daemon.stop()
    node.docker.remove_containers()
    shutil.rmtree(node.runtime_dir, ignore_errors=True)
    control_plane.admin.delete("nodes", node.name)


@pytest.fixture(scope="module")
def minion(start_minion):
    return start_minion()


@pytest.fixture(scope="module")
def node(minion):
    return minion.node


@pytest.fixture(scope="session")
def mesos_cluster(cluster_host):
    binary("minion-scheduler")
    with Cluster() as cluster:
        cluster.start_infrastructure(agents=2)
        cluster.start_scheduler()
        yield cluster


@pytest.fixture
def mesos_kube(mesos_cluster):
    """The next test starts only when this one's pods have been stopped by their nodes."""
    client = mesos_cluster.control_plane.new_namespace()
    yield client
    empty_namespace(client, grace=1)


@pytest.fixture(scope="session")
def two_subnets(cluster_host):
    """agent-2 has no nft, and agent-3 is behind a router. The control plane gives no podCIDRs."""
    with Cluster() as cluster:
        cluster.start_infrastructure(agents=3, far_agents=1, pod_cidrs=False)
        cluster.node("agent-2").hide_program("nft")
        cluster.start_scheduler(*dns_flags())
        cluster.gateway = cluster.start_gateway()
        start_dns(cluster)
        yield cluster


@pytest.fixture
def subnets_kube(two_subnets):
    client = two_subnets.control_plane.new_namespace()
    yield client
    empty_namespace(client, grace=1)


def empty_namespace(client, grace):
    """Deletes the namespace, and its pods and Services at once. Kubernetes would first wait 5 s."""
    if client.find("namespaces", client.namespace):
        client.delete("namespaces", client.namespace)
    client.delete("services")

    def delete_pods():
        pods = client.delete("pods", grace=grace)["items"]
        return [pod["metadata"]["name"] for pod in pods if not pod["metadata"].get("finalizers")]

    wait_for(f"the pods of {client.namespace} to go", delete_pods, until=lambda pods: not pods)
