"""What the node reports about itself and its pods, and who may call each route."""

import functools
import os
import subprocess

import pytest

from cluster import wait_for
from cluster.pki import Authority
from pods import container, minion_process, pod, wait_until_ready
from usage import Scrape, create_local_claim, summary_of


def test_pods_and_usage(minion, kube):
    def get(path):
        return kube.request("GET", f"/api/v1/nodes/{minion.node.name}/proxy/{path}")

    assert "s3cret" not in get("pods").text
    listed = {item["metadata"]["name"]: item for item in get("pods").json()["items"]}
    known = kube.get("pods", "box")
    assert listed["box"]["metadata"]["uid"] == known["metadata"]["uid"]
    assert listed["box"]["status"]["podIPs"] == known["status"]["podIPs"]
    assert listed["box"]["spec"]["containers"][0]["resources"]["limits"] == {"memory": "96Mi"}

    def usage():
        [box] = [entry for entry in get("stats/summary").json()["pods"]
                 if entry["podRef"]["name"] == "box"]
        [main] = box["containers"]
        assert main["memory"]["workingSetBytes"] + main["memory"]["availableBytes"] == 96 << 20
        return main["cpu"]["usageCoreNanoSeconds"], main["memory"]["workingSetBytes"]

    cpu_before, _ = usage()
    kube.kubectl("exec", "box", "--", "dd", "if=/dev/urandom", "of=/dev/shm/a", "bs=1M", "count=30")
    cpu, memory = usage()
    assert cpu > cpu_before and memory > 30 << 20

    metrics = {line.split()[0]: float(line.split()[1])
               for line in get("metrics/resource").text.splitlines() if line[0] != "#"}
    labels = f'{{container="main",namespace="{kube.namespace}",pod="box"}}'
    assert metrics["container_cpu_usage_seconds_total" + labels] == pytest.approx(cpu / 1e9, abs=.2)
    assert 30 << 20 < metrics["container_memory_working_set_bytes" + labels] < 96 << 20
    assert metrics["node_memory_working_set_bytes"] > memory
    assert metrics["resource_scrape_error"] == 0


def test_a_volume_that_hangs_loses_only_its_own_figures(minion, kube):
    node, names = minion.node, ["hung", "well"]
    for name in names:
        (node.directory / name).mkdir()
        create_local_claim(kube, name, node.name, node.directory / name)
    kube.create(pod("claimant", container(volumeMounts=[
        {"name": name, "mountPath": f"/{name}", "readOnly": True} for name in names]), volumes=[
        {"name": name, "persistentVolumeClaim": {"claimName": name}} for name in names],
        nodeName=node.name))
    wait_until_ready(kube, "claimant")

    def measured():
        return [labels["persistentvolumeclaim"] for labels, _ in Scrape(
            kube, node.name, "metrics").find("kubelet_volume_stats_used_bytes")]

    assert measured() == names
    # Nobody serves this file system, so whoever asks it waits until the device is closed.
    with open("/dev/fuse", "r+b", buffering=0) as device:
        subprocess.run([*node.wrapper(), "mount", "-i", "-t", "fuse", "-o",
                        "fd=0,rootmode=40000,user_id=0,group_id=0", "silent",
                        node.directory / "hung"], stdin=device, check=True)
        for _ in range(10):
            assert measured() == ["well"]
        volumes = summary_of(kube, node.name)[1]["claimant"]["volume"]
        assert [each["name"] for each in volumes if "pvcRef" in each] == ["well"]
        assert len(os.listdir(f"/proc/{minion_process(node, 'executor')['pid']}/task")) < 10
    node.run("umount", "--lazy", node.directory / "hung")
    wait_for("its figures to return", measured, until=lambda seen: seen == names)
    kube.delete("pods", "claimant")


