"""Under Mesos a container without a limit bursts, unless the operator sets a default limit."""

import pytest

from cluster import Cgroup, cgroups, cgroups_of, wait_for
from extensions import POD_OVERHEAD, held_for
from pods import (PRINT_LIMITS, UNTIL_STOPPED, container, container_id, container_status, holding,
                  parse_limits, pod, wait_until_ready)
from scheduling import scheduler_flags, wait_for_event

CAPS = ("--default-container-cpu-limit=0.5", "--default-container-mem-limit=96Mi")


def limits_in(kube, name):
    return parse_limits(kube.kubectl("exec", name, "--", "sh", "-c", PRINT_LIMITS).stdout)


def limits_from(cgroup, up_to):
    """The limits of that cgroup and of each of its ancestors beneath `up_to`."""
    files = (["cpu.max", "memory.max"] if cgroups.is_v2()
             else ["cpu.cfs_quota_us", "memory.limit_in_bytes"])

    def read(path, file):
        hierarchy = cgroups.MOUNT if cgroups.is_v2() else cgroups.MOUNT / file.split(".")[0]
        return (Cgroup(path).directory(hierarchy) / file).read_text().split()[0]

    return {str(path): parse_limits(" ".join(read(path, file) for file in files))
            for path in (cgroup, *cgroup.parents) if up_to.path in path.parents}


def test_a_container_without_resources_is_counted_by_default_and_bursts(mesos_cluster, mesos_kube):
    mesos_kube.create(pod("app", container(f"{holding(200, until='true')}; {UNTIL_STOPPED}")))
    app = wait_until_ready(mesos_kube, "app")
    wait_for("its task to hold the default requests", lambda: held_for(mesos_cluster, app),
             until=(250, 64 + POD_OVERHEAD).__eq__)
    wait_for("it to burst", lambda: mesos_kube.kubectl("logs", "app").stdout == "holding\n")

    node = mesos_cluster.node(app["spec"]["nodeName"])
    found = cgroups_of(node.docker.inspect(container_id(app))["State"]["Pid"])
    limits = limits_from(found.get("cpu") or found[""], mesos_cluster.agents[node.name].cgroup)
    # The container's cgroup, the pod's and the executor's.
    assert len(limits) >= 3 and set(limits.values()) == {(None, None)}, limits
    assert container_status(mesos_kube.get("pods", "app"))["restartCount"] == 0
    assert "DefaultLimit" not in [event["reason"] for event in mesos_kube.events("app")]


@pytest.mark.parametrize("container_resources, spec, held", [
    ({"requests": {"cpu": "100m", "memory": "40Mi"}, "limits": {"cpu": "2", "memory": "1Gi"}}, {},
     (100, 40)),
    ({"requests": {"memory": "40Mi"}}, {}, (250, 40)),
    ({}, {"resources": {"requests": {"cpu": "600m", "memory": "200Mi"},
                        "limits": {"cpu": "1", "memory": "300Mi"}}}, (600, 200))],
    ids=["requests_and_not_limits", "one_default", "pod_level"])
def test_what_a_task_holds(mesos_cluster, mesos_kube, container_resources, spec, held):
    app = mesos_kube.create(pod("app", container(resources=container_resources), **spec))
    wait_for("its task to run", lambda: held_for(mesos_cluster, app), until=any)
    assert held_for(mesos_cluster, app) == (held[0], held[1] + POD_OVERHEAD)


@pytest.mark.full
def test_default_limits_cap_a_container_and_its_events_name_them(mesos_cluster, mesos_kube):
    kube = mesos_kube
    with scheduler_flags(mesos_cluster, *CAPS):
        kube.create(pod("capped"))
        kube.create(pod("own", container(resources={"limits": {"cpu": "1", "memory": "200Mi"}})))
        kube.create(pod("hog", container("exec dd if=/dev/zero of=/dev/null bs=200M count=1"),
                        restartPolicy="Never"))
        for name in ("capped", "own"):
            wait_until_ready(kube, name)
        assert (limits_in(kube, "capped"), limits_in(kube, "own")) == ((500, 96), (1000, 200))
        hog = kube.wait_for_phase("hog", "Failed")
        assert container_status(hog)["state"]["terminated"]["reason"] == "OOMKilled"

        for name in ("capped", "hog"):
            wait_for_event(kube, name, "DefaultLimit")
            wait_for("the events to name both flags", lambda: " ".join(
                event["message"] for event in kube.events(name)
                if event["reason"] == "DefaultLimit"),
                until=lambda text: all(flag.partition("=")[0] in text for flag in CAPS))
        assert "DefaultLimit" not in [event["reason"] for event in kube.events("own")]


def test_debug_containers_of_two_pods_on_one_agent_each_use_100_mib(mesos_cluster, mesos_kube):
    kube, names = mesos_kube, ("one", "two")
    for name in names:
        kube.create(pod(name, nodeName=mesos_cluster.nodes[0].name))
    for name in names:
        wait_until_ready(kube, name)
        kube.patch("pods", f"{name}/ephemeralcontainers",
                   {"spec": {"ephemeralContainers": [container(holding(100), "debug")]}})
    for name in names:
        wait_for(f"the debug container of {name} to hold its memory",
                 lambda: kube.kubectl("logs", name, "-c", "debug", check=False).stdout,
                 until="holding\n".__eq__)
    for name in names:
        assert "running" in container_status(kube.get("pods", name), "debug")["state"]
