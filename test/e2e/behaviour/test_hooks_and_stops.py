"""postStart, preStop, grace periods and the order in which containers stop."""

from pods import IGNORING_TERM, container, container_status

from .case import KEPT, idle_after, mounted, seconds_between, shell, volume
from .testbed import STOP_SIGNAL_IMAGE

# A container is ready only once its trap is set.
TRAPPED = {"readinessProbe": {**shell("test -e /tmp/trapped"), "periodSeconds": 1}}
TERMINATION_LOG = "/dev/termination-log"


def stopping_with(on_term, name="main", first=":", **fields):
    return container(idle_after(f"{first}; touch /tmp/trapped", on_term), name, **TRAPPED, **fields)


def stopped(case, *containers, grace=3600, **spec):
    """Starts a pod and deletes it. Returns it, and the time of the deletion."""
    pod = case.start(*containers, metadata=KEPT, terminationGracePeriodSeconds=grace, **spec)
    pod.ready()
    return pod, pod.delete()["metadata"]["deletionTimestamp"]


def test_a_post_start_hook_runs_before_the_container_counts_as_running(case):
    pod = case.start(container(lifecycle={"postStart": shell("sleep 3; echo hooked >/tmp/note")}))
    pod.ready()
    assert pod.run("cat /tmp/note") == "hooked\n"


def test_a_post_start_hook_holds_back_the_next_container(case):
    hook = {"postStart": shell("sleep 2; echo hooked >/work/note")}
    pod = case.once(container(name="first", lifecycle=hook, **mounted("work")),
                    container("cat /work/note", **mounted("work")), volumes=[volume("work")])
    assert pod.terminated()["exitCode"] == 0


def test_a_failed_post_start_hook_kills_the_container(case):
    pod = case.once(container(idle_after(":", "exit 7"),
                              lifecycle={"postStart": shell("sleep 1; exit 1")}))
    pod.warning("FailedPostStartHook")
    assert pod.event("Killing")["message"] == "FailedPostStartHook"
    pod.phase("Failed")
    assert pod.terminated()["exitCode"] == 7


def test_hooks_make_http_requests(case):
    server = case.start(container(idle_after("{ httpd -f -vv -p 8080 -h /www & }"), readinessProbe={
        "tcpSocket": {"port": 8080}, "periodSeconds": 1}), name="server")
    address = server.ready()["status"]["podIP"]
    pod, _ = stopped(case, container(lifecycle={
        hook: {"httpGet": {"host": address, "port": 8080, "path": f"/{hook}"}}
        for hook in ("postStart", "preStop")}))
    pod.terminated()
    assert [word for word in server.logs().split() if word.startswith("url:")] == [
        "url:/postStart", "url:/preStop"]


def test_a_pre_stop_hook_ends_before_the_signal(case):
    pod, _ = stopped(case, stopping_with(
        f"echo term >>{TERMINATION_LOG}; exit 0",
        lifecycle={"preStop": shell(f"sleep 1; echo hook >>{TERMINATION_LOG}")}))
    assert pod.terminated()["message"] == "hook\nterm\n"


def test_a_pre_stop_hook_can_sleep(case):
    pod, deadline = stopped(case, stopping_with("exit 0",
                                                lifecycle={"preStop": {"sleep": {"seconds": 4}}}))
    assert seconds_between(deadline, pod.terminated()["finishedAt"]) + 3600 >= 4


def test_a_failed_pre_stop_hook_does_not_prevent_the_stop(case):
    pod, _ = stopped(case, stopping_with("exit 0", lifecycle={"preStop": shell("exit 1")}))
    pod.warning("FailedPreStopHook")
    assert pod.terminated()["exitCode"] == 0


def test_a_hanging_pre_stop_hook_ends_with_the_grace_period(case):
    pod, _ = stopped(case, stopping_with("exit 6", lifecycle={"preStop": shell("sleep 3600")}),
                     grace=2)
    assert pod.terminated()["exitCode"] == 6


def test_a_deleted_pod_goes_as_soon_as_it_has_stopped(case):
    pod = case.start(stopping_with("sleep 1; exit 0"), terminationGracePeriodSeconds=3600)
    pod.ready()
    pod.delete()
    last = pod.gone()
    assert last["status"]["phase"] == "Succeeded"
    assert container_status(last)["state"]["terminated"]["exitCode"] == 0


def test_a_container_that_ignores_the_signal_is_killed_after_the_grace_period(case):
    pod, deadline = stopped(case, container(IGNORING_TERM), grace=4)
    pod.phase("Failed")
    ended = pod.terminated()
    assert (ended["exitCode"], ended["reason"]) == (137, "Error")
    assert seconds_between(deadline, ended["finishedAt"]) >= -1


def test_the_images_stop_signal_is_used(case):
    pod, _ = stopped(case, stopping_with("exit 1", first='trap "exit 10" USR1',
                                         image=STOP_SIGNAL_IMAGE))
    assert pod.terminated()["exitCode"] == 10


def test_main_containers_stop_together(case):
    def meeting(name, other):
        return stopping_with(f"touch /work/{name}; until test -e /work/{other}; do sleep 0.2; done;"
                             " exit 0", name, **mounted("work"))

    pod, _ = stopped(case, meeting("one", "two"), meeting("two", "one"), volumes=[volume("work")])
    pod.phase("Succeeded")


def test_sidecars_stop_last_and_in_reverse(case):
    def noting(name, delay, **fields):
        return stopping_with(f"sleep {delay}; echo {name} >>/work/log; "
                             f"cat /work/log >{TERMINATION_LOG}; exit 0",
                             name, **mounted("work"), **fields)

    pod, _ = stopped(case, noting("main", 2), volumes=[volume("work")], initContainers=[
        noting("first", 0, restartPolicy="Always"), noting("second", 1, restartPolicy="Always")])
    assert pod.terminated("first")["message"].split() == ["main", "second", "first"]


def test_a_stopping_pod_still_reports_its_readiness(case):
    pod, _ = stopped(case, stopping_with(
        "rm /tmp/trapped; until test -e /tmp/go; do sleep 0.5; done; sleep 1; exit 0"))
    assert "running" in container_status(pod.unready())["state"]
    assert pod.row()[:2] == ["0/1", "Terminating"]
    pod.run("touch /tmp/go")


def test_a_pod_that_is_deleted_while_it_initializes_starts_nothing_more(case):
    pod = case.start(initContainers=[container(name="init")], metadata=KEPT)
    pod.running("init")
    pod.delete(grace=2)
    assert "containerID" not in container_status(pod.phase("Failed"))


def test_a_pod_that_never_started_can_be_deleted(case):
    pod = case.start(container(**mounted("files")),
                     volumes=[volume("files", configMap={"name": "absent"})])
    pod.waiting("ContainerCreating")
    pod.delete()
    pod.gone()
