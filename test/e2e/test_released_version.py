"""Pods that the last release runs, through an upgrade to the present programs."""

import base64
import json
from pathlib import Path

import pytest

from cluster import Process, binary, is_ready, minion_status, wait_for
from cluster.release import released_binary
from cluster.upgrades import another_program, roll
from container_logs import LogFiles
from pod_files import DATA, diarist, logs, wait_for_logs, wait_for_runs
from pods import (UNTIL_STOPPED, container, container_id, container_status, pod,
                  wait_until_ready)
from scheduling import HOSTNAME, PREFIX, controller, executor_on, task_id, tasks_of

pytestmark = pytest.mark.full

OLD, NEW = "agent-1", "agent-2"
HOST_PORT = 31080
SERVE = "trap 'exit 0' TERM; httpd -f -p 8080 -h /www & wait"
CONFIG_VOLUMES = [{"name": "colour", "configMap": {"name": "colour"}},
                  {"name": "word", "secret": {"secretName": "word"}}]
CONFIG_MOUNTS = [{"name": "colour", "mountPath": "/www/colour"},
                 {"name": "word", "mountPath": "/www/word"}]


def create_config(kube):
    for kind, name, value in (("ConfigMap", "colour", "red"),
                              ("Secret", "word", base64.b64encode(b"hush").decode())):
        kube.create({"apiVersion": "v1", "kind": kind, "metadata": {"name": name},
                     "data": {"value": value}})


def create_service(kube, name):
    """Returns its URL. It selects the pods whose label `app` is its name."""
    service = kube.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
                           "spec": {"selector": {"app": name}, "ports": [{"port": 8080}]}})
    return f"http://{service['spec']['clusterIP']}:8080"


def web_server(name, host_port=0, **spec):
    """Serves the ConfigMap and the Secret. Without a host port, the scheduler assigns it one."""
    ports = [{"name": "http", "containerPort": 8080, "hostPort": host_port}]
    return pod(name, container(SERVE, ports=ports, volumeMounts=CONFIG_MOUNTS),
               metadata={"labels": {"app": name}}, volumes=CONFIG_VOLUMES, **spec)


def wait_until_served(host, url, colour="red"):
    wait_for(f"{url} to answer on {host.name}",
             lambda: [host.http(f"{url}/{name}/value", timeout=2).text
                      for name in ("colour", "word")],
             until=lambda texts: texts == [colour, "hush"])


def paint(kube, colour):
    kube.patch("configmaps", "colour", {"data": {"value": colour}})


def container_processes(node):
    """The first process of each running container, by the container's id."""
    ids = [each["Id"] for each in node.docker.containers(stopped=False)]
    return {each: Process.find(node.docker.inspect(each)["State"]["Pid"]) for each in ids}


def assert_still_run(node, processes):
    now = container_processes(node)
    assert {each: now.get(each) for each in processes} == processes


def assert_minion_is(node, program):
    [instance] = minion_status(node)
    is_same = Path(f"/proc/{instance['pid']}/exe").read_bytes() == program.read_bytes()
    assert is_same, f"the minion on {node.name} is not {program}"


def our_annotations(manifest):
    return {key: value for key, value in manifest["metadata"].get("annotations", {}).items()
            if key.startswith(PREFIX)}


def describe_pods(kube, names):
    """What an upgrade must leave as it is."""
    def describe(seen):
        # Each new executor takes a static pod's startTime from its oldest container.
        is_static = PREFIX + "staticPodFilename" in our_annotations(seen)
        started = None if is_static else seen["status"]["startTime"]
        return (seen["metadata"]["uid"], our_annotations(seen), seen["status"]["phase"],
                is_ready(seen), started, seen["status"].get("podIP"),
                [(each["containerID"], each["restartCount"], each["state"], each["lastState"])
                 for kind in ("initContainerStatuses", "containerStatuses")
                 for each in seen["status"].get(kind, [])])

    return {name: describe(kube.get("pods", name)) for name in names}


def run_to_its_end(kube, name, **spec):
    kube.create(pod(name, container("echo done"), restartPolicy="Never", **spec))
    return kube.wait_for_phase(name, "Succeeded")


def outdated(kube):
    return [node["metadata"]["name"] for node in kube.list("nodes", labels=PREFIX + "outdated")]


def on(node):
    return {"nodeSelector": {HOSTNAME: node}}


