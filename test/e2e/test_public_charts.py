"""The workloads of public charts are admitted and start, under Mesos.

The charts' pod specs are not part of this project, so this runs only where MINION_SHARED_DIR, or
else ../shared, has them in charts/workloads.jsonl. Their images are out of reach, so each container
sleeps in busybox. Nothing else of a spec is changed, and the objects that it names are made up.
"""

import collections
import json
import os
from pathlib import Path

import pytest

from cluster import REPOSITORY, wait_for
from cluster.image import layered_image
from pods import UNTIL_STOPPED

WORKLOADS = Path(os.environ.get("MINION_SHARED_DIR") or REPOSITORY.parent / "shared",
                 "charts", "workloads.jsonl")
pytestmark = [pytest.mark.full,
              pytest.mark.skipif(not WORKLOADS.is_file(), reason=f"there is no {WORKLOADS}")]

IMAGE = "minion.test/chart:1"
STORAGE_DRIVERS = {"csi-hostpathplugin", "csi-nfs-controller", "csi-nfs-node"}
SIZE = {"storage": "1Gi"}
KINDS = {"configMap": "ConfigMap", "configMapRef": "ConfigMap", "configMapKeyRef": "ConfigMap",
         "secret": "Secret", "secretRef": "Secret", "secretKeyRef": "Secret"}


def workloads():
    return list(map(json.loads, WORKLOADS.read_text().splitlines()))


def members(value):
    """Each key and value, at any depth."""
    if isinstance(value, dict):
        yield from value.items()
        value = list(value.values())
    for each in value if isinstance(value, list) else ():
        yield from members(each)


def create(kube, kind, name, **fields):
    kube.create({"apiVersion": "v1", "kind": kind, "metadata": {"name": name}, **fields})


def create_claim(kube, name, directory):
    common = {"accessModes": ["ReadWriteOnce"], "storageClassName": ""}
    create(kube, "PersistentVolume", name, spec={
        **common, "capacity": SIZE, "claimRef": {"namespace": kube.namespace, "name": name},
        "hostPath": {"path": str(directory / name), "type": "DirectoryOrCreate"}})
    create(kube, "PersistentVolumeClaim", name, spec={
        **common, "volumeName": name, "resources": {"requests": SIZE}})


def create_what_they_name(kube, specs, directory):
    keys = collections.defaultdict(set)
    for field, value in members(specs):
        if field in KINDS:
            keys[KINDS[field], value.get("name") or value["secretName"]].update(
                key for name, key in members(value) if name == "key")
        elif field == "claimName":
            create_claim(kube, value, directory)
    for (kind, name), wanted in keys.items():
        create(kube, kind, name, **{
            "data" if kind == "ConfigMap" else "stringData": dict.fromkeys(wanted, "1")})
    for account in {spec.get("serviceAccountName") for spec in specs} - {None, "default"}:
        create(kube, "ServiceAccount", account)


def runnable_spec(workload):
    spec = workload["spec"]
    for field, script in {"initContainers": "true", "containers": UNTIL_STOPPED}.items():
        for each in spec.get(field) or ():
            each.update(image=IMAGE, imagePullPolicy="Never", command=["sh", "-c", script], args=[])
    spec["volumes"] = [*(spec.get("volumes") or ()), *(
        {"name": claim, "persistentVolumeClaim": {"claimName": f"{claim}-{workload['name']}"}}
        for claim in workload["claims"])]
    return spec


def fate(pod):
    status = pod["status"]
    states = [state for each in status.get("containerStatuses", ())
              for state in (each["state"], each["lastState"])]
    if any(state.get("terminated", {}).get("reason") == "StartError" for state in states):
        return f"failed to start: {states}"
    if status.get("reason") == "Unsupported" and "--allow-privileged" in status["message"]:
        return "needs --allow-privileged"
    return "started" if status["phase"] == "Running" else f"{status['phase']}: {states or status}"


def assert_fates(cluster, expected, *scheduler_flags):
    kube = cluster.start_control_plane().new_namespace()
    node = cluster.add_node()
    node.hide_var()
    node.start_docker()
    node.docker.load_image(layered_image([IMAGE], User="1000"))
    cluster.start_master()
    cluster.start_agent(node, "--resources=cpus:64;mem:65536;disk:262144;ports:[31000-32000]")
    cluster.start_scheduler(*scheduler_flags)

    specs = {each["name"]: runnable_spec(each) for each in workloads() if each["name"] in expected}
    assert specs.keys() == expected.keys()
    create_what_they_name(kube, list(specs.values()), node.directory / "claims")
    for name, spec in specs.items():
        create(kube, "Pod", name, spec=spec)

    def unexpected():
        fates = {pod["metadata"]["name"]: fate(pod) for pod in kube.list("pods")}
        return {name: fates[name] for name in specs if fates[name] != expected[name]}

    wait_for("every workload to meet its fate", unexpected, until=lambda others: not others,
             timeout=300)


def test_with_default_flags_every_workload_starts_but_the_storage_drivers(new_cluster):
    names = [each["name"] for each in workloads()]
    assert len(set(names)) == 53
    assert_fates(new_cluster, {
        name: "needs --allow-privileged" if name in STORAGE_DRIVERS else "started"
        for name in names})


@pytest.mark.vm
def test_the_storage_drivers_start_where_privileged_containers_are_allowed(new_cluster):
    assert_fates(new_cluster, dict.fromkeys(STORAGE_DRIVERS, "started"),
                 "--minion-arg=--allow-privileged")
