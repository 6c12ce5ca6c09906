"""Security contexts, and the namespaces that a pod shares."""

import os

import pytest

from pods import container

from .testbed import GROUPS_IMAGE, LINKED_GROUPS_IMAGE, NAMED_USER_IMAGE, NUMBERED_USER_IMAGE

IDS = "echo `id -u` `id -g`"


def has_app_armor():
    return os.path.exists("/sys/kernel/security/apparmor")


def process_status(case, key, **context):
    [line] = case.output(container(f"grep ^{key}: /proc/self/status", securityContext=context))
    return line.split()[1]


def test_a_containers_user_overrides_the_pods(case):
    pod = case.once(container(IDS), container(IDS, "own", securityContext={"runAsUser": 3000}),
                    securityContext={"runAsUser": 1000, "runAsGroup": 2000})
    assert pod.output() + pod.output("own") == ["1000 2000", "3000 2000"]


def test_the_images_user_is_the_default(case):
    pod = case.once(container("id -u", image=NUMBERED_USER_IMAGE),
                    container(IDS, "named", image=NAMED_USER_IMAGE))
    assert pod.output() + pod.output("named") == ["1234", "65534 65534"]


def test_a_group_without_a_user_keeps_the_images_user(case):
    assert case.output(container(IDS, image=NUMBERED_USER_IMAGE,
                                 securityContext={"runAsGroup": 2000})) == ["1234 2000"]


def test_supplemental_groups(case):
    assert case.output(container("id -G"), securityContext={
        "runAsUser": 1000, "runAsGroup": 1000, "supplementalGroups": [4000, 5000]}) == [
        "1000 4000 5000"]


def test_a_user_keeps_the_groups_that_the_image_gives_it(case):
    script = "id -G | tr ' ' '\\n' | sort -n | xargs"
    pod = case.once(
        container(script, image=GROUPS_IMAGE, securityContext={
            "runAsUser": 1000, "runAsGroup": 2000}),
        container(script, "stranger", image=GROUPS_IMAGE, securityContext={
            "runAsUser": 1001, "runAsGroup": 2000}),
        container(script, "linked", image=LINKED_GROUPS_IMAGE),
        securityContext={"supplementalGroups": [4000]})
    assert pod.output() + pod.output("stranger") + pod.output("linked") == [
        "44 2000 4000", "2000 4000", "44 1000 4000"]


def test_a_pod_with_an_selinux_label_runs(case):
    assert case.output(
        container("echo ran >/v/file; cat /v/file", volumeMounts=[{"name": "v", "mountPath": "/v"}],
                  securityContext={"seLinuxOptions": {"level": "s0:c0,c1"}}),
        securityContext={"seLinuxOptions": {"level": "s0"}, "seLinuxChangePolicy": "Recursive"},
        volumes=[{"name": "v"}]) == ["ran"]


def test_an_app_armor_profile_is_applied_or_else_the_pod_is_rejected(case):
    def start(kind):
        return case.once(container("cat /proc/self/attr/current; true"), name=kind.lower(),
                         securityContext={"appArmorProfile": {"type": kind}})

    free, confined = start("Unconfined"), start("RuntimeDefault")
    assert "(enforce)" not in "".join(free.output())
    if has_app_armor():
        assert confined.output()[0].endswith("(enforce)")
    else:
        status = confined.phase("Failed")["status"]
        assert (status["reason"], status["message"]) == ("AppArmor", (
            "Pod was rejected: Cannot enforce AppArmor: AppArmor is not enabled on the host"))


@pytest.mark.parametrize("fields, message", [
    ({}, "container has runAsNonRoot and image will run as root"),
    ({"securityContext": {"runAsUser": 0}}, "container's runAsUser breaks non-root policy"),
    ({"image": NAMED_USER_IMAGE}, "container has runAsNonRoot and image has non-numeric user "
     "(nobody), cannot verify user is non-root")], ids=["image", "user", "name"])
def test_run_as_non_root_refuses(case, fields, message):
    pod = case.start(container(**fields), securityContext={"runAsNonRoot": True})
    assert pod.waiting("CreateContainerConfigError").startswith(message)


def test_run_as_non_root_accepts_a_numbered_user(case):
    assert case.output(container("id -u", image=NUMBERED_USER_IMAGE),
                       securityContext={"runAsNonRoot": True}) == ["1234"]


@pytest.mark.parametrize("capabilities, mask", [
    ({}, 0xa80425fb), ({"add": ["NET_ADMIN"], "drop": ["CHOWN"]}, 0xa80435fa),
    ({"drop": ["ALL"], "add": ["NET_BIND_SERVICE"]}, 0x400),
    ({"add": ["NET_ADMIN"], "drop": ["NET_ADMIN"]}, 0xa80425fb),
    ({"add": ["ALL", "kill", "CHOWN"], "drop": ["all", "chown"]}, 0x20),
    ({"add": ["CAP_NET_ADMIN", "NO_SUCH"], "drop": ["NO_SUCH"]}, 0xa80425fb)],
    ids=["default", "changed", "only", "both", "all", "unknown"])
