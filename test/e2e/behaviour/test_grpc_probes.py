"""gRPC probes, against a server made with gRPC's own library."""

import pytest

from pods import container, container_status

# The service "db" serves until /tmp/down exists. On port 9001 there is no health service.
SERVER = """
import concurrent.futures, os, time, grpc

def check(request, context):
    service = request[2:].decode()
    if service == "slow":
        time.sleep(60)
    if service not in ("", "db"):
        context.abort(grpc.StatusCode.NOT_FOUND, "unknown service")
    return bytes([8, 2 if service and os.path.exists("/tmp/down") else 1])

health = grpc.method_handlers_generic_handler(
    "grpc.health.v1.Health", {"Check": grpc.unary_unary_rpc_method_handler(check)})
servers = [grpc.server(concurrent.futures.ThreadPoolExecutor(64), handlers)
           for handlers in ([health], [])]
for port, server in enumerate(servers, 9000):
    server.add_insecure_port(f"0.0.0.0:{port}")
    server.start()
servers[0].wait_for_termination()
"""
# The image has no Python, so it borrows the node's.
NODE_PATHS = {"usr": "/usr", "lib": "/lib", "lib64": "/lib64"}


def start_server(case, **probes):
    return case.start(
        container(command=["/usr/bin/python3", "-c", SERVER], **probes, volumeMounts=[
            {"name": name, "mountPath": path, "readOnly": True}
            for name, path in NODE_PATHS.items()]),
        volumes=[{"name": name, "hostPath": {"path": path}} for name, path in NODE_PATHS.items()],
        terminationGracePeriodSeconds=1)


def probe(port=9000, timeout=30, **fields):
    return {"grpc": {"port": port, **fields}, "periodSeconds": 1, "timeoutSeconds": timeout}


def test_a_grpc_liveness_probe_restarts_a_container_only_once_it_stops_serving(case):
    pod = start_server(case, startupProbe={**probe(), "failureThreshold": 300},
                       readinessProbe=probe(), livenessProbe=probe(service="db"))
    assert container_status(pod.ready())["restartCount"] == 0
    pod.run("touch /tmp/down")
    assert pod.warning("Unhealthy", "Liveness") == (
        'Liveness probe failed: service unhealthy (responded with "NOT_SERVING")')
    pod.running(restarts=1)


@pytest.mark.parametrize("readiness, words", [
    (probe(service="other"), "rpc error: code = NotFound desc = unknown service"),
    (probe(9001), "this server does not implement the grpc health protocol"),
    (probe(9002, timeout=1), "failed to connect service"),
    (probe(service="slow", timeout=2), "within 2s")], ids=["service", "protocol", "port", "slow"])
def test_a_grpc_probe_that_fails_says_why(case, readiness, words):
    pod = start_server(case, startupProbe={**probe(), "failureThreshold": 300},
                       readinessProbe=readiness)
    pod.container("started", lambda status: status["started"])
    assert pod.warning("Unhealthy", "Readiness").count(words) == 1
    assert not container_status(pod.now())["ready"]
