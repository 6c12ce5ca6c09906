"""The node's API of a minion that Mesos started, with no flag or role added for it."""

import pytest

from cluster import wait_for
from pods import UNTIL_STOPPED, container, pod, wait_until_ready

from .clients import forwarded_port, running_kubectl


@pytest.mark.smoke
def test_logs_exec_port_forward_and_usage(mesos_cluster, mesos_kube):
    cluster, kube = mesos_cluster, mesos_kube
    kube.create(pod("web", container("httpd -p 127.0.0.1:8080 -h /www; echo up; " + UNTIL_STOPPED,
                                     resources={"limits": {"memory": "64Mi"}})))
    node = wait_until_ready(kube, "web")["spec"]["nodeName"]
    wait_for("its log", lambda: kube.kubectl("logs", "web").stdout == "up\n")

    result = kube.kubectl("exec", "-i", "web", "--", "sh", "-c", "cat; exit 5",
                          input="typed", check=False)
    assert (result.returncode, result.stdout) == (5, "typed")

    with running_kubectl(cluster.control_plane, kube, "port-forward", "web", ":8080") as running:
        assert cluster.hub.http(f"http://127.0.0.1:{forwarded_port(running)}/").text == "hello\n"

    summary = kube.request("GET", f"/api/v1/nodes/{node}/proxy/stats/summary").json()
    [memory] = [entry["containers"][0]["memory"] for entry in summary["pods"]
                if entry["podRef"]["namespace"] == kube.namespace]
    assert 0 < memory["workingSetBytes"] == (64 << 20) - memory["availableBytes"]
