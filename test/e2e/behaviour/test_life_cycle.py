"""Phases, conditions, restarts, init containers and sidecars."""

import pytest

from cluster import is_ready
from pods import container, container_status

from .case import condition, idle_after, mounted, seconds_between, shell, verdict, volume
from .testbed import OTHER_IMAGE

WORK = {"volumes": [volume("work")]}
FAILS_ONCE = "test -e /work/again || { touch /work/again; exit 1; }"


def sidecar(script=idle_after(":"), name="side", **fields):
    return container(script, name, restartPolicy="Always", **fields)


def test_a_running_pod_has_its_status(case):
    pod = case.start()
    status = pod.ready()["status"]
    assert status["phase"] == "Running"
    assert {entry["type"]: entry["status"] for entry in status["conditions"]} == dict.fromkeys(
        ["PodScheduled", "PodReadyToStartContainers", "Initialized", "ContainersReady", "Ready"],
        "True")
    assert (status["hostIP"], status["hostIPs"]) == (case.node_address, [{"ip": case.node_address}])
    assert status["podIPs"] == [{"ip": status["podIP"]}] != status["hostIPs"]
    [main] = status["containerStatuses"]
    assert (main["ready"], main["started"], main["restartCount"], main["lastState"]) == (
        True, True, 0, {})
    assert main["image"] == container()["image"]
    assert "sha256:" in main["imageID"] and "://" in main["containerID"]
    assert seconds_between(status["startTime"], main["state"]["running"]["startedAt"]) >= 0
    assert pod.row() == ["1/1", "Running", "0"]


def test_kubectl_waits_for_and_describes_a_pod(case):
    pod = case.start()
    case.kube.kubectl("wait", "--for=condition=Ready", "pod/test", "--timeout=10m", timeout=600)
    pod.event("Started")
    text = " ".join(case.kube.kubectl("describe", "pod", "test").stdout.split())
    for words in ("Status: Running", "State: Running", "Ready: True", "Restart Count: 0",
                  "QoS Class: BestEffort", "Started container main"):
        assert words in text


def test_a_pod_that_succeeds(case):
    pod = case.once(container("exit 0"))
    seen = pod.phase("Succeeded")
    main = container_status(seen)
    ended = main["state"]["terminated"]
    assert (ended["exitCode"], ended["reason"]) == (0, "Completed")
    assert ended["containerID"] == main["containerID"]
    assert seconds_between(ended["startedAt"], ended["finishedAt"]) >= 0
    assert (main["ready"], main["started"]) == (False, False)
    assert verdict(seen, "Initialized") == ("True", "PodCompleted", None)
    for kind in ("Ready", "ContainersReady"):
        assert verdict(seen, kind) == ("False", "PodCompleted", None)
    pod.reaches("to lose its sandbox",
                lambda seen: condition(seen, "PodReadyToStartContainers")["status"] == "False")
    assert pod.row() == ["0/1", "Completed", "0"]


def test_a_pod_that_fails(case):
    pod = case.once(container("exit 3"))
    seen = pod.phase("Failed")
    ended = pod.terminated()
    assert (ended["exitCode"], ended["reason"]) == (3, "Error")
    assert verdict(seen, "Ready") == ("False", "PodFailed", None)
    assert pod.row() == ["0/1", "Error", "0"]


def test_a_pod_fails_only_when_its_last_container_has_ended(case):
    pod = case.once(container("exit 1", "early"),
                    container("until test -e /tmp/go; do sleep 0.5; done; sleep 2"))
    pod.terminated("early")
    pod.running()
    seen = pod.now()
    assert seen["status"]["phase"] == "Running"
    assert verdict(seen, "Ready") == (
        "False", "ContainersNotReady", "containers with unready status: [early]")
    pod.run("touch /tmp/go")
    assert container_status(pod.phase("Failed"))["state"]["terminated"]["exitCode"] == 0


def test_a_terminal_phase_is_final(case):
    pod = case.start(container("echo ran"), restartPolicy="OnFailure")
    before = container_status(pod.phase("Succeeded"))
    pod.patch({"spec": {"containers": [{"name": "main", "image": OTHER_IMAGE}]}})
    case.output(container("sleep 3"), name="later")
    assert pod.now()["status"]["phase"] == "Succeeded"
    assert container_status(pod.now())["state"] == before["state"]


