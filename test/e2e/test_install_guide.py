"""What docs/install.md tells the operator of a control plane that exists to do."""

import re
import shlex

import pytest

from cluster import REPOSITORY, binary, wait_for
from manual import commands_in
from pods import wait_until_ready
from scheduling import create_pod, pod_spec, ready_nodes

pytestmark = pytest.mark.full


def test_the_patch_keeps_a_cni_plugin_off_the_agents(mesos_cluster):
    admin = mesos_cluster.control_plane.admin
    labels = {"app": "cni"}
    path = "/apis/apps/v1/namespaces/kube-system/daemonsets"

    def pods():
        return admin.request(
            "GET",
            "/api/v1/namespaces/kube-system/pods?labelSelector=app=cni").json()["items"]

    spec = pod_spec(nodeSelector={"kubernetes.io/os": "linux"},
                    tolerations=[{"operator": "Exists"}])
    admin.request("POST", path, {"metadata": {"name": "cni"}, "spec": {
        "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": spec}}})
    try:
        wait_for("it to reach every agent", lambda: len(ready_nodes(pods())) == 2)
        admin.kubectl(*shlex.split(
            commands_in("install.md", "patch daemonset").replace("$NAME", "cni"))[1:])
        wait_for("it to leave them", pods, until=lambda left: not left)
    finally:
        admin.request("DELETE", path + "/cni")


def test_the_api_server_reaches_a_webhook_through_a_gateway_on_its_host(mesos_cluster, mesos_kube):
    """The pod answers, though not in TLS, and the API server says so."""
    hub, kube = mesos_cluster.hub, mesos_kube
    server = ["nc", "-ll", "-p", "8443", "-e", "sh", "-c", "echo plain; cat"]
    create_pod(kube, "hook", {"command": server, "ports": [{"containerPort": 8443}]},
               labels={"app": "hook"})
    wait_until_ready(kube, "hook")
    service = kube.create({
        "apiVersion": "v1", "kind": "Service", "metadata": {"name": "hook"},
        "spec": {"selector": {"app": "hook"}, "ports": [{"port": 443, "targetPort": 8443}]}})
    hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
    kube.request("POST", hooks, {"metadata": {"name": "hook"}, "webhooks": [{
        "name": "hook.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
        "clientConfig": {"service": {"namespace": kube.namespace, "name": "hook"}},
        "timeoutSeconds": 2,
        "rules": [{"apiGroups": [""], "apiVersions": ["v1"], "operations": ["CREATE"],
                   "resources": ["secrets"]}]}]})

    def refusal():
        return kube.kubectl("create", "secret", "generic", "s", "--dry-run=server",
                            check=False).stderr

    route = [service["spec"]["clusterIP"], "dev", "br0"]  # The hub has no default route.
    hub.run("ip", "route", "add", *route)
    assert "not look like a TLS" not in wait_for("the webhook to be called", refusal)
    unit = (REPOSITORY / "packaging" / "minion-gateway.service").read_text()
    allowed = ",".join("+" + name.lower() for name in re.findall(r"CAP_(\w+)", unit))
    gateway = hub.start("gateway", "setpriv", f"--bounding-set=-all,{allowed}", binary("minion"),
                        "gateway",
                        f"--kubeconfig={mesos_cluster.credentials.kubeconfig('minion-gateway')}",
                        f"--node-ip={hub.address}")
    try:
        wait_for("the pod to answer", refusal, until=lambda text: "not look like a TLS" in text)
    finally:
        gateway.stop()
        kube.request("DELETE", hooks + "/hook")
        hub.run("ip", "route", "del", *route)
