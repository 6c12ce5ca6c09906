"""TLS to Mesos, and on the scheduler's port."""

import shutil
import ssl

import pytest

from cluster import Cluster, in_parallel, wait_for
from pods import wait_until_ready
from scheduling import HOSTNAME, create_pod, executor_on

pytestmark = pytest.mark.mesos_ssl


@pytest.fixture(scope="module")
def cluster(cluster_host):
    """The master and the second agent also demand a certificate of every client."""
    with Cluster() as cluster:
        def start_mesos():
            cluster.start_master(tls=cluster.mesos_tls(cluster.hub, mutual=True))
            for node, mutual in ((cluster.add_node(), False), (cluster.add_node(), True)):
                node.start_docker()
                # A copy, since whatever keeps the host's authorities may add to it.
                trusted = shutil.copy(cluster.credentials.authority.certificate, node.directory)
                node.run("mount", "--bind", trusted, "/etc/ssl/certs/ca-certificates.crt")
                tls = cluster.mesos_tls(node, mutual=mutual)
                cluster.start_agent(node, *cluster.token_flags(), kubeconfig=False, tls=tls,
                                    executor_environment=tls.variables() if mutual else {})

        in_parallel(cluster.start_control_plane, start_mesos)
        cluster.control_plane.allow_issuing()
        yield cluster


@pytest.fixture
def own(cluster):
    return cluster.credentials.authority.issue("scheduler", serves=[f"IP:{cluster.hub.address}"])


def test_pods_run_with_tls_everywhere_and_nothing_on_the_agents(cluster, own):
    scheduler = cluster.start_scheduler(
        "--issue-node-certificates", f"--mesos-ca-file={own.authority}",
        f"--mesos-cert-file={own.certificate}", f"--mesos-key-file={own.key}",
        f"--tls-cert-file={own.certificate}", f"--tls-private-key-file={own.key}")
    kube = cluster.control_plane.new_namespace()
    for node in cluster.nodes:
        create_pod(kube, node.name, nodeSelector={HOSTNAME: node.name})
    for node in cluster.nodes:
        wait_until_ready(kube, node.name)

    url = scheduler.url.replace("http:", "https:")
    assert executor_on(cluster, "agent-1")["command"]["uris"][0]["value"].startswith(url)
    assert cluster.master.frameworks()[0]["framework_info"]["webui_url"] == url + "/"
    trusting = ssl.create_default_context(cafile=own.authority)
    assert cluster.hub.http(url + "/healthz", tls=trusting).text == "ok\n"
    assert "only HTTPS" in cluster.hub.http(scheduler.url + "/healthz", check=False).text
    shown = cluster.hub.run(*scheduler.command_line(
        "status", f"--kubeconfig={cluster.control_plane.admin.kubeconfig}")).stdout
    assert f"https://{cluster.master.address}" in shown
    scheduler.stop()


@pytest.mark.parametrize("flags, words", [
    ([], "--mesos-tls"), (["--mesos-tls"], "certificate problem")])
def test_a_master_that_cannot_be_trusted_or_understood_is_named(cluster, flags, words):
    scheduler = cluster.start_scheduler(*flags, wait=False)
    wait_for("the reason", lambda: cluster.hub.http(scheduler.url + "/healthz", check=False).text,
             until=lambda text: words in text)
    scheduler.stop()
