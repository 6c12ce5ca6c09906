"""A pod that its node refuses holds no Mesos task, and starts once the node accepts it."""

from cluster import minion_status, wait_for
from cluster.upgrades import release, roll
from pods import container, pod, wait_for_event, wait_until_ready, wait_until_waiting

GIT_REPO = [{"name": "remote", "gitRepo": {"repository": "git.test"}}]


def test_a_refused_pod_gives_its_task_back_until_a_roll_lets_it_run(new_cluster):
    cluster = new_cluster
    cluster.start_infrastructure(agents=1)
    cluster.start_scheduler()
    kube = cluster.control_plane.new_namespace()

    def pod_tasks(key):
        return sorted((task["name"].split(".")[0], task["state"])
                      for framework in cluster.master.state()["frameworks"]
                      for task in framework[key] if task["id"].startswith("pod."))

    def wait_until_refused(**times):
        failed = [(name, "TASK_FAILED") for name in sorted(times) for _ in range(times[name])]
        wait_for("their tasks to end", lambda: pod_tasks("completed_tasks"),
                 until=lambda tasks: tasks == failed)

    kube.create(pod("fine"))
    kube.create(pod("remote", volumes=GIT_REPO, restartPolicy="Never"))
    # The image is absent, so that no privileged container is really made.
    kube.create(pod("mighty", container(image="minion.test/absent:1", imagePullPolicy="Never",
                                        securityContext={"privileged": True})))
    wait_until_ready(kube, "fine")
    assert "spec.volumes[0].gitRepo" in wait_for_event(kube, "remote", "Unsupported")["message"]
    wait_until_waiting(kube, "mighty", "Unsupported")
    wait_until_refused(mighty=1, remote=1)
    assert [name for name, _ in pod_tasks("tasks")] == ["fine"]

    # A new scheduler tries each of them once, and again when the node has its new revision.
    release(cluster.scheduler, "--allow-privileged")
    wait_until_refused(mighty=2, remote=2)
    assert roll(cluster).returncode == 0
    wait_until_waiting(kube, "mighty", "ErrImageNeverPull")
    wait_until_refused(mighty=2, remote=3)
    wait_for("only the accepted pods to have tasks", lambda: pod_tasks("tasks"),
             until=lambda tasks: [name for name, _ in tasks] == ["fine", "mighty"])
    status = kube.get("pods", "remote")["status"]
    assert (status["phase"], status["reason"]) == ("Pending", "Unsupported")
    for name in ("fine", "mighty"):
        kube.delete("pods", name, grace=1)
        kube.wait_until_gone("pods", name)
    wait_for("their tasks to end", lambda: pod_tasks("tasks"), until=lambda tasks: not tasks)
    cluster.hub.run(*cluster.scheduler.command_line(
        "kamikaze", f"--kubeconfig={cluster.control_plane.admin.kubeconfig}"))
    wait_for("the minion to end", lambda: minion_status(cluster.nodes[0]),
             until=lambda minions: not minions)
    kube.delete("pods", "remote")
    kube.wait_until_gone("pods", "remote")
