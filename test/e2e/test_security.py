"""The security contexts that depend on the node: its profiles, its flags and its cgroup driver."""

import json

import pytest

from cluster import Cluster, Process, minion_status, wait_for
from containment import DRIVERS, held_in, running
from pods import UNTIL_STOPPED, container, pod

NO_MKDIR = {"defaultAction": "SCMP_ACT_ALLOW",
            "syscalls": [{"names": ["mkdir", "mkdirat"], "action": "SCMP_ACT_ERRNO"}]}


@pytest.fixture(scope="module")
def minion(cluster_host, tmp_path_factory):
    """Runs the static pods in its `manifests`, on systemd's cgroup driver where there is one."""
    manifests, profiles = tmp_path_factory.mktemp("manifests"), tmp_path_factory.mktemp("profiles")
    (profiles / "no-mkdir.json").write_text(json.dumps(NO_MKDIR, indent=2))
    with Cluster() as cluster:
        node = cluster.add_node()
        node.start_docker(cgroup_driver=DRIVERS[-1])
        minion = cluster.start_minion(
            node, "--run-proxy=false", f"--static-pods-config={manifests}", "--allow-privileged",
            "--seccomp-default", f"--seccomp-profile-root={profiles}")
        minion.manifests = manifests
        yield minion


def start(minion, name, *containers, **spec):
    """Returns Docker's description of each container, once all run."""
    (minion.manifests / f"{name}.json").write_text(json.dumps(pod(name, *containers, **spec)))
    return [running(minion.node, each["name"]) for each in containers]


def shell(minion, started, script):
    return minion.node.docker.shell(started["Id"], script)


def test_seccomp_profiles_come_from_the_node(minion):
    def profile(**fields):
        return {"seccompProfile": fields}

    default, free, local = start(
        minion, "seccomp", container(name="default"),
        container(name="free", securityContext=profile(type="Unconfined")),
        container(name="local", securityContext=profile(type="Localhost",
                                                        localhostProfile="no-mkdir.json")))
    script = "grep Seccomp: /proc/1/status | cut -f2; mkdir /tmp/new 2>/dev/null && echo made"
    assert [shell(minion, each, script).split() for each in (default, free, local)] == [
        ["2", "made"], ["0", "made"], ["2"]]


def test_in_a_shared_process_namespace_orphans_are_reaped_and_end_with_their_container(minion):
    parent, watcher = start(
        minion, "shared", container(f"(sleep 1111 &); (sleep 2222 &); {UNTIL_STOPPED}", "parent"),
        container(name="watcher"), shareProcessNamespace=True, restartPolicy="Never")

    def find(seconds):
        script = f"ps -o pid,args | awk '$3 == {seconds} {{print $1}}'"
        return shell(minion, watcher, script).strip()

    first, second = (wait_for("an orphan", lambda: find(seconds)) for seconds in (1111, 2222))
    assert shell(minion, watcher, "cat /proc/1/comm") == "pause\n"
    shell(minion, watcher, f"kill {first}")
    wait_for("it to be reaped", lambda: not shell(minion, watcher, f"ls /proc | grep -x {first}"))
    Process.find(parent["State"]["Pid"]).kill()
    wait_for("the other to end", lambda: not shell(minion, watcher, f"ls /proc | grep -x {second}"))


@pytest.mark.vm
def test_a_privileged_container_has_the_hosts_devices_and_is_still_contained(minion):
    mighty, plain = start(
        minion, "privileged", container(name="mighty", securityContext={"privileged": True}),
        container(name="plain", volumeMounts=[{"name": "work", "mountPath": "/w", "subPath": "a"}]),
        volumes=[{"name": "work", "emptyDir": {"medium": "Memory"}}])
    script = ("exec 2>/dev/null; mount -t tmpfs none /tmp && echo mounted; "
              "head -c1 /dev/vda >/dev/null && echo read; stat -fc %T /w")
    assert shell(minion, mighty, script).split() == ["mounted", "read"]
    assert shell(minion, plain, script).split() == ["tmpfs"]
    assert held_in(mighty, minion.cgroup)


@pytest.mark.vm
def test_an_app_armor_profile_of_the_node_confines_a_container(minion, tmp_path):
    profile = tmp_path / "profile"
    profile.write_text("profile no-tmp flags=(attach_disconnected) "
                       "{ file, capability, network, signal, deny /tmp/** w, }")
    minion.node.run("apparmor_parser", "--replace", profile)
    kinds = {"usual": {"type": "RuntimeDefault"}, "free": {"type": "Unconfined"},
             "local": {"type": "Localhost", "localhostProfile": "no-tmp"}}
    started = start(minion, "armoured", *(container(name=name, securityContext={
        "appArmorProfile": kind}) for name, kind in kinds.items()))
    script = "cat /proc/1/attr/current; touch /tmp/new 2>/dev/null && echo wrote"
    assert [shell(minion, each, script).splitlines() for each in started] == [
        ["docker-default (enforce)", "wrote"], ["unconfined", "wrote"], ["no-tmp (enforce)"]]


def test_a_hostname_override_and_a_read_only_tree_that_leaves_no_mount_on_the_host(minion):
    [started] = start(minion, "tree", container(name="tree", volumeMounts=[
        {"name": "dev", "mountPath": "/d", "readOnly": True, "recursiveReadOnly": "Enabled"}]),
        volumes=[{"name": "dev", "hostPath": {"path": "/dev"}}], hostnameOverride="a.b.test")
    assert shell(minion, started, "hostname; touch /d/shm/minion-test").splitlines() == [
        "a.b.test", "touch: /d/shm/minion-test: Read-only file system"]
    wait_for("the host's copy to go", lambda: minion.node.run("cat", "/proc/mounts").stdout,
             until=lambda mounts: "/mounts/tree." not in mounts)


def test_read_only_trees_do_not_multiply_or_stay_when_a_container_cannot_be_made(minion):
    def tree(path, name="runtime", **fields):
        return {"name": name, "mountPath": path, "readOnly": True, "recursiveReadOnly": "Enabled",
                **fields}

    volumes = [{"name": "runtime", "hostPath": {"path": str(minion.node.runtime_dir)}},
               {"name": "facts", "downwardAPI": {}}, {"name": "work"}]
    (minion.manifests / "unmade.json").write_text(json.dumps(pod("unmade", container(
        name="unmade", volumeMounts=[tree("/a"), tree("/b", subPathExpr="$(UNSET)")]),
        volumes=volumes)))
    # Each copy is of the directory that holds the copies.
    [started] = start(minion, "trees", container(name="trees", volumeMounts=[
        tree("/a"), tree("/b"), tree("/facts", "facts"),
        {"name": "work", "mountPath": "/facts/work"}]), volumes=volumes)
    assert shell(minion, started, "grep -c tree/source /proc/mounts; touch /facts/work/a") == "0\n"
    wait_for("the other to have failed", lambda: str(minion_status(minion.node)),
             until=lambda status: "CreateContainerConfigError" in status)
    wait_for("the host's copies to go", lambda: minion.node.run("cat", "/proc/mounts").stdout,
             until=lambda mounts: ".tree" not in mounts)
