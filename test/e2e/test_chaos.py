"""Pods come and go while every part is killed and agents are cut off. The promises must hold."""

import os
import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from chaos import Auditor, FaultInjector
from chaos_network import NetworkAuditor
from chaos_pods import GROWN, OPEN_PORT, churn, misbehaves, signing_pod, steady_pods
from cluster import is_ready, wait_for
from extensions import MINION, POD_OVERHEAD, extension_tasks, held_for, owner_of, uid_of
from networks import create_policy, ingress, pod_links
from pods import container_status
from scheduling import create_pod, task_id, wait_for_refusal


def start(cluster):
    cluster.start_infrastructure(agents=2, far_agents=1, pod_cidrs=False,
                                 master_flags=["--agent_ping_timeout=2secs"])
    for node in cluster.nodes:
        node.docker.daemon.restart("--live-restore")
    return [cluster.start_scheduler("--ha", port=port) for port in (10251, 10252)]


def is_miscounted(cluster, seen):
    """Whether a resize is unfinished, or Mesos holds the wrong amount for the pod."""
    name, (cpu, memory) = seen["metadata"]["name"], held_for(cluster, seen)
    if name.startswith("grower"):
        return not GROWN <= memory < 2 * GROWN
    if not name.startswith("resized"):
        return False
    wanted = seen["spec"]["containers"][0]["resources"]
    needed = (int(wanted["requests"]["cpu"].removesuffix("m")),
              int(wanted["requests"]["memory"].removesuffix("Mi")) + POD_OVERHEAD)
    # A pod's own task keeps the size with which it was launched.
    extended = extension_tasks(cluster, uid_of(seen))
    counted = (cpu, memory) == needed or (not extended and cpu > needed[0] and memory > needed[1])
    return container_status(seen)["resources"] != wanted or not counted


def wait_until_settled(cluster, kube):
    def unsettled():
        pods = [each for each in kube.list("pods") if each["metadata"]["name"] != "huge"
                and each["status"]["phase"] not in ("Succeeded", "Failed")]
        wanted = kube.get("deployments", "web")["spec"]["replicas"]
        tasks = {task["task_id"]["value"] for task in cluster.master.tasks()}
        running = [each for each in pods if is_ready(each) or misbehaves(each)]
        return [*(each["metadata"]["name"] for each in pods
                  if each not in running or each["metadata"]["name"].startswith("job")
                  or is_miscounted(cluster, each)),
                *tasks.symmetric_difference(map(task_id, running)),
                *(task["task_id"] for task in extension_tasks(cluster)
                  if owner_of(task) not in (MINION, *map(uid_of, running))),
                *["replicas"] * (sum("web" in each["metadata"]["name"] for each in pods) != wanted)]

    wait_for("every pod to run, each with its task", unsettled, until=lambda left: not left,
             timeout=300)
    wait_for_refusal(kube, "huge", "CPU")
    url = f"http://{kube.get('services', 'web')['spec']['clusterIP']}:8080/"
    for node in cluster.nodes:
        wait_for(f"the Service to answer on {node.name}",
                 lambda: all(node.http(url, timeout=2) for _ in range(20)))
    addresses = [each["status"]["podIP"] for each in kube.list("pods") if is_ready(each)]
    assert len(addresses) == len(set(addresses))


def leftovers(cluster, kube, uids):
    found = [*(each["metadata"]["name"] for each in kube.delete("pods")["items"]),
             *(task["task_id"] for task in cluster.master.tasks()),
             *(task["task_id"] for task in extension_tasks(cluster) if owner_of(task) != MINION),
             *(each["endpoints"] for each in kube.list("endpointslices") if each["endpoints"])]
    for node in cluster.nodes:
        agent = cluster.agents[node.name]
        found += [each["Names"] for each in node.docker.containers()]
        found += [*pod_links(node), *node.host_dir.glob("network/ports/*"),
                  *re.findall("minion-po(?:rts|licy).*", node.run("nft", "list", "tables").stdout)]
        found += [
            path for path in agent.cgroup.directories()
            if re.search("[0-9a-f]{64}|^pod.", path.name)]
        found += [path for root in (node.runtime_dir, node.host_dir, *agent.sandboxes())
                  for path in root.rglob("*") if path.name in uids]
    return found


@pytest.mark.parametrize("minutes",
                         [0, pytest.param(30, marks=[pytest.mark.full, pytest.mark.long])])
def test_the_promises_hold_under_chaos(new_cluster, tmp_path, minutes):
    """Runs rounds of faults until that many minutes have passed, and at least one round."""
    seed = int(os.environ.get("MINION_TEST_SEED") or random.getrandbits(32))
    print(f"MINION_TEST_SEED={seed}")
    cluster = new_cluster
    replicas = start(cluster)
    kube = cluster.control_plane.new_namespace()
    labels = {"app": "web"}
    template = {"metadata": {"labels": labels}, "spec": signing_pod("", tmp_path)["spec"]}
    kube.create({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": "web"},
                 "spec": {"replicas": 3, "selector": {"matchLabels": labels},
                          "template": template}})
    kube.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": "web"},
                 "spec": {"selector": labels, "ports": [{"port": 8080}]}})
    create_policy(kube, ingress({}, {"ports": [{"port": OPEN_PORT}]},
                                {"from": [{"podSelector": {}}]}))
    create_pod(kube, "huge", {"resources": {"requests": {"cpu": "1000"}}}, labels={"steady": ""})
    steady = [kube.create(each) for node in cluster.nodes for each in steady_pods(node, tmp_path)]
    wait_until_settled(cluster, kube)

    injector = FaultInjector(cluster, replicas, kube, random.Random(seed))
    auditor = Auditor(cluster, kube, tmp_path, injector.interrupted)
    network = NetworkAuditor(cluster, kube, injector)
    stop_churn, stop_audit = threading.Event(), threading.Event()
    with ThreadPoolExecutor() as pool:
        jobs = [pool.submit(churn, kube, tmp_path, random.Random(seed + 1), stop_churn),
                pool.submit(auditor.watch, stop_audit), pool.submit(network.watch, stop_audit)]
        try:
            deadline = time.monotonic() + 60 * minutes
            for _ in injector.rounds():
                if time.monotonic() > deadline or auditor.complaints or network.complaints:
                    break
            stop_churn.set()
            jobs[0].result()
            # A ReplicaSet stalls if a pod of its own came and went while the controller's watch
            # was down: https://github.com/kubernetes/kubernetes/issues/129795
            injector.restart_controller_manager()
            wait_until_settled(cluster, kube)
            for each in steady:
                assert misbehaves(each) or is_ready(kube.get("pods", each["metadata"]["name"]))
            kube.delete("deployments", "web")
            wait_for("nothing to be left", lambda: leftovers(cluster, kube, auditor.pods),
                     until=lambda left: not left)
        finally:
            stop_churn.set()
            stop_audit.set()
        for job in jobs[1:]:
            job.result()

    ran = {path.name for path in tmp_path.iterdir()}
    print(f"faults: {dict(injector.done)}; {auditor.audits} audits; {len(ran)} pods ran, "
          f"{len(ran & injector.excused.keys())} of them through a fault that may end containers")
    print(f"{network.answers} calls from one subnet to a pod on the other were answered")
    assert auditor.verdict(injector.excused) + network.complaints == []
    assert network.answers > 0
    assert auditor.audits > 0 and len(ran) > 3 + sum(not misbehaves(each) for each in steady)
    assert auditor.out_of_memory <= {uid_of(each) for each in steady if misbehaves(each)}
    assert auditor.out_of_memory
