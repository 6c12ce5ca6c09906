"""Where Minion differs from a kubelet on purpose. docs/pods.md gives the reason for each case."""

import re

import pytest

from cluster import wait_for
from pods import IGNORING_TERM, container, container_status

from .case import KEPT, seconds_between, shell, volume
from .testbed import GROUPS_IMAGE, NAMED_USER_IMAGE


def assert_refused(pod, field):
    assert field in pod.warning("Unsupported")
    assert field in pod.waiting("Unsupported")
    assert "containerID" not in container_status(pod.now())


def test_a_privileged_container(case):
    pod = case.start(container(securityContext={"privileged": True}, imagePullPolicy="Never",
                               image="minion.test/absent:1"))
    if case.on_kubelet:
        pod.waiting("ErrImageNeverPull")
    else:
        assert_refused(pod, "--allow-privileged")


@pytest.mark.patient
def test_a_second_deletion_with_a_shorter_grace_period(case):
    pod = case.start(container(IGNORING_TERM), terminationGracePeriodSeconds=60, metadata=KEPT)
    pod.ready()
    first_deadline = pod.delete()["metadata"]["deletionTimestamp"]
    pod.event("Killing")
    pod.delete(grace=1)
    early = seconds_between(pod.terminated()["finishedAt"], first_deadline) > 1
    assert early != case.on_kubelet


def test_container_ids(case):
    assert container_status(case.start().ready())["containerID"].startswith(
        "containerd://" if case.on_kubelet else "docker://")


@pytest.mark.patient
def test_a_file_mounted_inside_a_config_map(case):
    case.config_map("outer", conf="old\n", covered="old\n")
    case.secret("keys", key="inner\n")
    files = [{"name": "keys", "mountPath": f"/etc/{path}", "subPath": "key"}
             for path in ("covered", "deep/new")]
    until_updated = "until grep -q new /etc/conf; do sleep 0.5; done; sleep 1; cd /etc; "
    outer = {"name": "outer", "mountPath": "/etc"}
    pod = case.once(
        container(until_updated + "cat covered deep/new hostname; grep -o -m1 localhost hosts; "
                  "printf done >note", volumeMounts=[outer, *files],
                  terminationMessagePath="/etc/note"),
        container(until_updated + "cat covered", "other", volumeMounts=[outer]),
        volumes=[volume("outer", configMap={"name": "outer"}),
                 volume("keys", secret={"secretName": "keys"})])
    if case.on_kubelet:
        assert pod.terminated()["reason"] == "StartError"
    else:
        pod.ready()
        case.kube.patch("configmaps", "outer", {"data": {"conf": "new\n", "covered": "new\n"}})
        assert pod.output() + pod.output("other") == ["inner", "inner", "test", "localhost", "new"]
        assert pod.terminated()["message"] == "done"


# PID 1 reaps nothing here, so an orphan would stay as a zombie.
@pytest.mark.parametrize("script", [
    "sleep 1000; touch /tmp/went-on", "sleep 1000 | cat; touch /tmp/went-on",
    "setsid sleep 1000; touch /tmp/went-on", "sh -c 'sleep 1000; true'; touch /tmp/went-on"],
    ids=["child", "pipeline", "session", "grandchild"])
def test_an_exec_probe_that_times_out(case, script):
    pod = case.start(container("exec sleep 9999", readinessProbe={
        "periodSeconds": 1, "timeoutSeconds": 2,
        **shell(f"mkdir /tmp/once || exit 0; {script}")}), terminationGracePeriodSeconds=1)
    pod.running()
    if case.on_kubelet:
        wait_for("the probe's shell to be killed, and its child to stay",
                 lambda: pod.run("ps -o ppid,args"), until=lambda lines: (
                     re.search(r"(?m)^ *1 (sh -c )?sleep 1000", lines)))
        return
    pod.warning("Unhealthy", "timed out")
    pod.ready()
    wait_for("the probe's processes to go", lambda: pod.run("ps -o comm").split(),
             until=lambda names: names.count("sleep") == 1 and "cat" not in names)
    assert pod.run("ls /tmp") == "once\n"


def test_dropping_a_capability_with_the_prefix(case):
    [line] = case.output(container("grep ^CapEff: /proc/self/status", securityContext={
        "capabilities": {"drop": ["CAP_CHOWN"]}}))
    assert int(line.split()[1], 16) == (0xa80425fb if case.on_kubelet else 0xa80425fa)


def test_the_user_in_a_status(case):
    pod = case.start(container(image=GROUPS_IMAGE, securityContext={"runAsUser": 1000}),
                     container(name="named", image=NAMED_USER_IMAGE),
                     securityContext={"supplementalGroups": [4000]})
    assert [pod.running(name).get("user", {}).get("linux") for name in ("main", "named")] == (
        [None, None] if case.on_kubelet else
        [{"uid": 1000, "gid": 1000, "supplementalGroups": [1000, 44, 4000]},
         {"uid": 65534, "gid": 65534, "supplementalGroups": [65534, 4000]}])
    assert pod.run("id -G") == "1000 44 4000\n"


def test_strict_supplemental_groups(case):
    pod = case.once(container("id -G", image=GROUPS_IMAGE), securityContext={
        "runAsUser": 1000, "supplementalGroups": [4000], "supplementalGroupsPolicy": "Strict"})
    if case.on_kubelet:
        assert pod.phase("Failed")["status"]["reason"] == "SupplementalGroupsPolicyNotSupported"
    else:
        assert pod.output() == ["1000 4000"]
        assert container_status(pod.now())["user"]["linux"]["supplementalGroups"] == [1000, 4000]


def test_a_recursively_read_only_mount(case):
    # The node's /dev has other mounts beneath it, of which /dev/shm is writable.
    plain = {"name": "dev", "mountPath": "/plain", "readOnly": True}
    deep = {**plain, "mountPath": "/deep/", "recursiveReadOnly": "IfPossible"}
    work = {"name": "work", "mountPath": "/work"}
    pod = case.once(
        container("awk '$2 ~ /^.(plain|deep).shm$/ {print $2, substr($4, 1, 2)}' /proc/mounts | "
                  "sort -u", volumeMounts=[work, plain, deep]),
        volumes=[volume("dev", hostPath={"path": "/dev"}), volume("work")],
        automountServiceAccountToken=False)
    mode, shown = ("rw", "Disabled") if case.on_kubelet else ("ro", "Enabled")
    assert pod.output() == [f"/deep/shm {mode}", "/plain/shm rw"]
    assert container_status(pod.now())["volumeMounts"] == [
        work, {**plain, "recursiveReadOnly": "Disabled"}, {**deep, "recursiveReadOnly": shown}]