def test_always_restarts_a_container_that_succeeded(case):
    pod = case.start(container(f"test -e /work/again || {{ touch /work/again; exit 0; }}; "
                               f"{idle_after(':')}", **mounted("work")), **WORK)
    last = pod.running(restarts=1)["lastState"]["terminated"]
    assert (last["exitCode"], last["reason"]) == (0, "Completed")
    assert pod.ready()["status"]["phase"] == "Running"


def test_on_failure_restarts_until_success(case):
    pod = case.start(container(FAILS_ONCE, **mounted("work")), restartPolicy="OnFailure", **WORK)
    main = container_status(pod.phase("Succeeded"))
    assert (main["restartCount"], main["state"]["terminated"]["exitCode"]) == (1, 0)


@pytest.mark.patient
def test_a_crash_loop_backs_off_longer_each_time(case):
    pod = case.start(container("exit 2"))
    first = pod.backing_off()
    second = pod.backing_off(restarts=first["restartCount"] + 1)
    for status in (first, second):
        delay = {1: "10s", 2: "20s", 3: "40s", 4: "1m20s"}[status["restartCount"]]
        assert status["state"]["waiting"]["message"] == (
            f"back-off {delay} restarting failed container=main "
            f"pod=test_{case.namespace}({pod.uid})")
    earlier, later = (status["lastState"]["terminated"] for status in (first, second))
    assert (later["exitCode"], later["reason"]) == (2, "Error")
    assert seconds_between(earlier["finishedAt"], later["startedAt"]) >= 9
    assert pod.now()["status"]["phase"] == "Running"
    assert pod.warning("BackOff") == (
        f"Back-off restarting failed container main in pod test_{case.namespace}({pod.uid})")


def test_a_restart_keeps_the_address_and_the_other_containers(case):
    pod = case.start(container(f"{FAILS_ONCE}; {idle_after(':')}", **mounted("work")),
                     container(name="other"), **WORK)
    pod.running(restarts=1)
    assert container_status(pod.ready(), "other")["restartCount"] == 0
    assert len({seen["status"].get("podIP") for seen in pod.states} - {None}) == 1


def test_a_command_that_does_not_exist(case):
    pod = case.once(container(command=["/bin/absent"]))
    pod.phase("Failed")
    ended = pod.terminated()
    assert (ended["reason"], ended["exitCode"]) == ("StartError", 128)
    assert "/bin/absent" in ended["message"]
    assert "/bin/absent" in pod.warning("Failed")


def test_a_container_over_its_memory_limit_is_killed(case):
    pod = case.once(container("sleep 2; exec dd if=/dev/zero of=/dev/null bs=200M count=1",
                              resources={"limits": {"memory": "32Mi"}}))
    pod.phase("Failed")
    ended = pod.terminated()
    assert (ended["reason"], ended["exitCode"]) == ("OOMKilled", 137)
    assert pod.row()[1] == "OOMKilled"


def test_limits_reach_the_containers_cgroup(case):
    memory, quota = case.output(container(
        "cd /sys/fs/cgroup; if test -e memory.max; then cat memory.max cpu.max; "
        "else cat memory/memory.limit_in_bytes cpu/cpu.cfs_quota_us; fi",
        resources={"limits": {"cpu": "500m", "memory": "32Mi"}, "requests": {"cpu": "10m"}}))
    assert (int(memory), int(quota.split()[0])) == (32 << 20, 50000)


@pytest.mark.parametrize("qos, resources", [
    ("Burstable", {"requests": {"memory": "16Mi"}}),
    ("Guaranteed", {"limits": {"cpu": "200m", "memory": "32Mi"}})], ids=["burstable", "guaranteed"])
def test_the_qos_class(case, qos, resources):
    assert case.start(container(resources=resources)).ready()["status"]["qosClass"] == qos


