"""Slow, stalled and greedy clients keep no other client out, and cost a bounded memory."""

import contextlib
import functools

import pytest

from cluster import is_ready, wait_for
from cluster.minion import is_sanitized
from pods import UNTIL_STOPPED, container, pod

from .clients import PORT, executor_memory, tls_of
from .manifests import PODS


def test_a_reader_that_stops_holds_up_the_writer_and_costs_no_memory(minion, start, kubectl):
    before = executor_memory(minion.node)
    start("exec", "box", "--", "dd", "if=/dev/zero", "bs=64k", "count=16384").expect("\0")
    counts = []

    def written():
        counts.append(kubectl("exec", "box", "--", "sh", "-c",
                              "grep wchar /proc/$(pidof dd)/io").stdout)
        return counts[-3:]

    wait_for("dd to be held up", written, until=lambda last: last == [last[0]] * 3)
    assert int(counts[-1].split()[1]) < 100 << 20
    assert executor_memory(minion.node) - before < 16 << 20


def test_idle_and_garbled_connections_keep_nobody_out(minion, parts, kube, kubectl):
    connect = functools.partial(parts.hub.connect, minion.node.address, PORT)
    tls = tls_of(parts.credentials.admin)
    upgrade = (f"POST /portForward/{kube.namespace}/box HTTP/1.1\r\nUpgrade: SPDY/3.1\r\n"
               "X-Stream-Protocol-Version: portforward.k8s.io\r\n\r\n").encode()
    for sent, answer in [(b"\x00\xff\r\n\r\n", b"HTTP/1.1 400 "),
                         (upgrade + b"\xff" * 100, b"HTTP/1.1 101 ")]:
        with connect(tls=tls) as garbled, garbled.makefile("rb") as reply:
            garbled.sendall(sent)
            assert reply.read().startswith(answer)
    with contextlib.ExitStack() as stack:
        idle = [stack.enter_context(connect()) for _ in range(80)]
        assert kubectl("logs", "box", "--tail=1").stdout == "three\n"
        assert idle[0].recv(1) == b""


@pytest.mark.parametrize("first_bytes", [b"", b"\x16\x03\x01"], ids=["silent", "in-handshake"])
@pytest.mark.parametrize("own_host", [False, True], ids=["another-host", "the-same-host"])
def test_health_does_not_wait_behind_stalled_connections(minion, parts, ask, first_bytes, own_host):
    def still_open(connection):
        connection.setblocking(False)
        try:
            return connection.recv(100) != b""
        except OSError as error:
            return isinstance(error, BlockingIOError)

    with contextlib.ExitStack() as stack:
        crowd = parts.hub if own_host else minion.node
        stalled = []
        for _ in range(512):
            stalled.append(stack.enter_context(crowd.connect(minion.node.address, PORT)))
            with contextlib.suppress(ConnectionError):
                stalled[-1].sendall(first_bytes)
        assert ask("/healthz", identity=None).text == "ok"
        # If the request had queued behind the stalled connections, at most 48 would still be open.
        assert 48 < sum(map(still_open, stalled)) <= 48 + 192


@pytest.fixture
def follow(minion, parts):
    """Follows a pod's log. Returns the HTTP status and the connection, and reads no further."""
    tls = tls_of(parts.credentials.admin)
    with contextlib.ExitStack() as stack:
        def request(namespace, name):
            connection = stack.enter_context(parts.hub.connect(minion.node.address, PORT, tls=tls))
            connection.sendall(
                f"GET /containerLogs/{namespace}/{name}/main?follow=true HTTP/1.1\r\n\r\n".encode())
            return int(connection.recv(100).split()[1]), connection

        yield request


def test_one_namespace_may_take_all_streams_and_shuts_nobody_out(minion, control_plane, kubectl,
                                                                 ask, follow, kube, request):
    greedy = control_plane.new_namespace()
    request.addfinalizer(lambda: greedy.delete("pods", grace=0))
    noise = "yes $(seq -s . 300) | head -n 400; touch /done; "
    greedy.create(pod("noisy", container(noise + UNTIL_STOPPED), nodeName=minion.node.name))
    wait_for("its log to be written", lambda: greedy.kubectl(
        "exec", "noisy", "--", "ls", "/done", check=False).returncode == 0)

    before = executor_memory(minion.node)
    statuses, connections = zip(*(follow(greedy.namespace, "noisy") for _ in range(196)))
    assert statuses[:170] == (200,) * 170 and statuses[192:] == (429,) * 4
    assert "has its share" in ask(f"/containerLogs/{greedy.namespace}/noisy/main").text

    assert ask("/healthz", identity=None).text == "ok"
    assert kubectl("logs", "box", "--tail=1").stdout == "three\n"
    assert kubectl("exec", "box", "--", "echo", "in").stdout == "in\n"
    assert ask("/stats/summary").status == 200
    assert [follow(kube.namespace, "box")[0] for _ in range(80)] == [200] * 80
    if not is_sanitized():
        assert executor_memory(minion.node) - before < 24 << 20

    for connection in connections:
        connection.close()
    wait_for("its streams to be released", lambda: greedy.kubectl(
        "logs", "noisy", "--tail=1", check=False).returncode == 0)


@pytest.mark.full
def test_a_full_node_serves_a_follower_on_each_pod(minion, control_plane, follow, kube, request):
    many = control_plane.new_namespace()
    request.addfinalizer(lambda: many.delete("pods", grace=0))
    names = [f"pod-{number}" for number in range(110 - len(PODS) - 1)]
    for name in names:
        many.create(pod(name, container("echo hello; exec sleep inf"), nodeName=minion.node.name,
                        hostNetwork=True, terminationGracePeriodSeconds=0))
    wait_for("the pods to be ready", lambda: sum(map(is_ready, many.list("pods"))),
             until=lambda ready: ready == len(names), timeout=600)
    assert 429 in [follow(kube.namespace, "box")[0] for _ in range(193)]
    followers = [follow(many.namespace, name) for name in names]
    assert {status for status, _ in followers} == {200}
    for _, connection in followers:
        received = b""
        while b"hello" not in received:
            received += (piece := connection.recv(100))
            assert piece
