"""What pods leave in Docker and on disk, without Mesos. What users see is in behaviour/."""

import pytest

from cluster import is_ready, minion_status, wait_for
from pods import (IGNORING_TERM, UNTIL_STOPPED, container, container_id, container_status,
                  docker_containers, pod, wait_for_event, wait_until_ready, wait_until_waiting)


@pytest.fixture
def run(node, kube):
    return lambda *containers, name="test", **spec: kube.create(
        pod(name, *containers, nodeName=node.name, **spec))


def test_the_service_account_token_stays_off_the_disk(run, node, kube, minion):
    run()
    code, token = node.docker.exec(container_id(wait_until_ready(kube, "test")), "cat",
                                   "/var/run/secrets/kubernetes.io/serviceaccount/token")
    assert code == 0, token
    on_disk = [path for path in minion.root_dir.rglob("*") if path.is_file()]
    assert on_disk and not any(token.encode() in path.read_bytes() for path in on_disk)


def test_only_the_last_two_runs_of_a_container_are_kept(run, node, kube):
    seen = run(container("exit 1"))
    wait_for("the first of three runs to go", lambda: [
        found["Labels"]["minion.attempt"] for found in docker_containers(node, seen, "main")],
        until=lambda attempts: len(attempts) == 2 and "0" not in attempts)


@pytest.mark.smoke
def test_deletion_is_graceful_and_leaves_nothing(run, node, kube, minion, tmp_path):
    script = "trap 'sleep 1; echo saved >/out/state; exit 0' TERM; touch /out/up; " \
             "while :; do sleep 3600 & wait; done"
    polite = run(container(script, volumeMounts=[{"name": "out", "mountPath": "/out"}]),
                 name="polite", terminationGracePeriodSeconds=3600,
                 volumes=[{"name": "out", "hostPath": {"path": str(tmp_path)}}])
    stubborn = run(container(IGNORING_TERM), name="stubborn", terminationGracePeriodSeconds=1)
    wait_for("the trap to be set", (tmp_path / "up").exists)
    wait_until_ready(kube, "stubborn")

    kube.kubectl("delete", "pods", "polite", "stubborn")
    assert (tmp_path / "state").read_text() == "saved\n"
    for gone in (polite, stubborn):
        assert not docker_containers(node, gone)
        uid = gone["metadata"]["uid"]
        assert not [*minion.root_dir.rglob(uid), *node.runtime_dir.rglob(uid)]


def test_a_shorter_grace_period_cuts_a_deletion_short(run, node, kube):
    seen = run(container(IGNORING_TERM), terminationGracePeriodSeconds=3600)
    wait_until_ready(kube, "test")
    kube.delete("pods", "test")
    wait_for_event(kube, "test", "Killing")
    kube.delete("pods", "test", grace=0)
    wait_for("its containers to go", lambda: docker_containers(node, seen), until=lambda c: not c)


def test_what_cannot_be_honoured_is_refused_by_name(run, node, kube):
    seen = run(container(volumeMounts=[{"name": "remote", "mountPath": "/remote"}]),
               volumes=[{"name": "remote", "gitRepo": {"repository": "git.test"}}])
    assert "spec.volumes[0].gitRepo" in wait_for_event(kube, "test", "Unsupported")["message"]
    wait_until_waiting(kube, "test", "Unsupported")
    assert not docker_containers(node, seen)


def test_a_lost_sandbox_is_made_again(run, node, kube):
    # The container exits with 0 when it is stopped, which must not count as having finished.
    seen = run(container(UNTIL_STOPPED), restartPolicy="OnFailure")
    wait_until_ready(kube, "test")
    [sandbox] = docker_containers(node, seen, "POD")
    node.docker.request("POST", f"/containers/{sandbox['Id']}/kill")
    wait_for("the container to run again", lambda: kube.get("pods", "test"),
             until=lambda now: is_ready(now) and container_status(now)["restartCount"] == 1)
    [successor] = docker_containers(node, seen, "POD", stopped=False)
    assert successor["Id"] != sandbox["Id"]


def test_a_restart_of_the_minion_harms_no_pod(run, node, kube, minion):
    run(name="stays")
    doomed = run(container(IGNORING_TERM), name="goes", terminationGracePeriodSeconds=3600)
    before = wait_until_ready(kube, "stays")
    wait_until_ready(kube, "goes")

    assert minion.stop() == 0
    kube.delete("pods", "goes", grace=0)
    minion.start()
    wait_for("the deleted pod to be removed", lambda: docker_containers(node, doomed),
             until=lambda left: not left)
    wait_for("the other to be shown", lambda: minion_status(node)[0]["pods"],
             until=lambda pods: [(p["name"], p["phase"]) for p in pods] == [("stays", "Running")])
    after = kube.get("pods", "stays")
    assert after["metadata"]["resourceVersion"] == before["metadata"]["resourceVersion"]
    assert node.docker.inspect(container_id(after))["State"]["Running"]