@pytest.mark.parametrize("script, fields, message", [
    ("printf farewell >/dev/termination-log", {}, "farewell"),
    ("printf farewell >/tmp/last", {"terminationMessagePath": "/tmp/last"}, "farewell"),
    ("printf farewell >/dev/termination-log", {"securityContext": {"runAsUser": 1000}}, "farewell"),
    ("yes | head -c 9000 >/dev/termination-log", {}, "y\n" * 2048),
    ("echo noise; exit 1", {}, None),
    ("echo cause; exit 1", {"terminationMessagePolicy": "FallbackToLogsOnError"}, "cause\n"),
    ("echo noise", {"terminationMessagePolicy": "FallbackToLogsOnError"}, None),
], ids=["file", "path", "user", "long", "none", "logs", "no-logs-on-success"])
def test_the_termination_message(case, script, fields, message):
    assert case.once(container(script, **fields)).terminated().get("message") == message


def test_init_containers_run_in_order(case):
    pod = case.once(container("cat /work/log", **mounted("work")), initContainers=[
        container("sleep 1; echo first >>/work/log", "first", **mounted("work")),
        container("echo second >>/work/log", "second", **mounted("work"))], **WORK)
    assert pod.output() == ["first", "second"]
    for status in pod.now()["status"]["initContainerStatuses"]:
        assert (status["ready"], status["state"]["terminated"]["reason"]) == (True, "Completed")
    assert pod.event("Started", "second")["involvedObject"]["fieldPath"] == (
        "spec.initContainers{second}")


def test_a_pod_is_pending_while_it_initializes(case):
    pod = case.start(initContainers=[container("true", "first"), container(name="second"),
                                     container("true", "third")])
    pod.running("second")
    seen = pod.now()
    assert seen["status"]["phase"] == "Pending"
    assert verdict(seen, "Initialized") == (
        "False", "ContainersNotInitialized", "containers with incomplete status: [second third]")
    for name in ("third", "main"):
        assert container_status(seen, name)["state"] == {"waiting": {"reason": "PodInitializing"}}
    assert pod.row() == ["0/1", "Init:1/3", "0"]


def test_a_failed_init_container_fails_a_pod_that_never_restarts(case):
    pod = case.once(initContainers=[container("true", "fine"), container("exit 4", "init")])
    seen = pod.phase("Failed")
    assert verdict(seen, "Initialized")[2] == "containers with incomplete status: [init]"
    assert pod.terminated("init")["exitCode"] == 4
    assert container_status(seen)["state"] == {"waiting": {"reason": "PodInitializing"}}
    assert pod.row()[1] == "Init:Error"


def test_a_failed_init_container_is_tried_again(case):
    pod = case.start(initContainers=[container(FAILS_ONCE, "init", **mounted("work"))], **WORK)
    init = container_status(pod.ready(), "init")
    assert (init["restartCount"], init["state"]["terminated"]["exitCode"]) == (1, 0)


def test_an_init_container_can_crash_loop(case):
    pod = case.start(initContainers=[container("exit 1", "init")])
    pod.backing_off("init")
    assert {seen["status"]["phase"] for seen in pod.states} == {"Pending"}


def test_a_sidecar_runs_beside_the_pod_and_counts_as_ready(case):
    pod = case.start(initContainers=[sidecar()])
    side = container_status(pod.ready(), "side")
    assert (side["started"], side["ready"], list(side["state"])) == (True, True, ["running"])
    assert pod.row() == ["2/2", "Running", "0"]


def test_a_sidecars_startup_probe_holds_back_what_follows(case):
    side = sidecar(idle_after("sleep 3; echo up >/work/up"), **mounted("work"), startupProbe={
        **shell("test -e /work/up"), "periodSeconds": 1, "failureThreshold": 300})
    assert case.output(container("cat /work/up", **mounted("work")), initContainers=[side],
                       **WORK) == ["up"]


def test_a_sidecar_does_not_decide_how_a_pod_ends(case):
    pod = case.once(container("sleep 1"), initContainers=[sidecar(idle_after(":", "exit 9"))])
    pod.phase("Succeeded")
    assert pod.terminated("side")["exitCode"] == 9


def test_a_sidecar_restarts_in_a_pod_that_never_does(case):
    pod = case.once(initContainers=[sidecar(
        f"test -e /work/again || {{ touch /work/again; sleep 2; exit 0; }}; {idle_after(':')}",
        **mounted("work"))], **WORK)
    pod.running("side", restarts=1)
    assert container_status(pod.ready())["restartCount"] == 0


