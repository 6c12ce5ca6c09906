"""Events, in the fields and words on which tools select."""

import re

import pytest

from cluster import BUSYBOX_IMAGE, wait_for
from pods import container

from .case import TIMEOUT, idle_after, mounted, shell, volume
from .testbed import TRUSTED_REGISTRY

MAIN = "spec.containers{main}"
ABSENT_IMAGE = f"{TRUSTED_REGISTRY}/absent:1"


def assert_from_node(case, event):
    assert event["source"] == {"component": "kubelet", "host": case.node_name}
    assert (event["reportingComponent"], event["reportingInstance"]) == ("kubelet", case.node_name)
    assert event["count"] >= 1 and event["firstTimestamp"] <= event["lastTimestamp"]


def expect(case, pod, *rows):
    """Each row has an event's type, reason, fieldPath and message. "..." stands for any text."""
    for kind, reason, field_path, message in rows:
        pattern = re.compile(".*".join(map(re.escape, message.split("..."))), re.DOTALL)
        event = pod.event_where(f"{reason} on {field_path}: {message}", lambda event: (
            (event["reason"], event["involvedObject"].get("fieldPath")) == (reason, field_path)
            and pattern.fullmatch(event["message"])))
        assert event["type"] == kind
        assert_from_node(case, event)
        assert event["involvedObject"].items() >= {
            "apiVersion": "v1", "kind": "Pod", "namespace": case.namespace, "name": pod.name,
            "uid": pod.uid}.items()


def test_each_kind_of_container_starts_and_stops(case):
    pod = case.start(initContainers=[container("true", "init"),
                                     container(name="side", restartPolicy="Always")])
    pod.ready()
    pod.patch({"spec": {"ephemeralContainers": [container(name="debug")]}}, "ephemeralcontainers")
    pod.running("debug")
    pod.delete()
    for name, field in (("init", "initContainers"), ("side", "initContainers"),
                        ("main", "containers"), ("debug", "ephemeralContainers")):
        path = f"spec.{field}{{{name}}}"
        expect(case, pod,
               ("Normal", "Pulled", path,
                f'Container image "{BUSYBOX_IMAGE}" already present on machine...'),
               ("Normal", "Created", path, f"Created container: {name}"),
               ("Normal", "Started", path, f"Started container {name}"))
        if name != "init":
            expect(case, pod, ("Normal", "Killing", path, f"Stopping container {name}"))
    assert "Started" in [event["reason"]
                         for event in case.kube.list("events", fields="source=kubelet")]


def test_a_pull(case):
    case.registry.push(case.namespace, "1", Cmd=["echo", case.namespace])
    image = f"{TRUSTED_REGISTRY}/{case.namespace}:1"
    pod = case.once({"name": "main", "image": image}, imagePullSecrets=[{"name": "absent"}])
    expect(case, pod,
           ("Warning", "FailedToRetrieveImagePullSecret", None,
            "Unable to retrieve some image pull secrets (absent); attempting to pull the image may "
            "not succeed..."),
           ("Normal", "Pulling", MAIN, f'Pulling image "{image}"'),
           ("Normal", "Pulled", MAIN, f'Successfully pulled image "{image}" in ...s '
                                      "(...s including waiting). Image size: ... bytes."))
    assert int(pod.event("Pulled")["message"].split()[-2]) > 100_000