def test_under_mesos(new_cluster, tmp_path):
    cluster = new_cluster
    cluster.start_infrastructure(agents=1)
    (tmp_path / "static.json").write_text(json.dumps(pod("static")))
    cluster.start_scheduler(f"--static-pods-config={tmp_path}",
                            program=released_binary("minion-scheduler"))
    kube = cluster.control_plane.admin
    create_config(kube)
    url = create_service(kube, "web")
    for manifest in (web_server("web"), web_server("fixed", HOST_PORT), diarist("diarist")):
        kube.create(manifest)
    finished = run_to_its_end(kube, "finished")
    wait_for("its task to end", lambda: not tasks_of(cluster, finished))
    wait_for_runs(kube, "diarist", 1)
    for name in ("web", "fixed", f"static-{OLD}"):
        wait_until_ready(kube, name)
    old = cluster.node(OLD)
    wait_until_served(old, url)
    assert_minion_is(old, released_binary("minion"))

    names = ["web", "fixed", "diarist", "finished", f"static-{OLD}"]
    pods, processes = describe_pods(kube, names), container_processes(old)
    assert len(processes) == 8
    replace_the_scheduler(cluster, kube)
    run_old_and_new_minions_side_by_side(cluster, kube, url)
    assert describe_pods(kube, names) == pods
    assert_still_run(old, processes)
    assert logs(kube, "finished") == "done\n"
    assert kube.kubectl("exec", "diarist", "--", "cat", "/data/diary").stdout == "init\nmain\n"
    wait_until_served(cluster.hub, f"http://{old.address}:{HOST_PORT}", "blue")

    roll_the_old_minion(cluster, kube, url)

    # From now on its pods stay.
    kube.create(web_server("later", **on(OLD)))
    wait_until_ready(kube, "later")
    wait_for("the replica to go", lambda: len(container_processes(old)) == 4)
    processes, program = container_processes(old), another_program(cluster.directory)
    cluster.scheduler.restart(f"--minion-path={program}")
    assert roll(cluster).returncode == 0
    assert_minion_is(old, program)
    assert_still_run(old, processes)


def replace_the_scheduler(cluster, kube):
    """The new one takes over the framework, the Node, the executor and the tasks."""
    def describe():
        [framework] = cluster.master.frameworks()
        node = kube.get("nodes", OLD)
        return {"framework": framework["framework_info"]["id"],
                "executor": executor_on(cluster, OLD),
                "node": (node["metadata"]["uid"], node["spec"], is_ready(node)),
                "tasks": {task["task_id"]["value"]: task["state"]
                          for task in cluster.master.tasks()}}

    before = wait_for("three tasks to run", describe,
                      until=lambda seen: list(seen["tasks"].values()) == ["TASK_RUNNING"] * 3)
    annotations = our_annotations(kube.get("nodes", OLD))
    assert annotations[PREFIX + "slaveId"] == cluster.agents[OLD].id and not outdated(kube)
    cluster.scheduler.stop()
    cluster.scheduler.command[0] = str(binary("minion-scheduler"))
    cluster.scheduler.start()
    wait_for("the old minion to be outdated", lambda: outdated(kube) == [OLD])
    assert describe() == before
    assert our_annotations(kube.get("nodes", OLD)).items() >= annotations.items()


def run_old_and_new_minions_side_by_side(cluster, kube, url):
    """Both take new pods, and each reaches a Service whose pod the other runs."""
    old, new = cluster.node(OLD), cluster.add_node()
    new.start_docker()
    cluster.start_agent(new)
    for name in (OLD, NEW):
        kube.create(web_server(f"on-{name}", **on(name)))
    for name, client in ((OLD, new), (NEW, old)):
        wait_until_ready(kube, f"on-{name}")
        wait_until_served(client, create_service(kube, f"on-{name}"))
    assert_minion_is(old, released_binary("minion"))
    assert_minion_is(new, binary("minion"))
    assert outdated(kube) == [OLD]

    # The new scheduler knows that the old one's task holds this port.
    kube.create(web_server("rival", HOST_PORT))
    assert wait_until_ready(kube, "rival")["spec"]["nodeName"] == NEW
    paint(kube, "blue")
    for node in (old, new):
        wait_until_served(node, url, "blue")

    for name in (f"on-{OLD}", "rival"):
        deleted = kube.delete("pods", name)
        kube.wait_until_gone("pods", name)
        wait_for("its task to end", lambda: not tasks_of(cluster, deleted))


def roll_the_old_minion(cluster, kube, url):
    """It cannot be replaced under its pods, so they are evicted. The new minion is left alone."""
    old, new = cluster.node(OLD), cluster.node(NEW)
    wait_until_ready(kube, f"static-{NEW}")
    evicted, spared = container_processes(old), container_processes(new)
    with controller(kube, "Deployment", "web", web_server("web", **on(OLD))["spec"]) as replicas:
        def ready_replicas():
            return [task_id(each) for each in replicas()
                    if is_ready(each) and "ownerReferences" in each["metadata"]]

        [first] = wait_for("a replica", ready_replicas)
        assert roll(cluster, "--dry-run", "--force").stdout.splitlines()[1:] == [
            f"{OLD}: by eviction, because its minion is too old to be upgraded in place",
            f"{NEW}: up to date"]
        rolled = roll(cluster, "--force")
        assert rolled.returncode == 0, rolled.stdout + rolled.stderr
        assert rolled.stdout.splitlines()[-2:] == [f"[1/1] {OLD}: up to date",
                                                   "Every node is up to date."]
        assert_minion_is(old, binary("minion"))
        assert not any(process.alive for process in evicted.values())
        assert [name for name in ("web", "fixed", "diarist") if kube.find("pods", name)] == []
        assert not outdated(kube)
        wait_for("another replica", ready_replicas, until=lambda ids: ids and first not in ids)
        wait_for("the static pod to run again", lambda: kube.get("pods", f"static-{OLD}"),
                 until=lambda seen: is_ready(seen) and container_id(seen) not in evicted)
        for node in (old, new):
            wait_until_served(node, url, "blue")
    assert_still_run(new, spared)