def test_an_unready_sidecar_makes_the_pod_unready(case):
    pod = case.start(initContainers=[sidecar(readinessProbe=shell("false"))])
    pod.container("ready", lambda status: status["ready"])
    assert verdict(pod.now(), "Ready") == (
        "False", "ContainersNotReady", "containers with unready status: [side]")


def test_the_active_deadline_fails_a_pod(case):
    pod = case.start()
    pod.ready()
    pod.patch({"spec": {"activeDeadlineSeconds": 1}})
    status = pod.phase("Failed")["status"]
    message = "Pod was active on the node longer than the specified deadline"
    assert (status["reason"], status["message"]) == ("DeadlineExceeded", message)
    assert pod.event("DeadlineExceeded")["message"] == message
    pod.terminated()


def test_the_active_deadline_also_ends_a_pod_that_never_started(case):
    pod = case.start(container(image="minion.test/absent:1", imagePullPolicy="Never"),
                     activeDeadlineSeconds=3)
    assert pod.phase("Failed")["status"]["reason"] == "DeadlineExceeded"


def test_a_new_image_restarts_that_container_alone(case):
    pod = case.start(container(), container(name="other"))
    pod.ready()
    pod.patch({"spec": {"containers": [{"name": "main", "image": OTHER_IMAGE}]}})
    assert pod.running(restarts=1)["image"] == OTHER_IMAGE
    assert pod.run("echo $IMAGE") == "other\n"
    assert container_status(pod.now(), "other")["restartCount"] == 0
    pod.event("Killing", "Container main definition changed, will be restarted")


def test_a_lost_sandbox_starts_the_pod_afresh(case):
    pod = case.start(container(**mounted("work")), shareProcessNamespace=True, initContainers=[
        container("echo init >>/work/log", "init", **mounted("work"))], **WORK)
    pod.ready()
    # In a shared process namespace the sandbox is process 1.
    case.kube.kubectl("exec", "test", "-c", "main", "--", "kill", "1", check=False)
    # A node that sees the container's end first tries it once more in the dead sandbox.
    pod.reaches("to run again", lambda seen: any(
        each["restartCount"] > 0 and each["ready"] for each in seen["status"]["containerStatuses"]))
    assert pod.run("cat /work/log") == "init\ninit\n"
    assert pod.event("SandboxChanged")["message"] == (
        "Pod sandbox changed, it will be killed and re-created.")


def test_a_readiness_gate(case):
    gate = "minion.test/gate"
    pod = case.start(readinessGates=[{"conditionType": gate}])
    seen = pod.reaches("to have ready containers",
                       lambda seen: condition(seen, "ContainersReady")["status"] == "True")
    assert verdict(seen, "Ready") == (
        "False", "ReadinessGatesNotReady",
        f'corresponding condition of pod readiness gate "{gate}" does not exist.')
    pod.patch({"status": {"conditions": [{"type": gate, "status": "True"}]}}, "status")
    assert condition(pod.ready(), gate)["status"] == "True"
    pod.patch({"status": {"conditions": [{"type": gate, "status": "False"}]}}, "status")
    assert verdict(pod.unready(), "Ready")[2] == (
        f'the status of pod readiness gate "{gate}" is not "True", but False')


def test_an_ephemeral_container_runs_once_and_leaves_the_pod_ready(case):
    pod = case.start(container(idle_after("echo shared >/work/note"), **mounted("work")), **WORK)
    pod.ready()
    pod.patch({"spec": {"ephemeralContainers": [container(
        "until cat /work/note 2>/dev/null; do sleep 1; done; hostname; exit 5", "debug",
        **mounted("work"))]}}, "ephemeralcontainers")
    assert pod.terminated("debug")["exitCode"] == 5
    assert pod.logs("debug") == "shared\ntest\n"
    case.output(container("sleep 2"), name="later")
    assert is_ready(pod.now())
    assert container_status(pod.now(), "debug")["restartCount"] == 0


def test_kubectl_debug_sees_the_processes_of_its_target(case):
    pod = case.start(container("exec sleep 4321"), terminationGracePeriodSeconds=1)
    pod.ready()
    case.kube.kubectl("debug", "test", f"--image={OTHER_IMAGE}", "--target=main", "-c", "debug",
                      "--profile=general", "--", "ps")
    assert pod.terminated("debug")["exitCode"] == 0
    assert "sleep 4321" in pod.logs("debug")