def test_only_health_is_open_to_strangers(ask, kube, parts, tmp_path):
    assert ask("/healthz", identity=None).text == "ok"
    box = f"{kube.namespace}/box"
    for path in ("/pods", "/metrics/resource", "/metrics/cadvisor", "/metrics/probes",
                 "/stats/summary", f"/containerLogs/{box}/main",
                 f"/exec/{box}/main?command=id&output=1", f"/attach/{box}/main?output=1",
                 f"/portForward/{box}", "/healthz/../pods", "/other"):
        assert ask(path, identity=None).status == 401
    forged = Authority(tmp_path / "other").issue("admin", ["system:masters"])
    for_a_server = parts.credentials.authority.issue("web", ["system:masters"], serves=["DNS:web"],
                                                     client=False)
    for identity in (forged, for_a_server):
        reply = ask("/pods", identity=identity)
        assert reply.status == 401 and "client certificate is not accepted" in reply.text
    assert ask("/pods", identity=None, headers={"Authorization": "Bearer guess"}).status == 401


def test_each_route_takes_its_own_permission(ask, kube, parts, request):
    name = f"{kube.namespace}-watcher"
    kube.kubectl("create", "clusterrole", name, "--verb=get",
                 "--resource=nodes/metrics,nodes/proxy")
    kube.kubectl("create", "clusterrolebinding", name, f"--clusterrole={name}",
                 f"--serviceaccount={kube.namespace}:default")
    request.addfinalizer(lambda: kube.kubectl("delete", "clusterrole,clusterrolebinding", name))
    token = kube.kubectl("create", "token", "default").stdout.strip()
    as_watcher = functools.partial(ask, identity=None, headers={"Authorization": f"Bearer {token}"})
    wait_for("the role to apply", lambda: as_watcher("/metrics/resource").status == 200)
    assert as_watcher(f"/containerLogs/{kube.namespace}/box/main").text == "one\ntwo\nthree\n"
    for path in ("/pods", "/metrics/cadvisor", "/metrics/probes"):
        assert as_watcher(path).status == 200
    assert "may not get nodes/stats" in as_watcher("/stats/summary").text
    for method in ("GET", "POST"):
        reply = as_watcher(f"/exec/{kube.namespace}/box/main?command=id&output=1", method)
        assert reply.status == 403 and "may not create nodes/proxy" in reply.text
    assert ask("/pods", identity=parts.credentials.authority.issue("nobody")).status == 403


def test_bad_requests_get_their_reason(ask, kube):
    box = f"{kube.namespace}/box/main"
    for path, headers, status, words in [
            ("/configz", {}, 404, "does not serve /configz"),
            (f"/containerLogs/{kube.namespace}/absent/main", {}, 404, "does not exist"),
            (f"/containerLogs/{kube.namespace}/box/POD", {}, 404, "there is no container"),
            (f"/containerLogs/{box}?tailLines=many", {}, 400, "tailLines"),
            (f"/exec/{box}?command=id&output=1", {}, 400, "must upgrade"),
            (f"/exec/{box}?command=id&output=1", {"Upgrade": "websocket"}, 400, "Connection field"),
            ("/pods", {"X-Filler": "x" * 70_000}, 431, "over 64Ki")]:
        reply = ask(path, headers=headers)
        assert reply.status == status and words in reply.text


def test_what_a_kubelet_left_on_the_node_is_cleared(minion, control_plane):
    admin = control_plane.admin
    left = {"features": {"supplementalGroupsPolicy": True}, "images": [{"names": ["big:1"]}],
            "runtimeHandlers": [{"name": "runc", "features": {"userNamespaces": True}}],
            "volumesInUse": ["kubernetes.io/csi/disks^one"], "declaredFeatures": ["Newer"]}
    capacity = {"hugepages-2Mi": "1Gi", "example.com/dongle": "4"}
    admin.request("PATCH", admin.path("nodes", minion.node.name) + "/status",
                  {"status": {**left, "capacity": capacity}},
                  headers={"Content-Type": "application/merge-patch+json"})
    status = wait_for("them to go", lambda: admin.get("nodes", minion.node.name)["status"],
                      until=lambda status: not left.keys() & status.keys())
    assert status["capacity"].keys() & capacity.keys() == {"example.com/dongle"}
    assert "cpu" in status["capacity"]
