"""etcd is restored from an older snapshot, while Minion and the pods keep running."""

import contextlib
import os
import signal

import pytest

from cluster import is_ready, minion_status, wait_for
from pods import container, container_id, docker_containers, pod, wait_until_ready
from scheduling import create_pod, task_id, tasks_of, timed

WEB = {"ports": [{"containerPort": 8080}]}
STALE_CACHE = "restart every kube-apiserver"


@pytest.fixture
def cluster(new_cluster):
    new_cluster.start_infrastructure(agents=1)
    new_cluster.start_scheduler()
    return new_cluster


def create_service(kube, name):
    return kube.create({"apiVersion": "v1", "kind": "Service", "metadata": {"name": name},
                        "spec": {"selector": {"app": "web"}, "ports": [{"port": 80,
                                                                        "targetPort": 8080}]}})


def served(node):
    [instance] = minion_status(node)
    return {each["name"] for each in instance["proxy"]["services"] if each["backends"]}


def problems(cluster):
    """The problems that the node and the scheduler report."""
    [instance] = minion_status(cluster.nodes[0])
    health = cluster.hub.http(f"{cluster.scheduler.url}/healthz", check=False)
    return instance["problems"], "" if health.status == 200 else health.text


@contextlib.contextmanager
def stopped(cluster):
    """Stops all of Minion's processes with SIGSTOP, as a long backoff would."""
    [instance] = minion_status(cluster.nodes[0])
    pids = [cluster.scheduler.pid, instance["pid"],
            *(process["pid"] for process in instance["processes"])]
    for pid in pids:
        os.kill(pid, signal.SIGSTOP)
    yield
    for pid in reversed(pids):
        os.kill(pid, signal.SIGCONT)


def wait_until_removed(cluster, ghost):
    wait_for("the containers and the task of a pod that no longer exists to go",
             lambda: docker_containers(cluster.nodes[0], ghost) + tasks_of(cluster, ghost),
             until=lambda left: not left)


@pytest.mark.parametrize("overtaken", [False, pytest.param(True, marks=pytest.mark.full)],
                         ids=["behind", "overtaken"])
def test_every_part_converges_on_the_restored_state(cluster, tmp_path, overtaken):
    """If `overtaken`, etcd is past the lost revisions before Minion sees it again."""
    control, [node] = cluster.control_plane, cluster.nodes
    kube = control.admin
    create_pod(kube, "kept", WEB, labels={"app": "web"})
    create_pod(kube, "deleted-since")
    create_pod(kube, "bound-since", nodeSelector={"since": "yes"})
    kube.create(pod("ended-since", container("true"), nodeSelector={"since": "yes"},
                    restartPolicy="Never"))
    kube.create(pod("ready-since", container(
        readinessProbe={"exec": {"command": ["ls", "/ready"]}, "periodSeconds": 1})))
    kept, deleted = wait_until_ready(kube, "kept"), wait_until_ready(kube, "deleted-since")
    kube.wait_for_phase("ready-since")
    control.save_etcd(tmp_path / "snapshot")

    control.advance_etcd(600)
    kube.kubectl("exec", "ready-since", "--", "touch", "/ready")
    kube.delete("pods", "deleted-since")
    kube.patch("nodes", node.name, {"metadata": {"labels": {"since": "yes"}}})
    create_pod(kube, "ghost")
    create_service(kube, "ghost")
    ghost, ready = wait_until_ready(kube, "ghost"), wait_until_ready(kube, "ready-since")
    bound = wait_until_ready(kube, "bound-since")
    kube.wait_for_phase("ended-since", "Succeeded")
    kube.wait_until_gone("pods", "deleted-since")
    wait_for("the proxy to serve the Service", lambda: "ghost" in served(node))

    control.controller_manager.kill()
    control.api_server.kill()
    wait_for("the outage to be reported", lambda: problems(cluster), until=all)
    control.restore_etcd(tmp_path / "snapshot")
    with stopped(cluster) if overtaken else contextlib.nullcontext():
        control.api_server.start()
        control.advance_etcd(1000 if overtaken else 0)
    control.controller_manager.start(wait=False)

    with timed("from then until all has converged"):
        create_pod(kube, "new")
        create_service(kube, "new")
        wait_until_ready(kube, "new")
        wait_until_removed(cluster, ghost)
        wait_for("the proxy to follow", lambda: served(node) & {"ghost", "new"},
                 until=lambda names: names == {"new"})
        assert container_id(wait_until_ready(kube, "ready-since")) == container_id(ready)
        wait_for("the deleted pod to run again", lambda: kube.get("pods", "deleted-since"),
                 until=lambda now: is_ready(now) and container_id(now) != container_id(deleted))
        kube.patch("nodes", node.name, {"metadata": {"labels": {"since": "yes"}}})
        assert task_id(wait_until_ready(kube, "bound-since")) != task_id(bound)
        kube.wait_for_phase("ended-since", "Succeeded")
        wait_for("health", lambda: problems(cluster), until=lambda found: not any(found))
    now = wait_until_ready(kube, "kept")
    assert (task_id(now), container_id(now)) == (task_id(kept), container_id(kept))


@pytest.mark.full
def test_an_api_server_that_was_not_restarted_is_reported_and_worked_round(cluster, tmp_path):
    control, kube = cluster.control_plane, cluster.control_plane.admin
    create_pod(kube, "kept")
    kept = wait_until_ready(kube, "kept")
    control.save_etcd(tmp_path / "snapshot")
    control.advance_etcd(3000)
    create_pod(kube, "ghost")
    ghost = wait_until_ready(kube, "ghost")

    control.restore_etcd(tmp_path / "snapshot")
    with timed("until the node and the scheduler have named the remedy"):
        wait_for("the remedy", lambda: problems(cluster),
                 until=lambda found: all(STALE_CACHE in str(each) for each in found))
    wait_until_removed(cluster, ghost)

    control.api_server.kill()
    control.api_server.start()
    create_pod(kube, "new")
    wait_until_ready(kube, "new")
    wait_for("health", lambda: problems(cluster), until=lambda found: not any(found))
    assert container_id(wait_until_ready(kube, "kept")) == container_id(kept)
