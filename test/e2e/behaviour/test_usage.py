"""The names, labels and units of the node's usage figures."""

import os
import time

import pytest

from cluster import wait_for
from pods import container
from usage import MIB, Scrape, create_local_claim, summary_of, writing

from .case import TIMEOUT, idle_after, mounted, shell, volume

FS_FIELDS = {"time", "availableBytes", "capacityBytes", "usedBytes", "inodesFree", "inodes",
             "inodesUsed"}
CONTAINER_LABELS = {"container", "id", "image", "name", "namespace", "pod"}
# The type of each family that a container with limits has, and its other labels.
FAMILIES = {
    **dict.fromkeys(["cpu_cfs_periods_total", "cpu_cfs_throttled_periods_total",
                     "cpu_cfs_throttled_seconds_total", "cpu_system_seconds_total",
                     "cpu_user_seconds_total", "memory_failcnt", "oom_events_total"], ["counter"]),
    "cpu_usage_seconds_total": ["counter", "cpu"],
    "memory_failures_total": ["counter", "failure_type", "scope"],
    **dict.fromkeys(["last_seen", "memory_cache", "memory_mapped_file", "memory_max_usage_bytes",
                     "memory_rss", "memory_swap", "memory_usage_bytes", "memory_working_set_bytes",
                     "processes", "spec_cpu_period", "spec_cpu_quota", "spec_cpu_shares",
                     "spec_memory_limit_bytes", "spec_memory_reservation_limit_bytes",
                     "spec_memory_swap_limit_bytes", "start_time_seconds", "threads",
                     "threads_max"], ["gauge"])}


@pytest.mark.patient
def test_cadvisors_series(case):
    began = time.time()
    pod = case.start(container(idle_after(writing("/dev/shm/held", 8)), resources={
        "limits": {"cpu": "200m", "memory": "64Mi"}}), container(name="free"))
    identity = pod.running()["containerID"].partition("://")[2]
    ours = {"namespace": case.namespace, "pod": "test"}
    seen = wait_for("its memory to show", lambda: Scrape(case.kube, case.node_name,
                                                         "metrics/cadvisor"),
                    until=lambda seen: seen.value("container_memory_cache", container="main",
                                                  **ours) >= 8 * MIB
                    and seen.find("container_last_seen", container="free", **ours), timeout=TIMEOUT)

    for family, (kind, *more) in FAMILIES.items():
        labels, _ = seen.find(f"container_{family}", container="main", **ours)[0]
        assert seen.types[f"container_{family}"] == kind
        assert set(labels) == {*CONTAINER_LABELS, *more}
        assert (labels["name"], labels["image"]) == (identity, container()["image"])

    def value(family, name="main"):
        return seen.value(f"container_{family}", container=name, **ours)

    assert (value("spec_cpu_quota"), value("spec_cpu_period")) == (20000, 100000)
    assert [value("spec_memory_limit_bytes", name) for name in ("main", "free")] == [64 * MIB, 0]
    assert not seen.find("container_cpu_cfs_periods_total", container="free", **ours)
    assert value("memory_rss") < 8 * MIB <= value("memory_working_set_bytes") < 16 * MIB
    assert began - 1 <= value("start_time_seconds") <= value("last_seen") <= time.time()

    for way in ("receive", "transmit"):
        for what in ("bytes", "errors", "packets", "packets_dropped"):
            [(labels, _)] = seen.find(f"container_network_{way}_{what}_total", interface="eth0",
                                      **ours)
            assert labels["container"] == "" and labels["image"] and labels["name"]
    assert seen.value("container_memory_working_set_bytes", id="/", pod="", image="") > 64 * MIB
    assert seen.find("container_fs_limit_bytes", id="/")
    assert seen.value("machine_cpu_cores") == os.cpu_count()
    assert seen.value("machine_memory_bytes") == (
        os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))