FAILURES = {
    "pull": ({"image": ABSENT_IMAGE}, {}, [
        ("Warning", "Failed", MAIN, f'Failed to pull image "{ABSENT_IMAGE}": ...'),
        ("Warning", "Failed", MAIN, "Error: ErrImagePull"),
        ("Normal", "BackOff", MAIN, f'Back-off pulling image "{ABSENT_IMAGE}"'),
        ("Warning", "Failed", MAIN, "Error: ImagePullBackOff")]),
    "never-pull": ({"image": ABSENT_IMAGE, "imagePullPolicy": "Never"}, {}, [
        ("Warning", "ErrImageNeverPull", MAIN,
         f'Container image "{ABSENT_IMAGE}" is not present with pull policy of Never'),
        ("Warning", "Failed", MAIN, "Error: ErrImageNeverPull")]),
    "image-name": ({"image": "Not/Valid"}, {}, [
        ("Warning", "InspectFailed", MAIN, 'Failed to apply default image tag "Not/Valid": ...'),
        ("Warning", "Failed", MAIN, "Error: InvalidImageName")]),
    "variable": ({"envFrom": [{"secretRef": {"name": "absent"}}]}, {}, [
        ("Warning", "Failed", MAIN, 'Error: secret "absent" not found')]),
    "volume": (mounted("data"), {"volumes": [volume("data", configMap={"name": "absent"})]}, [
        ("Warning", "FailedMount", None,
         'MountVolume.SetUp failed for volume "data" : configmap "absent" not found')]),
    "command": ({"command": ["absent"]}, {"restartPolicy": "Never"}, [
        ("Warning", "Failed", MAIN, 'Error: ..."absent": executable file not found in $PATH...')]),
    "crash": ({"command": ["false"]}, {}, [
        ("Warning", "BackOff", MAIN, "Back-off restarting failed container main in pod test_...")]),
    "readiness": ({"readinessProbe": {**shell("printf cold; false"), "timeoutSeconds": 60}}, {}, [
        ("Warning", "Unhealthy", MAIN, "Readiness probe failed: cold")]),
    "liveness": ({"livenessProbe": {"httpGet": {"port": 1}, "periodSeconds": 1}}, {}, [
        ("Warning", "Unhealthy", MAIN, 'Liveness probe failed: Get "http://...:1/": ...refused'),
        ("Normal", "Killing", MAIN, "Container main failed liveness probe, will be restarted")]),
    "startup": ({"startupProbe": {"tcpSocket": {"port": 1}, "periodSeconds": 1}}, {}, [
        ("Warning", "Unhealthy", MAIN, "Startup probe failed: dial tcp ...: connection refused"),
        ("Normal", "Killing", MAIN, "Container main failed startup probe, will be restarted")]),
    "hooks": ({"lifecycle": {"postStart": shell("false"), "preStop": shell("false")}},
              {"restartPolicy": "Never"}, [
        ("Warning", "FailedPostStartHook", MAIN, "PostStartHook failed"),
        ("Normal", "Killing", MAIN, "FailedPostStartHook"),
        ("Warning", "FailedPreStopHook", MAIN, "PreStopHook failed")]),
    "deadline": ({}, {"activeDeadlineSeconds": 1}, [
        ("Normal", "DeadlineExceeded", None,
         "Pod was active on the node longer than the specified deadline")]),
    "name-servers": ({}, {"dnsConfig": {"nameservers": ["192.0.2.1", "192.0.2.2", "192.0.2.3"]}}, [
        ("Warning", "DNSConfigForming", None,
         "Nameserver limits were exceeded, some nameservers have been omitted, the applied "
         "nameserver line is: 10.96.0.10 192.0.2.1 192.0.2.2")]),
}


@pytest.mark.parametrize("failure", FAILURES)
def test_a_failure(case, failure):
    fields, spec, rows = FAILURES[failure]
    expect(case, case.start(container(**fields), **spec), *rows)


@pytest.mark.patient
def test_an_eviction_for_a_pods_own_limit(case):
    script = idle_after("head -c 2000000 /dev/zero >/data/x", on_term="exit 143")
    pod = case.start(container(script, **mounted("data")),
                     volumes=[volume("data", emptyDir={"sizeLimit": "1Mi"})])
    message = 'Usage of EmptyDir volume "data" exceeds the limit "1Mi". '
    expect(case, pod, ("Warning", "Evicted", None, message))
    status = pod.phase("Failed")["status"]
    assert (status["reason"], status["message"]) == ("Evicted", message)
    assert "DisruptionTarget" not in [each["type"] for each in status["conditions"]]


def test_a_resize(case):
    def requesting(cpu):
        return {"resources": {"requests": {"cpu": cpu}}}

    pod = case.start(container(**requesting("10m")), initContainers=[
        container(name="side", restartPolicy="Always", **requesting("5m"))])
    pod.ready()
    pod.patch({"spec": {"containers": [{"name": "main", **requesting("20m")}]}}, "resize")
    expect(case, pod, ("Normal", "ResizeCompleted", None, (
        'Pod resize completed: {"initContainers":[{"name":"side","resources":{"requests":'
        '{"cpu":"5m"}}}],"containers":[{"name":"main","resources":{"requests":{"cpu":"20m"}}}]}')))


def test_the_node_starts_becomes_ready_and_is_cordoned(case):
    def expect_of_node(reason, message):
        [event, *_] = wait_for(f"the node's {reason} event", lambda: everywhere.list(
            "events", fields=f"involvedObject.kind=Node,source=kubelet,reason={reason}"),
            timeout=TIMEOUT)
        assert event["type"] == "Normal" and re.fullmatch(message, event["message"])
        assert event["metadata"]["namespace"] == "default"
        assert event["involvedObject"]["name"] == case.node_name
        assert_from_node(case, event)

    everywhere = case.kube.in_namespace("")
    now = f"Node {case.node_name} status is now: "
    expect_of_node("Starting", r"Starting \w+\.")
    expect_of_node("NodeReady", now + "NodeReady")
    # The other cases' pods name the node, so a cordon does not hold them back.
    for command, reason in (("cordon", "NodeNotSchedulable"), ("uncordon", "NodeSchedulable")):
        case.kube.kubectl(command, case.node_name)
        expect_of_node(reason, now + reason)
    assert now + "NodeReady" in case.kube.kubectl("describe", "node", case.node_name).stdout
