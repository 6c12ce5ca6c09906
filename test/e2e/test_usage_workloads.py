"""Prometheus and metrics-server read the usage figures of nodes that have the default flags."""

import json
import math
import os
from pathlib import Path

import pytest

from cluster import cgroups, is_ready, wait_for
from cluster.tools import find_prometheus
from pod_sockets import Place, create_on, create_service
from pods import UNTIL_STOPPED, container, container_id, holding, pod, wait_until_ready
from scheduling import HOSTNAME, controller
from test_overlay_workloads import API_SERVICES, load_image_of
from usage import MIB, create_local_claim, writing

pytestmark = pytest.mark.full

NODE = "agent-1"
ACCOUNT = "/var/run/secrets/kubernetes.io/serviceaccount"
SPIN = "trap 'exit 0' TERM; while :; do :; done"
METRICS_SERVER = os.environ.get("MINION_METRICS_SERVER")


@pytest.fixture(scope="module")
def cluster(two_subnets):
    return two_subnets


@pytest.fixture
def kube(subnets_kube):
    return subnets_kube


def grant(kube, verbs, resources):
    """Gives the namespace's pods those rights in the whole cluster."""
    kube.kubectl("create", "clusterrole", kube.namespace, f"--verb={verbs}",
                 f"--resource={resources}")
    kube.kubectl("create", "clusterrolebinding", kube.namespace, f"--clusterrole={kube.namespace}",
                 f"--serviceaccount={kube.namespace}:default")


def start_prometheus(cluster, kube):
    """Returns a function from a query to its values."""
    def job(name, path, **tls):
        return {"job_name": name, "scheme": "https", "metrics_path": path,
                "bearer_token_file": f"{ACCOUNT}/token",
                "tls_config": {"ca_file": f"{ACCOUNT}/ca.crt", **tls},
                "kubernetes_sd_configs": [{"role": "node"}], "relabel_configs": [
                    {"action": "keep", "source_labels": ["__meta_kubernetes_node_name"],
                     "regex": NODE},
                    {"action": "labelmap", "regex": "__meta_kubernetes_node_label_(.+)"}]}

    # Charts scrape a node either through the API server or at its own port.
    proxied = job("kubelet", f"/api/v1/nodes/{NODE}/proxy/metrics")
    proxied["relabel_configs"].append(
        {"target_label": "__address__", "replacement": "kubernetes.default.svc:443"})
    direct = [job(name, f"/metrics/{name}", insecure_skip_verify=True)
              for name in ("cadvisor", "probes")]
    config = {"global": {"scrape_interval": "3s"}, "scrape_configs": [proxied, *direct]}
    grant(kube, "get,list,watch", "nodes,nodes/metrics,nodes/proxy")
    create_on(kube, "prometheus", "agent-3", image=load_image_of(cluster, find_prometheus()),
              env=[{"name": "CONFIG", "value": json.dumps(config)}],
              script='echo "$CONFIG" >/tmp/config; '
                     "exec prometheus --config.file=/tmp/config --storage.tsdb.path=/tmp/data")
    path = f"{kube.path('pods', 'prometheus')}:9090/proxy/api/v1/query"
    return lambda query: [float(each["value"][1]) for each in kube.request(
        "GET", path, query={"query": query}).json()["data"]["result"]]


@pytest.fixture
def disk(cluster, kube):
    """The claim `data`, which has a block device of 32 MiB to itself. Gives the device's path."""
    node = cluster.node(NODE)
    point, image = node.directory / "claimed", node.directory / "claimed.img"
    point.mkdir()
    node.run("mkfs.ext4", "-q", "-m0", "-O^has_journal", image, "32M")
    node.run("mount", "-o", "loop,noinit_itable", image, point)
    create_local_claim(kube, "data", NODE, point)
    yield node.run("findmnt", "--noheadings", "--output=SOURCE", point).stdout.strip()
    node.run("umount", "--lazy", point)


def have_v1_count_io(place, device):
    """From Linux 6.10, cgroup v1 counts a device's I/O only once some cgroup has a limit on it."""
    if cgroups.is_v2():
        return
    lines = Path(f"/proc/{place.process.pid}/cgroup").read_text().splitlines()
    [own] = [line.split(":")[2] for line in lines if line.split(":")[1] == "blkio"]
    assert container_id(place.seen) in own
    number = os.stat(device).st_rdev
    Path(f"{cgroups.MOUNT}/blkio{own}/blkio.throttle.read_bps_device").write_text(
        f"{os.major(number)}:{os.minor(number)} {1 << 40}")


