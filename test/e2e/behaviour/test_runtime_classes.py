"""A RuntimeClass chooses the runtime's handler, and may add an overhead to its pods."""

import contextlib

from pods import container


@contextlib.contextmanager
def runtime_class(case, handler, **fields):
    case.kube.create({"apiVersion": "node.k8s.io/v1", "kind": "RuntimeClass", "handler": handler,
                      "metadata": {"name": case.namespace}, **fields})
    try:
        yield case.namespace
    finally:
        case.kube.delete("runtimeclasses", case.namespace)


def test_a_pod_runs_with_a_handler_that_the_runtime_has_and_with_its_overhead(case):
    overhead = {"cpu": "10m", "memory": "1Mi"}
    with runtime_class(case, "runc", overhead={"podFixed": overhead}) as name:
        pod = case.once(container("echo ran"), runtimeClassName=name)
        assert pod.output() == ["ran"]
    assert pod.now()["spec"]["overhead"] == overhead


def test_a_pod_waits_for_a_handler_that_the_runtime_lacks(case):
    with runtime_class(case, "absent") as name:
        pod = case.start(runtimeClassName=name)
        assert "runtime" in pod.warning("FailedCreatePodSandBox", "absent")
    pod.waiting("ContainerCreating")
