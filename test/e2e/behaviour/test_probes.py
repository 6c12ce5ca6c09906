"""Startup, liveness and readiness probes."""

import pytest

from cluster import is_ready
from pods import IGNORING_TERM, container, container_status

from .case import idle_after, mounted, seconds_between, shell, verdict, volume

SERVER = idle_after("httpd -p 8080 -h /www")


def probe(action, **fields):
    return {**action, "periodSeconds": 1, "timeoutSeconds": 30, **fields}


def get(path="/", port=8080, **fields):
    return {"httpGet": {"path": path, "port": port, **fields}}


def answering(program):
    """A server whose /cgi-bin/probe is a shell script that writes the head of the reply."""
    return idle_after(f"mkdir /www/cgi-bin; printf '#!/bin/sh\\n%s\\n' '{program}; echo' "
                      ">/www/cgi-bin/probe; chmod +x /www/cgi-bin/probe; httpd -p 8080 -h /www")


def test_readiness_follows_an_exec_probe_and_restarts_nothing(case):
    pod = case.start(container(readinessProbe=probe(
        shell("test -e /tmp/ready || { printf missing; exit 1; }"), failureThreshold=1)))
    assert pod.warning("Unhealthy") == "Readiness probe failed: missing"
    main = pod.running()
    assert (main["ready"], main["started"]) == (False, True)
    assert pod.row() == ["0/1", "Running", "0"]
    pod.run("touch /tmp/ready")
    pod.ready()
    pod.run("rm /tmp/ready")
    seen = pod.unready()
    assert verdict(seen, "ContainersReady") == (
        "False", "ContainersNotReady", "containers with unready status: [main]")
    assert container_status(seen)["restartCount"] == 0


def test_readiness_follows_an_http_probe_on_a_named_port(case):
    pod = case.start(container(SERVER, ports=[{"name": "web", "containerPort": 8080}],
                               readinessProbe=probe(get("/ready", "web"))))
    assert pod.warning("Unhealthy", "404") == (
        "Readiness probe failed: HTTP probe failed with statuscode: 404")
    pod.run("touch /www/ready")
    pod.ready()


def test_readiness_follows_a_tcp_probe(case):
    pod = case.start(container(readinessProbe=probe({"tcpSocket": {"port": 8080}})))
    assert "refused" in pod.warning("Unhealthy", "Readiness probe failed: ")
    pod.running()
    pod.run("httpd -p 8080 -h /www")
    pod.ready()


def test_an_http_probe_sends_its_headers_and_query(case):
    server = answering('echo "$HTTP_X_TOKEN|$HTTP_HOST|$QUERY_STRING|${HTTP_USER_AGENT%/*}" '
                       '>/tmp/new; mv /tmp/new /tmp/seen; echo "Status: 200 OK"')
    pod = case.start(container(server, readinessProbe=probe(get("cgi-bin/probe?a=b", httpHeaders=[
        {"name": "X-Token", "value": "a b"}, {"name": "Host", "value": "web.test"}]))))
    pod.ready()
    assert pod.run("cat /tmp/seen") == "a b|web.test|a=b|kube-probe\n"


def test_an_http_probe_follows_a_local_redirect(case):
    server = answering('echo "Status: 302 Found"; echo "Location: /absent"')
    pod = case.start(container(server, readinessProbe=probe(get("/cgi-bin/probe"))))
    pod.warning("Unhealthy", "statuscode: 404")


def test_an_https_probe_accepts_any_certificate(case):
    case.start(container(readinessProbe=probe(
        get("/readyz", 6443, scheme="HTTPS", host=case.hub.address)))).ready()


def test_an_exec_probe_has_the_containers_environment_and_user(case):
    check = shell('test "$(WORD) $WORD `id -u`" = "yes yes 1000"')
    case.start(container(env=[{"name": "WORD", "value": "yes"}], readinessProbe=probe(check),
                         securityContext={"runAsUser": 1000})).ready()


def test_the_initial_delay(case):
    pod = case.start(container(readinessProbe=probe(
        shell("test -e /tmp/first || date -u +%FT%TZ >/tmp/first"), initialDelaySeconds=6)))
    started = container_status(pod.ready())["state"]["running"]["startedAt"]
    assert seconds_between(started, pod.run("cat /tmp/first").strip()) >= 5