def test_the_usual_queries_give_what_the_pods_use(cluster, kube, disk):
    def selecting(name, *more):
        return "{" + ",".join([f'namespace="{kube.namespace}"', f'pod="{name}"', *more]) + "}"

    def expect(query, least, most=math.inf):
        wait_for(f"{query} to be from {least} to {most}", lambda: ask(query),
                 until=lambda values: len(values) == 1 and least <= values[0] <= most)

    create_on(kube, "busy", NODE, script=SPIN, resources={"limits": {"cpu": "50m"}})
    create_on(kube, "big", NODE, resources={"limits": {"memory": "128Mi"}},
              script=f"{writing('/dev/shm/a', 16)}; {holding(48)} & {UNTIL_STOPPED}",
              readinessProbe={"tcpSocket": {"port": 1}, "periodSeconds": 1})
    create_on(kube, "greedy", NODE, resources={"limits": {"memory": "32Mi"}},
              script="until [ -e /tmp/go ]; do sleep 1; done; "
                     "exec dd if=/dev/zero of=/dev/null bs=100M count=1")
    kube.create(pod("store", container(
        f"{writing('/www/big', 8)}; httpd -p 8080 -h /www; {UNTIL_STOPPED}",
        readinessProbe={"tcpSocket": {"port": 8080}},
        volumeMounts=[{"name": "data", "mountPath": "/data"}]),
        volumes=[{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]))
    ask = start_prometheus(cluster, kube)
    expect("sum(up)", 3, 3)

    containers, of_pod = 'container!="",image!=""', 'container="",image=""'
    for rows in ('image!=""', containers, of_pod):
        expect(f"sum(rate(container_cpu_usage_seconds_total{selecting('busy', rows)}[20s]))",
               .04, .06)
        expect(f"sum(container_memory_working_set_bytes{selecting('big', rows)})",
               64 * MIB, 70 * MIB)
    busy, big = selecting("busy", containers), selecting("big", containers)
    expect(f"sum(increase(container_cpu_cfs_throttled_periods_total{busy}[20s])) / "
           f"sum(increase(container_cpu_cfs_periods_total{busy}[20s]))", .5, 1)
    expect(f"container_spec_cpu_quota{busy} / container_spec_cpu_period", .05, .05)
    expect(f"container_memory_rss{big}", 48 * MIB, 52 * MIB)
    expect(f"container_memory_cache{big}", 16 * MIB, 20 * MIB)
    expect(f"container_memory_swap{big}", 0, 0)
    expect(f"container_memory_working_set_bytes{big} / container_spec_memory_limit_bytes", .5, .55)
    expect(f"time() - container_last_seen{big}", 0, 10)
    expect('sum(container_memory_working_set_bytes{id="/"}) / sum(machine_memory_bytes)', .001, 1)
    failed = selecting("big", 'probe_type="Readiness",result="failed"')
    expect(f"rate(prober_probe_total{failed}[20s])", .8, 1.2)

    store = Place(cluster, kube, "store")
    assert len(store.node.http(f"http://{store.address}:8080/big").text) == 8 * MIB
    expect(f"sum(container_network_transmit_bytes_total{selecting('store')})", 8 * MIB, 9 * MIB)
    expect(f"sum(container_network_receive_bytes_total{selecting('store')})", 1, MIB)
    expect(f"container_fs_usage_bytes{selecting('store', containers)}", 8 * MIB, 9 * MIB)

    claim = f'{{namespace="{kube.namespace}",persistentvolumeclaim="data"}}'
    left = f"kubelet_volume_stats_available_bytes{claim} / kubelet_volume_stats_capacity_bytes"
    expect(left, .9, 1)
    have_v1_count_io(store, disk)
    kube.kubectl("exec", "store", "--", "dd", "if=/dev/zero", "of=/data/a", "bs=1M", "count=10",
                 "oflag=direct")
    written = selecting("store", 'container!=""', f'device="{disk}"')
    expect(f"sum(container_fs_writes_bytes_total{written})", 10 * MIB, 11 * MIB)
    expect(f"sum(container_fs_writes_total{written})", 10)
    expect(f"kubelet_volume_stats_used_bytes{claim}", 10 * MIB, 11 * MIB)
    kube.kubectl("exec", "store", "--", "sh", "-c", "cat /dev/zero >/data/b; sync /data/b")
    expect(left, 0, .03)

    kills = f"increase(container_oom_events_total{selecting('greedy', containers)}[10m])"
    expect(f"sum({kills})", 0, 0)
    kube.kubectl("exec", "greedy", "--", "touch", "/tmp/go", check=False)
    expect(f"count({kills} > 0)", 1, 1)
    expect("max(container_scrape_error)", 0, 0)


@pytest.mark.skipif(not METRICS_SERVER, reason="MINION_METRICS_SERVER does not name the program")
def test_kubectl_top_and_an_autoscaler_work_through_metrics_server(cluster, kube, request):
    program = Path(METRICS_SERVER)
    grant(kube, "get,list,watch", "nodes,nodes/metrics,pods,configmaps")
    kube.kubectl("create", "clusterrolebinding", f"{kube.namespace}-delegator",
                 "--clusterrole=system:auth-delegator",
                 f"--serviceaccount={kube.namespace}:default")
    # As a kubelet's, a node's certificate is self-signed unless the operator has it issued.
    create_on(kube, "metrics-server", "agent-3", {"app": "metrics"},
              image=load_image_of(cluster, program),
              command=[program.name, "--secure-port=10250", "--cert-dir=/tmp",
                       "--kubelet-preferred-address-types=InternalIP,ExternalIP,Hostname",
                       "--kubelet-use-node-status-port", "--metric-resolution=15s",
                       "--kubelet-insecure-tls"],
              readinessProbe={"httpGet": {"path": "/readyz", "port": 10250, "scheme": "HTTPS"}})
    create_service(kube, "metrics", {"app": "metrics"}, {"port": 443, "targetPort": 10250})
    create_on(kube, "known", NODE, script=f"{holding(48)} & {SPIN}",
              resources={"limits": {"cpu": "50m"}})
    wait_until_ready(kube, "metrics-server")
    kube.request("POST", API_SERVICES, {"metadata": {"name": "v1beta1.metrics.k8s.io"}, "spec": {
        "group": "metrics.k8s.io", "version": "v1beta1", "groupPriorityMinimum": 100,
        "versionPriority": 100, "insecureSkipTLSVerify": True,
        "service": {"namespace": kube.namespace, "name": "metrics"}}})
    request.addfinalizer(lambda: kube.request("DELETE", f"{API_SERVICES}/v1beta1.metrics.k8s.io"))

    def top(kind):
        lines = kube.kubectl("top", kind, "--no-headers", check=False).stdout.splitlines()
        return {name: [int(word.rstrip("mMi%")) for word in words if word[0].isdigit()]
                for name, *words in map(str.split, lines)}

    wait_for("kubectl top pods", lambda: top("pods")["known"],
             until=lambda used: 40 <= used[0] <= 60 and 48 <= used[1] <= 52)
    wait_for("kubectl top nodes", lambda: top("nodes")[NODE],
             until=lambda used: used[0] >= 40 and used[2] >= 48)
    print(*(kube.kubectl("top", kind).stdout for kind in ("nodes", "pods")), sep="")

    worker = container("trap 'exit 0' TERM; while :; do [ -e /tmp/busy ] || sleep 1; done",
                       resources={"requests": {"cpu": "50m"}, "limits": {"cpu": "100m"}})
    with controller(kube, "Deployment", "worker",
                    {"containers": [worker], "nodeSelector": {HOSTNAME: NODE}}) as pods:
        def wait_for_replicas(count):
            return wait_for(f"{count} replicas", pods, timeout=240, until=lambda seen: (
                len(seen) == sum(map(is_ready, seen)) == count))

        first = wait_for_replicas(1)[0]["metadata"]["name"]
        kube.create({
            "apiVersion": "autoscaling/v2", "kind": "HorizontalPodAutoscaler",
            "metadata": {"name": "worker"}, "spec": {
                "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "worker"},
                "maxReplicas": 3, "behavior": {"scaleDown": {"stabilizationWindowSeconds": 0}},
                "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": {
                    "type": "Utilization", "averageUtilization": 50}}}]}})
        kube.kubectl("exec", first, "--", "touch", "/tmp/busy")
        wait_for_replicas(3)
        print(kube.kubectl("get", "hpa").stdout)
        kube.kubectl("exec", first, "--", "rm", "/tmp/busy")
        wait_for_replicas(1)
        print(*(event["message"] for event in kube.events("worker")), sep="\n")