def patient(name, **spec):
    """Its first run fails. Its hook and its startup probe each note every call in /data/calls."""
    def noting(word):
        return {"exec": {"command": ["sh", "-c", f"echo {word} >>/data/calls"]}}

    script = ("echo run >>/data/runs; cat /data/runs; "
              "until grep -qs probe /data/calls; do sleep 0.1; done; "
              f"[ $(wc -l </data/runs) != 1 ] || exit 3; {UNTIL_STOPPED}")
    timing = {"periodSeconds": 1, "timeoutSeconds": 60}
    main = container(
        script, lifecycle={"postStart": noting("hook")}, startupProbe={**noting("probe"), **timing},
        readinessProbe={"exec": {"command": ["test", "!", "-e", "/data/ill"]}, **timing}, **DATA)
    return pod(name, main, volumes=[{"name": "data", "emptyDir": {}}], **spec)


def wait_for_attempt(kube, name, restarts):
    return wait_for(f"{name} to be ready after {restarts} restarts", lambda: kube.get("pods", name),
                    until=lambda seen: is_ready(seen)
                    and container_status(seen)["restartCount"] == restarts)


def test_without_mesos(new_cluster, tmp_path):
    cluster = new_cluster
    kube = cluster.start_control_plane().admin
    node = cluster.add_node()
    node.start_docker()
    manifest = tmp_path / "static.json"
    manifest.write_text(json.dumps(patient("static")))
    minion = cluster.start_minion(node, f"--static-pods-config={tmp_path}",
                                  "--max-restart-delay=1s", joined=True,
                                  program=released_binary("minion"))
    create_config(kube)
    url = create_service(kube, "web")
    here = {"nodeName": node.name}
    for each in (web_server("web", HOST_PORT, **here), patient("patient", **here),
                 diarist("diarist", **here)):
        kube.create(each)
    run_to_its_end(kube, "finished", **here)
    wait_for_runs(kube, "diarist", 1)
    patients = {name: container_id(wait_for_attempt(kube, name, 1))
                for name in ("patient", f"static-{node.name}")}
    wait_until_served(node, url)
    assert_minion_is(node, released_binary("minion"))

    def calls():
        return [node.docker.exec(each, "cat", "/data/calls") for each in patients.values()]

    names = ["web", "diarist", "finished", *patients]
    pods, processes = describe_pods(kube, names), container_processes(node)
    assert len(processes) == 8 and calls() == [(0, "hook\nprobe\n" * 2)] * 2
    assert minion.stop() == 0
    # From here on, only static-pods.state says what the static pod is.
    manifest.write_text("{")
    minion.command[0] = str(binary("minion"))
    minion.start()
    assert_minion_is(node, binary("minion"))

    # Each pod shows that the new minion has taken it over, before anything is compared.
    paint(kube, "blue")
    for address in (url, f"http://{node.address}:{HOST_PORT}"):
        wait_until_served(node, address, "blue")
    for name, each in patients.items():
        node.docker.exec(each, "touch", "/data/ill")
        wait_for(f"{name} to fail its probe", lambda: not is_ready(kube.get("pods", name)))
        node.docker.exec(each, "rm", "/data/ill")
        wait_until_ready(kube, name)
    assert describe_pods(kube, names) == pods
    assert container_processes(node) == processes
    assert calls() == [(0, "hook\nprobe\n" * 2)] * 2
    assert (logs(kube, "finished"), logs(kube, "diarist")) == ("done\n", "init\nmain\n")
    wait_for("the old container's log to be copied",
             LogFiles(node, kube.get("pods", "diarist")).lines, until=["init", "main"].__eq__)

    # The new minion counts on from the old one's restarts, and mounts the same volumes.
    for name, each in patients.items():
        assert (logs(kube, name), logs(kube, name, "--previous")) == ("run\n" * 2, "run\n")
        processes[each].kill()
        wait_for_attempt(kube, name, 2)
        wait_for_logs(kube, name, "run\n" * 3)
        assert logs(kube, name, "--previous") == "run\n" * 2

    manifest.unlink()
    for name in ("web", "diarist", "finished", "patient"):
        kube.delete("pods", name)
    wait_for("nothing to be left",
             lambda: node.docker.containers() + list(minion.root_dir.glob("pods/*")),
             until=lambda left: not left)