def test_probes_are_counted_across_restarts(case):
    pod = case.start(container(
        startupProbe={**shell("true"), "periodSeconds": 1, "timeoutSeconds": 60},
        livenessProbe={**shell("test -e /state/ran || { touch /state/ran; false; }"),
                       "periodSeconds": 1, "failureThreshold": 1, "timeoutSeconds": 60},
        **mounted("state")), volumes=[volume("state")])
    pod.running(restarts=1)
    ours = {"namespace": case.namespace, "pod": "test", "container": "main"}

    def count(seen, kind, result):
        return seen.value("prober_probe_total", probe_type=kind, result=result, pod_uid=pod.uid,
                          **ours)

    seen = wait_for("a good probe", lambda: Scrape(case.kube, case.node_name, "metrics/probes"),
                    until=lambda seen: count(seen, "Liveness", "successful"), timeout=TIMEOUT)
    assert (count(seen, "Liveness", "failed"), count(seen, "Startup", "successful")) == (1, 2)
    buckets = seen.find("prober_probe_duration_seconds_bucket", probe_type="Startup", **ours)
    assert [labels["le"] for labels, _ in buckets] == (
        "0.005 0.01 0.025 0.05 0.1 0.25 0.5 1 2.5 5 10 +Inf".split())
    assert buckets[-1][1] == 2


@pytest.mark.patient
def test_the_summary_has_disks_volumes_and_networks(case):
    case.config_map("settings", colour="red")
    case.output(container("true", **mounted("host")), name="first", volumes=[
        volume("host", hostPath={"path": case.host_dir, "type": "DirectoryOrCreate"})])
    create_local_claim(case.kube, "data", case.node_name, case.host_dir)
    script = "; ".join([writing("/tmp/f", 2), writing("/disk/f", 3), writing("/memory/f", 4),
                        "seq 20000"])
    writer = container(idle_after(script), **mounted("disk", "memory", "claim", "config", "host"))
    case.start(writer, automountServiceAccountToken=False, volumes=[
        volume("disk"), volume("memory", emptyDir={"medium": "Memory", "sizeLimit": "16Mi"}),
        volume("claim", persistentVolumeClaim={"claimName": "data"}),
        volume("config", configMap={"name": "settings"}),
        volume("host", hostPath={"path": case.host_dir})]).ready()

    def read():
        node, pods = summary_of(case.kube, case.node_name)
        [main] = pods["test"]["containers"]
        volumes = {entry["name"]: entry for entry in pods["test"]["volume"]}
        assert [each["usedBytes"] // MIB for each in (
            main["rootfs"], volumes["disk"], volumes["memory"])] == [2, 3, 4]
        assert main["logs"]["usedBytes"] > 100_000
        assert set(volumes) == {"disk", "memory", "claim", "config"}
        assert pods["test"]["process_stats"]["process_count"] == 2 and pods["test"]["network"]
        return node, pods["test"], main, volumes

    node, pod, main, volumes = wait_for("its files to show", read, timeout=TIMEOUT)
    for figures in (node["fs"], node["runtime"]["imageFs"], main["rootfs"], main["logs"],
                    pod["ephemeral-storage"], *volumes.values()):
        assert set(figures) - {"name", "pvcRef"} == FS_FIELDS
        assert 0 < figures["usedBytes"] < figures["capacityBytes"]
    assert pod["ephemeral-storage"]["usedBytes"] == pytest.approx(
        5 * MIB + main["logs"]["usedBytes"], abs=MIB / 4)
    assert (volumes["memory"]["capacityBytes"], volumes["disk"]["inodesUsed"]) == (16 * MIB, 2)
    assert volumes["claim"]["pvcRef"] == {"name": "data", "namespace": case.namespace}
    assert pod["network"]["name"] == "eth0" and pod["network"]["txErrors"] == 0
    assert {"rxBytes", "txBytes"} < set(node["network"]["interfaces"][0])
    assert 0 < node["rlimit"]["curproc"] < node["rlimit"]["maxpid"]

    metrics = Scrape(case.kube, case.node_name, "metrics")
    claim = {name: metrics.value(f"kubelet_volume_stats_{name}", namespace=case.namespace,
                                 persistentvolumeclaim="data")
             for name in ("available_bytes", "capacity_bytes", "used_bytes", "inodes",
                          "inodes_free", "inodes_used")}
    assert claim["capacity_bytes"] == volumes["claim"]["capacityBytes"] > claim["available_bytes"]
    assert claim["inodes"] == claim["inodes_free"] + claim["inodes_used"]

    node, pods = summary_of(case.kube, case.node_name, "?only_cpu_and_memory=true")
    assert {"fs", "network", "volume", "memory"} & {*node, *pods["test"]} == {"memory"}
