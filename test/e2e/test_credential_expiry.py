"""Credentials that near their end show in health and metrics, until they are renewed."""

import re
import shutil
import time

import pytest

from cluster import Cluster, binary, minion_status, wait_for
from cluster.control_plane import API_SERVER
from pods import wait_until_ready
from scheduling import create_pod

NODE = ("system:node:agent-1", ["system:nodes"])


@pytest.fixture(scope="module")
def cluster(cluster_host):
    """Each part starts with a login that has 20 days left."""
    with Cluster() as cluster:
        credentials = cluster.credentials
        cluster.logins = {}
        for who in (NODE, ("minion-scheduler", []), ("minion-gateway", [])):
            path = credentials.kubeconfig(*who)
            cluster.logins[path] = shutil.copy(path, f"{path}.new")
            credentials.authority.issue_aged(*who, days_left=20).write_kubeconfig(path, API_SERVER)
        cluster.start_infrastructure(agents=1)
        cluster.start_gateway()
        cluster.start_scheduler()
        create_pod(cluster.control_plane.admin, "web")
        wait_until_ready(cluster.control_plane.admin, "web")
        yield cluster


def scheduler_health(cluster):
    return cluster.hub.http(f"{cluster.scheduler.url}/healthz", check=False)


def assert_twenty_days(metrics, name, labels):
    selector = re.escape(f'{{credential="client-certificate",{labels}}}')
    expiry = re.search(f"^{name}_expiry_timestamp_seconds{selector} (.*)", metrics, re.M)
    assert round((float(expiry[1]) - time.time()) / 86400) == 20
    assert re.search(f"^{name}_expiring{selector} 1$", metrics, re.M)
    assert re.search(f'^{name}_expiring{{credential="certificate-authority",{labels}}} 0$', metrics,
                     re.M)


def test_the_scheduler_shows_its_own_and_the_gateways(cluster):
    health = wait_for("two problems", lambda: scheduler_health(cluster),
                      until=lambda answer: answer.text.count("\n") == 2)
    own, gateways = sorted(health.text.splitlines(), reverse=True)
    assert health.status == 503
    assert re.fullmatch(f"the client certificate in {cluster.credentials.scheduler_kubeconfig()} "
                        r"expires at \S+, in 19 days; renew it", own)
    assert gateways.startswith("on the gateway hub, the client certificate in ")
    assert cluster.hub.http(f"{cluster.scheduler.url}/readyz").status == 200
    metrics = cluster.hub.http(f"{cluster.scheduler.url}/metrics").text
    for holder in ("scheduler", "gateway-1"):
        assert_twenty_days(metrics, "minion_scheduler_credential", f'holder="{holder}"')


def test_a_node_shows_its_own_once(cluster):
    [node] = cluster.nodes
    wait_for("one problem", lambda: minion_status(node)[0]["problems"], until=lambda problems: [
        "in 19 days; renew it" in each for each in problems] == [True])
    metrics = node.run(binary("minion"), "metrics", f"--runtime-dir={node.runtime_dir}").stdout
    for process in ("executor", "proxy"):
        assert_twenty_days(metrics, "minion_credential", f'process="{process}"')


@pytest.mark.full
def test_it_stops_no_roll_and_a_renewal_needs_no_restart(cluster):
    cluster.scheduler.restart("--minion-arg=--max-log-size=20Mi")
    cluster.hub.run(*cluster.scheduler.command_line("roll"))
    for path, new in cluster.logins.items():
        shutil.move(new, path)
    wait_for("the scheduler's health", lambda: scheduler_health(cluster).text,
             until=lambda text: text == "ok\n", timeout=500)
    wait_for("the node's health", lambda: minion_status(cluster.nodes[0])[0]["problems"],
             until=lambda problems: not problems, timeout=500)