def test_capabilities(case, capabilities, mask):
    assert int(process_status(case, "CapEff", capabilities=capabilities), 16) == mask


def test_oom_scores(case):
    script = "cat /proc/self/oom_score_adj"
    assert case.output(container(script)) == ["1000"]
    capacity = case.control_plane.admin.get("nodes", case.node_name)["status"]["capacity"]["memory"]
    request = int(capacity.removesuffix("Ki")) // 100 + 1
    pod = case.once(container(script, resources={"requests": {"memory": f"{request}Ki"}}),
                    container(script, "modest"), name="burstable")
    assert pod.output() + pod.output("modest") == ["990", "999"]


def test_a_read_only_root_leaves_volumes_writable(case):
    assert case.output(container("touch /v/file && touch /tmp/file 2>&1 || true",
                                 securityContext={"readOnlyRootFilesystem": True},
                                 volumeMounts=[{"name": "v", "mountPath": "/v"}]),
                       volumes=[{"name": "v"}]) == ["touch: /tmp/file: Read-only file system"]


def test_privilege_escalation(case):
    script = "awk '/^NoNewPrivs/ {print $2}' /proc/self/status"
    pod = case.once(container(script), container(
        script, "denied", securityContext={"allowPrivilegeEscalation": False}))
    assert pod.output() + pod.output("denied") == ["0", "1"]


def test_seccomp_profiles(case):
    script = "unshare -U true 2>/dev/null && echo allowed || echo denied"
    pod = case.once(container(script), container(script, "free", securityContext={
        "seccompProfile": {"type": "Unconfined"}}),
        securityContext={"seccompProfile": {"type": "RuntimeDefault"}})
    assert pod.output() + pod.output("free") == ["denied", "allowed"]
    assert case.output(container(script), name="unset") == ["allowed"]


def test_safe_sysctls_are_set(case):
    sysctls = {"kernel.shm_rmid_forced": "1", "net.ipv4.ip_local_port_range": "40000 41000"}
    lines = case.output(container(f"sysctl -n {' '.join(sysctls)}"), securityContext={
        "sysctls": [{"name": name, "value": value} for name, value in sysctls.items()]})
    assert [" ".join(line.split()) for line in lines] == list(sysctls.values())


def test_an_unsafe_sysctl_fails_the_pod(case):
    pod = case.start(securityContext={"sysctls": [{"name": "net.core.somaxconn", "value": "99"}]})
    status = pod.phase("Failed")["status"]
    assert status["reason"] == "SysctlForbidden"
    assert "net.core.somaxconn" in status["message"]


def namespaces(case, **spec):
    """Of two containers: the kinds that they share, and those that are the machine's own."""
    script = "for kind in ipc net pid; do readlink /proc/self/ns/$kind; done"
    # Both must run at once, since the kernel gives an ended namespace's number to the next.
    pod = case.start(container(), container(name="other"), **spec)
    pod.ready()
    first, second = (set(pod.run(script, name).split()) for name in ("main", "other"))
    machine = {os.readlink(f"/proc/self/ns/{kind}") for kind in ("ipc", "pid")}
    return [sorted(link[:3] for link in first & others) for others in (second, machine)]


def test_containers_share_network_and_ipc_with_each_other_only(case):
    assert namespaces(case) == [["ipc", "net"], []]


@pytest.mark.parametrize("field, expected", [
    ("hostPID", [["ipc", "net", "pid"], ["pid"]]), ("hostIPC", [["ipc", "net"], ["ipc"]])],
    ids=["pid", "ipc"])
def test_a_namespace_of_the_host(case, field, expected):
    assert namespaces(case, **{field: True}) == expected


def test_a_shared_process_namespace(case):
    pod = case.once(container("exec sleep 4321", "other"), container(
        "until ps | grep -q 'sleep 432[1]'; do sleep 0.5; done; test $$$$ != 1"),
        shareProcessNamespace=True)
    assert pod.terminated()["exitCode"] == 0


def test_the_hosts_network(case):
    pod = case.start(hostNetwork=True)
    assert pod.ready()["status"]["podIP"] == case.node_address
    assert pod.run("hostname") == f"{case.node_name}\n"
    assert f"inet {case.node_address}/" in pod.run("ip address")


def test_a_read_only_mount_leaves_the_mounts_beneath_it_as_they_are(case):
    script = "grep -E ' /host(/pts)? ' /proc/mounts | awk '{print $2, substr($4, 1, 2)}'"
    lines = case.output(
        container(script, volumeMounts=[{"name": "dev", "mountPath": "/host", "readOnly": True}]),
        volumes=[{"name": "dev", "hostPath": {"path": "/dev"}}])
    assert set(lines) == {"/host ro", "/host/pts rw"}