def test_the_success_threshold_counts_successes_in_a_row(case):
    # Every third of the first six probes fails.
    script = "echo >>/tmp/count; n=`wc -l </tmp/count`; test $n != 3 -a $n != 6"
    pod = case.start(container(readinessProbe=probe(shell(script), successThreshold=3)))
    pod.ready()
    assert int(pod.run("wc -l </tmp/count")) >= 9


def test_the_failure_threshold_counts_failures_in_a_row(case):
    script = "echo >>/tmp/count; n=`wc -l </tmp/count`; test $n -lt 6 || touch /tmp/done; " \
             "test $n -gt 6 -o `expr $n % 2` = 0"
    pod = case.start(container(livenessProbe=probe(shell(script), failureThreshold=2),
                               readinessProbe=probe(shell("test -e /tmp/done"))))
    assert container_status(pod.ready())["restartCount"] == 0


@pytest.mark.parametrize("action", [shell("false"), get("/absent"), {"tcpSocket": {"port": 81}}],
                         ids=["exec", "http", "tcp"])
def test_a_failed_liveness_probe_restarts_the_container(case, action):
    pod = case.start(container(SERVER, livenessProbe=probe(action, failureThreshold=2)))
    pod.warning("Unhealthy", "Liveness probe failed")
    assert pod.event("Killing")["message"] == (
        "Container main failed liveness probe, will be restarted")
    assert pod.running(restarts=1)["lastState"]["terminated"]["exitCode"] == 0


def test_a_failed_liveness_probe_runs_the_hook_and_ends_a_pod_that_never_restarts(case):
    pod = case.once(container(idle_after(":", "exit 8"), livenessProbe=probe(shell("false")),
                              lifecycle={"preStop": shell("printf hook >/dev/termination-log")}))
    pod.phase("Failed")
    assert (pod.terminated()["exitCode"], pod.terminated()["message"]) == (8, "hook")


def test_a_probe_can_have_a_grace_period_of_its_own(case):
    pod = case.start(container(IGNORING_TERM, livenessProbe=probe(
        shell("false"), terminationGracePeriodSeconds=1)), terminationGracePeriodSeconds=3600)
    assert pod.running(restarts=1)["lastState"]["terminated"]["exitCode"] == 137


@pytest.mark.parametrize("action", [shell("sleep 20"), get("/cgi-bin/probe")], ids=["exec", "http"])
def test_a_probe_that_takes_too_long_fails(case, action):
    pod = case.start(container(answering("sleep 20"),
                               livenessProbe=probe(action, timeoutSeconds=1)))
    pod.event("Killing", "failed liveness probe")


def test_a_hanging_probe_delays_no_other(case):
    pod = case.start(
        container(name="stuck", readinessProbe=probe(shell("touch /work/stuck; sleep 3600"),
                                                     timeoutSeconds=3600), **mounted("work")),
        container(readinessProbe=probe(shell("test -e /work/stuck")), **mounted("work")),
        volumes=[volume("work")])
    pod.container("ready", lambda status: status["ready"])
    assert not is_ready(pod.now())


def test_a_startup_probe_holds_back_the_other_probes(case):
    noting = probe(shell("test -e /tmp/up || touch /tmp/early"))
    pod = case.start(container(livenessProbe=noting, readinessProbe=noting, startupProbe=probe(
        shell("test -e /tmp/up"), failureThreshold=600)))
    pod.warning("Unhealthy", "Startup probe failed")
    main = pod.running()
    assert (main["started"], main["ready"]) == (False, False)
    pod.run("sleep 2; touch /tmp/up")
    assert container_status(pod.ready())["started"]
    assert pod.run("ls /tmp") == "up\n"


def test_a_failed_startup_probe_restarts_the_container(case):
    pod = case.start(container(startupProbe=probe(shell("false"), failureThreshold=2)))
    assert pod.event("Killing")["message"] == (
        "Container main failed startup probe, will be restarted")
    assert not pod.running(restarts=1)["started"]


def test_a_restarted_container_must_become_ready_again(case):
    script = "test -e /work/again || touch /work/again /tmp/ready"
    pod = case.start(container(idle_after(script), **mounted("work"), readinessProbe=probe(
        shell("test -e /tmp/ready"), failureThreshold=600)), volumes=[volume("work")])
    pod.ready()
    case.kube.kubectl("exec", "test", "--", "kill", "1", check=False)
    assert not pod.running(restarts=1)["ready"]
